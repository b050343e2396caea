"""The kernel: a cloud of frequencies."""

import operator
from functools import partial

import numpy as np
from array_api_compat import is_torch_array
from numpy.typing import ArrayLike

from fourierswarm import records, storage
from fourierswarm._files import PathLike
from fourierswarm._limits import check_memory
from fourierswarm.core import cluster, objectives
from fourierswarm.core.arrays import Array, as_rows, like, on_device, to_numpy
from fourierswarm.core.backends import backend_for


@records.record("kernel")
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
    >>> import numpy as np
    >>> import fourierswarm as fs
    >>> kernel = fs.ParticleKernel([[np.pi / 3]])
    >>> kernel([[0.0], [1.0]]).round(3)
    array([[1. , 0.5],
           [0.5, 1. ]])
    """

    _fields: tuple[str, ...] = ("frequencies", "history")

    def __init__(self, frequencies: ArrayLike, *, history: ArrayLike = ()) -> None:
        self.frequencies: Array = as_rows(frequencies, "frequencies")
        if not is_torch_array(self.frequencies):
            self.frequencies = np.array(self.frequencies, np.float64, order="C")
        self.history: np.ndarray = np.array(history, np.float64)

    def __repr__(self) -> str:
        n_particles, n_columns = self.frequencies.shape
        return f"<ParticleKernel: {n_particles} particles in {n_columns} dimensions>"

    def __call__(self, x: ArrayLike, y: ArrayLike | None = None) -> Array:
        """The Gram matrix, of shape (len(x), len(y)); `y` defaults to `x`."""
        same = y is None
        x, y = self._both(x, x if y is None else y)
        needed = len(x) * len(y) * x.dtype.itemsize
        check_memory(needed, "the Gram matrix", "features and mmd2 need no such matrix")
        features = backend_for(x).features
        z = features(x, self.frequencies, x[0])
        return z @ (z if same else features(y, self.frequencies, x[0])).T

    def features(self, x: ArrayLike) -> Array:
        """The cosines, then the sines, over √N: shape (n, 2N). Their inner products are K."""
        x = self._rows(x, "x")
        return backend_for(x).features(x, self.frequencies)

    def embed(self, x: ArrayLike, *, device: str | None = None) -> Array:
        """The mean of the features, of shape (2N,), in memory that does not grow with n.

        A Dask frame or array is summed on its workers. With a torch `device`, NumPy rows are
        summed there.
        """
        if cluster.is_dask(x):
            total = cluster.fold(partial(self._sum, device), operator.add, cluster.partitions(x))
            if total[-1] == 0:
                raise ValueError("x is empty: it has no rows")
            return total[:-1] / total[-1]
        x = self._rows(x, "x")
        if device is None or is_torch_array(x):
            rows = on_device(x, device)
            return backend_for(rows).embed(rows, self.frequencies)
        # A device may have only float32, so the rows are centred first. Their mean's angle turns
        # each particle's cosine and sine afterwards.
        centre = x.mean(axis=0, dtype=np.float64)
        rows = on_device((x - centre).astype(np.result_type(x, np.float32)), device)
        cosines, sines = np.split(to_numpy(backend_for(rows).embed(rows, self.frequencies)), 2)
        turned = (cosines + 1j * sines) * np.exp(1j * (to_numpy(self.frequencies) @ centre))
        return np.concatenate([turned.real, turned.imag])

    def mmd2(self, x: ArrayLike, y: ArrayLike) -> Array:
        """The unbiased estimate of the squared MMD. Where the two are alike it can be negative."""
        x, y = self._both(x, y, min_rows=2)
        embed = backend_for(x).embed
        # The kernel ignores a common shift, and angles measured from a row stay small.
        embedding_x, embedding_y = (embed(side, self.frequencies, x[0]) for side in (x, y))
        return objectives.mmd2(embedding_x, len(x), embedding_y, len(y))

    def save(self, path: PathLike) -> None:
        """Write the kernel to a file that `fourierswarm.load` opens."""
        storage.write(path, self._contents())

    def _contents(self) -> storage.Saved:
        plain = ParticleKernel(to_numpy(self.frequencies), history=self.history)
        return records.to_saved("ParticleKernel", plain)

    _restore = staticmethod(records.from_saved)

    def _sum(self, device: str | None, number: int, part: np.ndarray) -> np.ndarray:
        """A partition's summed features, and then its number of rows."""
        if len(part) == 0:
            return np.zeros(2 * len(self.frequencies) + 1)
        return len(part) * np.append(to_numpy(self.embed(part, device=device)), 1.0)

    def _rows(self, x: ArrayLike, name: str, min_rows: int = 1) -> Array:
        return as_rows(x, name, width=self.frequencies.shape[1], min_rows=min_rows)

    def _both(self, x: ArrayLike, y: ArrayLike, min_rows: int = 1) -> tuple[Array, Array]:
        """Both sides, as tensors of one kind if either is a tensor."""
        x, y = self._rows(x, "x", min_rows), self._rows(y, "y", min_rows)
        if is_torch_array(x):
            return x, like(y, x)
        return (like(x, y), y) if is_torch_array(y) else (x, y)
