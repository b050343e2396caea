"""Three plain answers from a generated table's scores."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Verdict:
    """Whether generated rows are fit for release, as far as `evaluate_table` can tell.

    Attributes
    ----------
    fidelity : {"good", "fair", "poor"}
        By the detector's AUC: up to 0.65, up to 0.8, or more. Broken rules make it poor.
    usefulness : {"good", "fair", "poor"} or None
        By the share of the real rows' gain over a constant guess that is kept: from 90%, from 70%,
        or less. None without a target that can be predicted.
    leaks : bool
    passed : bool
        Nothing is poor, and no leak was found.

    Examples
    --------
    >>> import numpy as np
    >>> import fourierswarm as fs
    >>> real, unseen = np.random.default_rng(0).normal(size=(2, 60, 5))
    >>> fs.evaluate_table(real, real, held_out=unseen, random_state=0).verdict
    Verdict(fidelity='good', usefulness=None, leaks=True, passed=False)
    """

    fidelity: str
    usefulness: str | None
    leaks: bool
    passed: bool


def verdict_on(
    detector: float, extra_broken: float, skills: tuple[float, float] | None, leaks: bool
) -> Verdict:
    """`skills` are the generated and the real rows' gains over a constant guess."""
    good_detector = 0.65  # the best published generators score from 0.55 to about this
    fair_detector = 0.8  # a Gaussian copula is nearly always above this
    fidelity = (
        "good" if detector <= good_detector else "fair" if detector <= fair_detector else "poor"
    )
    max_broken = 0.01  # rows that break a rule, beyond the real rows' share
    fidelity = "poor" if extra_broken > max_broken else fidelity
    usefulness = None
    good_skill = 0.9  # of what real rows gain over a constant guess
    fair_skill = 0.7
    min_skill = 0.02  # a target that real rows predict no better says nothing of usefulness
    if skills is not None and skills[1] > min_skill:
        kept = np.nan_to_num(skills[0] / skills[1])
        usefulness = "good" if kept >= good_skill else "fair" if kept >= fair_skill else "poor"
    return Verdict(fidelity, usefulness, leaks, not leaks and "poor" not in (fidelity, usefulness))
