import csv
import gzip
import io
import sys
import warnings
import zipfile

import numpy as np
import pandas as pd
import polars
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fourierswarm as fs
from fourierswarm._notes import Notice
from fourierswarm.io.writing import as_csv, write_chunks, write_table

pytestmark = pytest.mark.filterwarnings("ignore::fourierswarm.Notice")

TABLE = pd.DataFrame(
    {
        "größe": [1.5, np.nan, -1234.25, 4e-3],
        "count": [1, 20, 3000, 4],
        "label": ["a, b", 'say "é"', "x;y|z", None],
        "code": ["007", "010", "123", "007"],
        "flag": [True, False, True, True],
        "day": pd.to_datetime(["2024-01-02", "2024-03-04", "2024-12-25", "2023-05-06"]),
    }
)


def values(frame):
    return {name: [None if pd.isna(cell) else cell for cell in frame[name]] for name in frame}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    def read(content, **options):
        path = tmp_path_factory.mktemp("table") / "table"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return fs.read_table(path, **options)

    return read


@settings(max_examples=100)
@given(
    numbers=st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=4, max_size=4),
    sep=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    na_rep=st.sampled_from(["", "NA", "n/a", "?", "***"]),
    date_format=st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d %b %Y"]),
    before=st.sampled_from(["", "sep={0}\n", "My title\n\n", "Title{0}{0}{0}{0}{0}\n"]),
    after=st.sampled_from(["", "\n\n", "\nSource: the lab\n", "{0}{0}{0}{0}{0}\n"]),
    pack=st.sampled_from([bytes, gzip.compress]),
)
def test_any_dialect_reads_back_equal(
    read, numbers, encoding, newline, before, after, pack, **dialect
):
    table = TABLE.assign(number=numbers)
    text = before + table.to_csv(index=False, lineterminator="\n", **dialect) + after
    text = text.format(dialect["sep"]).replace("\n", newline)
    assert values(read(pack(text.encode(encoding)))) == values(table)


@pytest.mark.parametrize("write", ["to_parquet", "to_excel", "to_csv"])
def test_each_format_is_known_by_its_content_even_in_a_pipe(monkeypatch, write):
    getattr(TABLE, write)(file := io.BytesIO(), index=False)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(file.getvalue())))
    assert values(fs.read_table("-")) == values(TABLE)


def test_parquet_folders_json_lines_arrays_and_sheets(tmp_path, read):
    (tmp_path / "parts").mkdir()
    for start in (0, 2):
        TABLE[start : start + 2].to_parquet(tmp_path / "parts" / f"{start}.parquet", index=False)
    assert values(fs.read_table(tmp_path / "parts")) == values(TABLE)
    assert values(read('{"a": 1, "b": {"c": "x"}}\n\n{"a": 2.5}\n')) == {
        "a": [1, 2.5],
        "b.c": ["x", None],
    }
    np.savez(tmp_path / "x.npz", rows=np.eye(2), labels=[0, 1])
    assert values(fs.read_table(tmp_path / "x.npz")) == {"0": [1, 0], "1": [0, 1]}
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        TABLE.to_excel(book, sheet_name="one", index=False, startrow=2, startcol=1)
        TABLE[:1].to_excel(book, sheet_name="two", index=False)
    with pytest.warns(Notice, match="--sheet"):
        assert values(fs.read_table(tmp_path / "book.xlsx")) == values(TABLE)
    assert len(fs.read_table(tmp_path / "book.xlsx", sheet="two")) == 1


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ('x,y\n"$1,200.50",5%\n($3),12.5 %\n', {}, {"x": [1200.5, -3], "y": [5, 12.5]}),
        ("x;y\n1.234;0,5\n2.500;1 000,5\n", {}, {"x": [1234, 2500], "y": [0.5, 1000.5]}),
        ("x;y\n1,234;a\n", {"decimal": ","}, {"x": [1.234], "y": ["a"]}),
        ("x\n1,5\n2\n", {}, {"x": [1.5, 2]}),
        ('x\n1\n""\n3\n', {}, {"x": [1, None, 3]}),
        ("1.5,2\n3,4\n", {}, {"0": [1.5, 3], "1": [2, 4]}),
        ("x y\n1.5  2\n3 4\n", {}, {"x": [1.5, 3], "y": [2, 4]}),
        ("0,1\n0.5,0.25\n", {}, {"0": [0.5], "1": [0.25]}),
        ("land,2020,2021\nPeru,1,2\n", {}, {"land": ["Peru"], "2020": [1], "2021": [2]}),
        (
            ' x , y \n1, "a, b"\n\nPart 2\n x , y \n2, A,  B\n'.replace("A,  B", '"A,  B"'),
            {},
            {"x": [1, 2], "y": ["a, b", "A,  B"]},
        ),
        ("x,y\nkg,°C\n1,2\n3,4\n", {}, {"x": [1, 3], "y": [2, 4]}),
        ("x,y\n１２．５,a\n3,b\n", {}, {"x": [12.5, 3], "y": ["a", "b"]}),
        ("x;y\n" + '0,5;"a,\nb,\nc"\n' * 3, {}, {"x": [0.5] * 3, "y": ["a,\nb,\nc"] * 3}),
        ("x,y\n1,2\n,\n\n3,4\n", {"keep_blank": True}, {"x": [1, None, 3], "y": [2, None, 4]}),
        (
            '{"d": "2024-03-01", "n": "1.5", "z": "007"}\n{"d": null, "n": 2, "z": "8"}',
            {},
            {"d": [pd.Timestamp("2024-03-01"), None], "n": [1.5, 2], "z": ["007", "8"]},
        ),
        ("PKG_ID,BMI\n1,2.5\n", {}, {"PKG_ID": [1], "BMI": [2.5]}),
        ("a\tb\n1\t\n", {}, {"a": [1], "b": [None]}),
        (
            "# made by, me\nx,y\n-,-\n1,2\n3,4\n",
            {"header": True, "skip_rows": 1},
            {"x": [1, 3], "y": [2, 4]},
        ),
        ("# made by, me\nx,y\n1,2\n3,4\n", {}, {"x": [1, 3], "y": [2, 4]}),
        ("# x,y\n1,2\n3,4\n", {}, {"# x": [1, 3], "y": [2, 4]}),
        ("d\n1/13/2024 12:05 PM\n", {}, {"d": [pd.Timestamp("2024-01-13 12:05")]}),
        ("d\n1/13/2024 9:05:01 PM\n", {}, {"d": [pd.Timestamp("2024-01-13 21:05:01")]}),
        ("[[1, 2], [3, 4]]", {}, {"0": [1, 3], "1": [2, 4]}),
        ("PAR1,PAR2\n1,2\n", {}, {"PAR1": [1], "PAR2": [2]}),
        ('x,y\n1,a\n"two\nlines",b\n7,c\n', {}, {"x": ["1", "two\nlines", "7"], "y": [*"abc"]}),
        ("id,y\n1,a\n2,b\n3,c\nx,d\n", {}, {"id": [*"123x"], "y": [*"abcd"]}),
        ("x,y\nAA,0x1F\naa,0x20\n", {}, {"x": ["AA", "aa"], "y": ["0x1F", "0x20"]}),
        (
            "x,y\n1.10,NA\n12E3,7aB\n",
            {"text": [*"xy"]},
            {"x": ["1.10", "12E3"], "y": ["NA", "7aB"]},
        ),
        ('a"b,c\n1;2\nx,y\n3,4\n', {"skip_rows": 2}, {"x": [3], "y": [4]}),
        ("see,,notes\n,more,\nx,y,z\n1,a,2\n3,b,4\n", {}, {"x": [1, 3], "y": [*"ab"], "z": [2, 4]}),
        ("x,y\n(kg),\n1,a\n2,b\n", {}, {"x": [1, 2], "y": [*"ab"]}),
        ("Score,low\nx,y\n", {}, {"Score": ["x"], "low": ["y"]}),
        (
            "Score,,low\nSex,Group,\nA,g,1\nB,h,2\n",
            {},
            {"Sex": [*"AB"], "Group": [*"gh"], "low": [1, 2]},
        ),
        (
            ",Height,,Mass,\nid,min,max,min,max\na,1,2,3,4\nb,5,6,7,8\nc,9,9,9,9\n",
            {},
            {
                "id": [*"abc"],
                "Height min": [1, 5, 9],
                "Height max": [2, 6, 9],
                "Mass min": [3, 7, 9],
                "Mass max": [4, 8, 9],
            },
        ),
        ("x,y\n1,2\n3,4\nTotal,6\n", {}, {"x": [1, 3], "y": [2, 4]}),
        (
            "x,y\n-200.0,none\n-,a\n1,b\n",
            {"na": -200},
            {"x": [None, None, 1], "y": ["none", "a", "b"]},
        ),
        (
            "x,y\nYes,1\nno,2\n,3+\nYES,3+\n",
            {},
            {"x": [True, False, None, True], "y": ["1", "2", "3+", "3+"]},
        ),
        ("x,y\n9007199254740993,1\n,2\n", {}, {"x": [2**53 + 1, None], "y": [1, 2]}),
        ('x,x,\n1,"a\nb",\n2\n', {}, {"x": [1, 2], "x.1": ["a\nb", None]}),
        (
            'a\tb\n"x\t1\n"y" z\t2\n"q"\t3\n5"\t4\n',
            {},
            {"a": ['"x', '"y" z', "q", '5"'], "b": [1, 2, 3, 4]},
        ),
        ('a\tb\n"x\ny"\t1\nz\t2\n', {}, {"a": ["x\ny", "z"], "b": [1, 2]}),
        ("c,x\nUS,1\nNA,NA\n", {}, {"c": ["US", "NA"], "x": [1, None]}),
        ("c,x\nMALE,1\nNA,2\n", {}, {"c": ["MALE", None], "x": [1, 2]}),
        ('"x","y"\n"1",5,6\n"2",7,8\n', {}, {"Unnamed: 0": [1, 2], "x": [5, 7], "y": [6, 8]}),
        (
            "# it's \"free\n" * 70 + "x  y\n1.5  2\n3 4\n5 6\n",
            {},
            {"x": [1.5, 3, 5], "y": [2, 4, 6]},
        ),
        ("# x y\n1.5 2\n3 4\n", {}, {"x": [1.5, 3], "y": [2, 4]}),
        (
            '{"2021": {"0": 1, "1": 2}, "2022": {"0": 3, "1": 4}}',
            {},
            {"2021": [1, 2], "2022": [3, 4]},
        ),
        ('{"count": 2, "rows": [{"x": 1}, {"x": 2}]}', {}, {"x": [1, 2]}),
        ('{"p": "1,50", "kg": 1.234}', {}, {"p": [1.5], "kg": [1.234]}),
        ('{"p": "1,50", "kg": 1.234}', {"decimal": ","}, {"p": [1.5], "kg": [1.234]}),
        ("d,y\n01/02/2024,1\n", {}, {"d": ["01/02/2024"], "y": [1]}),
        ("d,y\n01/02/2024,1\n", {"dayfirst": True}, {"d": [pd.Timestamp("2024-02-01")], "y": [1]}),
        (
            "x,y\n1,1\n2,2\nhm,3\n4,4\n",
            {"text": "x"},
            {"x": ["1", "2", "hm", "4"], "y": [1, 2, 3, 4]},
        ),
    ],
)
def test_spellings_and_layouts(read, content, options, expected):
    assert values(read(content, **options)) == expected


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("Tue Mar 05 2024 10:00:00 GMT+0100 (Central European Time)", "2024-03-05 09:00"),
        ("Tue, 05 Mar 2024 10:00:00 -0500", "2024-03-05 15:00"),
        ("2024-03-05 10:00:00.5 UTC", "2024-03-05 10:00:00.5"),
        ("September 5, 2024 1:30 pm", "2024-09-05 13:30"),
        ("5 Sept 2024", "2024-09-05"),
        ("20-JAN-72", "1972-01-20"),
        ("20/01/72", "1972-01-20"),
        ("2024/3/5 1:02", "2024-03-05 01:02"),
        ("5 Mar 2024 10:00 CST", None),
    ],
)
def test_a_date_is_read_by_its_pattern(read, cell, expected):
    assert read(f'd,x\n"{cell}",1\n').d[0] == (pd.Timestamp(expected) if expected else cell)


@pytest.mark.parametrize("form", ["2024-01-{:02}", "{} Jan 2024", "{}.01.2024"])
@pytest.mark.parametrize("stray", ["today", "10:30", "March", "2024"])
def test_a_stray_word_among_dates_is_no_date(read, form, stray):
    cells = [*map(form.format, range(1, 29)), stray]
    assert read("d,x\n" + "".join(f"{cell},1\n" for cell in cells)).d.tolist() == cells


def test_notes_quote_no_cell(read):
    rows = [f"Ann Lee,{k % 3},$8{k}.75,0{k + 1}/07/1961" for k in range(6)]
    rows += ["ann lee,secret,$1,01/07/1961", "Bo,secret,$2,01/07/1961"]
    notes = read("\n".join(["name,n,pay,born", *rows])).attrs["notes"]
    notes = [note.partition("table: ")[2].lower() for note in notes]
    assert len(notes) == 4
    assert not any(part in note for note in notes for part in ("ann", "secret", ".75", "1961"))


def test_codes_are_text_even_if_most_are_digits(read):
    codes = [f"{'PC ' * (n % 40 == 39)}{17000 + 37 * n}" for n in range(200)]
    assert read("ticket,x\n" + "".join(f"{code},1\n" for code in codes)).ticket.tolist() == codes


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1252", ["BMI", "Brébeuf (données)", "Côte"]),
        ("cp1252", ["Zürich", "5 €", "São"]),
        ("utf-8", ["BMI", "größe", "名前"]),
        ("cp932", ["名前", "年齢", "カタカナ"]),
        ("cp1252", ["°C", "µg/m³", "in £"]),
        ("cp1251", ["Москва", "Нижний Новгород", "Казань"]),
        ("gb18030", ["北京市", "上海市", "广东省深圳市"]),
    ],
)
def test_a_few_accents_among_many_numbers(read, rng, encoding, names):
    table = pd.DataFrame(rng.integers(9999, size=(300, 3)), columns=names).assign(last=names * 100)
    assert values(read(table.to_csv(index=False).encode(encoding))) == values(table)


def test_an_accent_far_down_a_file_decides_its_encoding(read):
    assert read(("x,y\n" + "1,e\n" * 80_000 + "2,é\n").encode("cp1252")).y.iloc[-1] == "é"


@pytest.mark.parametrize("packing", ["gzip", "bz2", "xz", "zip"])
def test_packed_files_whatever_they_are_called(tmp_path, packing):
    TABLE.to_csv(path := tmp_path / "table.csv.xz", index=False, compression=packing)
    assert values(fs.read_table(path)) == values(TABLE)


@pytest.mark.parametrize("orient", ["columns", "index", "records", "split", "table"])
def test_json_as_pandas_writes_it(read, orient):
    frame = read(TABLE.to_json(orient=orient, date_format="iso", indent=1))
    assert values(frame[list(TABLE)]) == values(TABLE)


def test_json_lines_keep_every_digit_and_vectors(tmp_path):
    table = pd.DataFrame({"x": [1e-13 / 3, np.nan], "n": [2**60 + 1, 2], "v": [[0.1, 2], [3, 4]]})
    write_table(table, tmp_path / "out.jsonl")
    frame = fs.read_table(tmp_path / "out.jsonl")
    pd.testing.assert_frame_equal(frame.assign(v=frame.v.map(list)), table, check_exact=True)


@pytest.mark.parametrize("name", ["a.csv", "a.tsv.gz", "a.parquet", "a.jsonl"])
def test_chunks_are_written_as_one_table(tmp_path, name):
    write_chunks([TABLE[:2], TABLE[2:]], tmp_path / name)
    assert values(fs.read_table(tmp_path / name)) == values(TABLE)


def test_guesses_are_reported_and_a_clean_file_has_none(read):
    with pytest.warns(Notice) as caught:
        frame = read(("Title\nx;y\n" + "1,5;Côte\n" * 9 + "NA;côte\n").encode("cp1252"))
    assert [str(warning.message) for warning in caught] == frame.attrs["notes"]
    for part in (
        "cp1252",
        "';'",
        "title or comment line(s) 1",
        "like '1,2' is read as 1.2",
        "means missing",
        "taken as",
    ):
        assert part in " ".join(frame.attrs["notes"])
    assert read("x,y\n1.5,a\n,b\n").attrs["notes"] == []


def huge_npz():
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": (10**9, 10**6)}
    )
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("x.npy", header.getvalue())
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ('x,y\n1,"a\nb"\n\n2,c\noops,d\n3,e\n', "line 6 has 'oops'.*--na"),
        ("x;y\n1,234;a\n", "line 2 has '1,234'.*--decimal"),
        ("x,y\n1,2\n3,4,5\n6,7\n", "line 3 has 3 cells"),
        ('x,y\n1,2\n3,"a\n4,b\n', "line 3 opens a quote"),
        ("x,y\n$1,a\n€2,b\n", "mixes the units"),
        (b"x,y\n" + b"caf\xe9,1\n" * 1000 + b"\x81,2\n", "line 1002 is not valid cp1252"),
        ('{"a": 1}\n{"a": \n', "line 2 is not valid JSON"),
        ('{"a":' * 1500 + "1" + "}" * 1500, "nested too deeply"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not"),
        ("x,y\n1,a\n2,b\0c\n", "line 3 has a NUL byte"),
        (gzip.compress(b"x\n1\n" * 9)[:-6], "damaged"),
        ("x" + ",x" * 30_000 + "\n", "the limit is 20,000"),
        (huge_npz(), "8,000,000 GB"),
        ("x,y\n1,Łódź\n2,Rīga\n".encode("cp1257"), "only perhaps .*--encoding"),
        ("x,y,z\n1,1234.5,3\n2,12", "line 3 ends early.*cut short"),
        ('x,y\n1,"a\n2,b\n3,5" nail\n', "line 2 opens a quote that line 4 closes"),
        ("x,y\n1,12,50\n2,13,75\n", "line 2 has 3 cells"),
        ('{"0": {"0": 1}}', "orient"),
        (gzip.compress(b"x\n1\n" * 900)[:12] + b"\xff" * 40, "damaged"),
        ("x,y\n1,a\n2,b\n3,c\n" + "long " * 10**4 + ",d\n", "line 5 has '.{,60}': mend"),
    ],
    ids=range(21),
)
def test_what_cannot_be_read_names_the_file_and_the_cause(read, content, message):
    with pytest.raises(ValueError, match=f"table: .*{message}"):
        read(content)


def saved(write):
    write(file := io.BytesIO())
    return file.getvalue()


FILES = [
    TABLE.to_csv(index=False).encode(),
    TABLE.to_csv(sep=";", decimal=",").encode("utf-16"),
    TABLE.to_json(orient="records", lines=True, date_format="iso").encode(),
    saved(TABLE.to_parquet),
    saved(TABLE.to_excel),
    saved(lambda file: np.save(file, np.eye(3))),
    saved(lambda file: np.savez_compressed(file, x=np.eye(3))),
]


EDITS = st.tuples(st.floats(0, 1), st.integers(0, 30), st.binary(max_size=3))


def read_or_refused(read, content):
    try:
        return read(content)
    except ValueError as error:
        assert "table: " in str(error)  # noqa: PT017
        return None


@settings(max_examples=150)
@given(st.sampled_from(FILES), st.lists(EDITS, max_size=4))
def test_mangled_bytes_raise_nothing_but_an_error_that_names_the_file(read, content, edits):
    for share, length, junk in edits:
        place = int(share * len(content))
        content = content[:place] + junk + content[place + length :]
    read_or_refused(read, content)


@settings(max_examples=100)
@given(st.integers(5, 25), EDITS, st.sampled_from([bytes, gzip.compress]))
def test_a_mangled_row_is_refused_or_leaves_the_other_rows_as_they_were(read, row, edit, pack):
    lines = [f"{n},{n / 8},w{n % 3}".encode() for n in range(30)]
    share, length, junk = edit
    place = int(share * len(lines[row]))
    lines[row] = lines[row][:place] + junk + lines[row][place + length :]
    frame = read_or_refused(read, pack(b"\n".join([b"n,x,word", *lines])))
    if frame is not None:
        rows = {(float(n), float(x), word) for n, x, word in frame.iloc[[*range(5), -2, -1]].values}
        assert rows == {(n, n / 8, f"w{n % 3}") for n in [*range(5), 28, 29]}
        assert len(frame) == 30 or frame.attrs["notes"]


@pytest.mark.parametrize("content", [*FILES[3:], gzip.compress(FILES[0])], ids=range(5))
def test_a_binary_file_that_is_cut_short_is_refused(read, content):
    for share in (0.3, 0.6, 0.9):
        assert read_or_refused(read, content[: int(share * len(content))]) is None


@pytest.mark.parametrize(
    ("name", "shape", "column", "first"),
    [
        ("air_quality_uci", (9357, 15), "AH", 0.7578),
        ("nasa_gistemp", (141, 19), "Jan", -0.17),
        ("montreal_bikes_2012", (310, 10), "Côte-Sainte-Catherine", 0),
        ("imf_gdp_per_capita", (189, 7), "2015", 599.994),
        ("penguins_raw", (344, 17), "Body Mass (g)", 3750),
        ("maternal_health_risk", (1014, 7), "Age", 25),
    ],
)
def test_real_untidy_files(shared_data, name, shape, column, first):
    frame = fs.read_table(shared_data / "messy" / f"{name}.csv")
    assert (frame.shape, frame[column][0]) == (shape, first)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("algerian_forest_fires", "line 171 has '14.6 9'"),
        ("sao_paulo_traffic", "line 16 has '5,1,,dig"),
    ],
)
def test_real_faults_are_named(shared_data, name, message):
    with pytest.raises(ValueError, match=message):
        fs.read_table(shared_data / "messy" / f"{name}.csv")


@pytest.mark.parametrize("hold", [pa.table, polars.from_pandas])
def test_spelling_is_never_a_difference_between_two_tables(rng, hold):
    (n, rooms), flags = rng.integers(1, 4, (2, 200)), rng.random(200) < 0.5
    a = pd.DataFrame(
        {"Town": np.where(flags, "Rome", "Oslo"), "n": n, "zip": [f"00{k}" for k in n]}
    )
    a = a.assign(
        ok=np.where(flags, "Yes", "No"), rooms=np.where(rooms > 2, "3+", rooms.astype(str))
    )
    b = pd.DataFrame({"ok": flags, "zip": n, "N ": n * 1.0, "town": a["Town"].str.upper() + " "})
    with warnings.catch_warnings(action="ignore"):
        result = fs.compare(a, hold(b.assign(rooms=np.minimum(rooms, 2))), random_state=0)
    assert result.columns["pvalue"].lt(0.5).to_dict() == {**dict.fromkeys(a, False), "rooms": True}


def test_a_file_with_no_header_matches_by_position(read):
    result = fs.compare(read("x,y\n1.5,2\n3,4\n"), read("1.5,2\n3,4\n"), random_state=0)
    assert set(result.columns.index) == {"x", "y"}


def test_a_parquet_file_is_refused_by_its_header(read, monkeypatch):
    content = saved(pd.DataFrame({"x": np.zeros(3 * 10**6)}).to_parquet)
    monkeypatch.setattr("fourierswarm._limits.memory", lambda: 10**6)
    with pytest.raises(ValueError, match="3,000,000 rows and 1 columns would take"):
        read(content)


@given(st.lists(st.text("=+-@ a'\",\t\r\n1", min_size=1), min_size=1, max_size=5))
def test_no_written_cell_starts_a_formula(cells):
    written = list(csv.reader(io.StringIO(as_csv(pd.DataFrame({"=x": cells})), newline="")))
    for (cell,), original in zip(written, ["=x", *cells], strict=True):
        assert cell in (original, f"'{original}")
        assert not cell.lstrip().startswith(tuple("=+-@")) or not cell.strip()[1:].strip("1")


def test_whole_numbers_with_gaps_are_written_whole():
    frame = pd.DataFrame({"grams": [3750, None], "mm": [39.5, 40], "far": [1e300, np.inf]})
    assert as_csv(frame) == "grams,mm,far\n3750,39.5,1e+300\n,40.0,inf\n"
