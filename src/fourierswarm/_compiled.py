"""Loops compiled by numba, and cached where that is possible."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., object])


def compiled(*flags: str) -> Callable[[Function], Function]:
    """Compile with fused multiply-adds and `flags`. Full fastmath would hide NaN."""

    def compile_(function: Function) -> Function:
        options = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", *flags}}
        with suppress(RuntimeError, OSError):  # a read-only install has nowhere to keep a cache
            cached = numba.njit(cache=True, **options)(function)
            if shutil.disk_usage(cached.stats.cache_path).free > 2**26:  # a full disk would raise
                return cached
        return numba.njit(**options)(function)

    return compile_
