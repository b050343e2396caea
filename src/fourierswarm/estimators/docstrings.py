"""The parts of their docstrings that the estimators share."""

from typing import TypeVar

Documented = TypeVar("Documented", bound=type)

PARAMETERS = """
    n_particles : int or "auto"
        ``"auto"`` is half the number of rows, from 64 up to 2,048. Time grows with its square.
    objective : {"ridge", "centered", "alignment", "risk"}
        What the particles follow. ``"ridge"``, the leave-one-out error, predicts best.
    base : {"gaussian", "matern", "laplacian", "multiscale", "uniform"}
        Where the particles start; a quarter start on single columns instead.
    n_steps : int or "auto"
        The most steps that they take; with 0, only the kernel's overall scale is learned.
    batch_size : int
        The most rows in a step.
    early_stopping : bool
        Stop when the rows that `fit` holds out are predicted clearly worse than before.
    verbose : bool
        Show a progress bar on standard error.
    random_state : int, Generator or RandomState, optional
"""

ATTRIBUTES = """
    kernel_ : ParticleKernel
        It takes the same raw columns as `fit`, so it serves as ``SVC(kernel=...)``.
    feature_importances_ : array of shape (n_features_in_,)
        Each column's share of how much the predictions change when one column is shuffled.
    n_iter_ : int
        The steps that the particles took.
    dependence_ : str or None
        The copies, groups or time that `fit` found in the rows and allowed for, in one line.
"""

FIT_PARAMETERS = """
        `X` may have categories, dates and gaps. It may also be a Dask frame or array, or a file's
        path, and then need not fit in memory. Each other argument has a value for every row, or is
        the name of a column of `X`.

        If rows depend on the ones before them, the latest are the held-out ones, which choose the
        settings and calibrate. If they come in groups, such as one patient's, whole groups are held
        out, and the column is not learned from. `fit` looks for both, and for copies of rows. Give
        `time` (True for the rows' order) or `groups` to declare them, or False to end the search.
"""


def documented(cls: Documented) -> Documented:
    """Fill the shared text into the docstrings of a class and its `fit`."""
    for mark, text in (("{parameters}", PARAMETERS), ("{attributes}", ATTRIBUTES)):
        cls.__doc__ = cls.__doc__ and cls.__doc__.replace(mark, text.strip())
    fit = vars(cls)["fit"]
    fit.__doc__ = fit.__doc__ and fit.__doc__.replace("{fit_parameters}", FIT_PARAMETERS.strip())
    return cls
