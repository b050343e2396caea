"""The options for reading a table."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from fourierswarm.core.arrays import check_count

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t"}


@dataclass
class ReadOptions:
    """`read_table`'s keywords, checked."""

    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    dayfirst: bool | None = None
    na: Collection[str] = ()
    text: Collection[str] = ()
    sheet: str | None = None
    keep_blank: bool = False
    skip_rows: int | None = None

    def __post_init__(self) -> None:
        self.sep = sep = _SEPARATOR_NAMES.get(self.sep or "", self.sep)
        if sep is not None and (len(sep) != 1 or not sep.isascii() or sep in '"\n\r'):
            raise ValueError(f"the separator must be one plain character, not {sep!r}")
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"the decimal mark must be '.' or ',', not {self.decimal!r}")
        if self.skip_rows is not None:
            check_count(self.skip_rows, "skip_rows", minimum=0)
        self.na, self.text = as_strings(self.na), as_strings(self.text)


def as_strings(values: object) -> list[str]:
    """One value, or several, as a list of strings."""
    if isinstance(values, Iterable) and not isinstance(values, str):
        return list(map(str, values))
    return [str(values)]
