import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

from fourierswarm.columns.frames import as_frame
from fourierswarm.columns.inference import infer_spec
from fourierswarm.columns.labels import level_codes, level_counts
from fourierswarm.columns.spec import ColumnSpec
from fourierswarm.data.dependence.times import read_times
from tests.columns.dtypes import DTYPES, column_of

DAY = 86_400
MANY = np.arange(100) * 37 % 1000 / 8


def spec_of(*tables, name="v"):
    return infer_spec({n: pd.Series(t, name=name) for n, t in zip("ab", tables, strict=False)})


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_has_its_kind_and_keeps_its_order_and_gaps(rng, dtype, gaps):
    u = rng.random(140)
    column = column_of(dtype, u, gaps)
    spec = ColumnSpec(**json.loads(json.dumps(asdict(spec_of(column)))))
    present = np.asarray(column.notna())
    assert (spec.kind, present.sum()) == (DTYPES[dtype][0], 120 if gaps else 140)
    if spec.kind == "category":
        counts = level_counts([column])
        assert np.bincount(level_codes(column, counts.index)).tolist() == counts.tolist()
        assert len(counts) == 3 + gaps
    else:
        numbers = spec.to_numbers(column).reshape(140, -1)[:, 0]
        assert (np.isnan(numbers) == ~present).all()
        assert spearmanr(numbers[present], u[present]).statistic > 0.8


@pytest.mark.parametrize(
    ("trained", "later", "expected"),
    [
        (["01.02.2024"], ["01.02.1970", "1970-01-02", "n/a"], [31 * DAY, DAY, None]),
        (["01/13/2024"], ["02/01/1970"], [31 * DAY]),
        (["2024-01-02T10:00:00+02:00"], ["1970-01-01T02:00:01+02:00"], [1]),
        (["9999-12-31"], ["9999-12-31"], [253402214400]),
        (["09:30"], ["00:01", "00:00:05"], [60, 5]),
        ([1.5], [" 2 ", "yes", "-", "$1,200"], [2, 1, None, 1200]),
        ([True], ["No", "1"], [0, 1]),
        ([[0.0, 1.0]], ["[1, -2e3]", "[ 0.5\n nan]", None], [[1, -2000], [0.5, None], [None] * 2]),
        ([2**60 + 1, 2**60 + 5], [str(2**60 + 4), None], [3, None]),
        (pd.to_timedelta([1], unit="s"), ["1 days 00:00:01"], [DAY + 1]),
    ],
)
def test_later_rows_are_read_under_the_same_spec(trained, later, expected):
    numbers = spec_of(trained).to_numbers(pd.Series(later))
    np.testing.assert_array_equal(numbers, np.array(expected, float))


@pytest.mark.parametrize(
    ("trained", "later", "message"),
    [
        ([1.5], ["1", "hm"], "'v' should hold numbers, but row 12 has 'hm'"),
        (
            ["2024-01-02"],
            [45000],
            "should hold dates, but this table has numbers, as a spreadsheet",
        ),
        ([[1, 2]], [[1, 2, 3]], "should hold vectors of 2"),
        (["2024-01-02"], [pd.Timestamp(0), 42500], "should hold dates, but row 12 has '42500'"),
    ],
)
def test_later_cells_of_another_kind_are_named(trained, later, message):
    with pytest.raises(ValueError, match=message):
        spec_of(trained).to_numbers(pd.Series(later, name="v"), first_row=10)


@pytest.mark.parametrize(
    ("name", "tables", "kind", "role"),
    [
        ("v", [["01/02/2024", "01/03/2024"]], "category", "timestamp"),
        ("v", [["1", "2", "3"]], "category", "feature"),
        ("v", [["1", "2", "3"], [1, 2]], "number", "feature"),
        ("v", [["001", "002"], [1, 2]], "category", "feature"),
        ("v", [["Yes", "No"], [True]], "category", "feature"),
        ("v", [MANY.astype(str)], "number", "feature"),
        ("v", [np.arange(50)], "number", "counter"),
        ("v", [[f"{'PC ' * (n % 4 == 0)}{1700 + n}" for n in range(99)]], "category", "identifier"),
        ("v", [[f"this is remark {n}" for n in range(30)]], "category", "text"),
        ("userID", [MANY * 8], "number", "identifier"),
        ("PULocationID", [np.arange(200) % 30], "category", "feature"),
        ("uv_index", [np.arange(200) % 11], "number", "feature"),
        ("created_at", [1.7e9 + MANY], "number", "timestamp"),
        ("response_time", [np.sort(MANY)], "number", "feature"),
        ("time", [MANY, 500 + MANY], "number", "timestamp"),
    ],
)
def test_kinds_and_roles_in_either_order_of_the_rows(name, tables, kind, role):
    for step in (1, -1):
        spec = spec_of(*(table[::step] for table in tables), name=name)
        assert (spec.kind, spec.role) == (kind, role)


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ([[1j]], "'v' holds complex numbers"),
        ([MANY, ["1", "x", "y"]], "'v' holds numbers, but row 2 of b has 'x'"),
        ([[*MANY.astype(str), "oops"]], "row 101 of a has 'oops'"),
        ([pd.to_datetime(["2024-01-02"]), [45000]], "but b has numbers, as a spreadsheet"),
        ([[[1, 2]], [[1, 2, 3]]], "should hold vectors of 3, but a has"),
    ],
)
def test_columns_that_cannot_be_used_are_named(tables, message):
    with pytest.raises(ValueError, match=message):
        spec_of(*tables)


@pytest.mark.parametrize(
    ("tables", "expected"),
    [
        ([["Rome", "Rome"], ["ROME "]], {"Rome": 3}),
        ([["AA"] * 90 + ["aa"] * 10, ["aa"] * 5], {"AA": 90, "aa": 15}),
        ([["Male"] * 99 + ["male"] * 2], {"Male": 101}),
        ([["001", "001", None], [1.0, np.nan]], {"001": 3, None: 2}),
        ([["1.10", "1.1"]], {"1.1": 1, "1.10": 1}),
        ([["Y", "Y", "N", "N"], [True, False]], {"N": 3, "Y": 3}),
        ([["f", "f", "f"], [False, True]], {"f": 4, "True": 1}),
        ([["F", "M"], [0, 0]], {"0": 2, "F": 1, "M": 1}),
    ],
)
def test_spellings_of_one_label_are_one_level(tables, expected):
    columns = list(map(pd.Series, tables))
    counts = level_counts(columns)
    assert list(counts.items()) == list(expected.items())
    codes = np.concatenate([level_codes(column, counts.index) for column in columns])
    assert np.bincount(codes).tolist() == list(expected.values())


@pytest.mark.parametrize("cell", ["2020Q2", "Q2 2020", "2020M04", "Apr 2020", "April 2020"])
def test_months_and_quarters_are_times(cell):
    assert read_times(pd.Series([cell])).tolist() == [pd.Timestamp("2020-04-01").timestamp()]


def test_big_endian_numbers_become_native():
    frame = as_frame(np.array([[1.5], [2]], ">f8"), "x")
    assert (frame.dtypes[0], frame[0].tolist()) == (np.float64, [1.5, 2])


def test_a_few_ranges_in_brackets_are_labels_and_many_are_vectors():
    ranges = [f"[{start}, {start + 5}]" for start in range(0, 200, 5)]
    assert spec_of(ranges[:8] * 5).kind == "category"
    assert spec_of(ranges, ranges[:1]) == ColumnSpec("vector", width=2)
    assert spec_of([*ranges, "[1, 2, 3]"]).kind == "category"
