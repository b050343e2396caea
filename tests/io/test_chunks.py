import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fourierswarm.io import chunks, streams
from tests.io.test_tables import values

pytestmark = pytest.mark.filterwarnings("ignore::fourierswarm.Notice")


@pytest.fixture(autouse=True)
def _small_is_large(monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_CHARACTERS", 200)
    monkeypatch.setattr(chunks, "LARGE_BYTES", 100)
    monkeypatch.setattr(chunks, "LARGE_ROWS", 10)


def streamed(path):
    table = chunks.open_table(path)
    assert table.frame is None
    return table.whole()


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.text('ab",;\n', min_size=1, max_size=60), min_size=20, max_size=30),
    st.sampled_from([bytes, gzip.compress]),
)
def test_a_file_is_never_cut_inside_a_quote(tmp_path, texts, pack):
    table = pd.DataFrame({"n": range(len(texts)), "text": [f"<{text}>" for text in texts]})
    content = table.assign(size='5" nail').to_csv(index=False).replace('"5"" nail"', '5" nail')
    (tmp_path / "t").write_bytes(pack(content.encode()))
    assert values(streamed(tmp_path / "t")) == values(table.assign(size='5" nail'))


def test_the_last_row_settles_the_date_order_and_the_decimal_mark_for_all(tmp_path):
    rows = ["Title", "day;x;remark", *["01/02/2024;1,234;"] * 60, "13/02/2024;0,5;late", "Total;9;"]
    (tmp_path / "t").write_text("\n".join(rows))
    assert values(streamed(tmp_path / "t")) == {
        "day": [pd.Timestamp("2024-02-01")] * 60 + [pd.Timestamp("2024-02-13")],
        "x": [1.234] * 60 + [0.5],
        "remark": [None] * 60 + ["late"],
    }


@pytest.mark.parametrize(
    ("fault", "message"), [("oops,b", "has 'oops'"), ('1,"b', "opens a quote")]
)
def test_a_fault_in_a_late_block_names_its_line(tmp_path, fault, message):
    rows = ["x,y", *['1.5,"a\nb"'] * 100, fault, *["2,c"] * 100]
    (tmp_path / "t").write_text("\n".join(rows))
    with pytest.raises(ValueError, match=f"t: .*line 202 {message}"):
        chunks.open_table(tmp_path / "t")


def test_the_chunks_of_a_parquet_folder_are_its_table(tmp_path):
    table = pd.DataFrame({"x": np.arange(30) / 2, "g": ["a", "b", None] * 10})
    table.to_parquet(tmp_path, partition_cols=["g"], row_group_size=4)
    assert values(streamed(tmp_path).sort_values("x")) == values(table)
