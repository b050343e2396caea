"""The ways in which people spell missing values, numbers, booleans and dates."""

import re
import warnings

import pandas as pd
from pandas.tseries.api import guess_datetime_format

# Missing in any column, and missing only among numbers, dates or booleans: "none" is a fair label.
ALWAYS_MISSING = (
    "",
    "NA",
    "N/A",
    "n/a",
    "#N/A",
    "<NA>",
    "NaN",
    "nan",
    "NULL",
    "null",
    "\\N",
    "?",
    "***",
)
_GAP = re.compile(
    r"[-–—?*.]*|n\.?/?[ad]\.?|<na>|nan|nat|null|nil|none|missing|\\n|#[a-z/0]+[!?]?", re.I
)

TRUE_AND_FALSE = (
    ("true", "false"),
    ("yes", "no"),
    ("y", "n"),
    ("t", "f"),
    ("wahr", "falsch"),
    ("vrai", "faux"),
)
TRUTHS = {word: place == 0 for pair in TRUE_AND_FALSE for place, word in enumerate(pair)}
# What a spreadsheet would run. A plain signed number, or a lone sign, is harmless.
FORMULA = r"\s*(?![-+][\d.]*(?:[eE][-+]?\d+)?\Z)[-+=@]|[\t\r]"
CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽]|USD|EUR|GBP|CHF|JPY)"
_DRESSED = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+−])?\s*(?:{CURRENCY})?\s*(?P<inner>[-−])?"
    rf"(?P<digits>[.,]?[0-9](?:[0-9.,'’ \u00a0\u202f]*[0-9])?\.?)(?P<exponent>[eE][-+]?[0-9]+)?"
    rf"\s*(?:{CURRENCY}|%)?(?(open)\)|(?P<after>-)?)"
)
_NARROW = {code + 0xFEE0: code for code in range(0x21, 0x7F)}  # from East Asian full-width forms
_GROUPS = r"[1-9][0-9]{{0,2}}(?:(?:{0}[0-9]{{2}})*{0}[0-9]{{3}})+"  # India groups in twos
_DIGITS = {
    decimal: re.compile(rf"([0-9]*|{_GROUPS.format(marks)})(?:[{decimal}]([0-9]*))?")
    for decimal, marks in ((".", "[,'’ \u00a0\u202f]"), (",", "[.'’ \u00a0\u202f]"))
}
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
DATE = re.compile(
    rf"(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/]\d\d?[-/](?:\d\d){{1,2}}|\d\d?\.\d\d?\.\d{{4}}"
    rf"|\d\d?[- ]{_MONTH}[- ,]+\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})(?:[T ,]+\d\d?:\d\d.*)?",
    re.IGNORECASE,
)


def is_missing(cell: str) -> bool:
    """Whether a cell among numbers, dates or booleans stands for no value."""
    return _GAP.fullmatch(cell) is not None


def is_value(cell: str) -> bool:
    """Whether a cell spells a number or a date."""
    return any(plain_number(cell, decimal) for decimal in ".,") or DATE.fullmatch(cell) is not None


def is_special(cell: str) -> bool:
    """Whether a cell could mean more than the word that it is."""
    return cell != cell.strip() or cell.startswith("'") or is_missing(cell) or is_value(cell)


def plain_number(cell: str, decimal: str) -> str | None:
    """The cell as Python would spell it, or None if it is no number with this `decimal` mark."""
    if re.fullmatch(r"[-+]?inf(inity)?", cell, re.IGNORECASE):
        return cell
    dressed = _DRESSED.fullmatch(cell.translate(_NARROW))
    digits = dressed and _DIGITS[decimal].fullmatch(dressed["digits"])
    if not (dressed and digits):
        return None
    negative = (
        dressed["open"] or dressed["inner"] or dressed["after"] or dressed["sign"] in ("-", "−")
    )
    fraction = "" if digits[2] is None else f".{digits[2]}"
    return (
        ("-" if negative else "")
        + re.sub(r"\D", "", digits[1])
        + fraction
        + (dressed["exponent"] or "")
    )


def unguarded(cell: str) -> str:
    """The cell without an apostrophe that only keeps a spreadsheet from running it."""
    return cell[1:] if cell.startswith("'") and re.match(FORMULA, cell[1:]) else cell


def truth(words: list[str]) -> dict[str, bool] | None:
    """What each word means, if they all come from one pair such as yes and no."""
    for true, false in TRUE_AND_FALSE:
        if {word.lower() for word in words} <= {true, false} and (len(true) > 1 or len(words) > 1):
            return {word: word.lower() == true for word in words}
    return None


def date_readings(texts: pd.Series, dayfirst: bool | None = None) -> list[pd.Series]:
    """The different ways to read all of `texts` as dates in one format: none, one or two."""
    example = texts.iloc[0]
    year_first = re.match(r"\d{4}", example) is not None
    orders = [False] if year_first else [dayfirst] if dayfirst is not None else [True, False]
    if re.match(r"\d\d?\.\d\d?\.", example) and dayfirst is None:  # dots are never American
        orders = [True]
    readings: list[pd.Series] = []
    with warnings.catch_warnings(action="ignore"):
        for order in orders:
            for pattern in ["ISO8601"] * year_first + _patterns(example, order):
                parsed = pd.to_datetime(texts, format=pattern, errors="coerce", utc=True)
                if parsed.notna().all():
                    readings += [] if any(map(parsed.equals, readings)) else [parsed]
                    break
    return [reading.dt.tz_localize(None) for reading in readings]


def _patterns(example: str, dayfirst: bool) -> list[str]:
    if re.search(_MONTH, example, re.IGNORECASE):
        return ["mixed"]  # a month in letters cannot be mistaken
    short = re.match(r"\d\d?([-/.])\d\d?\1\d\d(?!\d)", example)
    spelled_out = f"{short[0][:-2]}20{example[short.end() - 2 :]}" if short else example
    pattern = guess_datetime_format(spelled_out, dayfirst=dayfirst)
    if pattern is None or not (pattern.startswith("%Y") or pattern.startswith("%d") == dayfirst):
        return []
    return [pattern.replace("%Y", "%y") if short else pattern]
