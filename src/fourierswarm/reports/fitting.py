"""A fitted model in plain words."""

from typing import TYPE_CHECKING

from fourierswarm.reports.text import printable

if TYPE_CHECKING:
    from fourierswarm.evaluation.predictions import Fit

_LISTED, _BAR = 10, 30
_SCORE_NAMES = {"log_loss": "log loss", "auc": "AUC", "r2": "R²", "rmse": "RMSE", "mae": "MAE"}


def describe_fit(fit: "Fit") -> str:
    """The held-out scores, then the columns that matter."""
    what = "class" if fit.task == "classify" else "value"
    lines = [f"Learned the {what} of {fit.target!r} from {fit.n_rows:,} rows.", ""]
    if fit.n_held_out:
        lines.append(f"{f'On {fit.n_held_out:,} held-out rows':26}{'model':>10}{'a constant':>14}")
        for name, score in fit.scores.items():
            label, constant = _SCORE_NAMES.get(name, name), fit.baseline[name]
            lines.append(f"  {label:24}{_shown(name, score):>10}{_shown(name, constant):>14}")
    else:
        lines.append("There are too few rows to hold any out for a score.")
    listed = [item for item in fit.importances.items() if item[1] >= 0.005][:_LISTED]
    lines += ["", "The columns that matter"] if listed else []
    for column, share in listed:
        lines.append(f"  {printable(column):29}{share:>5.0%}  {'#' * round(_BAR * share)}".rstrip())
    return "\n".join(map(printable, lines))


def _shown(name: str, score: float) -> str:
    if name not in ("rmse", "mae"):  # the others have no unit
        return f"{score:z.3f}"
    return f"{score:,.0f}" if 1000 <= abs(score) < 1e9 else f"{score:#.3g}".rstrip(".")
