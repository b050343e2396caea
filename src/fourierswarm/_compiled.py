"""Loops compiled by numba, and cached where that is possible."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import numba
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., object])


class _OptionalCache(FunctionCache):
    """What ``cache=True`` installs, except that a full disk does not stop the work."""

    def save_overload(self, signature: object, code: object) -> None:
        with suppress(OSError):
            super().save_overload(signature, code)


def compiled(*flags: str) -> Callable[[Function], Function]:
    """Compile with fused multiply-adds and `flags`. Full fastmath would hide NaN."""

    def compile_(function: Function) -> Function:
        options = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", *flags}}
        jitted = numba.njit(**options)(function)
        with suppress(RuntimeError):  # a read-only install, with nowhere to keep the cache
            jitted._cache = _OptionalCache(function)
        return jitted

    return compile_
