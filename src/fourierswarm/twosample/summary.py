"""A comparison in plain words."""

from collections.abc import Hashable

from fourierswarm._notes import listed
from fourierswarm.render.text import printable
from fourierswarm.twosample.outcome import Outcome

_LISTED_COLUMNS = 8
_NAMED_COLUMNS = 3  # in one sentence
_CAUTION = (
    "That does not show that they are the same: a small difference can hide in this many rows."
)


def verdict(result: Outcome, names: tuple[str, str]) -> list[str]:
    """A headline, then sentences on what it means."""
    lines = [_headline(result, names), *_schema(result)]
    if result._differs_as_a_whole:
        lines += [*_cause(result), _size(result)]
    elif result.min_pvalue <= result.level < result.pvalue and not result.reject:
        lines.append(_CAUTION)
    lines += _segments(result)
    if result.dependence:
        lines.append(f"Dependence: {result.dependence}.")
    rows = "Rows: {:,} and {:,}".format(*result.n_rows)
    if result.n_effective:
        rows += ", which after weighting are worth {:,.0f} and {:,.0f}".format(*result.n_effective)
    return [*lines, f"{rows}. Columns compared: {len(result.columns):,}."]


def describe(result: Outcome, names: tuple[str, str] = ("a", "b"), notes: bool = True) -> str:
    """The verdict, then the columns that changed."""
    lines = verdict(result, names)
    changed = result.columns[result.columns["pvalue"] <= result.level]
    name_width = 30
    if result._differs_as_a_whole and len(changed):
        rows = {printable(name): row for name, row in changed.head(_LISTED_COLUMNS).iterrows()}
        width = min(max(len("column"), *map(len, rows)), name_width)
        lines += ["", f"  {'column':{width}}  adjusted p  effect  what changed"]
        for name, row in rows.items():
            pvalue = column_pvalue(result, row["pvalue"])
            lines.append(f"  {name:{width}}  {pvalue:10}  {row['effect']:<6.2f}  {row['change']}")
        if len(changed) > _LISTED_COLUMNS:
            lines.append(f"  and {len(changed) - _LISTED_COLUMNS:,} more")
    if notes and (others := [note for note in result.notes if note != result.dependence]):
        lines += ["", *(f"Note: {note}" for note in others)]
    return "\n".join(map(printable, lines))


def column_pvalue(result: Outcome, pvalue: float) -> str:
    """A column's p-value; at its floor, the same bound as the headline would give."""
    return f"≤ {result.min_pvalue:.2g}" if _is_at_floor(result, pvalue) else f"{pvalue:.2g}"


def _is_at_floor(result: Outcome, pvalue: float) -> bool:
    return pvalue <= result.min_pvalue * (1 + 1e-9) < 1


def _headline(result: Outcome, names: tuple[str, str]) -> str:
    both = "{} and {}".format(*names)
    sign = "≤" if _is_at_floor(result, result.pvalue) else "="
    evidence = f"p {sign} {result.pvalue:.2g}, level {result.level:g}"
    alike = f" among rows alike in {_names(result.adjusted_for)}" if result.adjusted_for else ""
    at_fault = result.segments[result.segments["pvalue"] <= result.level]
    is_large = max([result.effect, *at_fault["effect"], 0.5]) >= (result.min_effect or 0)
    if 0 < len(at_fault) <= len(result.segments) / 2 or (
        len(at_fault) and not result._differs_as_a_whole
    ):
        alike += f" where {at_fault.index.name} is {listed(list(map(repr, at_fault.index)), 3)}"
    if result.pvalue <= result.level and (is_large or not result.reject):
        cause = f" in {_names(result.culprits)}{',' if alike else ''}" if result.culprits else ""
        small = f", but only slightly: the effect is under your threshold of {result.min_effect}"
        return f"{both} differ{cause}{alike} ({evidence}){'' if is_large else small}."
    if result.reject:
        return f"{both} differ in their schema (for the values, {evidence})."
    if result.min_pvalue > result.level:
        return (
            f"Cannot tell whether {both} differ{alike} ({evidence}): there are too few "
            "comparable rows, or too few permutations, to reach that level."
        )
    values = "the values of " if result.schema else ""
    return f"No difference found between {values}{both}{alike} ({evidence})."


def _schema(result: Outcome) -> list[str]:
    changes = [f"{name!r} {change}" for name, change in result.schema.items()]
    more = len(changes) - _LISTED_COLUMNS
    text = "; ".join(changes[:_LISTED_COLUMNS]) + (f"; and {more:,} more" if more > 0 else "")
    return [f"The schema changed: {text}."] if changes else []


def _cause(result: Outcome) -> list[str]:
    if not result.culprits or not result.columns.at[result.culprits[0], "change"]:
        return ["No single column or pair stands out: the change is spread over several."]
    first = result.culprits[0]
    which = "The cause is" if len(result.culprits) == 1 else "The largest change is in"
    lines = [f"{which} {_names([first])}: {result.columns.at[first, 'change']}."]
    for name, rivals in list(result.alternatives.items())[:_NAMED_COLUMNS]:
        lines.append(
            f"The data cannot tell {_names([name])} from {_names(rivals)}: "
            f"{'either' if len(rivals) == 1 else 'any of them'} could be the cause."
        )
    if result._is_diffuse:
        lines.append("Other columns differ too, each too slightly to be named.")
    return lines


def _segments(result: Outcome) -> list[str]:
    at_fault = result.segments[result.segments["pvalue"] <= result.level]
    lines = [
        f"Where {at_fault.index.name} is {label!r}, they differ"
        + (f" in {_names(row.culprits)}: {row.change}" if row.culprits else "")
        + f" (p = {row.pvalue:.2g}, effect {row.effect:.2f})."
        for label, row in at_fault.head(_NAMED_COLUMNS).iterrows()
    ]
    more = len(at_fault) - len(lines)
    return [*lines, f"They differ in {more:,} more segments."] if more else lines


def _names(columns: list[Hashable]) -> str:
    """An array's columns have numbers for names."""
    words = [f"column {name}" if str(name).isdecimal() else name for name in columns]
    if 1 < len(words) <= _NAMED_COLUMNS:
        return f"{listed(words[:-1])} and {words[-1]}"
    return listed(words, _NAMED_COLUMNS)


def _size(result: Outcome) -> str:
    low, high = result.effect_interval
    return (
        f"Effect: {result.effect:.2f} ({low:.2f} to {high:.2f}). That is the AUC of a model that "
        "guesses a row's side: 0.5 is chance, and 1 is always right."
    )
