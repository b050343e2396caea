import warnings

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import kstest, norm

import fourierswarm as fs
from benchmarks import problems
from benchmarks.twosample import moved_alone, ours
from fourierswarm._notes import Notice

QUICK = {"n_permutations": 99, "max_particles": 48}


def compare(a, b, **options):
    return fs.compare(a, b, **{"random_state": 0, "max_particles": 192} | options)


def table(rng, n=300):
    frame = pd.DataFrame(rng.standard_normal((n, 4)), columns=list("wxyz"))
    return frame.assign(kind=rng.choice(["a", "b"], n), flag=rng.random(n) < 0.3)


def changed(result):
    return set(result.columns.index[result.columns["pvalue"] <= 0.05])


def half_empty(column):
    return column.where(np.arange(len(column)) % 2 == 0)


# Each gives what to put in a column of a, and of b.
CHANGES = {
    "shift": lambda x, rng: (x[0], x[1] + 0.6),
    "spread": lambda x, rng: (x[0], x[1] * 1.6),
    "offset by 1e12": lambda x, rng: (x[0] + 1e12, x[1] + 0.6 + 1e12),
    "huge integers": lambda x, rng: [(3 * v).round().astype(int) + 2**62 for v in (x[0], x[1] + 1)],
    "one wild outlier": lambda x, rng: (x[0].mask(x[0].index == 7, 1e300), x[1] + 0.6),
    "infinities": lambda x, rng: (x[0], x[1].mask(x[1] > 1, np.inf)),
    "90% zeros": lambda x, rng: (np.exp(x[0]) * (x[0] > 1.28), 50 * np.exp(x[1]) * (x[1] > 1.28)),
    "turns half empty": lambda x, rng: (x[0], half_empty(x[1])),
    "turns empty": lambda x, rng: (x[0].gt(0).map({True: "u", False: "v"}), np.nan),
    "constant against varying": lambda x, rng: (0.0, x[1]),
    "a stuck value": lambda x, rng: (x[0], x[1].mask(rng.random(300) < 0.1, 0.25)),
    "an unseen category": lambda x, rng: (
        rng.choice(["u", "v"], 300),
        rng.choice(list("uuuuvvvvw"), 300),
    ),
    "booleans with gaps": lambda x, rng: ((x[0] > 0).astype("boolean"), half_empty(x[1] > 0)),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_column_is_found_and_named(rng, change):
    a, b = table(rng), table(rng)
    a["x"], b["x"] = CHANGES[change]((a["x"], b["x"]), rng)
    a["w"], b["w"] = 1e4 * a["w"], 1e4 * b["w"]
    result = compare(a, b, n_permutations=199)
    assert result.reject
    assert 0 < result.pvalue <= 0.02
    assert result.columns.index[0] == "x"
    assert changed(result) == {"x"}
    assert result.columns.loc["x", "change"]
    assert result.plot().axes


def test_moved_particles_find_what_the_pool_cannot(rng):
    def parity(n, sign):  # every column and every pair looks the same on both sides
        x = rng.standard_normal((n, 12))
        x[:, 0] = np.where(
            rng.random(n) < 0.5, sign * np.abs(x[:, 0]) * np.sign(x[:, 1] * x[:, 2]), x[:, 0]
        )
        return x

    result = compare(parity(2500, 1), parity(2500, -1))
    assert result.moved_pvalue == 0.001
    assert result.reject
    assert 0.5 < result.effect_interval[0] < result.effect < 0.75  # the best possible
    assert sorted([*result.culprits, *result.alternatives[result.culprits[0]]]) == [0, 1, 2]


def test_the_effect_is_the_auc_and_min_effect_lets_small_ones_pass(rng):
    a, b = rng.standard_normal((2, 5000, 3))
    b[:, 0] += 0.4
    result = compare(a, b, min_effect=0.7)
    low, high = result.effect_interval
    assert low < norm.cdf(0.4 / 2**0.5) < high < low + 0.04
    assert (result.pvalue < 0.01, result.reject) == (True, False)
    assert "under your threshold of 0.7" in repr(result)


def test_typical_rows_come_from_their_own_side_and_swapping_changes_nothing(rng):
    a, b = table(rng, 200), table(rng, 350).set_axis(range(1000, 1350))
    b["y"] += 0.7
    forward, backward = compare(a, b, examples=5), compare(b[b.columns[::-1]], a, examples=5)
    assert forward.typical_a["y"].mean() < -0.3 < 1 < forward.typical_b["y"].mean()
    pd.testing.assert_frame_equal(forward.typical_b, b.loc[forward.typical_b.index])
    assert (forward.pvalue, forward.effect) == (backward.pvalue, backward.effect)
    assert forward.columns["pvalue"].equals(backward.columns["pvalue"])
    assert forward.typical_a.equals(backward.typical_b)


@pytest.mark.parametrize("options", [{}, {"groups": "g"}, {"weights": "g"}, {"adjust": "g"}])
def test_neither_the_order_of_rows_nor_the_type_of_numbers_changes_the_pvalue(rng, options):
    def side():
        return table(rng).assign(n=rng.integers(50, size=300), g=rng.integers(1, 90, size=300))

    a, b = side(), side()
    other = b.sample(frac=1, random_state=0).astype({"n": float, "x": "float32", "flag": int})
    with warnings.catch_warnings(action="ignore", category=Notice):
        assert compare(a, b, **options).pvalue == compare(a[::-1], other, **options).pvalue


@pytest.mark.parametrize("stored", ["float16", "float32", "widened", "as text"])
def test_the_same_prices_at_two_precisions_do_not_differ(rng, stored):
    prices = pd.Series(rng.integers(1, 30, 1000) / 3)
    single = prices.astype("float32")
    forms = {"widened": single.astype(float), "as text": single.astype(str).astype(float)}
    other = forms[stored] if stored in forms else prices.astype(stored)
    assert compare(prices, other, **QUICK).pvalue > 0.9


@pytest.mark.parametrize("n", [5, 300, 3001])
def test_a_file_does_not_differ_from_itself(rng, n):
    a = table(rng, n)
    result = compare(a, a.sample(frac=1, random_state=0))
    assert result.pvalue > 0.9
    assert result.effect == pytest.approx(0.5, abs=0.01)
    assert "does not show that they are the same" in repr(result)


def test_constant_and_empty_columns_show_no_difference():
    a = pd.DataFrame({"one": [1] * 9, "word": "w", "empty": np.nan, "none": None})
    result = compare(a, a.astype({"one": float}))
    assert (result.pvalue, result.reject, result.effect) == (1, False, 0.5)
    assert result.columns["pvalue"].tolist() == [1] * 4


def test_a_table_of_one_flag_is_enough(rng):
    assert compare(rng.random(400) < 0.3, rng.random(400) < 0.5).reject


def test_what_always_differs_is_set_aside_and_reported(rng):
    def month(start):
        numbers = np.arange(start, start + 300)
        return table(rng).assign(
            row=numbers,
            user_id=rng.choice(10**9, 300, replace=False),
            token=[f"{value:x}" for value in rng.integers(2**60, size=300)],
            when=pd.to_datetime(numbers, unit="h"),
            day=pd.to_datetime(numbers, unit="h").strftime("%d/%m/%Y"),
            remark=[f"the {number} th thing that was said" for number in numbers],
            income=rng.choice(10**7, 300, replace=False),
        )

    a, b = month(0).assign(old=1), month(300).assign(new=1)
    with pytest.warns(Notice) as caught:
        result = compare(a, b)
    assert result.pvalue > 0.05
    assert result.set_aside == {
        **dict.fromkeys(["row", "token", "user_id"], "row identifiers"),
        **dict.fromkeys(["day", "when"], "timestamps"),
    }
    assert (result.only_in_a, result.only_in_b) == (["old"], ["new"])
    assert [str(warning.message) for warning in caught] == result.notes
    assert len(result.notes) == 7
    assert changed(compare(a, b, columns=["when", "x"])) == {"when"}


def test_ignore_leaves_a_column_out(rng):
    a, b = table(rng), table(rng).assign(x=5.0)
    assert not compare(a, b, ignore="x").reject


def test_embeddings_and_pictures(rng, digits):
    a, b = rng.standard_normal((2, 200, 600), dtype=np.float32)
    b[:, 500] += 1
    result = compare(torch.tensor(a), b, n_permutations=199)
    assert (result.reject, result.columns.index[0]) == (True, 500)
    assert result.effect_interval[0] > 0.5
    pictures = rng.permutation(digits)
    assert compare(pictures[:200], pictures[200:400, :, ::-1]).effect > 0.9


@pytest.mark.parametrize("name", ["ties", "five rows a side", "more columns than rows"])
def test_false_alarms_stay_at_the_level(rng, name):
    pvalues = [ours(**QUICK)(*problems.NULLS[name](rng), rng)[0] for _ in range(50)]
    assert 0.05 < np.mean(np.less_equal(pvalues, 0.2)) < 0.35


def test_the_moved_particles_keep_their_level_where_they_have_a_share_of_it(rng):
    draws = rng.exponential(size=(80, 2, 1000, 3))
    result = compare(*draws[0], **QUICK)
    assert result.moved_share == pytest.approx(1 / 12)
    assert result.pvalue == pytest.approx(
        min(result.pool_pvalue * 12 / 11, result.moved_pvalue * 12, 1)
    )
    assert kstest([moved_alone(*draw, rng)[0] for draw in draws], "uniform").pvalue > 0.01


FRAME = pd.DataFrame(
    {"x": [1.0, 2, 3], "g": [1, None, 2], "t": ["03/02/2020", "01/02/2020", "02/01/2020"]}
)


@pytest.mark.parametrize(
    ("b", "options", "message"),
    [
        (FRAME[:1], {}, "b has only one row"),
        (FRAME[:0], {}, "b has no rows"),
        (FRAME.add_prefix("other "), {}, "no column in common"),
        (np.ones((3, 2)), {}, "mismatched widths"),
        (FRAME.set_axis(["x", "x", "t"], axis=1), {}, "two columns called 'x'"),
        (pd.DataFrame({"x": ["1", "oops", *"345"]}), {}, "row 2 of b has 'oops'"),
        (FRAME[["t"]], {}, "every column was set aside"),
        (FRAME, {"ignore": ["y"]}, "no column 'y'"),
        (FRAME, {"groups": "g"}, "missing in row 2 of a"),
        (FRAME, {"groups": ([1], [2])}, "as long as"),
        (FRAME, {"time": "t"}, "day first or month first"),
        (FRAME, {"level": 5}, "level must"),
        (FRAME, {"min_effect": 0.1}, "is an AUC"),
    ],
)
def test_bad_input_names_its_fault(b, options, message):
    with pytest.raises(ValueError, match=message):
        compare(FRAME, b, **options)


def test_a_spreadsheets_day_numbers_are_not_set_against_dates(rng):
    days = rng.integers(45_000, 45_020, 100)
    a = pd.DataFrame(
        {"x": rng.random(100), "day": pd.to_datetime(days, unit="D", origin="1899-12-30")}
    )
    with pytest.warns(Notice, match="'day' is set aside: it holds dates in a, but numbers in b"):
        assert not compare(a, a.assign(day=days)).reject
