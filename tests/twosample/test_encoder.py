import dataclasses
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm, rankdata, zscore

from fourierswarm.columns.spec import ColumnSpec
from fourierswarm.data.encoder import Column, Encoder, Scale
from fourierswarm.detect.blocks import LEFT_OUT
from fourierswarm.detect.feature_map import FeatureMap

COLUMNS = [
    *(Column(name, ColumnSpec("number")) for name in ("x", "wild", "fixed", "empty")),
    Column("town", ColumnSpec("category"), ("Lima", "Oslo")),
]


@pytest.fixture
def table(rng):
    numbers = {"x": rng.normal(size=900), "wild": rng.standard_cauchy(900)}
    towns = rng.choice(["Lima", "Oslo"], 900)
    return pd.DataFrame(numbers).assign(fixed=3.0, empty=np.nan, town=towns)


@pytest.fixture
def feature_map(table, rng):
    values = [column.read(table[column.name]) for column in COLUMNS]
    return FeatureMap.fit(Encoder.fit(COLUMNS, values).encode(values), 48, rng)


def test_light_tails_give_z_scores_and_heavy_ones_normal_scores(table, feature_map):
    matrix = feature_map.encoder.transform(table).matrix
    np.testing.assert_allclose(matrix[:, 0], zscore(table.x), atol=1e-5)
    np.testing.assert_allclose(
        matrix[:, 1], norm.ppf((rankdata(table.wild) - 0.5) / 900), atol=0.03
    )
    np.testing.assert_array_equal(matrix[:, 2:], pd.get_dummies(table.town))


@given(*[st.lists(st.floats(allow_nan=False, allow_subnormal=False), min_size=1, max_size=30)] * 2)
def test_a_scale_is_finite_and_keeps_the_order_of_any_numbers(fitted, later):
    scores = Scale.fit(np.array(fitted))(np.sort(fitted + later))
    assert np.isfinite(scores).all()
    assert (np.diff(scores) >= -1e-9).all()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("x", 1e9),
        ("wild", -1e300),
        ("x", np.nan),
        ("fixed", 3.001),
        ("empty", 0.0),
        ("town", "Pune"),
        ("town", None),
    ],
)
def test_what_is_new_in_later_rows_has_a_feature_of_its_own(table, feature_map, name, value):
    novelties, _, cells = feature_map.families[0]
    assert not novelties(feature_map.encoder.transform(table)).any()
    (seen,) = novelties(feature_map.encoder.transform(table[:1].assign(**{name: value})))
    assert [COLUMNS[cell].name for cell in cells[seen, 0]] == [name]


def test_sums_take_weights_and_add_over_chunks(table, feature_map, rng):
    rows = feature_map.encoder.transform(table)
    blocks, weights = rng.choice([LEFT_OUT, 0, 1, 2], 900), rng.normal(1, 1, 900)
    start, end = (
        feature_map.sums(rows[part], blocks[part], 4, weights[part])
        for part in (slice(7), slice(7, None))
    )
    summing = (blocks == np.arange(4)[:, None]) * weights
    np.testing.assert_allclose((start + end).weights, summing.sum(axis=1))
    for family, total in zip(feature_map.families, (start + end).features, strict=True):
        error = np.abs(total - summing @ family.features(rows))
        assert (error <= 0.01 * np.abs(summing).sum(axis=1, keepdims=True)).all()  # rough sines


def leaves(value):
    if dataclasses.is_dataclass(value):
        value = list(vars(value).values())
    return (
        [x for item in value for x in leaves(item)] if isinstance(value, list | tuple) else [value]
    )


def test_a_feature_map_is_made_of_arrays_and_plain_values(table, feature_map):
    for leaf in leaves(feature_map):
        assert isinstance(leaf, str | int | float | None) or leaf.dtype.kind in "biuf"
    copy = pickle.loads(pickle.dumps(feature_map))
    before, after = (
        each.sums(each.encoder.transform(table), np.zeros(900, int), 1)
        for each in (feature_map, copy)
    )
    np.testing.assert_array_equal(np.hstack(before.features), np.hstack(after.features))
