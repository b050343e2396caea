import gzip
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import kstest

import fourierswarm as fs
from benchmarks import studies
from fourierswarm.data import sampling
from fourierswarm.io import chunks, streams

pytestmark = pytest.mark.filterwarnings("ignore::fourierswarm.Notice")
QUICK = {"max_particles": 48, "n_permutations": 199, "random_state": 0}


@pytest.fixture(autouse=True)
def _small_is_large(monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE_ROWS", 100)
    monkeypatch.setattr(streams, "BLOCK_CHARACTERS", 2**16)
    monkeypatch.setattr(chunks, "LARGE_ROWS", 1000)
    monkeypatch.setattr(chunks, "LARGE_BYTES", 1000)


def table(rng, n=8000, shift=0.0):
    return pd.DataFrame(
        {
            "x": rng.normal(shift, 1, n).round(4),
            "code": rng.choice(["007", "8", 'two\nlines, "quoted"'], n),
            "gappy": np.where(rng.random(n) < 0.1, np.nan, rng.integers(50, size=n)),
            "row": np.arange(n),
        }
    )


def write(frame, path):
    if path.suffix == ".parquet":
        frame.to_parquet(path, row_group_size=3000)
    elif path.suffix:
        text = "A title\r\n" + frame.to_csv(sep=";", decimal=",", index=False, na_rep="n/a")
        path.write_bytes((gzip.compress if path.suffix == ".gz" else bytes)(text.encode()))
    else:
        path.mkdir()
        for place, rows in enumerate([slice(0), slice(10), slice(10, None)]):
            frame[rows].to_parquet(path / f"{place}.parquet")
    return path


def streamed(data):
    return replace(chunks.open_table(data), frame=None)


@pytest.mark.parametrize("names", [("a.csv", "b"), ("a.parquet", "b.csv.gz")])
def test_rows_outside_the_sample_reveal_a_change_that_it_hides(rng, tmp_path, names):
    a, b = table(rng), table(rng, 12_000, shift=0.1)
    paths = write(a, tmp_path / names[0]), write(b, tmp_path / names[1])
    result = fs.compare(*paths, examples=5, **QUICK)
    assert fs.compare(a[:100], b[:100], **QUICK).pvalue > 0.05
    assert (result.pvalue, result.n_rows) == (pytest.approx(0.005, abs=0.006), (8000, 12_000))
    assert result.columns.index[result.columns.pvalue <= 0.05].tolist() == ["x"]
    assert result.set_aside == {"row": "row identifiers"}
    np.testing.assert_allclose(result.typical_b.x, b.x.iloc[result.typical_b.index])


def test_the_p_value_is_uniform_for_sorted_tables_of_unequal_sizes(rng):
    def pvalue():
        a, b = (streamed(np.sort(rng.lognormal(size=(n, 1)), axis=0)) for n in (2500, 6000))
        return fs.compare(a, b, **QUICK | {"random_state": rng}).pvalue

    assert kstest([pvalue() for _ in range(40)], "uniform").pvalue > 0.01


def test_weights_are_read_from_every_chunk(rng):
    a, b = studies.tilted(rng, 8000, tilt=0.5)
    alike, apart = (
        fs.compare(streamed(a), streamed(b.assign(y=b.y + shift)), weights="w", **QUICK)
        for shift in (0, 0.15)
    )
    assert (alike.reject, apart.culprits) == (False, ["y"])
    assert alike.n_effective == pytest.approx((8000 / np.exp(0.25), 8000), rel=0.04)
    a.loc[7000, "w"] = np.nan
    with pytest.raises(ValueError, match="weight in row 7001 of a"):
        fs.compare(streamed(a), streamed(b), weights="w", **QUICK)


def test_adjusting_uses_the_sample_and_says_so(rng):
    a, b = map(streamed, studies.cohorts(rng, 3000, shift=1.5))
    result = fs.compare(a, b, adjust=["age", "sex"], **QUICK)
    assert result.culprits == ["pressure"]
    assert result.notes[-1] == "to adjust, a random 200 of the 6,000 rows are compared"


def test_a_fault_in_a_late_block_names_its_line(rng, tmp_path):
    frame = table(rng).drop(columns="code").astype({"x": object})
    frame.loc[7000, "x"] = "oops"
    frame.to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(ValueError, match=r"a\.csv: .*line 7002 has 'oops'"):
        fs.compare(tmp_path / "a.csv", table(rng), **QUICK)


def test_dependent_neighbours_are_noticed_although_the_sample_has_none(rng):
    a, b = (streamed(np.convolve(rng.normal(size=9000), np.ones(3))) for _ in range(2))
    assert "depend on each other, so a random" in fs.compare(a, b, **QUICK).notes[-1]


@pytest.mark.parametrize("value", [1e9, np.nan, 3.5])
def test_what_only_the_rows_outside_the_sample_have_is_seen(rng, value):
    a, b = (pd.DataFrame({"x": rng.random(20_000), "fixed": 3.0}) for _ in "ab")
    name = "fixed" if value == 3.5 else "x"
    b.loc[::500, name] = value
    result = fs.compare(streamed(a), streamed(b), **QUICK)
    assert result.reject
    assert result.columns.index[0] == name
