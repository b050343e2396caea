"""Reading and encoding: files and frames in, clean arrays out."""

import warnings
from collections.abc import Collection
from itertools import islice


class Notice(UserWarning):
    """Something was guessed, changed or skipped. The command line prints these as notes."""


def notify(message: str) -> None:
    """Tell the user, without stopping."""
    warnings.warn(message, Notice, stacklevel=3)


def listed(items: Collection[object], most: int = 5) -> str:
    """The first few `items`, and how many more there are."""
    text = ", ".join(map(str, islice(items, most)))
    return f"{text} and {len(items) - most:,} more" if len(items) > most else text
