"""One sheet of an Excel or OpenDocument workbook, as text."""

import datetime
import io
import re
import zipfile
from dataclasses import replace
from xml.etree import ElementTree

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetVisibleEnum

from fourierswarm._limits import check_shape
from fourierswarm._notes import listed, notify
from fourierswarm.columns.dtypes import EXACT_INTEGERS
from fourierswarm.io.options import ReadOptions
from fourierswarm.io.text.sheet import Sheet

_ABOUT_THE_DATA = re.compile(
    r"\W*(read\W?me|notes?|about|info(rmation)?|cover|(table of )?contents|instructions?|legend"
    r"|meta\W?data|(data )?dictionary|code\W?book|description|disclaimer)\b.*",
    re.IGNORECASE,
)
# The reader gives both of these as empty cells, so they are looked for in the sheet's XML.
_WITHOUT_VALUES = {
    "hold errors, such as #DIV/0!": rb'<c r="(\w+)"[^>]* t="e"',
    "hold formulas with no saved value (open and save the workbook to compute them)": (
        rb'<c r="(\w+)"(?![^>]* t="str")[^>/]*><f[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>'
    ),
}


def read_sheet(data: bytes, options: ReadOptions) -> Sheet | None:
    """The sheet that `options` name, or else the first with a table; None for no workbook."""
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    except PasswordError:
        raise ValueError("the workbook has a password: save it without one") from None
    except BaseException as error:
        _check_is_damage(error)
        if data.startswith(b"PK") and zipfile.is_zipfile(io.BytesIO(data)):
            names = listed(zipfile.ZipFile(io.BytesIO(data)).namelist()) or "no file"
            raise ValueError(
                f"this is no whole workbook, and as a zip it holds {names}: unpack it"
            ) from None
        return None
    try:
        name = _chosen_sheet(book, options.sheet)
        sheet = book.get_sheet_by_name(name)
    except BaseException as error:
        _check_is_damage(error)
        raise ValueError(f"this is not a whole Excel workbook ({error})") from error
    check_shape(sheet.height, sheet.width)
    _note_cells_without_values(data, name)
    first_line = sheet.start[0] + 1 if sheet.start else 1
    n_skipped = max((options.skip_rows or 0) + 1 - first_line, 0)
    rows = sheet.to_python()[n_skipped:]
    stored = {
        at: "number"
        for row in rows
        for at, cell in enumerate(row)
        if isinstance(cell, float) and cell % 1
    }
    spelled = [[_spelled(cell, options.decimal or ".") for cell in row] for row in rows]
    return replace(Sheet.of_rows(spelled, first_line + n_skipped), stored=stored)


def _check_is_damage(error: BaseException) -> None:
    """On some damage the reader's Rust panics, which is no ``Exception``."""
    if not isinstance(error, CalamineError) and type(error).__name__ != "PanicException":
        raise error


def _chosen_sheet(book: CalamineWorkbook, given: str | None) -> str:
    names = book.sheet_names
    if given is not None and given not in names:
        raise ValueError(f"it has no sheet {given!r}, only {listed(names)}")
    if given is not None or len(names) == 1:
        return given or names[0]
    if not names:
        raise ValueError("the workbook has no sheets")
    hidden = {
        each.name for each in book.sheets_metadata if each.visible != SheetVisibleEnum.Visible
    }

    def demerits(name: str) -> tuple[bool, ...]:
        sheet = book.get_sheet_by_name(name)
        is_table = sheet.height > 1 and sheet.width > 1
        return not sheet.height, name in hidden, bool(_ABOUT_THE_DATA.fullmatch(name)), not is_table

    chosen = next((name for name in names if not any(demerits(name))), None) or min(
        names, key=demerits
    )
    notify(f"read the sheet {chosen!r}, of {listed(names)}; --sheet picks another")
    return chosen


def _note_cells_without_values(data: bytes, name: str) -> None:
    xml = _sheet_xml(data, name)
    for fault, pattern in _WITHOUT_VALUES.items():
        if cells := [cell.decode() for cell in re.findall(pattern, xml)]:
            notify(f"cell(s) {listed(cells)} {fault}, and count as missing")


def _sheet_xml(data: bytes, name: str) -> bytes:
    """Nothing, unless the workbook is in the .xlsx format."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
            links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
            own = {sheet.get("name"): sheet.attrib.values() for sheet in sheets}[name]
            target = next(link.attrib["Target"] for link in links if link.get("Id") in own)
            return archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
    except (KeyError, StopIteration, zipfile.BadZipFile):
        return b""


def _spelled(cell: object, decimal: str) -> str:
    if isinstance(cell, datetime.timedelta):
        return str(pd.Timedelta(cell))
    if not isinstance(cell, float):
        return str(cell)
    is_whole = cell.is_integer() and abs(cell) < EXACT_INTEGERS
    return f"{cell:.0f}" if is_whole else str(cell).replace(".", decimal)
