import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import lognorm

from fourierswarm.data.dependence.view import View
from fourierswarm.data.privacy import People
from fourierswarm.generators.tables.encoding.marginal import MarginalCDF
from fourierswarm.generators.tables.encoding.preparation import fit_table
from fourierswarm.generators.tables.encoding.protection import Protection
from fourierswarm.generators.tables.encoding.quantiser import Quantiser

NO_HOLES = np.empty(0)


@given(
    st.lists(st.integers(-(2**52), 2**52), min_size=1)
    | st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1)
    | st.lists(st.integers(-(10**9), 10**9).map(lambda n: n / 1000), min_size=1)
)
def test_a_quantiser_gives_back_the_values_that_it_was_fitted_to(values):
    quantiser = Quantiser.fit(numbers := np.array(values, float))
    assert quantiser.to_numbers(quantiser.to_positions(numbers)).tolist() == values


@given(st.lists(st.integers(0, 60) | st.integers(0, 10**12), min_size=1, max_size=200))
def test_a_marginal_gives_back_a_position_from_the_middle_of_its_span(values):
    positions = np.array(values, float)
    marginal = MarginalCDF.fit(positions, NO_HOLES, on_grid=True)
    np.testing.assert_array_equal(
        marginal.quantiles(marginal.spans(positions).mean(axis=0)), positions
    )
    assert marginal.quantiles(np.array([0.0, 1.0])).tolist() == [min(values), max(values)]


def test_a_smooth_column_needs_few_knots_and_they_follow_its_law(rng):
    marginal = MarginalCDF.fit(rng.lognormal(size=10_000), NO_HOLES, on_grid=False)
    assert len(marginal.knots) < 100
    shares = np.linspace(0.001, 0.999, 500)
    np.testing.assert_allclose(lognorm(1).cdf(marginal.quantiles(shares)), shares, atol=0.02)


@pytest.mark.parametrize("on_grid", [True, False])
def test_heaps_on_round_numbers_survive(rng, on_grid):
    prices = rng.integers(1, 5000, 6000).astype(float)
    prices[:3000] = np.ceil(prices[:3000] / 100) * 100
    made = MarginalCDF.fit(prices, NO_HOLES, on_grid).quantiles(rng.random(20_000))
    assert np.mean(made % 100 == 0) == pytest.approx(np.mean(prices % 100 == 0), abs=0.02)


def test_a_gap_and_a_hole_stay_empty(rng):
    positions = np.r_[rng.integers(100, size=1000), rng.integers(900, 1000, size=1000)].astype(
        float
    )
    made = MarginalCDF.fit(positions[positions != 40], np.array([40.0]), on_grid=True).quantiles(
        rng.random(20_000)
    )
    assert not np.any((made == 40) | ((made > 100) & (made < 900)))


@pytest.mark.parametrize(("n_columns", "n_levels"), [(2, 16), (6, 0)])
def test_a_few_short_scales_are_levels_and_many_are_numbers(rng, n_columns, n_levels):
    table = pd.DataFrame(rng.integers(16, size=(400, n_columns))).assign(digit=np.arange(400) % 10)
    columns = fit_table(View([table]), [], False, Protection(People(), 5)).columns
    assert [len(each.codec.levels) for each in columns] == [n_levels] * n_columns + [10]
