import json
import os
import signal
from itertools import pairwise

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from typer.testing import CliRunner

import fourierswarm as fs
from fourierswarm.cli import app
from fourierswarm.data import sampling
from fourierswarm.io import chunks, streams

QUICK = {"max_particles": 48, "n_permutations": 199}


@pytest.fixture(scope="module")
def client():
    on_loopback = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=50, **on_loopback) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture(autouse=True)
def _a_small_sample(monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE_ROWS", 100)


def table(rng, n, shift=0.0):
    return pd.DataFrame({"x": rng.normal(shift, 1, n), "y": rng.random(n)})


def spread(frame, through=lambda part: part):
    """In uneven partitions, of which the first and a middle one are empty."""
    cuts = [0, 0, 3, len(frame) // 4, len(frame) // 4, len(frame)]
    parts = [dask.delayed(through)(frame[a:b]) for a, b in pairwise(cuts)]
    return dd.from_delayed(parts, meta=frame[:0])


def test_embed_equals_the_one_machine_result(client, rng):
    frame = table(rng, 5000)
    kernel = fs.random_kernel(frame, 32, random_state=0)
    array = da.from_array(frame.to_numpy(), chunks=((0, 7, 4000, 993), (1, 1)))
    for data in (spread(frame), array):
        np.testing.assert_allclose(kernel.embed(data), kernel.embed(frame), atol=1e-7)
    with pytest.raises(ValueError, match="no rows"):
        kernel.embed(array[:0])


def test_compare_gives_the_result_of_the_same_parts_read_here(client, rng):
    """So the level that test_streaming.py measures holds on a cluster too."""
    a, b = table(rng, 3000), table(rng, 4000, 0.15)  # far too small a shift for 100 sampled rows

    def local(frame):
        parts = [part.compute(scheduler="synchronous") for part in spread(frame).to_delayed()]
        return chunks.ChunkedTable(parts.copy, lambda part: [part])

    there, here = (fs.compare(f(a), f(b), random_state=0, **QUICK) for f in (spread, local))
    assert there.pvalue == here.pvalue <= 0.05
    pd.testing.assert_frame_equal(there.columns, here.columns)


def test_a_dask_array_meets_one_in_memory(client, rng):
    a = da.from_array(rng.normal(size=(3000, 2)), chunks=(700, 1))
    result = fs.compare(a, rng.normal([0, 0.2], size=(3000, 2)), random_state=0, **QUICK)
    assert (result.reject, result.n_rows, result.columns.index[0]) == (True, (3000, 3000), 1)
    with pytest.raises(ValueError, match="groups and time need both tables in memory"):
        fs.compare(a, a, time=True)


def test_the_command_gives_one_answer_with_a_scheduler_or_without(
    client, rng, tmp_path, monkeypatch
):
    monkeypatch.setattr(chunks, "LARGE_ROWS", 1000)
    monkeypatch.setattr(chunks, "LARGE_BYTES", 1000)
    monkeypatch.setattr(streams, "BLOCK_CHARACTERS", 2**15)
    table(rng, 3000).to_csv(tmp_path / "a.csv", index=False)
    table(rng, 3000, 0.05).to_parquet(tmp_path / "b.parquet", row_group_size=1000)
    command = ["compare", str(tmp_path / "a.csv"), str(tmp_path / "b.parquet"), "--json"]
    alone = CliRunner().invoke(app, command)
    before = client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)
    together = CliRunner().invoke(app, [*command, "--scheduler", client.scheduler.address])
    assert client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) > before + 10
    assert json.loads(together.stdout) == json.loads(alone.stdout)


def test_a_worker_killed_midway_changes_nothing(client, rng, tmp_path):
    a, b = table(rng, 3000), table(rng, 4000, 0.05)

    def die_in_the_second_pass(part):
        if len(part) > 1000:
            with (tmp_path / "visits").open("a") as file:
                file.write("x")
            if (tmp_path / "visits").read_text() == "xx":
                os.kill(os.getpid(), signal.SIGKILL)
        return part

    calm, stormy = (
        fs.compare(spread(a), other, random_state=0, **QUICK)
        for other in (spread(b), spread(b, die_in_the_second_pass))
    )
    assert (tmp_path / "visits").read_text() == "xxx"
    assert (stormy.pvalue, stormy.effect) == (calm.pvalue, calm.effect)
    pd.testing.assert_frame_equal(stormy.columns, calm.columns)


def test_labels_gaps_and_dates_go_through_partitions(client, rng):
    def side(share):
        towns = rng.choice(["Oslo", "Lima", None], 4000, p=[share, 0.9 - share, 0.1])
        days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(99, size=4000), "D")
        return dd.from_pandas(table(rng, 4000).assign(town=towns, day=days), npartitions=3)

    with pytest.warns(fs.Notice, match="'day' is set aside"):
        result = fs.compare(side(0.4), side(0.47), random_state=0, **QUICK)
    assert result.columns.index[result.columns.pvalue <= 0.05].tolist() == ["town"]
