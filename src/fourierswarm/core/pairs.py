"""The paper's SGD, one pair of rows a step, with renewal between the steps."""

import numpy as np

from fourierswarm.core.arrays import Array, like, to_numpy
from fourierswarm.core.ball import Ball
from fourierswarm.core.flow import FlowState
from fourierswarm.core.paths import path_for
from fourierswarm.core.renewal import Renewal


def steps(
    state: FlowState,
    differences: Array,
    agreements: np.ndarray,
    step_size: float,
    alpha: float,
    ball: Ball | None,
    renewal: Renewal,
    rng: np.random.Generator,
) -> tuple[FlowState, Ball | None, np.ndarray]:
    """Take a step for each pair; also give each pair's similarity before its step."""
    similarities = []
    for block in renewal.blocks(len(differences)):
        pairs = differences[block], like(agreements[block], differences)
        frequencies, before = path_for(differences).pair_steps(
            state.frequencies, *pairs, step_size, alpha, ball
        )
        similarities.append(to_numpy(before))
        state, ball = renewal.apply(state._replace(frequencies=frequencies), ball, rng, len(before))
    return state, ball, np.concatenate(similarities)
