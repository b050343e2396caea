"""Reading and encoding: files and frames in, clean arrays out."""

import warnings


class Notice(UserWarning):
    """Something was guessed, changed or skipped. The command line prints these as notes."""


def notify(message: str) -> None:
    """Tell the user, without stopping."""
    warnings.warn(message, Notice, stacklevel=3)
