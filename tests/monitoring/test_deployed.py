"""A monitor beside a model: its performance, late labels, segments, a new normal, the history."""

import copy
import sqlite3

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import accuracy_score, log_loss, mean_absolute_error, roc_auc_score

import fourierswarm as fs

pytestmark = pytest.mark.filterwarnings("ignore::fourierswarm.Notice")


def week(rng, number, n=400, usage=0.0):
    """The model ranks well, but is three times too sure."""
    rows = pd.DataFrame(
        {
            "id": [f"customer-{number}-{k}" for k in range(n)],
            "week": number,
            "region": rng.choice(["north", "south", "east", "island"], n, p=[0.4, 0.3, 0.2, 0.1]),
            "usage": rng.normal(usage, 1, n),
            "spend": rng.lognormal(3, 0.5, n),
        }
    )
    logits = 2 * rows.usage - 1.5
    churned = np.where(rng.random(n) < expit(logits), "left", "stayed")
    return rows.assign(churned=churned, p=expit(3 * logits))


@pytest.fixture(scope="module")
def fitted():
    rng = np.random.default_rng(1)
    reference = pd.concat(week(rng, number, rng.integers(370, 430)) for number in range(14))
    options = {"by": "region", "target": "churned", "prediction": "p", "key": "id"}
    return fs.Monitor(50, random_state=0).fit(reference, period="week", **options)


@pytest.fixture
def monitor(fitted):
    return copy.copy(fitted)


def metrics(rows):
    left = rows.churned == "left"
    return [
        accuracy_score(left, rows.p >= 0.5),
        roc_auc_score(left, rows.p),
        log_loss(left, rows.p),
    ]


@pytest.mark.parametrize("usage", [-0.8, 0.6])
def test_the_estimate_follows_the_mix_of_rows_up_and_down(monitor, rng, usage):
    truth = metrics(week(rng, 0, 50_000, usage))
    found = monitor.update(week(rng, 14, 500, usage).drop(columns="churned")).performance
    assert list(found.index) == ["accuracy", "auc", "log_loss"]
    assert ((found.low < truth) & (truth < found.high)).all()
    assert abs(found.estimate - truth)["accuracy"] < abs(found.reference - truth)["accuracy"] / 2
    assert found.observed.isna().all()


@pytest.mark.parametrize("fault", ["spend = spend * 100", "usage = usage + 6", "spend = 20.0"])
def test_a_broken_column_or_unlike_rows_get_no_estimate(monitor, rng, fault):
    check = monitor.update(week(rng, 14).eval(fault))
    assert check.performance[["estimate", "low", "high"]].isna().all(axis=None)
    assert check.performance.observed.notna().all()


def test_a_regressors_error_is_estimated_where_its_noise_grows(rng):
    def rows(n, mean=0.0):
        x = rng.normal(mean, 1, n)
        return pd.DataFrame({"x": x, "p": 2 * x, "y": 2 * x + rng.normal(0, np.exp(x / 2))})

    monitor = fs.Monitor(random_state=0).fit(rows(3000), target="y", prediction="p")
    batch = rows(1500, 0.6)
    found = monitor.update(batch).performance
    assert found.at["mae", "observed"] == pytest.approx(mean_absolute_error(batch.y, batch.p))
    exact = [np.exp(0.3 + 1 / 8) * (2 / np.pi) ** 0.5, np.exp(0.3 + 1 / 4)]
    np.testing.assert_allclose(found.estimate, exact, rtol=0.07)


def test_late_labels_in_any_order_give_what_labels_in_the_batch_give(monitor, rng, tmp_path):
    weeks = [week(rng, 14), week(rng, 15)]
    for rows in weeks:
        monitor.update(rows.drop(columns="churned"))
    monitor.save(path := tmp_path / "state")
    assert b"customer-" not in path.read_bytes()
    monitor, labels = (
        fs.load(path),
        pd.concat(weeks)[["id", "churned"]].sample(frac=1, random_state=0),
    )
    monitor.add_labels(labels[:300])
    checks = monitor.add_labels(labels[300:])
    for check, rows in zip(checks, weeks, strict=True):
        np.testing.assert_allclose(check.performance.observed, metrics(rows), rtol=1e-6)
    assert not monitor.history.alarm.any()
    assert monitor.history.accuracy_observed.tolist() == [metrics(rows)[0] for rows in weeks]
    with pytest.raises(ValueError, match="that an earlier batch still holds"):
        monitor.add_labels({"id": ["nobody"], "churned": ["left"]})
    with pytest.raises(ValueError, match="has 'maybe', where the reference has 'stayed' or 'left'"):
        monitor.add_labels(labels.assign(churned="maybe"))


def test_a_fall_in_performance_is_an_alarm_and_a_gain_is_not(monitor, rng):
    rows = week(rng, 14)
    assert not monitor.update(rows.assign(churned=np.where(rows.p >= 0.5, "left", "stayed"))).alarm
    rows = week(rng, 15)
    assert not monitor.update(rows.drop(columns="churned")).alarm
    (check,) = monitor.add_labels(rows.assign(churned=rng.permutation(rows.churned)))
    assert (check.alarm, check.fallen) == (True, ["accuracy", "auc", "log_loss"])
    assert "labels show a worse accuracy" in str(check)
    assert monitor.history.alarm.tolist() == [False, True]


def test_a_key_in_two_batches_needs_its_period_or_its_batch(monitor, rng):
    first = week(rng, 14)
    second = week(rng, 15).assign(id=first.id)
    for name, rows in (("first", first), ("second", second)):
        monitor.update(rows.drop(columns="churned"), batch_id=name)
    with pytest.raises(ValueError, match="in more than one batch"):
        monitor.add_labels(first[["id", "churned"]])
    (by_id,) = copy.copy(monitor).add_labels(second[["id", "churned"]], batch_id="second")
    _, by_period = monitor.add_labels(pd.concat([first, second])[["id", "week", "churned"]])
    assert (
        by_id.performance.observed.iloc[0]
        == by_period.performance.observed.iloc[0]
        == metrics(second)[0]
    )


def test_a_fault_in_one_segment_is_named_and_one_in_all_is_not_put_down_to_any(monitor, rng):
    rows = week(rng, 14)
    everywhere = copy.copy(monitor).update(rows.eval("spend = spend * 100"))
    assert (everywhere.culprits, everywhere.segments) == (["spend"], [])
    rows.loc[rows.region == "island", "spend"] *= 3
    check = monitor.update(rows)
    assert (check.alarm, check.culprits, check.segments) == (True, ["spend"], ["island"])
    assert "a change in spend in the segment 'island'" in str(check)
    page = monitor.to_html()
    assert "spend, in island" in page
    assert "The model's performance" in page


def test_labels_that_never_went_together_are_noticed_in_a_few_rows(rng):
    def people(n):
        sex = rng.choice(["f", "m"], n)
        role = np.where(rng.random(n) < 0.5, "single", np.where(sex == "f", "wife", "husband"))
        return pd.DataFrame({"sex": sex, "role": role, "age": rng.normal(size=n)})

    monitor, rows = fs.Monitor(random_state=0).fit(people(4000)), people(1000)
    rows.loc[:29, "sex"] = rows.sex[:30].map({"f": "m", "m": "f"})
    assert monitor.update(rows).alarm


@pytest.mark.parametrize(
    ("column", "change", "later"),
    [
        ("spend", lambda cells: 100 * cells, lambda cells: 160 * cells),
        ("spend", lambda cells: cells + 30, lambda cells: cells),
        ("region", lambda cells: cells.replace("east", "orient"), lambda cells: cells),
    ],
)
def test_an_accepted_column_is_quiet_and_still_watched(
    monitor, rng, tmp_path, column, change, later
):
    def check(number, how):
        rows = week(rng, number)[["id", "week", "region", "usage", "spend", "p"]]
        return monitor.update(rows.assign(**{column: how(rows[column])}))

    assert all(check(number, change).alarm for number in (14, 15))
    monitor.accept(column)
    monitor.save(tmp_path / "state")
    monitor = fs.load(tmp_path / "state")
    assert not any(check(number, change).alarm for number in range(16, 20))
    assert check(20, later).culprits[0] == column
    assert monitor.history.accepted.tolist() == ["", column, *[""] * 5]


def test_a_column_in_an_accepted_unit_is_watched_as_closely_as_before(monitor, rng):
    untouched, rows = copy.copy(monitor), week(rng, 15)
    assert monitor.update(week(rng, 14).eval("spend = spend * 100")).alarm
    monitor.accept("spend")
    rows = rows.assign(spend=rows.spend.mask(rng.random(len(rows)) < 0.1, 0))
    before, after = untouched.update(rows), monitor.update(rows.eval("spend = spend * 100"))
    assert before.alarm
    assert after.score == pytest.approx(before.score, rel=0.05)


def test_a_new_normal_takes_recent_rows_that_are_not_broken(monitor, rng):
    with pytest.raises(ValueError, match="check more batches first"):
        monitor.accept("spend")
    monitor.update(week(rng, 14).drop(columns="spend"))
    with pytest.raises(ValueError, match="'spend' is missing: mend it"):
        monitor.accept("spend")


def test_the_history_is_flat_and_has_a_check_for_each_period_of_a_batch(monitor, rng, tmp_path):
    weeks = pd.concat([week(rng, 15, 40), week(rng, 14), week(rng, 16)])
    check = monitor.update(weeks, batch_id="march")
    assert (check.number, check.alarm, check.culprits) == (2, True, [])
    assert check.volume.startswith("it has 40 rows, where about ")
    assert monitor.update(weeks, batch_id="march") is check
    with pytest.raises(ValueError, match="with other rows"):
        monitor.update(weeks.eval("spend = spend * 2"), batch_id="march")

    history = monitor.history
    assert history[["time", "n_rows", "alarm"]].to_numpy().tolist() == [
        ["14", 400, False],
        ["15", 40, True],
        ["16", 400, False],
    ]
    assert history.drift_spend.between(0.01, 0.5).all()
    history.to_parquet(tmp_path / "history.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "history.parquet"), history)
    connection = sqlite3.connect(":memory:")
    assert history.to_sql("checks", connection) == 3
    connection.close()


def test_a_batch_that_has_left_the_history_is_still_not_counted_again(rng):
    monitor = fs.Monitor(history_size=2, random_state=0).fit(rng.random((300, 2)))
    batches = rng.random((3, 20, 2))
    for number, batch in enumerate(batches):
        monitor.update(batch, batch_id=number, time=f"2024-07-0{number + 1}")
    with pytest.raises(ValueError, match="not counted again"):
        monitor.update(batches[0], batch_id=0)
    assert monitor.history.time.dt.day.tolist() == [2, 3]


def test_an_ordinary_row_after_a_full_period_is_no_alarm(monitor, rng):
    for number in range(14, 22, 2):
        monitor.update(week(rng, number))
        assert not monitor.update(week(rng, number + 1, 1)).alarm


def test_constants_empty_columns_new_labels_and_a_prediction_are_watched_with_periods(rng):
    def rows(n=200):
        x = rng.normal(size=n)
        return pd.DataFrame({"x": x, "kind": rng.choice(["a", "b"], n), "p": expit(x)}).assign(
            version=1, remark=np.nan
        )

    monitor = fs.Monitor(random_state=0).fit(rows(800), period=200, target="p")
    for column, value in (("version", 2), ("kind", "ERROR"), ("p", np.nan), ("remark", "hello")):
        check = copy.copy(monitor).update(rows().assign(**{column: value}))
        assert (check.alarm, check.culprits) == (True, [column])
        assert "should hold numbers" not in str(check)
