import datetime

import numpy as np
import pandas as pd
import polars
import pyarrow as pa
import pytest
from scipy.special import expit
from sklearn.datasets import load_digits
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneOut, cross_val_predict

import fourierswarm as fs
from fourierswarm.estimators.readouts import readout
from fourierswarm.estimators.rows.split import Batch

SMALL = {"n_particles": 128, "n_steps": 30, "batch_size": 128, "random_state": 0}


def untidy(rng, n):
    frame = pd.DataFrame(
        {
            "huge": 1e15 + 1e12 * rng.standard_normal(n),
            "tiny": 1e-12 * rng.standard_normal(n),
            "town": rng.choice(["Oslo", "Lima", "Pune", None], n),
            "gappy": np.where(rng.random(n) < 0.3, np.nan, rng.random(n)),
            "flag": rng.random(n) < 0.5,
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=n), "D"),
            "same": 7,
            "void": np.nan,
        }
    )
    y = (frame.huge - 1e15) / 1e12 + 1e12 * frame.tiny + 2 * (frame.town == "Lima")
    frame.loc[:2, "huge"] = [1e300, np.inf, -1e40]
    return frame, y + 2 * frame.gappy.isna()


def test_the_readout_is_weighted_ridge_and_its_scores_leave_one_out(rng):
    z, y, w = (
        a.astype(np.float32) for a in (rng.random((40, 6)), rng.random((40, 2)), rng.random(40))
    )
    rows, origin = Batch(z, y, w, w), z[0]
    first, second = (
        readout.Moments.of(np.asarray, [rows.take(part)], origin) for part in np.s_[:25, 25:]
    )
    ridge, scores, *_ = readout.tune(first.merge(second), z, rows, 0.1, search=True)
    oracle = Ridge(ridge.penalty)
    np.testing.assert_allclose(ridge.weights.T, oracle.fit(z, y, w).coef_, atol=1e-4)
    np.testing.assert_allclose(ridge.intercept, oracle.intercept_, atol=1e-4)
    left_out = cross_val_predict(oracle, z, y, cv=LeaveOneOut(), params={"sample_weight": w})
    np.testing.assert_allclose(scores, left_out, atol=1e-4)


def test_a_product_of_two_among_thirty_columns_is_found_and_named(rng):
    x = rng.standard_normal((4500, 30))
    y = x[:, 0] * x[:, 1] > 0
    model = fs.ParticleClassifier(256, random_state=0).fit(x[:2500], y[:2500])
    assert model.score(x[2500:], y[2500:]) > 0.95
    assert model.feature_importances_[:2].min() > 0.4
    assert model.feature_importances_.sum() == pytest.approx(1)


def test_untidy_columns_are_learned_and_the_model_comes_back_from_its_file(rng, tmp_path):
    x, y = untidy(rng, 1000)
    model = fs.ParticleRegressor(**SMALL).fit(x[:700], y[:700])
    assert model.score(x[700:], y[700:]) > 0.97
    assert dict(zip(x, model.feature_importances_, strict=True))["same"] == 0
    model.save(tmp_path / "model")
    loaded = fs.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict(x, return_std=True), model.predict(x, True))
    assert loaded.get_params() == model.get_params()


def test_spelling_and_dtypes_do_not_change_a_prediction(rng):
    x, y = untidy(rng, 200)
    model = fs.ParticleRegressor(**SMALL).fit(x, y)
    other = x.assign(
        town=(" " + x.town.str.upper()).astype("category"),
        flag=x.flag.map({True: "yes", False: "no"}),
        day=x.day.dt.strftime("%Y-%m-%d"),
        gappy=x.gappy.astype(object).where(x.gappy.notna(), "n/a"),
    )
    np.testing.assert_allclose(model.predict(other), model.predict(x), atol=1e-9)
    np.testing.assert_allclose(model.predict(polars.from_pandas(x)), model.predict(x), atol=1e-9)
    assert np.isfinite(model.predict(x.assign(town="Atlantis", tiny=np.nan))).all()


def test_many_categories_each_keep_their_own_effect(rng):
    effects, codes = rng.standard_normal(150), rng.integers(150, size=3000)
    x = pd.DataFrame({"zip": pd.Categorical(codes), "id": range(3000)})
    with pytest.warns(fs.Notice, match="'id' is not used"):
        model = fs.ParticleRegressor(256, n_steps=10, random_state=0).fit(
            x[:2000], effects[codes[:2000]]
        )
    assert model.score(x[2000:].astype(int), effects[codes[2000:]]) > 0.95


@pytest.mark.parametrize("offset", [0, -4])
def test_probabilities_are_the_true_ones(rng, offset):
    x = rng.standard_normal((6000, 3))
    truth = expit(2 * x[:, 0] + offset)
    y = rng.random(6000) < truth
    model = fs.ParticleClassifier(**SMALL).fit(x[:3000], y[:3000])
    found = model.predict_proba(x[3000:])[:, 1]
    assert np.abs(found - truth[3000:]).mean() < 0.04
    assert found.mean() == pytest.approx(truth.mean(), rel=0.2)


def test_ten_classes_and_one_with_a_single_row():
    x, y = load_digits(return_X_y=True)
    y = np.array([f"digit {each}" for each in y], object)
    y[0] = "alone"
    model = fs.ParticleClassifier(256, n_steps=20, random_state=0).fit(x[::2], y[::2])
    assert model.score(x[1::2], y[1::2]) > 0.97
    np.testing.assert_array_equal(
        model.classes_[model.predict_proba(x).argmax(1)], model.predict(x)
    )


def test_the_standard_deviation_covers_the_error_and_grows_away_from_the_rows(rng):
    x = rng.uniform(-2, 2, (6000, 2))
    x = x[np.abs(x[:, 0] - x[:, 1]) < 2]
    y = np.c_[np.sin(2 * x[:, 0]), 100 * x[:, 1] ** 2] + rng.normal(0, [0.1, 30], (len(x), 2))
    model = fs.ParticleRegressor(**SMALL).fit(x[:800], y[:800])
    means, errors = model.predict(x[800:], return_std=True)
    np.testing.assert_allclose(
        np.mean(np.abs(means - y[800:]) < 1.96 * errors, axis=0), 0.95, atol=0.03
    )
    assert (model.predict([[9.0, -9.0]], return_std=True)[1] > 1.2 * errors.mean(axis=0)).all()


def test_a_wild_target_is_clipped_and_a_rare_large_one_is_not(rng, recwarn):
    x = rng.standard_normal((800, 2))
    y = x[:, 0] * x[:, 1]
    fs.ParticleRegressor(**SMALL).fit(x, np.where(x[:, 0] > 2, 1e6 * y, 0))
    fs.ParticleRegressor(**SMALL).fit(x, np.exp(x[:, 0]))
    assert not recwarn
    with pytest.warns(fs.Notice, match=r"wild in 2 row\(s\), such as about -1e\+04"):
        model = fs.ParticleRegressor(**SMALL).fit(x[:500], np.r_[-9999, 1e12, y[2:500]])
    assert model.score(x[500:], y[500:]) > 0.85


def test_weights_choose_between_rows_that_disagree(rng):
    x = rng.standard_normal((600, 2))
    trusted = np.arange(600) % 2 == 0
    y = np.where(trusted, x[:, 0], -x[:, 0])
    model = fs.ParticleRegressor(**SMALL).fit(x, y, sample_weight=np.where(trusted, 9, 1))
    assert np.polyfit(x[:, 0], model.predict(x), 1)[0] == pytest.approx(0.8, abs=0.1)


def test_balanced_weights_find_a_rare_class(rng, tmp_path):
    y = (rng.random(1500) < 0.05).astype(int)
    x = rng.standard_normal((1500, 2)) + y[:, None]
    plain, balanced, given = (
        fs.ParticleClassifier(**SMALL, class_weight=weights).fit(x, y)
        for weights in (None, "balanced", {1: 19})
    )
    assert plain.predict(x)[y == 1].mean() < 0.3 < 0.6 < balanced.predict(x)[y == 1].mean()
    given.save(tmp_path / "model")
    assert fs.load(tmp_path / "model").class_weight == {1: 19}


def test_early_stopping_ends_a_flow_that_does_harm(rng):
    x = rng.standard_normal((1200, 4))
    y = np.sin(2 * x).sum(axis=1)
    settings = SMALL | {"objective": "alignment", "n_steps": 150}  # it herds the particles together
    stopped, run_on = (
        fs.ParticleRegressor(**settings, early_stopping=choice).fit(x[:600], y[:600])
        for choice in (True, False)
    )
    assert stopped.n_iter_ < run_on.n_iter_ == 150
    assert stopped.score(x[600:], y[600:]) > run_on.score(x[600:], y[600:])


@pytest.mark.parametrize("objective", ["centered", "alignment", "risk"])
def test_the_papers_objectives_serve_too(rng, objective):
    x = rng.standard_normal((600, 3))
    y = x[:, 0] > x[:, 1]
    assert fs.ParticleClassifier(**SMALL, objective=objective).fit(x[::2], y[::2]).score(x, y) > 0.9


def days(u):
    return [datetime.date(2020, 1, 1) + datetime.timedelta(int(1000 * each)) for each in u]


KINDS = {
    "date objects": days,
    "Arrow dates": lambda u: pd.array(days(u), pd.ArrowDtype(pa.date32())),
    "open-ended dates": lambda u: np.where(u > 0.9, "9999-12-31", list(map(str, days(u)))),
    "durations": lambda u: pd.to_timedelta(u, "h"),
    "times": lambda u: [datetime.time(*divmod(int(1440 * each), 60)) for each in u],
    "huge integers": lambda u: [2**70 + int(1000 * each) for each in u],
    "vectors": lambda u: [np.array([each, each**2, 1 - each]) for each in u],
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_column_is_used_and_saved(rng, kind, tmp_path):
    y = rng.random(200)
    x = pd.DataFrame({"v": KINDS[kind](y), "noise": rng.random(200)})
    x.loc[0, "v"] = None
    fs.ParticleRegressor(32, n_steps=10, random_state=0).fit(x[::2], y[::2]).save(tmp_path / "m")
    assert fs.load(tmp_path / "m").score(x[1::2], y[1::2]) > 0.9


def test_the_kernel_matches_columns_by_name_and_the_score_takes_boxed_labels(rng):
    x = pd.DataFrame({"a": rng.random(60), "b": 9 * rng.random(60)})
    y = pd.Series(1 * (x.a > 0.5), dtype=object)
    model = fs.ParticleClassifier(16, n_steps=5, random_state=0).fit(x, y)
    assert model.score(x, y) > 0.9
    np.testing.assert_array_equal(model.kernel_(x[["b", "a"]]), model.kernel_(x))


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "target y is None"),
        (["a"] * 50, r"only one class \(a\)"),
        (["a", "b"] * 24 + ["a", None], "missing .* first in row 50"),
        ([0, 1], "one entry for each of the 50 rows"),
        (["a", 1] * 25, None),
    ],
)
def test_a_bad_target_is_named(rng, y, message):
    with pytest.raises(ValueError, match=message or "all text or all numbers"):
        fs.ParticleClassifier().fit(rng.random((50, 2)), y if message else np.array(y, object))


def test_changed_columns_are_named(rng):
    x, y = untidy(rng, 50)
    model = fs.ParticleRegressor(**SMALL).fit(x, y)
    with pytest.raises(ValueError, match="now missing:\n- town"):
        model.predict(x.drop(columns="town"))
    with pytest.raises(ValueError, match="'tiny' should hold numbers, but row 50 has 'oops'"):
        model.predict(x.assign(tiny=["1"] * 49 + ["oops"]))
    with pytest.raises(ValueError, match="'day' should hold dates, but this table has numbers"):
        model.predict(x.assign(day=45292))
    with pytest.raises(ValueError, match=r"GB.*: lower n_particles"):
        fs.ParticleRegressor(10**7).fit(x, y)
