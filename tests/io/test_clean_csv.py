import numpy as np
import pandas as pd
import pytest

import fourierswarm as fs
from fourierswarm.io import chunks
from fourierswarm.io.options import ReadOptions
from fourierswarm.io.text.clean_csv import read_clean

pytestmark = pytest.mark.filterwarnings("ignore::fourierswarm.Notice")

HEADER = "word,x,n,flag,day"
ROWS = [
    f"{'abc'[k % 3] * 9},{k / 8},{k * 7},{'yes' if k % 5 else 'no'},2024-01-{k % 28 + 1:02}"
    for k in range(2000)
]


def outcome(path):
    try:
        frame = fs.read_table(path)
    except ValueError as error:
        return str(error)
    return frame.dtypes.to_dict(), frame.to_csv()


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_clean_file_takes_the_shortcut(ending):
    frame, _ = read_clean(ending.join([HEADER, *ROWS]).encode(), ReadOptions())
    assert np.array_equal(frame[["x", "n"]], np.arange(2000)[:, None] * [1 / 8, 7])
    assert (frame.flag.sum(), frame.day.max()) == (1600, pd.Timestamp("2024-01-28"))


@pytest.mark.parametrize("place", [1000, 2000])
@pytest.mark.parametrize(
    "row",
    [
        *("", ",,,,", HEADER, "# remark", "Total,1,2,,", "Source: us,,,,", "a,1", "a,1,2,no,,6"),
        *("a,1,007,no,", "a,1,0x1F,no,", "a,1,2.5,no,", f"a,1,{2**70},no,", "NA,NA,NA,NA,NA"),
        *("a,oops,1,no,", 'a,"1,5",1,no,', " a , 1 , 2 , no ,", "AAAAAAAAA,1,2,maybe,soon"),
        *('"a\r\nb",1,2,no,', '"a,1,2,no,', "'=1,inf,-3,YES,", "café,1,2,no,", "7,1,2,no,"),
    ],
)
def test_the_shortcut_changes_nothing(tmp_path, monkeypatch, row, place):
    lines = [HEADER, *ROWS[:place], row, *ROWS[place:]]
    (path := tmp_path / "t.csv").write_bytes("\n".join(lines).encode("cp1252"))
    with_shortcut = outcome(path)
    monkeypatch.setattr(chunks, "read_clean", lambda *arguments: None)
    assert with_shortcut == outcome(path)
