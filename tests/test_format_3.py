"""The fixtures were saved by the first version that wrote format 3. Never make them again."""

import pickle

import numpy as np
import pandas as pd
import pytest

import fourierswarm as fs
from tests.test_storage import FIXTURES

# What each model gives for the rows of rows-3.csv. outputs-3.npz has what it gave at first.
OUTPUTS = {
    "regressor": lambda model, x: np.c_[*model.predict(x, True), model.predict_interval(x)],
    "classifier": lambda model, x: model.predict_proba(x),
    "features": lambda model, x: model.transform(x),
    "table-kernel": lambda model, x: model.features(x),
    "kernel": lambda model, x: model.features(x[["size"]].to_numpy()),
    "balance": lambda model, x: model.weigh(x),
    "drawing-generator": lambda model, _: model.sample(4),
    "photograph-generator": lambda model, _: model.sample(4),
}


@pytest.fixture
def rows():
    return pd.read_csv(FIXTURES / "rows-3.csv")


@pytest.mark.parametrize("name", OUTPUTS)
def test_a_file_gives_what_it_gave(name, rows):
    found = OUTPUTS[name](fs.load(FIXTURES / f"{name}-3.safetensors"), rows)
    expected = np.load(FIXTURES / "outputs-3.npz")[name]
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1 if "generator" in name else 1e-5)


def test_the_pickled_estimators_give_what_they_gave(rows):
    models = pickle.loads((FIXTURES / "estimators-3.pickle").read_bytes())
    assert list(models) == list(OUTPUTS)[:5]
    for name, model in models.items():
        expected = np.load(FIXTURES / "outputs-3.npz")[name]
        np.testing.assert_allclose(OUTPUTS[name](model, rows), expected, rtol=1e-4, atol=1e-5)


def test_the_table_generator_gives_the_same_rows():
    model = fs.load(FIXTURES / "table-generator-3.safetensors")
    expected = pd.read_csv(FIXTURES / "table-generator-3.csv")
    pd.testing.assert_frame_equal(model.sample(20), expected, check_dtype=False, atol=0.011)
    assert (model.corrections_, list(model.replaced_)) == (["trees"], ["email"])
