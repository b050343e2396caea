"""Sums over the partitions of Dask frames and arrays. Dask loads only when one is given."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

if TYPE_CHECKING:
    from dask.delayed import Delayed

Part = TypeVar("Part")
Total = TypeVar("Total")


def is_dask(data: object) -> bool:
    return hasattr(data, "to_delayed") and hasattr(data, "__dask_graph__")


def partitions(data: Any) -> list["Delayed"]:
    """Delayed runs of whole rows, in order."""
    if hasattr(data, "rechunk"):
        return list(data.rechunk(dict.fromkeys(range(1, data.ndim), -1)).to_delayed().ravel())
    return list(data.to_delayed())


def fold(
    work: Callable[[int, Part], Total],
    merge: Callable[[Total, Total], Total],
    parts: Sequence[object],
) -> Total:
    """Merge ``work(number, part)`` over the parts, on the current Dask scheduler.

    The workers merge in a fixed tree, so only the total leaves them, and a task that is run again
    after a failure changes nothing.
    """
    from dask import delayed

    shipped, run, merged = delayed([work], traverse=False), delayed(_run), delayed(reduce)
    tasks = [run(shipped, number, part) for number, part in enumerate(parts)]
    fan_in = 8  # results merged by one task: few enough to hold at once, and the tree stays shallow
    while len(tasks) > 1:
        tasks = [merged(merge, tasks[at : at + fan_in]) for at in range(0, len(tasks), fan_in)]
    return tasks[0].compute()


def map_rows(work: Callable[[Any], np.ndarray], data: object, like: np.ndarray) -> Any:
    """A lazy Dask array of ``work(part)`` for each partition, whose rows are `like` these."""
    from dask import array, delayed

    shipped = delayed([partial(_unnumbered, work)], traverse=False)
    shape = (np.nan, *like.shape[1:])
    tasks = [delayed(_run)(shipped, 0, part) for part in partitions(data)]
    chunks = [array.from_delayed(task, shape, like.dtype) for task in tasks]
    return array.concatenate(chunks, allow_unknown_chunksizes=True)


def _unnumbered(work: Callable[[Part], Total], number: int, part: Part) -> Total:
    return work(part)


def _run(shipped: list[Callable[[int, Part], Total]], number: int, part: Part) -> Total:
    return shipped[0](number, part)  # the work travels once, however many tasks share it
