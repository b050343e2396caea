"""What `compare` says of a difference: its culprits, its size, its name and its pictures."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import QuadMesh
from scipy.stats import norm
from sklearn.metrics import roc_auc_score

import fourierswarm as fs
from fourierswarm.columns.spec import ColumnSpec
from fourierswarm.data.encoder import Column
from fourierswarm.explain.changes import describe
from fourierswarm.explain.observed import Observed
from fourierswarm.stats.auc import auc_interval

pytestmark = pytest.mark.filterwarnings("ignore::fourierswarm.Notice")
QUICK = {"n_permutations": 199, "max_particles": 48, "random_state": 0}
SENTENCE = "my order came late and the box was open so please send a new one or refund me"


def every(n, column):
    return column.index % n == 0


# Each gives a's column and b's from two log-normal ones, and how the words begin.
FAULTS = {
    "unit changed: × 100 (median": lambda x, y: (x, 100 * y),
    "unit changed: ÷ 1,000": lambda x, y: (x * every(20, x), y * every(20, y) / 1000),
    "unit changed: × 2.54, as between inches": lambda x, y: (x.round(1), 2.54 * y.round(1)),
    "scaled: about × 2.54, perhaps between": lambda x, y: (x + 60, 2.54 * (y + 60)),
    "scaled: about × 1.6": lambda x, y: ((100 * x).round(), (163 * y).round()),  # counts that grew
    "the value 3: 33.4% → 66.6%": lambda x, y: (
        x.index % 3 + 2.0,
        3 - every(3, y) * 1.0 * (-1) ** y.index,
    ),
    "scaled: about × 1.61 (": lambda x, y: (
        (x + 2).round(1),
        (1.6 * (y + 2)).round(1),
    ),  # same grid
    "the value 2: 0.0% → 100.0%": lambda x, y: (0 * x + 1, 0 * y + 2),
    "the value 7: 0.0% → 100.0%": lambda x, y: (pd.Series(x.index % 6 + 1.0), 0 * y + 7),
    "a default filled in? The value 0: 0.0% → 100.0%": lambda x, y: (x, 0 * y),
    "values from": lambda x, y: (x, y.mask(y > 7, 50 * y)),
    "unit changed: × 1.8 + 32": lambda x, y: (5 * x, 9 * y + 32),
    "sign flipped": lambda x, y: (x, -y),
    "scaled: about × 5": lambda x, y: (x, 5.5 * y),
    "rounded to whole numbers": lambda x, y: (9 * x, np.floor(9 * y)),
    "no longer rounded to multiples of 0.1": lambda x, y: (x.round(1), y),
    "a default filled in? The value -1: 0.0% → 10.0%": lambda x, y: (x, y.mask(every(10, y), -1)),
    # In these two b is from a narrower range, as one week is beside a year.
    "perhaps a change of unit: × 10 (": lambda x, y: (1 + x % 3, 30 + 5 * (y % 2)),
    "a default filled in? The value 0: 0.0% → 20.0%": lambda x, y: (
        1 + x % 3,
        (3 + y % 1).mask(every(5, y), 0),
    ),
    "gaps filled in with 0 (missing: 25.0% → 0.0%": lambda x, y: (
        x.mask(every(4, x)),
        y.mask(every(4, y), 0),
    ),
    "missing: 0.0% → 50.0%": lambda x, y: (x, y.mask(every(2, y))),
    "median": lambda x, y: (np.log(x), np.log(y) + 1),
    "median -0.2": lambda x, y: (np.log(x) - 0.2, np.log(y) + 0.2),  # a mirror image, too
    "median -0.0": lambda x, y: (np.log(x), np.log(y) + 10),  # about ten times as large, too
    "sign flipped? ": lambda x, y: (np.log(x) + 9, -np.log(y) - 9),
    "width of the middle 80%": lambda x, y: (np.log(x) + 5, 2 * np.log(y) + 5),
    "label renamed: 'NY' → 'New York'": lambda x, y: (
        np.where(x > 2, "NY", "LA"),
        np.where(y > 2, "New York", "LA"),
    ),
    "new label 'c': 0.0% → 20.0%": lambda x, y: (
        np.where(x > 1, "a", "b"),
        np.where(every(5, y), "c", np.where(y > 1, "a", "b")),
    ),
}


@pytest.mark.parametrize("words", FAULTS)
def test_a_change_is_called_by_its_name(rng, words):
    sides = list(map(pd.Series, FAULTS[words](*map(pd.Series, rng.lognormal(size=(2, 2000))))))
    column = Column("x", ColumnSpec("number" if sides[0].dtype == float else "category"))
    observed = [Observed(side, np.ones(2000)) for side in sides]
    assert describe(column, observed, is_changed=True).startswith(words)


def correlated(rng, n=800):
    return rng.standard_normal((2, n, 5)) + 1.5 * rng.standard_normal((2, n, 1))


@pytest.mark.parametrize("fault", ["join", "spread", "zeros"])
def test_one_faulty_column_is_blamed_and_its_neighbours_are_not(rng, fault):
    a, b = correlated(rng)
    x = b[:, 3]
    b[:, 3] = {"join": rng.permutation(x), "spread": 1.4 * x, "zeros": x * (np.arange(800) > 99)}[
        fault
    ]
    result = fs.compare(a, b, **QUICK)
    assert (result.culprits, result.alternatives) == ([3], {})
    assert result.columns.index[result.columns.pvalue <= 0.05].tolist() == [3]
    assert repr(result).startswith("a and b differ in column 3 (p ")
    assert ("broken join" in repr(result)) == (fault == "join")


def test_culprits_come_worst_first_with_their_own_aucs(rng):
    a, b = rng.standard_normal((2, 2000, 3))
    result = fs.compare(a, b + np.array([0.4, 0, 1.5]), **QUICK)
    assert result.culprits == [2, 0]
    expected = norm.cdf(np.array([0.4, 0, 1.5]) / 2**0.5)
    np.testing.assert_allclose(result.columns.effect[[0, 1, 2]], expected, atol=0.025)


def test_columns_that_differ_only_through_another_are_not_culprits(rng):
    rows = pd.DataFrame(np.vstack(correlated(rng, 2000)), columns=list("vwxyz"))
    a, b = rows[:1000], rows[1000:][rng.random(3000) < np.where(rows.x[1000:] > 0, 0.6, 0.1)]
    result = fs.compare(a, b, **QUICK)
    assert (result.culprits, result.alternatives) == (["x"], {})
    assert result.columns.change.drop("x").str.endswith("explained by x").all()
    for fault in (b.v + 0.7, b.v.round(1), b.v * 100):  # a fault of its own is never explained
        assert set(fs.compare(a, b.assign(v=fault), **QUICK).culprits) == {"v", "x"}


def test_a_new_kind_of_row_is_the_one_culprit(rng):
    def rides(share):
        green = rng.random(1000) < share
        return {"green": green, "tip": rng.normal(3 - 2 * green), "km": rng.normal(9 + 2 * green)}

    result = fs.compare(rides(0), rides(0.3), **QUICK)
    assert result.culprits == ["green"]
    assert not result.columns.change.str.contains("relation").any()
    assert repr(result).count(f"≤ {result.min_pvalue:.2g}") == 4  # one floor, wherever it is shown


def test_one_quantity_in_two_columns_is_one_culprit_with_an_alternative(rng):
    grades = (rng.choice(4, 500, p=p) for p in ([0.25] * 4, [0.1, 0.2, 0.3, 0.4]))
    a, b = ({"number": k, "letter": np.array(list("DCBA"))[k]} for k in grades)
    alternatives = fs.compare(a, b, **QUICK).alternatives
    assert alternatives in ({"number": ["letter"]}, {"letter": ["number"]})


@pytest.mark.parametrize("width", [6, 120])
def test_a_flipped_correlation_could_be_either_columns_fault(rng, width):
    a, b = rng.standard_normal((2, 300, width))
    for side, sign in ((a, 1), (b, -1)):
        side[:, 4] = sign * 0.9 * side[:, 1] + 0.19**0.5 * side[:, 4]
    result = fs.compare(a, b, **QUICK)
    assert result.alternatives in ({1: [4]}, {4: [1]})
    assert result.columns.loc[[1, 4], "partner"].tolist() == [4, 1]
    assert "The data cannot tell" in repr(result)
    assert "broken join" not in repr(result)


def test_the_effect_sees_rounding(rng):
    a, b = rng.uniform(0, 90, (2, 1000, 2))
    b[:, 0] = 5 * (b[:, 0] / 5).round()
    result = fs.compare(a, b, min_effect=0.9, **QUICK)
    assert result.reject
    assert result.columns.change[0] == "rounded to multiples of 5"


def test_a_weighted_auc_is_scikit_learns(rng):
    first, scores, weights = rng.random(200) < 0.3, rng.integers(9, size=200), rng.random(200)
    found, _ = auc_interval(scores + first, first, np.arange(200), weights)
    assert found == pytest.approx(roc_auc_score(first, scores + first, sample_weight=weights))


def tickets(rng, start=0):
    return [f"#{start + k:,}: {' '.join(rng.choice(SENTENCE.split(), 9))}" for k in range(300)]


def test_text_is_compared_by_its_words_and_blanks_but_not_its_numbers(rng):
    a, b = {"t": tickets(rng)}, pd.Series(tickets(rng, 10**6))
    assert not fs.compare(a, {"t": b}, **QUICK).reject
    errors = b.mask(every(5, b), "Internal error in request " + b.index.astype(str))
    change = fs.compare(a, {"t": errors}, **QUICK).columns.change["t"]
    assert change == "the word 'error': 0.0% → 20.0% of rows"
    blanks = fs.compare(a, {"t": b.mask(every(5, b), " ")}, **QUICK)
    assert blanks.columns.change["t"].startswith("blank: 0.0% → 20.0%")


def test_text_with_no_spaces_is_compared_by_its_characters(rng):
    a, b, errors = (
        {"t": ["".join(rng.choice(list(characters), 10)) for _ in range(100)]}
        for characters in ("我的订单晚了请退款", "我的订单晚了请退款", "我的订单错误请退款")
    )
    assert not fs.compare(a, b, **QUICK).reject
    assert fs.compare(a, errors, **QUICK).columns.change["t"][:12] in (
        "the word '错'",
        "the word '误'",
    )


def test_a_column_that_is_set_aside_still_counts_its_gaps(rng):
    a, b = (
        pd.DataFrame({"id": np.arange(300) + start, "x": rng.random(300)}) for start in (0, 300)
    )
    result = fs.compare(a, b.assign(id=b.id.mask(every(4, b))), **QUICK)
    assert (result.set_aside, result.culprits) == ({"id": "row identifiers"}, ["id"])
    assert result.columns.change["id"] == "missing: 0.0% → 25.0% of rows"


def test_a_vector_is_one_column(rng):
    a, b = ({"v": list(rng.normal(m, 1, (200, 8))), "x": rng.random(200)} for m in (0, 0.5))
    b["v"][0] = None
    result = fs.compare(a, b, **QUICK)
    assert (result.culprits, list(result.columns.index)) == (["v"], ["v", "x"])


SCHEMAS = {
    "'x' is missing from b": lambda b: b.drop(columns="x"),
    "'z' is new in b": lambda b: b.assign(z=1),
    "'x' is called 'X ' in b": lambda b: b.rename(columns={"x": "X "}),
    "'x' holds numbers in a, but text in b": lambda b: b.assign(x=b.x.astype(str)),
    "'x' holds numbers in a, but dates in b": lambda b: b.assign(x=pd.to_datetime(b.x)),
    "'town' has labels in another case": lambda b: b.assign(town=b.town.str.upper()),
}


@pytest.mark.parametrize("words", SCHEMAS)
def test_a_changed_schema_is_always_named_and_rejected_if_strict(words):
    a = pd.DataFrame({"x": np.arange(60) % 25, "town": ["Oslo", "Lima"] * 30})
    lenient, strict = (fs.compare(a, SCHEMAS[words](a), strict=s, **QUICK) for s in (False, True))
    assert (lenient.reject, strict.reject) == ("is missing" in words, True)
    assert words in repr(lenient).splitlines()[1]
    assert repr(strict).startswith("a and b differ in their schema")


def test_strict_lets_the_same_values_pass_in_any_storage():
    a = pd.DataFrame({"x": np.arange(60) % 25, "town": ["Oslo", "Lima"] * 30})
    b = a.astype({"x": "Float32", "town": "category"})
    assert fs.compare(a, b, strict=True, **QUICK).schema == {}


def test_a_level_out_of_reach_never_reads_as_no_difference(rng):
    a, b = rng.random((2, 100))
    assert "(p ≤ 0.005, level 0.05)" in repr(fs.compare(a, b + 9, **QUICK))
    with pytest.raises(ValueError, match=r"cannot reach the level 0\.001: ask for 2,000"):
        fs.compare(a, b + 9, level=0.001, **QUICK)
    assert repr(fs.compare([1, 2], [8, 9], **QUICK)).startswith(
        "Cannot tell whether a and b differ"
    )


def test_the_figure_draws_a_pair_of_categories_as_a_heat_map(rng):
    u, v = (rng.choice(["p", "q"], 400) for _ in "uv")
    figure = fs.compare({"u": u, "v": u}, {"u": u, "v": v}, **QUICK).plot(("old", "new"))
    (mesh,) = figure.axes[0].findobj(QuadMesh)
    np.testing.assert_allclose(np.abs(mesh.get_array()), 25, atol=4)
    assert figure.get_suptitle().startswith("old and new differ")


@pytest.mark.parametrize("unit", [1, 0.02, 5])
def test_an_even_spread_of_rounded_values_is_drawn_flat(unit):
    a = np.arange(4100) % 41 * unit
    figure = fs.compare(a, np.sort(a)[:2000], **QUICK).plot()
    shares = figure.axes[0].patches[0].get_data().values
    np.testing.assert_allclose(shares[:-1], 200 / 41)
