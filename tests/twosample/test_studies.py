"""Groups, time, weights and covariates. benchmarks/twosample.py measures their levels closely."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

import fourierswarm as fs
from benchmarks import studies
from benchmarks.twosample import ours
from fourierswarm.detect.blocks import group_kinds, group_sizes
from fourierswarm.twosample.study import prepare

pytestmark = pytest.mark.filterwarnings("ignore::fourierswarm.Notice")
QUICK = {"n_permutations": 199, "max_particles": 48, "random_state": 0}


@pytest.mark.parametrize(
    ("problem", "options"),
    [
        (studies.patients, {"groups": "patient"}),
        (studies.unequal_groups, {"groups": "g"}),
        (studies.daily_cycle, {"time": True}),
        (studies.stations, {"time": True}),
        (studies.tilted, {"weights": "w"}),
        (studies.subtracted, {"weights": "w"}),
        (studies.households, {"adjust": ["age", "sex"], "groups": "g"}),
    ],
)
def test_the_right_option_stops_the_false_alarms(rng, problem, options):
    test = ours(99, 48, **options)
    assert sum(test(*problem(rng), rng)[0] <= 0.05 for _ in range(15)) <= 3


@given(st.integers(0, 99), st.integers(2, 40), st.integers(2, 40), st.integers(0, 40))
def test_every_group_is_tested_against_others_of_its_size(seed, n_a, n_b, start):
    rng = np.random.default_rng(seed)
    names = np.arange(n_a).repeat(rng.geometric(0.5, n_a))
    others = np.arange(start, start + n_b).repeat(rng.geometric(0.1, n_b))
    tested = prepare(names * 1.0, others * 1.0, rng, groups=(names, others)).tested
    sizes = group_sizes(tested.first, tested.group)
    first, second, paired = group_kinds(sizes)
    assert sizes.shape[1] == len(np.union1d(names, others))
    assert (sizes[0, paired] == sizes[1, paired]).all()
    assert bool(len(first)) == bool(len(second))
    if len(first) == len(second):
        assert sorted(sizes[0, first]) == sorted(sizes[1, second])


def test_groups_that_one_side_alone_has_count(rng):
    who = (np.arange(n).repeat(5) for n in (30, 150))
    a, b = (pd.DataFrame({"g": g, "x": rng.normal(size=len(g)) + 5 * (g >= 30)}) for g in who)
    assert fs.compare(a, b, groups="g", **QUICK).reject


def test_groups_are_never_left_out_in_silence(rng):
    a, b = rng.random(3), rng.random(400)
    result = fs.compare(a, b, groups=(np.arange(3), np.arange(3, 403)), **QUICK)
    assert any(note.startswith("100 random groups are left out") for note in result.notes)


def test_patients_seen_twice_are_their_own_controls(rng):
    patients = np.repeat(np.arange(40), 5)
    before = 5 * rng.standard_normal(40)[patients] + rng.standard_normal((2, 200))
    assert not fs.compare(*before, groups=(patients, patients), **QUICK).reject
    assert fs.compare(before[0], before[1] + 1, groups=(patients, patients), **QUICK).reject
    assert not fs.compare(before[0], before[1] + 1, **QUICK).reject


@pytest.mark.parametrize("problem", [studies.autoregressive, studies.noisy_drift])
def test_a_series_is_warned_of_and_time_keeps_its_power(rng, problem):
    a, b = problem(rng)
    assert "serially dependent" in fs.compare(a, b, **QUICK).notes[0]
    assert fs.compare(a, b + 3, time=True, **QUICK).reject


@pytest.mark.parametrize("step", ["D", "MS"])  # the first of each month reads both ways
def test_a_time_column_orders_shuffled_rows(rng, step):
    days = pd.date_range("1950-01-01", periods=1000 if step == "D" else 12, freq=step)
    sides = studies.autoregressive(rng, len(days))
    a, b = (pd.DataFrame({"day": days.strftime("%d/%m/%Y"), "x": x[:, 0]}) for x in sides)
    shuffled = fs.compare(a.sample(frac=1, random_state=0), b[::-1], time="day", **QUICK)
    assert shuffled.pvalue == fs.compare(*sides, time=True, **QUICK).pvalue


def test_weights_hide_the_tilt_and_show_the_shift(rng):
    a, b = studies.tilted(rng, 2000, tilt=0.5, shift=0.6)
    assert set(fs.compare(a, b, ignore="w", **QUICK).culprits) == {"x", "y"}
    result = fs.compare(a, b, weights="w", **QUICK)
    assert result.culprits == ["y"]
    assert result.n_effective == pytest.approx((a.w.sum() ** 2 / (a.w**2).sum(), 2000))
    assert result.effect == pytest.approx(norm.cdf(0.6 / 2**0.5), abs=0.04)
    swapped = fs.compare(b, a[::-1].drop(columns="w"), weights=(None, 1e-60 * a.w[::-1]), **QUICK)
    assert (swapped.pvalue, swapped.n_effective[0]) == (result.pvalue, 2000)


def test_negative_weights_are_subtracted_in_the_description(rng):
    a, b = studies.subtracted(rng, 3000)
    change = fs.compare(a, b.assign(x=b.x + 1), weights="w", **QUICK).columns.change["x"]
    before, after = map(float, change.removeprefix("median ").split(" → "))
    assert (before, after) == pytest.approx((0, 1), abs=0.1)


def test_a_side_that_is_worth_one_row_gives_no_verdict(rng):
    weights = np.append(1e9, np.ones(99)), None
    result = fs.compare(rng.random(100), rng.random(100) + 5, weights=weights, **QUICK)
    assert repr(result).startswith("Cannot tell")


ROWS = pd.DataFrame({"x": [1.0, 2, 3], "w": [1, np.nan, 1], "z": [0, 1, 0]}, index=[7, 8, 9])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": "w"}, "weight in row 2 of a is nan"),
        ({"weights": "v"}, "no column 'v'"),
        ({"weights": (None, [0, 0, 0])}, "weights of b must add up to more than zero"),
        ({"weights": ([1, 1], None)}, "a has 3 rows, but its weights have the shape"),
        ({"weights": (ROWS.x[::-1], None)}, "another index"),
        ({"weights": [1.0, 2.0, 3.0]}, "or a pair"),
        ({"weights": ([2, -1, 2], None), "adjust": "z"}, "negative weights"),
        ({"adjust": ["x", "w", "z"]}, "no column is left"),
        ({"adjust": "age"}, "no column 'age'"),
        ({"groups": "z", "time": True}, "not both"),
    ],
)
def test_bad_options_name_their_fault(options, message):
    with pytest.raises(ValueError, match=message):
        fs.compare(ROWS, ROWS, **options)


def test_adjusting_leaves_only_the_real_shift(rng):
    a, b = studies.cohorts(rng, shift=0.3)
    assert (fs.compare(a, b, **QUICK).columns.pvalue[["dose", "retired"]] <= 0.05).all()
    result = fs.compare(a, b, adjust=["age", "sex"], **QUICK)
    assert result.culprits == ["pressure"]
    assert "among rows alike in age and sex" in repr(result).splitlines()[0]
    assert result.notes == ["adjusting for 'age', 'sex' makes the p-values approximate"]


def test_cohorts_that_hardly_overlap_are_said_to(rng):
    rows = pd.DataFrame({"age": rng.uniform(0, 100, 2000), "x": rng.random(2000)})
    a, b = rows[:1000], rows[1000:]
    some, none = (
        fs.compare(a[a.age < top], b[b.age > 45], adjust="age", **QUICK) for top in (55, 40)
    )
    assert "overlap little" in some.notes[1]
    assert "overlap too little" in none.notes[1]
    assert repr(none).startswith("Cannot tell")


@pytest.mark.parametrize("b_has", [3, 4])  # the fourth town is in b alone
def test_a_column_that_follows_from_the_covariates_is_no_difference(rng, b_has):
    def side(chances):
        town = rng.choice(len(chances), 2000, p=chances / chances.sum())
        names = np.array(["Oslo", "Lima", "Pune", "Graz"])[town]
        return {"town": names, "height": town**2.0, "coast": town < 2, "x": rng.random(2000)}

    a, b = side(np.array([3, 2, 1])), side(np.arange(1, b_has + 1))
    result = fs.compare(a, b, adjust="town", **QUICK)
    assert (result.columns.pvalue[["height", "coast"]] > 0.5).all()
