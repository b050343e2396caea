"""Each fixture was saved by the first version that wrote its format. Never make them again."""

import json
import pickle
import pickletools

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


def outputs(models, x):
    """In the order of the columns of estimators-2.csv."""
    regressor = models["regressor"]
    return np.c_[
        *(models[name].predict_proba(x)[:, 0] for name in ("binary", "multiclass")),
        *regressor.predict(x, return_std=True),
        regressor.predict_interval(x),
        models["features"].transform(x)[:, 0],
        models["kernel"].features(x)[:, 0],
    ]


def test_the_pickles_and_files_of_format_2_give_what_they_gave_also_when_stored_again():
    rows = pd.read_csv(FIXTURES / "estimators-2.csv")
    x, expected = rows.iloc[:, :5], rows.iloc[:, 5:]
    models = pickle.loads((FIXTURES / "estimators-2.pickle").read_bytes())
    files = {
        "features": fs.load(FIXTURES / "features-2.safetensors"),
        "kernel": fs.load(FIXTURES / "table-kernel-2.safetensors"),
    }
    for each in (models, models | files, pickle.loads(pickle.dumps(models))):
        np.testing.assert_allclose(outputs(each, x), expected, rtol=1e-5)
        assert isinstance(each["binary"].class_weight, dict)
        assert each["unfitted"].get_params() == models["unfitted"].get_params()
        assert type(each["plain"]) is fs.ParticleKernel


class Scaled(fs.ParticleRegressor):
    def __init__(self, factor):
        super().__init__(8, n_steps=0, random_state=np.random.default_rng(0))
        self.factor = factor

    def predict(self, X):
        return self.factor * super().predict(X)


def test_a_pickle_names_no_inner_class_and_keeps_subclasses_and_other_attributes(rng, tmp_path):
    x = pd.DataFrame(rng.standard_normal((80, 2)), columns=["a", "b"])
    plain, scaled = fs.ParticleRegressor(8, n_steps=0).fit(x, x.a), Scaled(3).fit(x, x.a)
    for value in (plain, plain.kernel_, fs.ParticleClassifier()):
        texts = {text for _, text, _ in pickletools.genops(pickle.dumps(value))}
        assert {t for t in texts if str(t).startswith("fourierswarm")} == {"fourierswarm._load"}
    scaled.owner = "me"
    copy, unfitted = pickle.loads(pickle.dumps([scaled, Scaled(2)]))
    assert (type(copy), copy.owner, unfitted.factor) == (Scaled, "me", 2)
    assert not hasattr(unfitted, "kernel_")
    np.testing.assert_array_equal(copy.predict(x), scaled.predict(x))
    scaled.save(tmp_path / "model")
    np.testing.assert_array_equal(3 * fs.load(tmp_path / "model").predict(x), scaled.predict(x))


@pytest.mark.parametrize("name", ["regressor-2", "labelled-generator-2"])
def test_a_damaged_checksum_key_is_refused(name, tmp_path):
    arrays, header = contents(name)
    texts = {"fourierswarm": json.dumps(header), "sha257": "0" * 64}
    safetensors.numpy.save_file(arrays, tmp_path / "m", texts)
    with pytest.raises(ValueError, match="do not match its checksum"):
        fs.load(tmp_path / "m")


def test_an_estimator_of_format_2_with_no_checksum_is_refused(refuses):
    refuses(*contents("regressor-2"))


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


@pytest.mark.parametrize("name", MODELS[:2])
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
    ],
)
def test_impossible_values_are_refused(name, key, factor, refuses):
    arrays, header = contents(name)
    refuses(arrays | {key: np.asarray(arrays[key] * factor)}, header)


def test_impossible_columns_and_classes_are_refused(refuses):
    arrays, header = contents("classifier-1")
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
