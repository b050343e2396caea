import datetime as dt

import openpyxl
import pandas as pd
import pytest

import fourierswarm as fs
from tests.io.test_tables import values

pytestmark = pytest.mark.filterwarnings("ignore::fourierswarm.Notice")
DATA = [["x", "y"], [1, 2], [3, 4]]
OTHER = [["code", "label"], [1, "a"], [2, "b"]]


@pytest.fixture
def read(tmp_path):
    def read(sheets, hidden=(), **options):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            sheet.sheet_state = "hidden" if name in hidden else "visible"
            for row in rows:
                sheet.append(row)
        book.active = len(sheets) - 1
        book.save(tmp_path / "book.xlsx")
        return fs.read_table(tmp_path / "book.xlsx", **options)

    return read


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("Lookup", OTHER),
        ("Read me", OTHER),
        ("README first", OTHER),
        ("Sheet1", []),
        ("A", [["Hi"]]),
    ],
)
def test_sheets_that_hold_no_data_are_passed_over(read, name, rows):
    frame = read({name: rows, "Data": DATA}, hidden=["Lookup"])
    assert values(frame) == {"x": [1, 3], "y": [2, 4]}
    assert "read the sheet 'Data'" in frame.attrs["notes"][0]


def test_skip_rows_counts_the_sheets_own_rows(read):
    assert list(read({"A": [[], *OTHER, *DATA]}, skip_rows=4)) == ["x", "y"]


def test_errors_and_formulas_without_values_are_missing_and_named(read):
    frame = read({"Notes": OTHER, "A": [*DATA, ["#DIV/0!", 5], [6, "=A5*2"]]})
    assert values(frame) == {"x": [1, 3, None, 6], "y": [2, 4, 5, None]}
    assert "cell(s) A4 hold errors" in frame.attrs["notes"][1]
    assert "cell(s) B5 hold formulas" in frame.attrs["notes"][2]


def test_durations_below_and_above_a_day(read):
    spans = [dt.timedelta(minutes=90), dt.timedelta(hours=30, seconds=5)]
    frame = read({"A": [["n", "took"], *enumerate(spans)]})
    assert frame.took.tolist() == list(map(pd.Timedelta, spans))
