"""A comparison in plain words."""

from typing import TYPE_CHECKING

from fourierswarm.render.text import printable

if TYPE_CHECKING:
    from fourierswarm.twosample.result import Comparison

_LISTED = 8
_NAME_WIDTH = 30
_CAUTION = (
    "That does not show that they are the same: a small difference can hide in this many rows."
)


def verdict(result: "Comparison", names: tuple[str, str]) -> list[str]:
    """A headline, then sentences on what it means."""
    a, b = names
    low, high = result.effect_interval
    evidence = f"p = {result.pvalue:.2g}, level {result.level:g}"
    size = (
        f"A learned witness tells their rows apart with AUC {result.effect:.2f} "
        f"({low:.2f} to {high:.2f}; 0.5 is chance, 1 is always)."
    )
    n_a, n_b = result.n_rows
    rows = f"Rows: {n_a:,} and {n_b:,}. Columns compared: {len(result.columns):,}."
    if result.pvalue > result.level:
        return [f"No difference found between {a} and {b} ({evidence}).", _CAUTION, rows]
    headline = f"{a} and {b} differ ({evidence})"
    if not result.reject:
        headline += f", but by less than the least effect asked for, {result.min_effect:g}"
    if (result.columns["pvalue"] > result.level).all():
        size += " No single column or pair stands out: the change is spread over several."
    return [f"{headline}.", size, rows]


def describe(result: "Comparison", names: tuple[str, str] = ("a", "b"), notes: bool = True) -> str:
    """The verdict, then the columns that changed."""
    lines = verdict(result, names)
    changed = result.columns[result.columns["pvalue"] <= result.level]
    if result.pvalue <= result.level and len(changed):
        listed = {printable(name): row for name, row in changed.head(_LISTED).iterrows()}
        width = min(max(len("column"), *map(len, listed)), _NAME_WIDTH)
        lines += ["", f"  {'column':{width}}  adjusted p  what changed"]
        lines += [
            f"  {name:{width}}  {row['pvalue']:<10.2g}  {row['change']}"
            for name, row in listed.items()
        ]
        if len(changed) > _LISTED:
            lines.append(f"  and {len(changed) - _LISTED:,} more")
    if notes and result.notes:
        lines += ["", *(f"Note: {note}" for note in result.notes)]
    return "\n".join(map(printable, lines))
