"""Selection: the particles that see the least difference are replaced by fresh draws.

A gradient only takes a particle to the nearest peak of the difference between two spectra. Fresh
draws try every scale, and selection keeps those that land on a peak. The cloud thus follows the
difference to finer scales as a generator matches the coarse ones.
"""

import numpy as np
from array_api_compat import array_namespace

from fourierswarm.core import objectives
from fourierswarm.core.arrays import Array, to_numpy
from fourierswarm.core.flow import FlowState
from fourierswarm.core.renewal import Draw, replaced


def evidence_of(z: Array, n_first: int) -> np.ndarray:
    """Each particle's own unbiased MMD², between the first rows of `z` and the rest."""
    xp = array_namespace(z)
    sides = z[:n_first], z[n_first:]
    means = [to_numpy(xp.mean(side, axis=0)).reshape(2, -1).T for side in sides]
    own = [to_numpy(xp.mean(side * side, axis=0)).reshape(2, -1).sum(axis=0) for side in sides]
    values = objectives.mmd2(means[0], n_first, means[1], len(sides[1]), (own[0], own[1]))
    return np.asarray(len(values) * values)


def select(
    state: FlowState,
    evidence: np.ndarray,
    latest: np.ndarray,
    share: float,
    draw: Draw,
    rng: np.random.Generator,
) -> tuple[FlowState, np.ndarray]:
    """Average the `latest` evidence in, and replace the weakest `share` of the cloud a step.

    A fresh particle starts with the median evidence, which gives it time to show its own.
    """
    memory = 0.95  # of the evidence at each step; one batch is too noisy to judge a particle by
    evidence = memory * evidence + (1 - memory) * latest
    interval = 5  # steps between two selections
    if state.n_steps % interval:
        return state, evidence
    count = rng.binomial(len(evidence), 1 - (1 - share) ** interval)
    chosen = np.zeros(len(evidence), bool)
    chosen[np.argsort(evidence)[:count]] = True
    fresh = draw(rng.random(count), rng)
    return replaced(state, chosen, fresh), np.where(chosen, np.median(evidence), evidence)
