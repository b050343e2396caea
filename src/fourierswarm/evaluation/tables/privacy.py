"""Evidence that generated rows leak their training rows: rare values, near copies, and attacks.

A failed attack proves nothing of a better one, so none of this is a guarantee.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import hypergeom, norm

from fourierswarm.data.privacy import FEWEST_PEOPLE, People
from fourierswarm.evaluation.tables.alignment import AlignedTables
from fourierswarm.evaluation.tables.distances import RowDistances, nearest
from fourierswarm.stats.auc import auc_interval

_NEAR_COPY = 1 / 3  # a near copy's distance to one real row, over that to the next
_FALSE_ALARM = 0.001  # for each of the five tests of a leak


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
    rare_labels : dict
        By column, the generated rows with a label that one to four people have in the training
        rows. Fresh real rows have some too, so only an excess is a leak.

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
    rare_labels: dict[Hashable, int] = field(default_factory=dict)


class _Count(NamedTuple):
    """So many `hits` among `n` rows."""

    hits: int
    n: int

    @classmethod
    def of(cls, is_hit: np.ndarray | pd.Series) -> "_Count":
        return cls(int(is_hit.sum()), len(is_hit))

    @property
    def share(self) -> float:
        return self.hits / self.n

    def exceeds(self, other: "_Count", level: float) -> bool:
        """By Fisher's exact test, and by enough of the rows to matter."""
        pvalue = hypergeom.sf(self.hits - 1, self.n + other.n, self.hits + other.hits, self.n)
        return bool(pvalue < level and self.share - other.share > 0.005)


def assess(
    space: RowDistances,
    made: pd.DataFrame,
    members: pd.DataFrame,
    others: pd.DataFrame | None,
    units: Sequence[np.ndarray],
    sensitive: Sequence[Hashable],
) -> Privacy:
    """`members` are the first of the training rows of `space`, and `others` are held out.

    The `units` are those of both.
    """
    generated = space.encode(made)
    of_made, of_real = space.copy_ratios(generated), space.own_copy_ratios(len(members))
    of_others = None if others is None else space.copy_ratios(space.encode(others))
    reasons = []
    if excess := _excess(of_made, of_real, of_others):
        reasons.append(
            "{:.1%} of generated rows are near copies, and {:.1%} of real ones".format(*excess)
        )
    shares = [float(np.mean(ratios <= _NEAR_COPY)) for ratios in (of_made, of_real)]
    if others is None:
        return Privacy(bool(reasons), reasons, shares[0], shares[1])

    # Each real row's distance to the other real rows allows for how crowded its place is. A twin
    # must not count, since only the members have had theirs removed.
    real = space.encode(pd.concat([members, others]))
    distinct = np.unique(real, axis=0)
    to_generated = nearest(real, generated)[0][:, 0]
    to_real = nearest(real, distinct, min(2, len(distinct)))[0][:, -1]
    ratios = (to_generated + 1e-8) / (to_real + 1e-8)  # so that of two zero distances is 1
    is_member = np.arange(len(real)) < len(members)
    if (excess := _excess(ratios[is_member], ratios[~is_member])) and not reasons:
        text = "{:.1%} of training rows have a near copy, and {:.1%} of held-out ones"
        reasons.append(text.format(*excess))
    groups = np.append(2 * units[0], 2 * units[1] + 1)
    attack = partial(auc_interval, -ratios, is_member, groups, np.ones(len(real)))
    (auc, interval), (_, (lowest, _)) = attack(), attack(1 - 2 * _FALSE_ALARM)
    # Every generator fits its training rows a little better, so five points are allowed.
    if auc > 0.55 and lowest > 0.5:
        reasons.append(f"an attack tells training rows from held-out ones with AUC {auc:.2f}")

    name, advantage, spread = _worst_inference(space, made, members, others, sensitive)
    if advantage - norm.isf(_FALSE_ALARM / max(len(sensitive), 1)) * spread > 0.05:
        reasons.append(f"{name!r} is guessed for {advantage:.0%} more of the training rows")
    return Privacy(
        bool(reasons),
        reasons,
        shares[0],
        shares[1],
        auc,
        interval,
        name,
        advantage if sensitive else None,
        _interval(advantage, spread, len(sensitive)) if sensitive else None,
    )


def with_rare_values(evidence: Privacy, tables: AlignedTables) -> Privacy:
    """It is a leak if values that few people share come out more often than in fresh rows."""
    design, reasons, rare_labels = tables.designs[0], list(evidence.reasons), {}
    # Fresh rows can be about the same orders or shops, but not about the same people.
    units = [own for name, own in design.identifiers.items() if name in tables.personal]
    people = People(units + ([] if design.copies is None else [design.copies]))
    columns = {name: [frame[name] for frame in tables.frames] for name in tables.kinds}
    columns |= tables.set_aside
    for name, (real, *others) in columns.items():
        sharing = pd.Series(people.sharing(real), real)[~real.duplicated().to_numpy()]
        sharing = sharing[sharing.index.notna()]
        rare = sharing.index[sharing < FEWEST_PEOPLE]
        is_number, is_rare = real.dtype.kind == "f", [cells.isin(rare) for cells in others]
        if not is_rare[0].any():
            continue
        # Where a person has several rows, each value counts once.
        made, *held_out = (
            _Count.of(own & ~cells.duplicated() if people.units else own)
            for own, cells in zip(is_rare, others, strict=True)
        )
        # A fresh row meets a rare value as often as a real one does when it is left out.
        fresh = _Count(int(sharing[sharing.between(2, FEWEST_PEOPLE)].sum()), len(real))
        if is_number:
            fresh = max(fresh, _Count(round(_chance_of_meeting(real) * len(real)), len(real)))
        else:
            rare_labels[name] = int(is_rare[0].sum())
        if name in tables.personal:
            leaks = not (is_number or fresh.hits)  # no two people have one such label
        else:
            leaks, fresh = False, _baseline(fresh, *held_out)
        if leaks or made.exceeds(fresh, _FALSE_ALARM / len(columns)):
            reasons.append(
                f"{is_rare[0].mean():.1%} of generated rows have a real {name!r} "
                f"that under {FEWEST_PEOPLE} people share"
            )
    return replace(evidence, leaks=bool(reasons), reasons=reasons, rare_labels=rare_labels)


def _chance_of_meeting(numbers: pd.Series) -> float:
    """A bound on how often a made-up number is a real one, as among record numbers or days."""
    gaps = np.diff(np.unique(numbers[np.isfinite(numbers)]))
    return min(2 * float(np.mean(gaps.min() / gaps)), 1) if len(gaps) else 1


def _baseline(among_real: _Count, held_out: _Count | None = None) -> _Count:
    """What to expect of fresh rows. Held-out rows set that if they show more, as twins do."""
    return held_out if held_out and held_out.exceeds(among_real, 0.05) else among_real


def _excess(
    suspect: np.ndarray, innocent: np.ndarray, held_out: np.ndarray | None = None
) -> tuple[float, float] | None:
    """Both sides' shares of small ratios, if at any threshold the first is clearly the larger."""
    thresholds = _NEAR_COPY, 1 / 10, 1 / 100  # in few columns the first is common
    for threshold in thresholds:
        own, *others = (
            _Count.of(x <= threshold) for x in (suspect, innocent, held_out) if x is not None
        )
        if own.exceeds(baseline := _baseline(*others), _FALSE_ALARM / len(thresholds)):
            return own.share, baseline.share
    return None


def _worst_inference(
    space: RowDistances,
    made: pd.DataFrame,
    members: pd.DataFrame,
    others: pd.DataFrame,
    names: Sequence[Hashable],
) -> tuple[Hashable | None, float, float]:
    """The column with the largest advantage, that advantage, and its standard error."""
    sides = members[:2000], others[:2000]  # each column takes a search
    victims, found = pd.concat(sides), []
    known, generated = space.encode(victims), space.encode(made)
    for name in names:
        rest = space.outside(name)
        guesses = made[name].to_numpy()[nearest(known[:, rest], generated[:, rest])[1][:, 0]]
        truths = victims[name].to_numpy()
        if truths.dtype.kind == "f":
            tolerance = space.scale(name) / 10
            right = np.isclose(guesses, truths, rtol=0, atol=tolerance, equal_nan=True)
        else:
            right = (guesses == truths) | (pd.isna(guesses) & pd.isna(truths))
        inside, outside = np.split(right, [len(sides[0])])
        error = (right.var() * (1 / len(inside) + 1 / len(outside))) ** 0.5
        found.append((name, float(inside.mean() - outside.mean()), float(error)))
    return max(found, key=lambda each: each[1], default=(None, 0.0, 0.0))


def _interval(value: float, error: float, n_tried: int) -> tuple[float, float]:
    reach = float(norm.isf(0.025 / n_tried)) * error
    return max(value - reach, -1.0), min(value + reach, 1.0)
