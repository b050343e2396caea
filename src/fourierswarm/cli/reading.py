"""The options for reading a table, which every command that takes one shares."""

import inspect
import re
from collections.abc import Callable, Collection, Hashable, Iterable
from dataclasses import asdict, dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import fourierswarm as fs
from fourierswarm._files import as_url, table_rank

if TYPE_CHECKING:
    import pandas as pd

FORMATS = "A table's file, folder, glob or URL; FILE#TABLE of a database; or - for a pipe."


Kind = Annotated[str | None, Option(help="table or pictures, where the file's name would mislead.")]


def holds_a_table(path: Path, kind: str | None) -> bool:
    """Whether to take `path` as a table or as pictures. NumPy's files hold pictures."""
    if kind not in (None, "table", "pictures"):
        raise ValueError(f"--kind must be table or pictures, not {kind!r}")
    if kind is not None:
        return kind == "table"
    if not path.is_dir():
        is_elsewhere = bool(as_url(path) or re.search(r"[*?#]", str(path))) and not path.exists()
        is_database = path.suffix.lower() in (".db", ".sqlite", ".sqlite3", ".duckdb")
        return str(path) == "-" or table_rank(path) > 0 or is_elsewhere or is_database
    names = [each.name.lower() for each in path.rglob("*")]
    best = max(map(table_rank, names), default=0)
    has_pictures = any(
        name.endswith((".png", ".jpg", ".jpeg", ".webp", ".bmp", ".gif", ".tif", ".tiff"))
        for name in names
    )
    return best == table_rank("a.parquet") or (best > 0 and not has_pictures)


def names_of_pair(a: Path, b: Path) -> tuple[str, str]:
    """What to call two tables in a result. Raises ``ValueError`` if both are standard input."""
    if str(a) == str(b) == "-":
        raise ValueError("only one table can come from standard input")
    shown = (a.name, b.name) if a.name != b.name else (str(a), str(b))
    first, second = ("standard input" if name == "-" else name for name in shown)
    return first, second


def names_option(help_: str) -> Any:
    """An option that takes columns' names."""
    return Option(metavar="NAMES", help=help_)


@dataclass(frozen=True)
class Reading:
    """`read_table`'s keywords, as flags."""

    sep: Annotated[str | None, Option(help="The separator, if the guess is wrong.")] = None
    decimal: Annotated[str | None, Option(help="The decimal mark: . or ,")] = None
    encoding: Annotated[str | None, Option(help="Such as cp1250.")] = None
    header: Annotated[
        bool | None, Option("--header/--no-header", help="Whether names come first.")
    ] = None
    dayfirst: Annotated[
        bool | None, Option("--dayfirst/--monthfirst", help="How to read 01/02/2024.")
    ] = None
    na: Annotated[list[str] | None, Option(metavar="VALUE", help="Means missing; repeatable.")] = (
        None
    )
    text: Annotated[list[str] | None, names_option("Leave these columns as text.")] = None
    sheet: Annotated[str | None, Option(help="A workbook's sheet.")] = None
    skip_rows: Annotated[
        int | None, Option(metavar="N", help="The lines above the header, if the guess is wrong.")
    ] = None

    def keywords(self, text: Iterable[str] | None = None) -> dict[str, Any]:
        """With more columns to leave as `text`: one that is not used must not stop the reading."""
        verbatim = [*(self.text or []), *(text or [])]
        verbatim += [name for names in verbatim for name in names.split(",")]
        return asdict(self) | {"na": self.na or (), "text": verbatim}

    def table(self, path: Path, text: Iterable[str] | None = None, **more: Any) -> "pd.DataFrame":
        return fs.read_table(path, **self.keywords(text), **more)


def with_reading(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the flags of `Reading`, and hand them to it as its argument `reading`."""
    flags = inspect.signature(Reading).parameters
    own = [p for p in inspect.signature(command).parameters.values() if p.name != "reading"]

    @wraps(command)
    def run(**arguments: Any) -> None:
        reading = Reading(**{name: arguments.pop(name) for name in flags})
        command(**arguments, reading=reading)

    run.__signature__ = inspect.Signature([*own, *flags.values()])  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in [*own, *flags.values()]}
    return run


def split_names(given: list[str] | None, known: Collection[Hashable]) -> list[str]:
    """Split at commas, unless the comma is part of a column's name."""
    return [name for text in given or [] for name in ([text] if text in known else text.split(","))]


def column_or_flag(given: str | None, known: Collection[Hashable]) -> str | bool | None:
    """A column's name; or True or False, if it is spelled so and no column is."""
    flags = {"true": True, "false": False}
    return given if given is None or given in known else flags.get(given.lower(), given)
