"""Checks and conversions for arrays, which may be NumPy arrays or torch tensors."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from array_api_compat import array_namespace, device, is_torch_array
from numpy.typing import ArrayLike
from scipy.linalg import get_lapack_funcs

from fourierswarm._extras import require

Array = Any  # a NumPy array or a torch tensor: the array API has no static type yet
Seed = int | np.random.Generator | None


def as_rows(values: ArrayLike, name: str, *, width: int | None = None, min_rows: int = 1) -> Array:
    """Return `values` as finite numbers of shape (n, d), without a copy where possible.

    A one-dimensional array is one column.
    """
    x = _as_numbers(values, name)
    if x.ndim == 1:
        x = x[:, None]
    if x.ndim != 2:
        raise ValueError(f"{name} must have shape (rows, columns), not {tuple(x.shape)}")
    n_rows, n_columns = x.shape
    if n_rows == 0 or n_columns == 0:
        raise ValueError(f"{name} is empty: it has no {'rows' if n_rows == 0 else 'columns'}")
    if n_rows < min_rows:
        raise ValueError(f"{name} needs at least {min_rows} rows, and has {n_rows}")
    if width is not None and n_columns != width:
        raise ValueError(f"mismatched widths: {name} has {n_columns} columns, expected {width}")
    # The extremes show NaN and infinity with no temporary of the input's size.
    if not (math.isfinite(x.min().item()) and math.isfinite(x.max().item())):
        row, column = np.argwhere(~np.isfinite(to_numpy(x)))[0]
        what = "NaN" if math.isnan(x[row, column].item()) else "infinity"
        raise ValueError(f"{name} contains {what}, first at row {row}, column {column}")
    return x


def _as_numbers(x: Array, name: str) -> Array:
    if is_torch_array(x):
        if x.is_complex():
            raise ValueError(f"{name} must hold real numbers, not {x.dtype}")
        # Half precision is too coarse for angles.
        return x if x.is_floating_point() and x.element_size() >= 4 else x.float()
    try:
        x = np.ma.filled(x.astype(float), np.nan) if np.ma.isMaskedArray(x) else np.asarray(x)
        x = x.astype(np.float64) if x.dtype == object else x
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a dense array of numbers: {error}") from error
    if x.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers, not {x.dtype}")
    return x


def to_numpy(x: Array) -> np.ndarray:
    """Return `x` as a NumPy array, off its device and out of any autograd graph."""
    if not is_torch_array(x):
        return np.asarray(x)
    is_narrow = x.is_floating_point() and x.element_size() < 4  # NumPy has no bfloat16
    return (x.float() if is_narrow else x).detach().cpu().numpy()


def on_device(x: Array, name: str | None) -> Array:
    """`x` as a tensor on the torch device of this `name`; with None, as it is."""
    if name is None:
        return x
    require("torch", "torch", "device=")
    import torch

    if not is_torch_array(x):
        x = np.require(x, np.float32 if x.dtype == np.float32 else np.float64, ["C", "W"])
    try:
        has_no_float64 = torch.device(name).type == "mps"
        return (torch.as_tensor(x).float() if has_no_float64 else torch.as_tensor(x)).to(name)
    except (AssertionError, ImportError, NotImplementedError, RuntimeError) as error:
        raise ValueError(f"cannot use the device {name!r}: {error}") from error


def like(values: Array, model: Array) -> Array:
    """Return `values` in the library, dtype and device of the floating-point array `model`."""
    if not is_torch_array(model):
        return to_numpy(values).astype(model.dtype, copy=False)
    if is_torch_array(values):
        return values.to(model)
    xp = array_namespace(model)
    return xp.asarray(np.array(values), dtype=model.dtype, device=device(model))


def shifted_inverse(gram: Array, shift: float) -> Array:
    """``(G + shift·I)⁻¹`` for a Gram matrix G, with a shift no smaller than its rounding errors."""
    xp = array_namespace(gram)
    shift = max(shift, 4 * float(xp.finfo(gram.dtype).eps) * xp.linalg.trace(gram).item())
    if is_torch_array(gram):
        return xp.linalg.inv(
            gram + shift * xp.eye(len(gram), dtype=gram.dtype, device=device(gram))
        )
    # NumPy's own inverse works in float64 and ignores the symmetry: several times the cost.
    shifted = gram.copy()
    shifted[np.diag_indices_from(shifted)] += shift
    factorise = get_lapack_funcs("potrf", [shifted])
    root = triangular_inverse(factorise(shifted.T, lower=True, overwrite_a=True)[0])
    return root.T @ root


def triangular_inverse(lower: np.ndarray) -> np.ndarray:
    """The inverse of a lower triangular matrix. By halves it takes half the time of LAPACK's."""
    small_matrix = 64  # rows; up to here LAPACK's own triangular inverse is as fast
    if len(lower) <= small_matrix:
        return get_lapack_funcs("trtri", [lower])(lower, lower=True)[0]
    half, inverse = len(lower) // 2, np.zeros_like(lower)
    first = inverse[:half, :half] = triangular_inverse(lower[:half, :half])
    second = inverse[half:, half:] = triangular_inverse(lower[half:, half:])
    inverse[half:, :half] = -second @ (lower[half:, :half] @ first)
    return inverse


def chunk_slices(n_rows: int, size: int) -> list[slice]:
    """Consecutive slices of `size` rows that cover `n_rows`."""
    return [slice(start, start + size) for start in range(0, n_rows, size)]


def check_count(value: object, name: str, minimum: int = 1) -> None:
    """Raise ``ValueError`` unless `value` is a whole number of at least `minimum`."""
    if not isinstance(value, Integral) or int(value) < minimum:
        raise ValueError(f"{name} must be a whole number of at least {minimum}, not {value!r}")


def check_positive(value: object, name: str, *, or_zero: bool = False) -> None:
    """Raise ``ValueError`` unless `value` is a finite number above zero."""
    if not isinstance(value, Real) or not 0 <= float(value) < math.inf or not (value or or_zero):
        bound = "zero or more" if or_zero else "above zero"
        raise ValueError(f"{name} must be a finite number, {bound}, not {value!r}")


def check_choice(value: object, name: str, choices: Collection[str]) -> None:
    """Raise ``ValueError`` unless `value` is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
