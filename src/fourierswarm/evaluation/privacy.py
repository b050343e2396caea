"""Evidence that generated rows leak their training rows: near copies, and two attacks.

A failed attack proves nothing of a better one, so none of this is a guarantee.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.stats import hypergeom, norm, rankdata

from fourierswarm.evaluation.distances import RowDistances, nearest

_NEAR_COPY = 1 / 3  # a near copy's distance to one real row, over that to the next
_RATIOS = (_NEAR_COPY, 1 / 10, 1 / 100)  # all are tested, since in few columns the first is common
_FALSE_ALARM = 0.001  # for each of the five tests of a leak
_MIN_EXCESS = 0.005  # of the rows; a significant excess of near copies that is smaller is no leak
_MAX_AUC = 0.55  # every generator fits its training rows a little better than others
_MAX_ADVANTAGE = 0.05  # the same allowance, in guessing a column
_GUESSED_ROWS = 2000  # of each side, for each column that is guessed
_GUESS_TOLERANCE = 0.1  # a number is guessed if within this many standard deviations
_TINY = 1e-8  # makes the ratio of two zero distances 1


@dataclass(frozen=True)
class Privacy:
    """What `evaluate_table` found of leaks. The attacks need held-out rows, and are None without.

    Attributes
    ----------
    leaks : bool
        Whether any of the measures is both far beyond chance and large enough to matter.
    reasons : list of str
        Those measures, in words.
    near_copies, real_near_copies : float
        The share of generated rows that are three times as near to one training row as to any
        other; and that of the training rows, each set against the rest.
    membership_auc, membership_interval
        How well a real row's nearness to a generated one tells whether it was a training row,
        with a 95% interval. 0.5 is chance.
    sensitive : column name
        The column whose value is given away most.
    inference_advantage, inference_interval
        How much more often the nearest generated row has the right value in that column for a
        training row than for a held-out one, with an interval that holds for all columns tried.

    Examples
    --------
    >>> import numpy as np
    >>> import fourierswarm as fs
    >>> real, unseen = np.random.default_rng(0).normal(size=(2, 60, 5))
    >>> privacy = fs.evaluate_table(real, real + 0.01, held_out=unseen, random_state=0).privacy
    >>> privacy.leaks, privacy.near_copies, privacy.membership_auc
    (True, 1.0, 1.0)
    """

    leaks: bool
    reasons: list[str]
    near_copies: float
    real_near_copies: float
    membership_auc: float | None = None
    membership_interval: tuple[float, float] | None = None
    sensitive: Hashable | None = None
    inference_advantage: float | None = None
    inference_interval: tuple[float, float] | None = None


def assess(
    space: RowDistances,
    made: pd.DataFrame,
    members: pd.DataFrame,
    others: pd.DataFrame | None,
    sensitive: Sequence[Hashable],
) -> Privacy:
    """`members` are the first of the training rows of `space`, and `others` are held out."""
    generated = space.encode(made)
    of_made, of_real = space.copy_ratios(generated), space.own_copy_ratios(len(members))
    reasons = []
    if excess := _excess(of_made, of_real):
        reasons.append(
            "{:.1%} of generated rows are near copies, and {:.1%} of real ones".format(*excess)
        )
    shares = [float(np.mean(ratios <= _NEAR_COPY)) for ratios in (of_made, of_real)]
    if others is None:
        return Privacy(bool(reasons), reasons, shares[0], shares[1])

    # Each real row's distance to the other real rows allows for how crowded its place is.
    real = space.encode(pd.concat([members, others]))
    to_generated, to_real = nearest(real, generated)[0][:, 0], nearest(real, real, 2)[0][:, 1]
    ratios = (to_generated + _TINY) / (to_real + _TINY)
    inside, outside = np.split(ratios, [len(members)])
    if (excess := _excess(inside, outside)) and not reasons:
        text = "{:.1%} of training rows have a near copy, and {:.1%} of held-out ones"
        reasons.append(text.format(*excess))
    auc, error = _auc(-inside, -outside)
    if auc > _MAX_AUC and auc - norm.isf(_FALSE_ALARM) * error > 0.5:
        reasons.append(f"an attack tells training rows from held-out ones with AUC {auc:.2f}")

    name, advantage, spread = _worst_inference(space, made, members, others, sensitive)
    if advantage - norm.isf(_FALSE_ALARM / max(len(sensitive), 1)) * spread > _MAX_ADVANTAGE:
        reasons.append(f"{name!r} is guessed for {advantage:.0%} more of the training rows")
    return Privacy(
        bool(reasons),
        reasons,
        shares[0],
        shares[1],
        auc,
        _interval(auc, error, 1, lowest=0),
        name,
        advantage if sensitive else None,
        _interval(advantage, spread, len(sensitive), lowest=-1) if sensitive else None,
    )


def with_reused_text(
    evidence: Privacy, reused: Mapping[Hashable, Mapping[str, np.ndarray]]
) -> Privacy:
    """Count it as a leak if real names or remarks come out more often than in held-out rows."""
    reasons = list(evidence.reasons)
    for name, sides in reused.items():
        if len(sides) == 2 and (
            shares := _larger_share(sides["generated"], sides["held_out"], len(reused))
        ):
            reasons.append(
                f"{shares[0]:.1%} of generated rows have a training row's {name!r}, "
                f"and {shares[1]:.1%} of held-out ones"
            )
    return replace(evidence, leaks=bool(reasons), reasons=reasons)


def _excess(suspect: np.ndarray, innocent: np.ndarray) -> tuple[float, float] | None:
    """Both sides' shares of small ratios, if at any threshold the first is clearly the larger."""
    found = (_larger_share(suspect <= ratio, innocent <= ratio, len(_RATIOS)) for ratio in _RATIOS)
    return next(filter(None, found), None)


def _larger_share(
    suspect: np.ndarray, innocent: np.ndarray, n_tried: int
) -> tuple[float, float] | None:
    """Both sides' shares of true values, if the first is the larger by Fisher's exact test."""
    hits, others = int(suspect.sum()), int(innocent.sum())
    shares = hits / len(suspect), others / len(innocent)
    pvalue = hypergeom.sf(hits - 1, len(suspect) + len(innocent), hits + others, len(suspect))
    is_clear = pvalue < _FALSE_ALARM / n_tried and shares[0] - shares[1] > _MIN_EXCESS
    return shares if is_clear else None


def _auc(positives: np.ndarray, negatives: np.ndarray) -> tuple[float, float]:
    """The Mann–Whitney AUC, and DeLong's standard error."""
    pooled = np.split(rankdata(np.concatenate([positives, negatives])), [len(positives)])
    beaten = (pooled[0] - rankdata(positives)) / len(negatives)
    beating = (pooled[1] - rankdata(negatives)) / len(positives)
    variance = beaten.var(ddof=1) / len(beaten) + beating.var(ddof=1) / len(beating)
    return float(beaten.mean()), float(variance**0.5)


def _worst_inference(
    space: RowDistances,
    made: pd.DataFrame,
    members: pd.DataFrame,
    others: pd.DataFrame,
    names: Sequence[Hashable],
) -> tuple[Hashable | None, float, float]:
    """The column with the largest advantage, that advantage, and its standard error."""
    sides = members[:_GUESSED_ROWS], others[:_GUESSED_ROWS]
    victims, found = pd.concat(sides), []
    known, generated = space.encode(victims), space.encode(made)
    for name in names:
        rest = space.outside(name)
        guesses = made[name].to_numpy()[nearest(known[:, rest], generated[:, rest])[1][:, 0]]
        truths = victims[name].to_numpy()
        if truths.dtype.kind == "f":
            tolerance = _GUESS_TOLERANCE * space.scale(name)
            right = np.isclose(guesses, truths, rtol=0, atol=tolerance, equal_nan=True)
        else:
            right = (guesses == truths) | (pd.isna(guesses) & pd.isna(truths))
        inside, outside = np.split(right, [len(sides[0])])
        error = (right.var() * (1 / len(inside) + 1 / len(outside))) ** 0.5
        found.append((name, float(inside.mean() - outside.mean()), float(error)))
    return max(found, key=lambda each: each[1], default=(None, 0.0, 0.0))


def _interval(value: float, error: float, n_tried: int, lowest: float) -> tuple[float, float]:
    reach = float(norm.isf(0.025 / n_tried)) * error
    return max(value - reach, lowest), min(value + reach, 1.0)
