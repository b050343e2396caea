"""Numbers written as text, with decimal commas, thousands separators, currencies or percents."""

import re
from contextlib import suppress

import pyarrow as pa
from pyarrow import compute

_CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽]|USD|EUR|GBP|CHF|JPY)"
UNIT = re.compile(f"{_CURRENCY}|%")
_FORMATTED = re.compile(
    rf"(?P<bracket>\()?(?P<sign>[-+−])?\s*(?:{_CURRENCY})?\s*(?P<inner_sign>[-−])?"
    rf"(?P<digits>[.,]?[0-9](?:[0-9.,'’ \u00a0\u202f]*[0-9])?\.?)(?P<exponent>[eE][-+]?[0-9]+)?"
    rf"\s*(?:{UNIT.pattern})?(?(bracket)\)|(?P<last_sign>-)?)"
)
_GROUPS = r"[1-9][0-9]{{0,2}}(?:(?:{0}[0-9]{{2}})*{0}[0-9]{{3}})+"  # India groups in twos
_DIGITS = {
    decimal: re.compile(rf"([0-9]*|{_GROUPS.format(marks)})(?:[{decimal}]([0-9]*))?")
    for decimal, marks in ((".", "[,'’ \u00a0\u202f]"), (",", "[.'’ \u00a0\u202f]"))
}
_PLAIN = {
    ".": re.compile(r"-?[0-9]+(\.[0-9]+)?|[-+]?inf(inity)?", re.IGNORECASE),
    ",": re.compile(r"-?[0-9]+|[-+]?inf(inity)?", re.IGNORECASE),
}
_FROM_FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}
_PROBE_CELLS = 100  # a cast that fails is slow, so it is tried on a few cells first


def plain_number(cell: str, decimal: str) -> str | None:
    """The cell as Python would spell it, or None if it is no number with this `decimal` mark."""
    if _PLAIN[decimal].fullmatch(cell):
        return cell
    parts = _FORMATTED.fullmatch(cell.translate(_FROM_FULL_WIDTH))
    digits = parts and _DIGITS[decimal].fullmatch(parts["digits"])
    if not (parts and digits):
        return None
    signs = parts["bracket"], parts["inner_sign"], parts["last_sign"], parts["sign"] in ("-", "−")
    whole = re.sub(r"\D", "", digits[1])
    fraction = "" if digits[2] is None else f".{digits[2]}"
    return f"{'-' if any(signs) else ''}{whole}{fraction}{parts['exponent'] or ''}"


def parse_numbers(cells: pa.Array, decimal: str) -> tuple[pa.Array, list[str]]:
    """Integers or floats, with null where a cell is no number; and the formatted numbers' text."""
    with_points = cells
    if decimal == "," and not are_digits(cells):  # the two marks change places
        with_points = compute.replace_substring(
            compute.replace_substring(cells, ".", "_"), ",", "."
        )
    with suppress(pa.ArrowInvalid):
        with_points[:_PROBE_CELLS].cast(pa.float64())
        return _cast(with_points), []
    words = cells.drop_null().unique()
    plain = {word: plain_number(word, decimal) for word in words.to_pylist()}
    formatted = [word for word, number in plain.items() if number not in (None, word)]
    values = _cast(pa.array(plain.values(), pa.string()))
    return values.take(compute.index_in(cells, words)), formatted


def are_digits(cells: pa.Array) -> bool:
    """Whether every cell that is not null consists of digits alone."""
    return compute.ascii_is_decimal(cells).false_count == 0


def has_leading_zeros(cells: pa.Array) -> bool:
    is_longer = compute.greater(compute.binary_length(cells), 1)
    return bool(compute.any(compute.and_(compute.starts_with(cells, "0"), is_longer)).as_py())


def _cast(cells: pa.Array) -> pa.Array:
    could_be_whole = are_digits(compute.ascii_ltrim(cells[:_PROBE_CELLS], "-"))
    if could_be_whole and (are_digits(cells) or are_digits(compute.ascii_ltrim(cells, "-"))):
        with suppress(pa.ArrowInvalid):  # past 64 bits
            return cells.cast(pa.int64())
    return cells.cast(pa.float64())
