import gzip
import io
import sqlite3
from contextlib import closing

import fsspec
import numpy as np
import pandas as pd
import polars
import pyarrow as pa
import pytest
from pyarrow import dataset

import fourierswarm as fs
from fourierswarm.io import chunks
from fourierswarm.io.sources import is_source, name_of
from tests.io.test_tables import values

pytestmark = pytest.mark.filterwarnings("ignore::fourierswarm.Notice")

TABLE = pd.DataFrame(
    {
        "n": np.arange(30),
        "x": [*[1.0] * 10, *np.arange(19) / 8, np.nan],
        "code": [*["12"] * 20, *["007"] * 10],  # only the last day shows that these are codes
        "remark": [*[None] * 10, *["a", "b"] * 10],
    }
)
DAYS = [TABLE[start : start + 10] for start in (0, 10, 20)]


def csv_files(folder):
    for number, day in enumerate(DAYS):
        day.to_csv(f"{folder}/day{number}.csv{'.gz' if number else ''}", index=False)
    return folder


def in_memory(folder):
    return csv_files(f"memory://{folder.name}")


def feather(folder):
    TABLE.to_feather(folder / "t", chunksize=7)
    return folder / "t"


def json_lines(folder):
    for number, day in enumerate(DAYS):
        day.to_json(folder / f"{number}.jsonl", orient="records", lines=True)
    return folder


def parquet_url(folder):
    TABLE.to_parquet(url := f"memory://{folder.name}/t.parquet", row_group_size=7)
    return url


def sqlite(folder):
    with closing(sqlite3.connect(folder / "shop.db")) as connection:
        TABLE.to_sql('the "orders"', connection, index=False)
        TABLE[:1].to_sql("other", connection, index=False)
    return f'{folder}/shop.db#the "orders"'


def duck(folder):
    with pytest.importorskip("duckdb").connect(folder / "shop.duckdb") as connection:
        connection.from_arrow(pa.table(TABLE)).create("orders")
    return folder / "shop.duckdb"


def delta(folder, **options):
    deltalake = pytest.importorskip("deltalake")
    deltalake.write_deltalake(folder, TABLE.assign(x=-1.0), **options)
    deltalake.write_deltalake(folder, TABLE[:20], mode="overwrite")
    deltalake.write_deltalake(folder, TABLE[20:], mode="append")
    return folder


SOURCES = {
    "folder": csv_files,
    "glob": lambda folder: f"{csv_files(folder)}/day*",
    "paths": lambda folder: sorted(map(str, csv_files(folder).iterdir())),
    "json lines": json_lines,
    "feather": feather,
    "folder at a URL": in_memory,
    "glob at a URL": lambda folder: f"{in_memory(folder)}/day[0-2].*",
    "parquet at a URL": parquet_url,
    "frames": lambda folder: [DAYS[0].astype({"x": int}), polars.from_pandas(DAYS[1]), DAYS[2]],
    "iterator": lambda folder: (day.astype({"remark": object}) for day in DAYS),
    "stream": lambda folder: pa.table(TABLE).to_reader(4),
    "dataset": lambda folder: dataset.dataset(feather(folder), format="feather"),
    "sqlite": sqlite,
    "duckdb": duck,
    "query": lambda folder: pytest.importorskip("duckdb").connect().from_arrow(pa.table(TABLE)),
    "delta": delta,
}


@pytest.mark.parametrize("source", SOURCES)
def test_every_source_gives_the_table_whole_and_in_chunks(tmp_path_factory, monkeypatch, source):
    assert values(fs.read_table(SOURCES[source](tmp_path_factory.mktemp("a")))) == values(TABLE)
    monkeypatch.setattr(chunks, "LARGE_ROWS", 10)
    monkeypatch.setattr(chunks, "LARGE_BYTES", 100)
    table = chunks.open_table(SOURCES[source](tmp_path_factory.mktemp("b")))
    assert table.frame is None
    assert values(table.whole()) == values(table.whole()) == values(TABLE)


def test_what_is_in_memory_is_no_source():
    held = TABLE, TABLE.x, pa.table(TABLE), polars.from_pandas(TABLE), np.eye(2), [[1]], []
    assert not any(map(is_source, [*held, ["red", "n/a"], ["memory://a/b"] * 2]))


@pytest.mark.parametrize(
    "open_", [io.StringIO, lambda text: io.BytesIO(gzip.compress(text.encode()))]
)
def test_an_open_file(open_):
    assert values(fs.read_table(open_(TABLE.to_csv(index=False)))) == values(TABLE)


def test_a_folders_files_may_differ_and_its_names_become_columns(tmp_path):
    files = {
        "d=1/a.csv": "x,y\n1,a\n",
        "d=2/b.csv": "Title\ny;z;X\nb;4;2\n",
        "README.txt": "Hello",
        "e.csv": "",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "latest").symlink_to(tmp_path / "d=2")
    (tmp_path / "d=2" / "loop").symlink_to(tmp_path)
    frame = fs.read_table(tmp_path)
    assert values(frame) == {"x": [1, 2], "y": ["a", "b"], "d": [1, 2], "z": [None, 4]}
    assert f"{tmp_path}: d=2/b.csv: skipped title or comment line(s) 1" in frame.attrs["notes"]


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("x,y\n4,a\noops,b\n", "line 3 of b.csv has 'oops'"),
        ("x,y\n4,a\n5,b,c\n6,d\n", "b.csv: line 3 has 3 cells"),
        ("p,q\n1,2\n", "its parts are different tables"),
    ],
)
def test_a_fault_in_a_folder_names_its_file(tmp_path, second, message):
    (tmp_path / "a.csv").write_text("x,y\n1,a\n2,b\n3,c\n")
    (tmp_path / "b.csv").write_text(second)
    with pytest.raises(ValueError, match=message):
        fs.read_table(tmp_path)


def test_part_of_a_delta_table_has_no_deleted_rows(tmp_path):
    delta(tmp_path, partition_by="code")
    for part in (tmp_path / "code=007", f"{tmp_path}/code=0*/*.parquet"):
        assert values(fs.read_table(part)) == values(DAYS[2])


def test_a_delta_table_with_deletion_vectors(tmp_path):
    delta(tmp_path, configuration={"delta.enableDeletionVectors": "true"})
    assert values(fs.read_table(tmp_path).sort_values("n")) == values(TABLE)


@pytest.mark.parametrize(
    "hold", [pa.table, pd.DataFrame, lambda columns: pa.table(columns).to_reader()]
)
def test_a_structs_fields_are_columns(hold):
    columns = {"s": [{"a": 1.5, "b": {"c": "x"}}, None]}
    assert values(fs.read_table(hold(columns))) == {"s.a": [1.5, None], "s.b.c": ["x", None]}


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (lambda folder: folder, "holds no CSV, Parquet"),
        (lambda folder: "nosuchstore://a/b", "no file system for nosuchstore://.*Arrow stream"),
        (lambda folder: iter([(1, 2)]), "gives a tuple, not a table.*a glob"),
        (lambda folder: iter([]), "only once"),
        (lambda folder: object(), "a glob, a URL"),
        (lambda folder: sqlite(folder).partition("#")[0], 'FILE#TABLE: it has other, the "orders"'),
    ],
)
def test_what_is_not_supported_says_what_is(tmp_path, source, message):
    with pytest.raises(ValueError, match=message):
        fs.read_table(source(tmp_path))


def test_missing_files_and_names_without_secrets(tmp_path):
    for source in (tmp_path / "t.csv", f"{tmp_path}/*.csv", "memory://nothing/t.csv"):
        with pytest.raises(FileNotFoundError, match=r"\.csv: no "):
            fs.read_table(source)
    assert name_of("memory://me:secret@host/t.csv?signature=abc") == "memory://host/t.csv"


def teardown_module():
    fsspec.filesystem("memory").store.clear()
