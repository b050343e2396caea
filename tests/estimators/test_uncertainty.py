import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import fourierswarm as fs

SMALL = {"n_particles": 32, "n_steps": 10, "batch_size": 128, "random_state": 0}


def fitted(x, y, **arguments):
    return fs.ParticleRegressor(**SMALL).fit(x, y, **arguments)


def covered(model, x, y):
    low, high = model.predict_interval(x, 0.9).T
    return (low <= y) & (y <= high)


def test_the_std_and_quantiles_follow_noise_that_a_column_without_other_effect_sets(rng):
    x = rng.uniform(0, 1, (4000, 3))
    sigma = 0.1 + x[:, 1]
    y = 3 * x[:, 0] + rng.normal(0, sigma)
    model, new = fitted(x[:1500], y[:1500]), slice(1500, None)
    assert np.median(np.abs(np.log(model.predict(x, return_std=True)[1] / sigma))) < 0.15
    levels = [0.1, 0.5, 0.9]
    truth = norm.ppf(levels, 3 * x[new, :1], sigma[new, None])
    assert np.abs(model.predict_quantiles(x[new], levels) - truth).mean() < 0.1
    by_third = pd.Series(covered(model, x[new], y[new])).groupby(x[new, 1] // (1 / 3)).mean()
    np.testing.assert_allclose(by_third, 0.9, atol=0.05)


def test_a_log_normal_target_gets_positive_intervals_that_cover_small_and_large_rows(rng):
    x = rng.standard_normal((4000, 2))
    y = np.exp(x[:, 0] + rng.normal(0, 0.6, 4000))
    model, new = fitted(x[:1500], y[:1500]), slice(1500, None)
    assert model.predict_interval(x[new]).min() > 0
    by_half = pd.Series(covered(model, x[new], y[new])).groupby(x[new, 0] > 0).mean()
    np.testing.assert_allclose(by_half, 0.9, atol=0.04)
    assert np.median(model.predict(x) / np.exp(x[:, 0] + 0.18)) == pytest.approx(1, abs=0.1)


def test_quantiles_rise_for_several_targets_and_come_back_from_a_file(rng, tmp_path):
    x = rng.standard_normal((200, 2))
    model = fitted(x, np.c_[x[:, 0] + rng.standard_t(2, 200), np.exp(2 * x[:, 1])])
    levels = [1e-6, 0.01, 0.49, 0.5, 0.51, 0.9, 1 - 1e-6]
    quantiles = model.predict_quantiles(3 * x, levels)
    assert quantiles.shape == (200, 2, 7)
    assert np.diff(quantiles).min() >= 0
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(
        fs.load(tmp_path / "model").predict_quantiles(3 * x, levels), quantiles
    )
    with pytest.raises(
        ValueError, match=r"coverage must lie between 0 and 1, such as 0\.9, not 90"
    ):
        model.predict_interval(x, 90)


def test_a_plain_trend_is_followed_and_a_curve_that_levels_off_is_not(rng):
    x, new = rng.uniform(0, 10, (300, 1)), [[5], [12], [20], [-5]]
    model = fitted(x, np.c_[3 * x, np.tanh(x / 2)] + rng.normal(0, [0.5, 0.01], (300, 2)))
    means, errors = model.predict(new, return_std=True)
    np.testing.assert_allclose(means[:, 0], [15, 36, 60, -15], atol=1)
    np.testing.assert_allclose(means[1:3, 1], 1, atol=0.03)
    assert (np.diff(errors[:3], axis=0) > 0).all()
    assert model.outside_range(new).tolist() == [False, True, True, True]
    assert not model.outside_range(x).any()


def test_dates_give_their_weekday_hour_and_season(rng):
    when = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(30_000, size=1000), "h")
    effects = [when.day_of_week >= 5, np.abs(when.hour - 12) < 6, when.month.isin([6, 7, 8])]
    x, y = pd.DataFrame({"when": when}), np.transpose(effects).astype(float)
    errors = fitted(x[:500], y[:500]).predict(x[500:]) - y[500:]
    assert (errors.var(axis=0) < 0.2 * y.var(axis=0)).all()


def test_groups_make_intervals_hold_for_new_groups(rng):
    groups = np.repeat(range(500), 6)
    x = pd.DataFrame(rng.standard_normal((500, 3))[groups], columns=list("abc")).assign(who=groups)
    y, old = x.a + rng.standard_normal(500)[groups], groups < 250
    naive = fitted(x[old], y[old], groups=False, time=False)
    model = fitted(x[old], y[old], groups="who")
    assert covered(naive, x[~old], y[~old]).mean() < 0.82 < covered(model, x[~old], y[~old]).mean()
    assert model.feature_importances_[-1] == 0


def test_time_holds_out_the_latest_rows_in_any_order(rng):
    day = rng.permutation(600)
    x = pd.DataFrame({"day": day, "u": rng.standard_normal(600)})
    y = np.where(day < 500, 1, -1) * x.u + rng.normal(0, 0.1, 600)  # the effect has just reversed
    naive, timed = (
        fitted(x, y, **given).predict(x, True)[1] for given in ({"time": False}, {"time": "day"})
    )
    assert np.median(timed) > 3 * np.median(naive)
    with pytest.raises(ValueError, match="time has only one value"):
        fitted(x, y, time=np.zeros(600))
