"""A generated table's scores in plain words."""

from fourierswarm._notes import listed
from fourierswarm.evaluation.tables.outcome import TableOutcome
from fourierswarm.render.text import printable
from fourierswarm.twosample import summary

NAMES = ("real rows", "generated rows")
CAUTION = (
    "None of this is a guarantee of privacy: rows that are not copies can still give facts away."
)


def verdict_lines(result: TableOutcome) -> list[str]:
    """The verdict, and then a line each on fidelity, usefulness and leaks."""
    verdict, made, floor = result.verdict, result.generated, result.floor
    fidelity = f"A detector tells them from real rows with AUC {made.detector:.2f} (0.5 is ideal)."
    if len(result.rules):
        fidelity += (
            f" {made.broken_rules:.1%} break a rule ({floor.broken_rules:.1%} of real rows)."
        )
    if verdict.usefulness is not None:
        usefulness = (
            f"{verdict.usefulness}. They predict {result.target} with {_metric(result)} "
            f"{made.utility:.2f}, and real rows with {floor.utility:.2f}."
        )
    else:
        why = (
            "Name a target column."
            if result.target is None
            else "Real rows do not predict the target."
        )
        usefulness = f"not judged. {why}"
    if verdict.leaks:
        leaks = f"found. {'; '.join(result.privacy.reasons)}."
    else:
        leaks = "none found." + " Held-out rows would allow stronger tests." * (not result.held_out)
        if rare := result.privacy.rare_labels:
            counts = listed([f"{count:,} in {name!r}" for name, count in rare.items()])
            leaks += f" Some rows have a rare real label, as fresh ones can by chance: {counts}."
    return [
        f"The generated rows {'pass' if verdict.passed else 'fail'}.",
        f"Fidelity: {verdict.fidelity}. {fidelity}",
        f"Usefulness: {usefulness}",
        f"Leaks: {leaks}",
    ]


def score_rows(result: TableOutcome) -> list[tuple[str, str, str]]:
    """Each score's name, the generated rows' value, and that of real rows in their place."""
    privacy, rows = result.privacy, []
    for name, label, style in [
        ("detector", "detector's AUC (0.5 is ideal)", ".3f"),
        ("utility", f"{_metric(result)} in predicting {result.target}", ".3f"),
        ("broken_rules", f"break one of the {len(result.rules)} rules", ".2%"),
        ("copies", "exact copies of training rows", ".2%"),
        ("nearest_distance", "distance to the nearest training row", ".3f"),
    ]:
        made, floor = getattr(result.generated, name), getattr(result.floor, name)
        if made is not None and (name != "broken_rules" or len(result.rules)):
            rows.append((label, format(made, style), format(floor, style)))
    rows.append(("near copies", f"{privacy.near_copies:.2%}", f"{privacy.real_near_copies:.2%}"))
    if result.nearer_to_training is not None:
        share = f"{result.nearer_to_training:.1%}"
        rows.append(("nearer to training than to held-out rows", share, "50%"))
    if privacy.membership_interval:
        label = "membership attack's AUC ({:.2f} to {:.2f})".format(*privacy.membership_interval)
        rows.append((label, f"{privacy.membership_auc:.3f}", "0.5"))
    if privacy.inference_interval:
        interval = "({:+z.0%} to {:+z.0%})".format(*privacy.inference_interval)
        label = f"gain in guessing {privacy.sensitive} {interval}"
        rows.append((label, f"{privacy.inference_advantage:+z.1%}", "0%"))
    return rows


def describe(result: TableOutcome, notes: bool = True) -> str:
    """The verdict, the scores beside the floor, the rules that are broken, and what differs."""
    rows = [(f"{result.n:,} rows a side", "generated", "real rows"), *score_rows(result)]
    label_width = 44  # characters, which leaves room for two figures in 80 columns
    width = max(label_width, *(len(label) + 1 for label, _, _ in rows))
    lines = [*verdict_lines(result), ""]
    lines += [f"{label:{width}}{made:>10}{floor:>11}" for label, made, floor in rows]
    listed_rules = 8  # of those that are broken; the report and the JSON have them all
    broken = result.rules[result.rules["generated"] > result.rules["real"]][:listed_rules]
    lines += ["", "Rules that more generated rows break than real ones:"] if len(broken) else []
    lines += [f"{made:8.2%}  {rule}" for rule, made, _ in broken.itertuples(name=None)]
    lines = [*map(printable, lines), "", summary.describe(result.comparison, NAMES, notes=False)]
    lines += ["", CAUTION]
    return "\n".join(lines + [f"Note: {printable(note)}" for note in result.notes if notes])


def _metric(result: TableOutcome) -> str:
    return "R²" if result.utility_metric == "r2" else "AUC"
