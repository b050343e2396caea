"""The kernel: a cloud of frequencies."""

from typing import Any

import numpy as np
from array_api_compat import is_torch_array

from fourierswarm import storage
from fourierswarm._limits import check_memory
from fourierswarm.core import objectives
from fourierswarm.core.arrays import Array, as_rows, like, to_numpy
from fourierswarm.core.paths import path_for


class ParticleKernel:
    """``K(x, x') = mean_k cos(ξ_k·(x − x'))``.

    Every method takes NumPy arrays or torch tensors of shape (n, d), and answers in kind.
    Tensors keep their device and their gradients.

    Parameters
    ----------
    frequencies : array of shape (N, d)
        The particles ξ_k, in radians per unit of the input.
    history : array of shape (steps,), optional
        The objective along the way, for a kernel that was learned.

    Examples
    --------
    >>> kernel = ParticleKernel([[np.pi / 3]])
    >>> kernel([[0.0], [1.0]]).round(3)
    array([[1. , 0.5],
           [0.5, 1. ]])
    """

    def __init__(self, frequencies: Any, *, history: Any = ()) -> None:
        frequencies = as_rows(frequencies, "frequencies")
        if not is_torch_array(frequencies):
            frequencies = np.array(frequencies, np.float64, order="C")
        self.frequencies: Array = frequencies
        self.history: np.ndarray = np.array(history, np.float64)

    def __repr__(self) -> str:
        n_particles, n_columns = self.frequencies.shape
        return f"<ParticleKernel: {n_particles} particles in {n_columns} dimensions>"

    def __call__(self, x: Any, y: Any = None) -> Array:
        """The Gram matrix, of shape (len(x), len(y)); `y` defaults to `x`."""
        same = y is None
        x, y = self._both(x, x if same else y)
        needed = len(x) * len(y) * x.dtype.itemsize
        check_memory(needed, "the Gram matrix", "features and mmd2 need no such matrix")
        features = path_for(x).features
        z = features(x, self.frequencies, x[0])
        return z @ (z if same else features(y, self.frequencies, x[0])).T

    def features(self, x: Any) -> Array:
        """The cosines, then the sines, over √N: shape (n, 2N). Their inner products are K."""
        x = self._rows(x, "x")
        return path_for(x).features(x, self.frequencies)

    def embed(self, x: Any) -> Array:
        """The mean of the features, of shape (2N,), in memory that does not grow with n."""
        x = self._rows(x, "x")
        return path_for(x).embed(x, self.frequencies)

    def mmd2(self, x: Any, y: Any) -> Array:
        """The unbiased estimate of the squared MMD. Where the two are alike it can be negative."""
        x, y = self._both(x, y, min_rows=2)
        embed = path_for(x).embed
        # The kernel ignores a common shift, and angles measured from a row stay small.
        embedding_x, embedding_y = (embed(side, self.frequencies, x[0]) for side in (x, y))
        return objectives.mmd2(embedding_x, len(x), embedding_y, len(y))

    def save(self, path: storage.PathLike) -> None:
        """Write the kernel to a file that `fourierswarm.load` opens."""
        arrays = {"frequencies": to_numpy(self.frequencies), "history": self.history}
        storage.write(path, storage.Saved("ParticleKernel", arrays, {}))

    @classmethod
    def _restore(cls, saved: storage.Saved) -> "ParticleKernel":
        return cls(saved.arrays["frequencies"], history=saved.arrays["history"])

    def _rows(self, x: Any, name: str, min_rows: int = 1) -> Array:
        return as_rows(x, name, width=self.frequencies.shape[1], min_rows=min_rows)

    def _both(self, x: Any, y: Any, min_rows: int = 1) -> tuple[Array, Array]:
        """Both sides, as tensors of one kind if either is a tensor."""
        x, y = self._rows(x, "x", min_rows), self._rows(y, "y", min_rows)
        if is_torch_array(x):
            return x, like(y, x)
        return (like(x, y), y) if is_torch_array(y) else (x, y)
