import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

import fourierswarm as fs
from fourierswarm.evaluation.privacy import _auc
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
    monkeypatch.setattr("fourierswarm.evaluation.fidelity.detector", lambda *_: 0.5)
    monkeypatch.setattr("fourierswarm.evaluation.tables.compare", lambda *_, **__: None)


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
        "10.0% of generated rows have a training row's 'name', and 0.0% of held-out ones"
    ]
    assert "30 generated rows have one of its real values" in result.notes[0]
    assert not fs.evaluate_table(real, named(0), held_out=named(0), random_state=0).privacy.leaks


def test_a_column_that_is_given_away_is_named_with_its_advantage(rng, without_trees):
    real = patients(rng, 1000)
    result = fs.evaluate_table(
        real, real, held_out=patients(rng, 1000), ignore="mrn", sensitive=["ill"], random_state=0
    )
    assert result.privacy.sensitive == "ill"
    assert result.privacy.inference_advantage == pytest.approx(1 - 0.5, abs=0.05)


def test_the_attacks_auc_has_delongs_error(rng):
    aucs, errors = np.transpose(
        [_auc(rng.normal(1, 1, 60), rng.normal(0, 1, 30)) for _ in range(400)]
    )
    assert (aucs.mean(), errors.mean()) == pytest.approx((ndtr(2**-0.5), aucs.std()), abs=0.007)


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
