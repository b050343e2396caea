"""A generated table's scores in plain words."""

from typing import TYPE_CHECKING

from fourierswarm.render.text import printable
from fourierswarm.twosample import summary

if TYPE_CHECKING:
    from fourierswarm.evaluation.tables import TableEvaluation

NAMES = ("real rows", "generated rows")
CAUTION = (
    "None of this is a guarantee of privacy: rows that are not copies can still give facts away."
)


def score_rows(result: "TableEvaluation") -> list[tuple[str, str, str]]:
    """Each score's name, the generated rows' value, and that of real rows in their place."""
    metric = "R²" if result.utility_metric == "r2" else "AUC"
    rows = [
        (label, *(format(getattr(side, name), style) for side in (result.generated, result.floor)))
        for name, label, style in [
            ("detector", "detector's AUC (0.5 is ideal)", ".3f"),
            ("utility", f"{metric} in predicting {result.target}", ".3f"),
            ("copies", "exact copies of training rows", ".2%"),
            ("nearest_distance", "distance to the nearest training row", ".3f"),
        ]
        if getattr(result.generated, name) is not None
    ]
    if result.nearer_to_training is not None:
        share = f"{result.nearer_to_training:.1%}"
        rows.append(("nearer to training than to held-out rows", share, "50%"))
    return rows  # type: ignore[return-value]


def describe(result: "TableEvaluation", notes: bool = True) -> str:
    """The scores beside the floor, then what still differs."""
    lines = [f"{f'{result.n:,} rows a side':42}{'generated':>10}{'real rows':>11}"]
    lines += [
        f"{printable(label):42}{made:>10}{floor:>11}" for label, made, floor in score_rows(result)
    ]
    lines += ["", summary.describe(result.comparison, NAMES, notes=False), "", CAUTION]
    return "\n".join(lines + [f"Note: {printable(note)}" for note in result.notes if notes])
