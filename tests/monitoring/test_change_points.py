import re

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.datasets import load_iris

import fourierswarm as fs
from benchmarks.change_points import annotated, f1, ours

pytestmark = pytest.mark.filterwarnings("ignore::fourierswarm.Notice")


def test_changes_of_three_kinds_are_placed_and_blamed(rng):
    x, y, noise = rng.standard_normal((3, 6000))
    row = np.arange(6000)
    table = {
        "x": x,
        "y": np.where(row < 4500, x + y / 2, rng.permutation(x + y / 2)),
        "size": np.exp(noise / 4) * np.where(row < 1234, 1, 100),
        "town": np.where(rng.random(6000) < 0.5, "Oslo", np.where(row < 3001, "Lima", "Pune")),
    }
    found = fs.find_changes(table, random_state=0)
    assert (np.abs(found["position"] - [1234, 3001, 4500]) <= [0, 4, 25]).all()
    assert found["culprits"].tolist()[:2] == [["size"], ["town"]]
    assert found["culprits"][2] in (["x"], ["y"])
    assert "× 100" in found["change"][0]
    assert (found["pvalue"] < 1e-3).all()


def test_the_species_of_iris_are_found():
    positions = fs.find_changes(load_iris().data, random_state=0)["position"]
    np.testing.assert_allclose(positions, [50, 100], atol=2)


def test_false_changes_keep_to_the_level(rng):
    tables = (np.c_[rng.lognormal(size=60), rng.random(60) < 0.1] for _ in range(40))
    found = [len(fs.find_changes(each, level=0.2, random_state=0)) > 0 for each in tables]
    assert 2 <= sum(found) <= 14  # the binomial's 0.2% and 99% points


def test_time_sorts_the_rows_and_allows_for_their_dependence(rng):
    wander = lfilter([1], [1, -0.9], rng.standard_normal(8000))
    times = pd.date_range("2024-01-01", periods=8000, freq="h")
    table = pd.DataFrame({"x": wander + 6 * (np.arange(8000) >= 5000), "when": times})
    found = fs.find_changes(table.sample(frac=1, random_state=0), time="when", random_state=0)
    (position,) = found["position"]
    assert abs(position - 5000) < 40
    assert found["time"][0] == times[position]
    assert len(fs.find_changes(table["x"][:1000], time=False, random_state=0)) > 1


def test_a_date_column_orders_shuffled_rows_unasked(rng):
    table = pd.DataFrame({"x": autoregressive(rng, 600, 0.8) + 9 * (np.arange(600) >= 400)})
    table["day"] = pd.date_range("2024-01-01", periods=600)
    shuffled = table.sample(frac=1, random_state=0)
    with pytest.warns(fs.Notice, match="in the order of 'day', with serial dependence in 'x'"):
        found = fs.find_changes(shuffled, random_state=0)
    assert found["time"].tolist() == [table["day"][400]]
    assert found["culprits"].tolist() == [["x"]]
    as_they_stand = fs.find_changes(shuffled, time=False, random_state=0)
    assert as_they_stand.empty
    assert as_they_stand.attrs["design"].endswith("they stand in, as independent")
    by_index = fs.find_changes(shuffled.set_index("day"), time="day", random_state=0)
    assert by_index["position"].tolist() == [400]


def autoregressive(rng, n, correlation):
    return lfilter([1], [1, -correlation], rng.standard_normal(n))


def positions(values, **options):
    return fs.find_changes({"v": values}, random_state=0, **options)["position"].tolist()


T = np.arange(300)
STEADY = {
    "autoregressive": lambda rng: autoregressive(rng, 300, 0.9),
    "random walk": lambda rng: autoregressive(rng, 300, 1),
    "line": lambda rng: rng.normal(T / 30),
    "exact line": lambda rng: 0.1 * T,
    "growth": lambda rng: rng.lognormal(T / 60, 0.1),
    "logistic": lambda rng: rng.normal(20 / (1 + np.exp(5 - T / 30))),
    "season": lambda rng: rng.normal(5 * np.sin(T * 2 * np.pi / 52.18)),
    "weekends": lambda rng: rng.normal(8 * (T % 7 > 4)),
}


@pytest.mark.parametrize("kind", STEADY)
def test_a_wander_a_trend_or_a_season_is_no_change(rng, kind):
    assert positions(STEADY[kind](rng)) == []


@pytest.mark.parametrize("kind", ["autoregressive", "line", "season", "weekends"])
def test_a_step_shows_through_them(rng, kind):
    values = STEADY[kind](rng) + 10 * (T >= 170)
    values[rng.choice(150, 5)] = np.nan
    assert positions(values) == [170]


def test_a_change_of_slope_is_one_change(rng):
    found = fs.find_changes({"v": rng.normal(0.2 * (T - 180).clip(0))}, random_state=0)
    np.testing.assert_allclose(found["position"], [180], atol=5)
    before, after = re.fullmatch(r"slope (\S+) → (\S+) a row", found["change"][0]).groups()
    np.testing.assert_allclose([float(before), float(after)], [0, 0.2], atol=0.01)


def test_a_corner_is_a_change_even_with_no_noise():
    np.testing.assert_allclose(positions(np.abs(T - 180.0)), [180], atol=1)


def test_a_wandering_series_that_grows_rougher_has_changed(rng):
    moves = rng.standard_normal(3000) * np.where(np.arange(3000) < 2000, 1, 3)
    found = fs.find_changes({"v": lfilter([1], [1, -0.9], moves)}, random_state=0)
    np.testing.assert_allclose(found["position"], [2000], atol=20)


def test_a_wandering_column_that_empties_has_changed(rng):
    values = np.where(T < 200, autoregressive(rng, 300, 0.9), np.nan)
    np.testing.assert_allclose(positions(values), [200], atol=1)


@pytest.mark.parametrize("time", [None, False])
def test_thirty_switches_are_all_found(rng, time):
    values = rng.normal(10 * (np.arange(3100) // 100 % 2))
    assert positions(values, time=time) == list(range(100, 3100, 100))


def test_ordinary_days_are_no_changes_though_their_rows_share_a_shift(rng):
    day = np.repeat(np.arange(60), 50)
    table = {"day": day, "v": rng.normal(rng.normal(0, 0.5, 60)[day] + 4 * (day >= 40))}
    assert fs.find_changes(table, time="day", random_state=0)["time"].tolist() == [40]


def test_rare_labels_stay_out_of_the_words(rng):
    names = [f"person {k // 2}" for k in range(200)]
    found = fs.find_changes(
        {"who": ["nobody"] * 200 + names}, columns="who", time=False, random_state=0
    )
    assert len(found) > 0
    assert not found["change"].str.contains("person").any()


def test_real_series_agree_with_their_annotators(shared_data):
    scores = [f1(ours(frame), marks) for frame, marks in annotated(shared_data).values()]
    assert np.mean(scores) >= 0.78


def test_no_change_gives_an_empty_table_with_the_same_columns():
    found = fs.find_changes({"a": [1.0] * 50}, random_state=0)
    assert found.empty
    assert list(found) == ["position", "pvalue", "culprits", "change"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"level": 0}, "between 0 and 1"),
        ({"time": "town"}, "time must hold numbers"),
        ({"time": "gappy"}, "time is missing in row 2"),
        ({"columns": "tonw"}, "did you mean"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        fs.find_changes({"town": ["Oslo", "Lima"] * 10, "gappy": [1, None] * 10}, **options)
