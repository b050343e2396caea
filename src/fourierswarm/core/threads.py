"""Threading with results that do not depend on the number of threads.

Work is cut into pieces by its size alone, BLAS runs each piece on one thread, and the pieces
come back in order. The thread count is the caller's BLAS limit, so ``OMP_NUM_THREADS``,
``threadpoolctl`` and joblib's workers all govern it.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

import numba
import scipy.linalg  # noqa: F401  (loads the BLAS that numba calls, so that `_blas` finds it)
from threadpoolctl import ThreadpoolController

Piece = TypeVar("Piece")
Result = TypeVar("Result")


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def _release_control() -> None:
    """From version 3.8, threadpoolctl ignores all threads but the one that last set OpenBLAS."""
    for library in _blas().lib_controllers:
        if hasattr(library, "clear_controlling_thread"):
            library.clear_controlling_thread()


class _SerialBlas:
    """BLAS's limit is one for the process, so the first user sets it and the last restores it."""

    def __init__(self) -> None:
        self.users = 0
        self.threads = 1
        self.restore: Callable[[], None] = lambda: None
        self.renew_lock()

    def renew_lock(self) -> None:
        self.lock = threading.Lock()

    @contextmanager
    def __call__(self) -> Iterator[int]:
        """Hold BLAS to one thread, and give the number of threads that the caller allows."""
        with self.lock:
            if self.users == 0:
                allowed = [library.num_threads for library in _blas().lib_controllers]
                self.threads = min([numba.config.NUMBA_NUM_THREADS, *allowed])
                self.restore = _blas().limit(limits=1).restore_original_limits
                _release_control()
            self.users += 1
        try:
            yield self.threads
        finally:
            with self.lock:
                self.users -= 1
                if self.users == 0:
                    self.restore()
                    _release_control()


serial_blas = _SerialBlas()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=serial_blas.renew_lock)


def ordered_map(work: Callable[[Piece], Result], pieces: Sequence[Piece]) -> Iterator[Result]:
    """Yield ``work(piece)`` for each piece, in order."""
    with serial_blas() as threads:
        if min(threads, len(pieces)) <= 1:
            yield from map(work, pieces)
        else:
            # A pool for each call: a lasting one would not survive a fork.
            with ThreadPoolExecutor(threads) as pool:
                yield from pool.map(work, pieces)
