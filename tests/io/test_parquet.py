import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars
import pyarrow as pa
import pytest
from pyarrow import parquet

import fourierswarm as fs
from fourierswarm.io.writing import write_chunks
from tests.columns.dtypes import DTYPES, column_of
from tests.io.test_tables import values

pytestmark = pytest.mark.filterwarnings("ignore::fourierswarm.Notice")


def write_parts(folder, *parts):
    for number, part in enumerate(parts):
        parquet.write_table(pa.table(part), folder / f"{number}.parquet")
    return folder


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ([1], [1.5], [1, 1.5]),
        ([None], ["p"], [None, "p"]),
        (pa.array([1], pa.int8()), [2**60 + 1, None], [1, 2**60 + 1, None]),
        (pa.array(["a"]).dictionary_encode(), pa.array(["b"], pa.large_string()), ["a", "b"]),
        ([7], ["x"], ["7", "x"]),
        (
            pa.array([0], pa.timestamp("ns")),
            [dt.datetime(9999, 12, 31)],
            [pd.Timestamp(0), dt.datetime(9999, 12, 31)],
        ),
        (
            [dt.date(2024, 1, 2)],
            [dt.datetime(2024, 1, 3, 4, tzinfo=dt.UTC)],
            [pd.Timestamp("2024-01-02"), pd.Timestamp("2024-01-03 04:00")],
        ),
    ],
)
def test_parts_of_different_types_make_one_column(tmp_path, first, second, expected):
    assert values(fs.read_table(write_parts(tmp_path, {"v": first}, {"v": second}))) == {
        "v": expected
    }


def test_a_later_column_is_kept_and_stray_files_are_passed_over(tmp_path):
    write_parts(tmp_path, {"x": [1]}, {"added": [5], "x": [3]})
    (tmp_path / "_temporary").mkdir()
    write_parts(tmp_path / "_temporary", {"x": [9]})
    for name in ("README.md", "_SUCCESS", ".0.parquet.crc"):
        (tmp_path / name).write_text("words")
    frame = fs.read_table(tmp_path)
    assert values(frame) == {"x": [1, 3], "added": [None, 5]}
    assert "README.md" in frame.attrs["notes"][0]
    assert "'added'" in frame.attrs["notes"][1]


@pytest.mark.parametrize("key", ["g", "_g", "a b"])
@pytest.mark.parametrize(
    "cells",
    [
        ["p", None],
        ["02116", "90210"],
        ["NA", "EU"],
        ["a/b=c", "é %"],
        [1.5, 2],
        [True, False],
        [-1, 2**40],
    ],
)
def test_partitions_give_back_their_values(tmp_path, key, cells):
    table = pd.DataFrame({"x": [1, 2], key: cells})
    table.to_parquet(tmp_path / "pandas", partition_cols=[key])
    polars.from_pandas(table).write_parquet(tmp_path / "polars", partition_by=key)
    for writer in ("pandas", "polars"):
        assert values(fs.read_table(tmp_path / writer).sort_values("x")) == values(table)


def test_a_named_index_is_data_and_an_unnamed_one_is_not(tmp_path):
    table = pd.DataFrame({"age": [30.5, 41], "town": ["a", "b"], "x": [1, 2]}, [7, 3])
    for stored in (table, table.set_index("age"), table.set_index(["age", "town"])):
        stored.to_parquet(tmp_path / "t")
        assert values(fs.read_table(tmp_path / "t")) == values(table)


def test_an_evenly_spaced_index_is_data_in_every_row_group(tmp_path):
    table = pd.DataFrame({"x": np.arange(10)}, pd.RangeIndex(2000, 2020, 2, name="year"))
    table[:5].to_parquet(tmp_path / "a.parquet", row_group_size=2)
    table[5:].to_parquet(tmp_path / "b.parquet")
    assert values(fs.read_table(tmp_path)) == values(table.reset_index())


def test_parts_that_no_one_type_holds_are_refused(tmp_path):
    write_parts(tmp_path, {"v": pa.array([2**63], pa.uint64())}, {"v": [-1]})
    with pytest.raises(ValueError, match="column 'v' as uint64 and as int64"):
        fs.read_table(tmp_path)


def test_a_later_chunk_may_have_larger_decimals(tmp_path):
    amounts = [Decimal("1.50"), Decimal("1000.25")]
    write_chunks([pd.DataFrame({"v": [amount]}) for amount in amounts], tmp_path / "t.parquet")
    assert fs.read_table(tmp_path / "t.parquet").v.tolist() == amounts


def test_sparks_timestamps_reach_the_year_9999(tmp_path):
    table = pa.table({"end": [dt.datetime(9999, 12, 31)]})
    parquet.write_table(
        table, tmp_path / "t", use_deprecated_int96_timestamps=True, store_schema=False
    )
    assert fs.read_table(tmp_path / "t").end.dt.year.tolist() == [9999]


def test_every_dtype_that_parquet_holds_is_read_with_its_gaps(tmp_path, rng):
    stored = set(DTYPES) - {"past 64 bits", "sparse"}
    table = pd.DataFrame({dtype: column_of(dtype, rng.random(14), gaps=True) for dtype in stored})
    table.to_parquet(tmp_path / "t")
    frame = fs.read_table(tmp_path / "t", na=-200)
    assert list(frame) == list(table)
    assert np.array_equal(frame.isna(), table.isna())


@pytest.mark.parametrize(
    ("name", "message"),
    [("_delta_log/0.json", "Delta table"), ("1.parquet", "its part 1.parquet is damaged")],
)
def test_folders_that_would_give_wrong_rows_are_refused(tmp_path, name, message):
    write_parts(tmp_path, {"x": [1]})
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("{}")
    with pytest.raises(ValueError, match=message):
        fs.read_table(tmp_path)
