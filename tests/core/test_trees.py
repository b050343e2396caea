from dataclasses import replace

import numpy as np
import pytest
from sklearn.tree import DecisionTreeRegressor

from fourierswarm.stats.trees import Trees, boosted_log_odds


def test_the_walk_gives_scikit_learns_own_predictions(rng):
    x, y = rng.standard_normal((2, 300, 3))
    fitted = [DecisionTreeRegressor(max_depth=depth).fit(x, y) for depth in (1, 4, None)]
    trees = Trees.of([(each, each.tree_.value[:, :, 0]) for each in fitted])
    np.testing.assert_allclose(trees(y), sum(each.predict(y) for each in fitted))
    with pytest.raises(ValueError, match="a column that the rows lack"):
        trees(x[:, :1])
    with pytest.raises(ValueError, match="a cycle"):
        replace(trees, children=0 * trees.children)


@pytest.mark.parametrize("shift", [0, 1])
def test_boosting_finds_the_log_ratio_of_two_normals_and_invents_none(rng, shift):
    y, held_out = rng.random((2, 4000)) < [[0.3], [0.1]]
    x = rng.standard_normal((4000, 2)) + np.outer(y, [shift, 0])
    trees = boosted_log_odds(x, y, np.ones(4000), held_out, 30, rng)
    if shift:
        assert np.corrcoef(trees(x)[:, 0], x[:, 0])[0, 1] > 0.9
    else:
        assert trees is None
