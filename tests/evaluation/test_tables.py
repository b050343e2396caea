import base64
import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

import fourierswarm as fs
from tests.columns.dtypes import DTYPES, column_of

pytestmark = pytest.mark.filterwarnings("ignore::fourierswarm.Notice")


def table(rng, n=600):
    x = rng.standard_normal((n, 2))
    label = np.where(x[:, 0] > 0, "<b>up</b>", "down")
    return pd.DataFrame({"x": x[:, 0], "y$": x[:, 1], "label": label, "id": rng.permutation(n)})


def test_a_known_shift_gives_the_detector_its_auc_and_is_named(rng):
    shifted = table(rng).assign(**{"y$": rng.normal(2, 1, 600)})
    result = fs.evaluate_table(
        table(rng), shifted, held_out=table(rng), target="label", random_state=0
    )
    assert -0.06 < result.generated.detector - ndtr(2 / 2**0.5) < 0.02  # the best possible
    assert result.floor.detector == pytest.approx(0.5, abs=0.06)
    assert result.generated.utility > 0.99
    assert (result.generated.copies, result.comparison.columns.index[0]) == (0, "y$")
    page = result.to_html()
    assert "<b>up</b>" not in page
    assert page.count("<img") >= 5
    assert repr(result).startswith("The generated rows fail.\nFidelity: poor.")
    assert "guarantee of privacy" in page + repr(result)


def test_copies_and_near_copies_are_caught(rng):
    real = table(rng)
    made = pd.concat([real[:150], real[150:].assign(x=real.x[150:] + 1e-3)]).iloc[:, ::-1]
    result = fs.evaluate_table(real, made, held_out=table(rng), random_state=0)
    assert (result.generated.copies, result.floor.copies) == (0.25, 0)
    assert result.nearer_to_training > 0.98
    assert result.generated.nearest_distance < result.floor.nearest_distance / 10


def test_without_held_out_rows_a_real_row_is_not_its_own_copy(rng):
    real = table(rng)
    shuffled = real.apply(lambda column: rng.permutation(column))
    result = fs.evaluate_table(real, shuffled, target="x", random_state=0)
    assert (result.floor.copies, result.nearer_to_training) == (0, None)
    assert result.floor.nearest_distance > 0
    assert result.generated.utility < 0.1 < 0.4 < result.floor.utility


def test_dates_that_differ_are_told_as_dates(rng):
    def dated(first):
        days = rng.permutation(np.resize(pd.date_range(first, periods=201), 603))
        return table(rng, 603).assign(day=pd.Series(days).dt.strftime("%Y-%m-%d"))

    real, late = dated("2024-01-01"), dated("2024-03-01")
    result = fs.evaluate_table(real, late, held_out=dated("2024-01-01"), random_state=0)
    assert result.comparison.columns.change["day"] == "median 2024-04-10 → 2024-06-09"
    assert "2024-06-09" in result.to_html()


def test_a_missing_column_is_named(rng):
    with pytest.raises(ValueError, match="'x' is missing from the generated rows"):
        fs.evaluate_table(table(rng), table(rng).drop(columns="x"))


def patients(rng, n):
    frame = pd.DataFrame(rng.standard_normal((n, 4)).round(2), columns=list("abcd"))
    return frame.assign(ill=rng.choice(["yes", "no"], n), mrn=rng.choice(10**7, n, replace=False))


LEAKS = {
    "new record numbers": lambda real, fresh: real.assign(mrn=fresh.mrn),
    "float32": lambda real, fresh: real.astype(dict.fromkeys("abcd", "float32")),
    "slight noise": lambda real, fresh: real.assign(**{c: real[c] + fresh[c] / 50 for c in "abcd"}),
    "3% of the rows": lambda real, fresh: pd.concat([real[:30], fresh[30:]]),
    None: lambda real, fresh: fresh,
}


@pytest.fixture
def without_trees(monkeypatch):
    """The detector and the comparison take most of the time, and have their own tests."""
    monkeypatch.setattr("fourierswarm.evaluation.tables.fidelity.detector", lambda *_: 0.5)
    monkeypatch.setattr("fourierswarm.evaluation.tables.evaluate.compare", lambda *_, **__: None)


@pytest.mark.parametrize("n_held_out", [0, 200])
@pytest.mark.parametrize("leak", LEAKS)
def test_leaks_are_found_and_fresh_rows_have_none(rng, without_trees, leak, n_held_out):
    real, held_out = patients(rng, 1000), patients(rng, n_held_out) if n_held_out else None
    made = LEAKS[leak](real, patients(rng, 1000))
    result = fs.evaluate_table(real, made, held_out=held_out, random_state=0)
    assert (result.privacy.leaks, result.verdict.passed) == (leak is not None, leak is None)
    if leak in ("new record numbers", "float32"):
        assert result.generated.copies == 1
        assert result.nearer_to_training == (1 if n_held_out else None)
    if leak is None and n_held_out:
        low, high = result.privacy.membership_interval
        assert low < 0.5 < high < low + 0.1
        assert result.privacy.inference_interval[0] < 0
        assert result.nearer_to_training == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("changed", ["mrn", "nothing but 3%", None])
def test_a_distinct_integer_is_tried_both_as_a_record_number_and_as_a_fact(
    rng, without_trees, changed
):
    def answers():  # most rows have a twin, but for the number
        frame = pd.DataFrame(rng.integers(3, size=(1000, 6))).add_prefix("q")
        return frame.assign(mrn=rng.choice(10**7, 1000, replace=False))

    real, fresh = answers(), answers()
    made = {"mrn": real.assign(mrn=fresh.mrn), "nothing but 3%": pd.concat([real[:30], fresh[30:]])}
    result = fs.evaluate_table(real, made.get(changed, fresh), held_out=answers(), random_state=0)
    assert result.privacy.leaks == (changed is not None)


def test_real_names_beside_fresh_rows_are_a_leak(rng, without_trees):
    def named(first):
        return patients(rng, 300).assign(name=[f"Person{first + k}" for k in range(300)])

    real, held_out = named(0), named(300)
    assert not fs.evaluate_table(real, named(600), held_out=held_out, random_state=0).privacy.leaks
    result = fs.evaluate_table(real, named(-270), held_out=held_out, random_state=0)
    assert result.privacy.reasons == [
        "10.0% of generated rows have a real 'name' that under 5 people share"
    ]
    assert result.privacy.rare_labels == {"name": 30}
    assert fs.evaluate_table(real, named(-299), random_state=0).privacy.leaks  # even one


@pytest.mark.parametrize("n_held_out", [0, 200])
def test_names_among_a_placeholder_or_on_repeated_visits_are_a_leak(rng, without_trees, n_held_out):
    def gifts(first, n):
        names = np.array([f"Giver{first + k}" for k in range(n)], object)
        return patients(rng, n).assign(giver=np.where(np.arange(n) % 7, "Anonymous", names))

    def visits(first, n):
        return patients(rng, n).assign(mail=[f"p{first + k % 80}@x.org" for k in range(n)])

    for rows in (gifts, visits):
        real, held_out = rows(0, 600), rows(0 if rows is visits else 900, n_held_out)
        for first, leaks in ((0, True), (2000, False)):
            options = {"held_out": held_out if n_held_out else None, "random_state": 0}
            assert fs.evaluate_table(real, rows(first, 600), **options).privacy.leaks == leaks


def test_exact_numbers_of_real_people_are_a_leak_and_a_series_of_days_is_none(rng, without_trees):
    def rows():
        days = pd.bdate_range("2020-01-01", periods=400)
        return patients(rng, 400).assign(income=rng.lognormal(10, 1, 400).round(2), day=days)

    real, made = rows(), rows()
    assert not fs.evaluate_table(real, made, random_state=0).privacy.leaks
    result = fs.evaluate_table(real, made.assign(income=real.income), random_state=0)
    assert ["'income'" in reason for reason in result.privacy.reasons] == [True]


def test_twins_hide_no_copies_and_do_not_help_the_detector(rng):
    people = patients(rng, 400).drop(columns="mrn")
    real, fresh = pd.concat([people] * 3), patients(rng, 1000).drop(columns="mrn")
    result = fs.evaluate_table(real, fresh, random_state=0)
    assert (result.verdict.passed, result.generated.detector < 0.6) == (True, True)
    assert result.floor.detector == pytest.approx(0.5, abs=0.1)
    assert fs.evaluate_table(real, pd.concat([fresh[:300], people[:60]]), n=400).privacy.leaks


def test_the_report_and_the_json_name_no_rare_label(rng):
    real = patients(rng, 200)[["a"]].assign(dx=["kuru", *rng.choice(["flu", "cold"], 199)])
    made = patients(rng, 200)[["a"]].assign(dx=rng.choice(["flu", "cold", "kuru"], 200))
    result = fs.evaluate_table(real, made, random_state=0)
    page = result.to_html()
    plots = b"".join(map(base64.b64decode, re.findall(r'base64,([^"]+)', page))).decode()
    assert (result.privacy.leaks, "flu" in plots) == (True, True)
    assert "kuru" not in page + plots + repr(result) + json.dumps(result.to_dict())
    assert result.to_dict()["verdict"]["leaks"] is True


def test_a_column_that_is_given_away_is_named_with_its_advantage(rng, without_trees):
    real = patients(rng, 1000)
    result = fs.evaluate_table(
        real, real, held_out=patients(rng, 1000), ignore="mrn", sensitive=["ill"], random_state=0
    )
    assert result.privacy.sensitive == "ill"
    assert result.privacy.inference_advantage == pytest.approx(1 - 0.5, abs=0.05)


def test_towns_in_the_wrong_state_break_a_rule(rng, without_trees):
    town = rng.integers(150, size=3000)
    rows = pd.DataFrame({"town": [f"T{k}" for k in town], "state": [f"S{k % 10}" for k in town]})
    real, made = rows.assign(x=rng.random(3000))[:2000], rows.assign(x=rng.random(3000))[2000:]
    made.iloc[:200, 1] = "S11"
    result = fs.evaluate_table(real, made, random_state=0)
    assert result.rules.generated.to_dict() == {"state follows from town": 0.2}


def test_broken_rules_are_counted_and_fail_the_rows(rng, without_trees):
    real, made = (table(rng).eval("total = x + `y$`") for _ in range(2))
    made.loc[:59, "total"] += 1
    result = fs.evaluate_table(real, made, rules=["x < 99"], random_state=0)
    assert result.rules.generated.to_dict() == {"total = x + y$": 0.1, "x < 99": 0}
    assert (result.generated.broken_rules, result.floor.broken_rules) == (0.1, 0)
    assert (result.verdict.fidelity, result.verdict.passed) == ("poor", False)


def test_every_dtype_is_scored(rng, without_trees):
    real = pd.DataFrame({name: column_of(name, rng.random(60), gaps=True) for name in DTYPES})
    assert fs.evaluate_table(real, real[::-1], random_state=0).generated.copies == 1


def test_twins_among_the_real_rows_give_an_attack_no_advantage(rng):
    rows = rng.normal(size=(900, 5))
    rows = rng.permutation(np.vstack([rows, rows[:600]]))
    fresh = rng.normal(size=(900, 5))
    privacy = fs.evaluate_table(rows[:900], fresh, held_out=rows[900:], random_state=0).privacy
    assert privacy.membership_auc == pytest.approx(0.5, abs=0.05)
    assert not privacy.leaks
