"""What is found with no option given: copies, units and time; and what is left alone."""

import numpy as np
import pandas as pd
import pytest

import fourierswarm as fs
from benchmarks.dependence import DEPENDENT, INDEPENDENT, normal, rejections, series, visits

pytestmark = pytest.mark.filterwarnings("ignore::fourierswarm.Notice")
QUICK = {"n_permutations": 99, "max_particles": 48, "random_state": 0}


@pytest.mark.parametrize("kind", DEPENDENT)
def test_dependent_rows_raise_few_false_alarms(kind):
    assert rejections(DEPENDENT[kind], runs=5) <= 0.2


@pytest.mark.parametrize("kind", INDEPENDENT)
def test_independent_rows_get_the_very_test_that_they_would_with_no_search(rng, kind):
    a, b = (INDEPENDENT[kind](rng, side) for side in (0, 1))
    found, plain = fs.compare(a, b, **QUICK), fs.compare(a, b, groups=False, time=False, **QUICK)
    assert (found.dependence, found.pvalue) == (None, plain.pvalue)


def test_the_result_says_what_was_used_and_a_real_difference_still_shows(rng):
    a, b = visits(rng, 0), visits(rng, 1).eval("x1 = x1 + 1.5")
    for options in ({}, {"ignore": "patient_id"}):
        result = fs.compare(a, b, **options, **QUICK)
        assert result.culprits[0] == "x1"
        assert "same 'patient_id' are alike, so they count as 120 groups" in repr(result)
    assert fs.compare(a, b, groups="patient_id", **QUICK).dependence is None
    assert "patient_id" in fs.compare(a, b, groups=False, **QUICK).culprits


def test_a_series_that_was_split_at_random_is_not_tested_in_blocks(rng):
    rows = series(rng, 0, n=1000)
    is_first = rng.random(1000) < 0.5
    for table in (rows, rows.drop(columns="date")):
        assert fs.compare(table[is_first], table[~is_first], **QUICK).dependence is None


def test_a_date_that_belongs_to_a_person_is_no_time(rng):
    def staff():
        years = rng.uniform(0, 30, 400)
        hired = pd.Timestamp("2024") - pd.to_timedelta((365 * years).round(), "D")
        return pd.DataFrame({"hired": hired, "pay": 30 + years + rng.normal(0, 5, 400)})

    result = fs.compare(staff(), staff().eval("pay = pay + 4"), **QUICK)
    assert (result.dependence, result.culprits) == (None, ["pay"])


def people(rng, first):
    born = pd.Timestamp("1950") + pd.to_timedelta(rng.integers(18_000, size=300), "D")
    return normal(rng, 300).assign(born=born, order=[f"o{first + k}" for k in range(300)])


@pytest.mark.parametrize(
    ("fault", "column", "words"),
    [
        (lambda b: b.assign(born=pd.Timestamp("1970")), "born", "in b has collapsed"),
        (lambda b: b.assign(born=pd.Timestamp("2099")), "born", "in b has collapsed"),
        (lambda b: pd.concat([b, b]).drop(columns="born"), "born", "is missing from b"),
    ],
)
def test_a_gross_fault_in_a_column_that_is_set_aside_is_a_difference(rng, fault, column, words):
    a, b = people(rng, 0), people(rng, 300)
    assert fs.compare(a, b, **QUICK).schema == {}
    result = fs.compare(a, fault(b), min_effect=0.9, **QUICK)
    assert result.reject
    assert result.schema[column].startswith(words)


def test_identifiers_that_come_twice_are_a_difference(rng):
    a, b = (normal(rng, 300).assign(order_id=np.arange(300) + first) for first in (0, 300))
    assert "came twice" in fs.compare(a, pd.concat([b, b]), **QUICK).schema["order_id"]


def test_the_next_days_rows_have_not_collapsed_to_their_date(rng):
    year = normal(rng, 600).assign(
        day=pd.Timestamp("2023") + pd.to_timedelta(rng.integers(365, size=600), "D")
    )
    assert (
        fs.compare(year, normal(rng, 300).assign(day=pd.Timestamp("2024-01-02")), **QUICK).schema
        == {}
    )


def test_a_monitor_counts_a_patients_visits_as_one_row(rng):
    reference = pd.concat(visits(rng, side) for side in range(5))
    alarms = []
    for options in ({}, {"period": False}):
        monitor = fs.Monitor(50, random_state=0).fit(reference, ignore="patient_id", **options)
        alarms.append(sum(monitor.update(visits(rng, side)).alarm for side in range(5, 11)))
    assert alarms[0] == 0 < alarms[1]


def test_a_monitor_takes_its_periods_from_a_date_which_a_batch_may_lack(rng):
    def day(number):
        return (normal(rng, 80) + rng.normal(0, 0.4, 3)).assign(
            date=pd.Timestamp("2024") + pd.Timedelta(days=number)
        )

    monitor = fs.Monitor(50, random_state=0).fit(pd.concat(map(day, range(30))))
    assert "in the order of 'date'" in monitor.dependence
    checks = [monitor.update(day(30)), monitor.update(day(31).drop(columns="date"))]
    assert [(check.alarm, check.time) for check in checks] == [(False, "2024-01-31"), (False, None)]
    assert "collapsed" in monitor.update(day(32).assign(date=pd.Timestamp("1970"))).schema["date"]


def test_rows_appended_to_one_table_are_a_difference_and_no_series(rng):
    a, b = rng.normal(size=(2, 300, 3))
    b[225:, 0] += 2
    result = fs.compare(a, b, random_state=0)
    assert (result.reject, result.dependence) == (True, None)


def test_copies_in_a_reference_do_not_blunt_the_check_of_a_batch_that_has_none(rng):
    rows, batch = rng.normal(size=(3000, 3)), rng.normal([0.5, 0, 0], size=(200, 3))
    once, thrice = (fs.Monitor(random_state=0).fit(rows.repeat(k, axis=0)) for k in (1, 3))
    assert thrice.update(batch).score == pytest.approx(once.update(batch).score, rel=0.35)
