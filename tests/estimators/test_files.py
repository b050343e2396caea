"""The fixtures of format 2 were saved by the first version that wrote it. Never make them again."""

import json

import numpy as np
import pandas as pd
import pytest
import safetensors
import safetensors.numpy

import fourierswarm as fs
from tests.test_storage import FIXTURES

MODELS = ["regressor-1", "classifier-1", "regressor-2", "classifier-2"]


def test_the_estimators_of_format_2_still_open():
    rows = pd.read_csv(FIXTURES / "rows-2.csv")  # with what each model gave when it was saved
    x = rows[["size", "town", "when", "dose"]]
    regressor, classifier = (fs.load(FIXTURES / f"{name}.safetensors") for name in MODELS[2:])
    found = np.c_[*regressor.predict(x, return_std=True), regressor.predict_interval(x)]
    np.testing.assert_allclose(found, rows[["mean", "std", "lower", "upper"]], rtol=1e-5)
    np.testing.assert_array_equal(regressor.outside_range(x), rows.outside)
    np.testing.assert_allclose(classifier.predict_proba(x)[:, 0], rows.probability, rtol=1e-5)


@pytest.fixture
def refuses(tmp_path):
    """Asserts that a file with these contents, and no checksum, does not load."""

    def check(arrays, header):
        safetensors.numpy.save_file(arrays, tmp_path / "m", {"fourierswarm": json.dumps(header)})
        with pytest.raises(ValueError, match="is damaged"):
            fs.load(tmp_path / "m")

    return check


def contents(name):
    path = FIXTURES / f"{name}.safetensors"
    with safetensors.safe_open(path, "numpy") as file:
        return safetensors.numpy.load_file(path), json.loads(file.metadata()["fourierswarm"])


@pytest.mark.parametrize("name", MODELS)
def test_any_array_that_is_lost_or_of_another_size_is_refused(name, refuses):
    arrays, header = contents(name)
    for key, array in arrays.items():
        refuses({other: each for other, each in arrays.items() if other != key}, header)
        if key != "history" and array.size:
            refuses(arrays | {key: np.concatenate([np.atleast_1d(array)] * 2)}, header)


@pytest.mark.parametrize(
    ("name", "key", "factor"),
    [
        ("regressor-1", "frequencies", 0),
        ("regressor-1", "_weights", 0),
        ("regressor-1", "_doubts", 0),
        ("regressor-1", "_noise", -1),
        ("classifier-1", "_weights", 0),
        ("classifier-1", "_priors", 0),
        ("classifier-1", "_mix", -1),
        ("features-1", "feature_importances_", -1),
        ("regressor-2", "_targets.scale", 0),
        ("regressor-2", "_errors.scale.ramps.columns", 1000),
    ],
)
def test_impossible_values_are_refused(name, key, factor, refuses):
    arrays, header = contents(name)
    refuses(arrays | {key: np.asarray(arrays[key] * factor)}, header)


@pytest.mark.parametrize("name", ["classifier-1", "classifier-2"])
def test_impossible_columns_and_classes_are_refused(name, refuses):
    arrays, header = contents(name)
    metadata = header["metadata"]
    size, *others = metadata["schema"]
    changes = [
        {"classes": metadata["classes"][:1]},
        {"names": metadata["names"][1:]},
        {"schema": others},
        {"schema": [size | {"scale": 0}, *others]},
        {"schema": [size | {"centre": float("nan")}, *others]},
        {"schema": [size | {"knots": size["knots"][::-1]}, *others]},
    ]
    for change in changes:
        refuses(arrays, header | {"metadata": metadata | change})
