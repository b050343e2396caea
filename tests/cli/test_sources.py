"""Every use and every command takes the sources that `read_table` takes."""

import json
import sqlite3
from contextlib import closing

import fsspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import fourierswarm as fs
from tests.cli.test_commands import run

pytestmark = pytest.mark.filterwarnings("ignore::fourierswarm.Notice")

URL = "memory://bucket/days/*.csv"


@pytest.fixture
def table(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(rng.normal(size=(300, 2)).round(3), columns=["x", "y"])
    frame[:100].to_csv(URL.replace("*", "a"), index=False)
    frame[100:].to_csv(URL.replace("*", "b"), index=False)
    with closing(sqlite3.connect("shop.db")) as connection:
        frame.to_sql("orders", connection, index=False)
    yield frame
    fsspec.filesystem("memory").store.clear()


def once(frame):
    return pa.table(frame).to_reader(70)


def test_the_uses_read_a_stream_once(table):
    assert fs.compare(once(table), URL, random_state=0).n_rows == (300, 300)
    assert fs.Monitor(random_state=0).fit(once(table)).update(once(table[:50])).n_rows == 50
    shifted = table.assign(x=table.x + 5 * (table.index >= 200))
    assert fs.find_changes(once(shifted), random_state=0).position.tolist() == [200]
    model = fs.ParticleRegressor(8, n_steps=0, random_state=0).fit(once(table), "y")
    np.testing.assert_allclose(model.predict(once(table)), model.predict(table[["x"]]))
    assert model.score(once(table), "y") == pytest.approx(model.score(table[["x"]], table.y))


def test_the_commands_take_a_url_and_a_database(table):
    assert json.loads(run("compare", URL, "shop.db#orders", "--json").stdout)["n_rows"] == [300] * 2
    run("changes", URL)
    run("fit", URL, "--target", "y")
    assert len(run("predict", "model.safetensors", "shop.db#orders").stdout.splitlines()) == 301
    run("monitor", "init", "shop.db", "-o", "state")
    for _ in range(2):  # its contents count once
        run("monitor", "check", "state", URL)
    assert len(fs.load("state").history) == 1
