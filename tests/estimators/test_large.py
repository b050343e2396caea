import dask.array as da
import numpy as np
import pandas as pd
import pytest

import fourierswarm as fs
from fourierswarm.estimators.rows import training_set
from fourierswarm.io import chunks, streams
from tests.cli.test_commands import run
from tests.test_cluster import client, spread  # noqa: F401

SMALL = {"n_particles": 16, "n_steps": 5, "random_state": 0}


@pytest.fixture
def rows(rng, monkeypatch):
    monkeypatch.setattr(training_set, "_SAMPLE_ROWS", 300)
    frame = pd.DataFrame({"x": rng.standard_normal(1500), "town": rng.choice(list("abc"), 1500)})
    return frame.assign(y=np.sin(2 * frame.x) + (frame.town == "a") + rng.normal(0, 0.1, 1500))


@pytest.mark.usefixtures("client")
def test_a_fit_on_uneven_partitions_is_the_fit_in_memory(rows):
    x, partitions = rows[["x", "town"]], spread(rows)
    weights = partitions.x.abs()
    local = fs.ParticleRegressor(**SMALL).fit(x, rows.y, rows.x.abs())
    remote = fs.ParticleRegressor(**SMALL).fit(partitions[["x", "town"]], partitions.y, weights)
    lazy = remote.predict_interval(partitions)
    np.testing.assert_allclose(lazy.compute(), local.predict_interval(x), atol=0.01)
    assert local.score(x, rows.y) > 0.95


@pytest.mark.usefixtures("client")
def test_a_class_that_the_sample_lacks_is_kept_from_dask_arrays(rows):
    x, y = rows[["x"]].to_numpy(), np.r_[2, rows.y[1:] > 0.3]
    local = fs.ParticleClassifier(**SMALL, class_weight={1: 3}).fit(x, y)
    remote = fs.ParticleClassifier(**SMALL, class_weight={1: 3})
    remote.fit(da.from_array(x, (700, 1)), da.from_array(y, 700))
    assert remote.classes_.tolist() == [0, 1, 2]
    np.testing.assert_allclose(remote.predict_proba(x), local.predict_proba(x), atol=0.01)


def test_the_commands_stream_a_file_here_and_on_a_cluster(rows, request, tmp_path, monkeypatch):
    address = request.getfixturevalue("client").scheduler.address
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(chunks, "LARGE_BYTES", 1000)
    monkeypatch.setattr(streams, "BLOCK_CHARACTERS", 20_000)
    rows.assign(y=rows.y.where(rows.index != 900)).to_csv("rows.csv", index=False)
    found = []
    for where in ([], ["--scheduler", address]):
        fitted = run(
            "fit", "rows.csv", "--target", "y", "--particles", 16, "--drop-missing", *where
        )
        assert "from 1,499 rows" in fitted.stdout
        run("predict", "model.safetensors", "rows.csv", "--keep", "x", "-o", "out.csv", *where)
        found.append(pd.read_csv("out.csv"))
    pd.testing.assert_frame_equal(*found, atol=0.01)
    np.testing.assert_allclose(found[0].x, rows.x)
    assert np.std(found[0].prediction - rows.y) < 0.15
