from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy

import fourierswarm as fs
from fourierswarm import storage

FIXTURES = Path(__file__).parent / "fixtures"


def test_a_kernel_comes_back_whole(rng, tmp_path):
    x = rng.standard_normal((40, 3))
    kernel = fs.learn_kernel(x, x[:, 0] > 0, 8, n_steps=4, random_state=0)
    kernel.save(tmp_path / "kernel")
    loaded = fs.load(tmp_path / "kernel")
    np.testing.assert_array_equal(loaded.frequencies, kernel.frequencies)
    np.testing.assert_array_equal(loaded.history, kernel.history)


def test_files_of_format_1_still_open():
    kernel = fs.load(FIXTURES / "kernel-1.safetensors")
    assert kernel.frequencies.tolist() == [[1, 2], [3, 4]]
    assert kernel.history.tolist() == [0.5]
    samples = fs.load(FIXTURES / "image-generator-1.safetensors").sample(4, random_state=0)
    np.testing.assert_allclose(
        samples, np.load(FIXTURES / "image-generator-1.npy").astype(int), atol=1
    )


@pytest.mark.parametrize("kind", ["labelled", "photograph"])
def test_the_image_generators_of_format_2_still_open(kind):
    model = fs.load(FIXTURES / f"{kind}-generator-2.safetensors")
    assert model.labels_ == ["even", "odd"]
    expected = np.load(FIXTURES / "generators-2.npz")[kind].astype(int)
    np.testing.assert_allclose(model.sample(4, label="odd"), expected, atol=1)


def test_a_monitor_of_format_2_still_opens_and_goes_on():
    monitor = fs.load(FIXTURES / "monitor-2.safetensors")
    assert monitor.history["batch_id"].tolist() == ["first", "second", "third"]
    assert monitor.history["culprits"].tolist() == ["", "size", ""]
    batch = pd.read_csv(FIXTURES / "monitor-2.csv")  # with the score that it got when saved
    score = batch.pop("score")[0]
    check = monitor.update(batch)
    assert check.score == pytest.approx(score, rel=1e-3)
    assert (check.alarm, check.culprits, check.since) == (True, ["size"], 4)


def test_the_table_models_of_format_1_still_open():
    rows = pd.read_csv(FIXTURES / "rows-1.csv")  # with what each model gave when it was saved
    x, kinds = (
        rows[["size", "town", "day"]],
        ("classifier", "regressor", "features", "table-kernel"),
    )
    classifier, regressor, features, kernel = (
        fs.load(FIXTURES / f"{k}-1.safetensors") for k in kinds
    )
    assert classifier.classes_.tolist() == ["large", "small"]
    np.testing.assert_allclose(classifier.predict_proba(x)[:, 0], rows.probability)
    np.testing.assert_allclose(regressor.predict(x, return_std=True), rows[["mean", "std"]].T)
    np.testing.assert_allclose(features.transform(x)[:, 0], rows.feature)
    np.testing.assert_allclose(kernel.features(x)[:, 0], rows.feature)
    saved = pd.read_csv(FIXTURES / "table-generator-1.csv")
    made = fs.load(FIXTURES / "table-generator-1.safetensors").sample(len(saved))
    pd.testing.assert_frame_equal(made, saved, check_dtype=False, atol=0.011)


def test_any_changed_byte_of_a_new_file_is_noticed_or_harmless(rng, tmp_path):
    kernel = fs.ParticleKernel(rng.standard_normal((3, 2)), history=[0.5])
    kernel.save(path := tmp_path / "kernel")
    content, n_refused = path.read_bytes(), 0
    for place in range(len(content)):
        path.write_bytes(content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :])
        try:
            assert fs.load(path).frequencies.tolist() == kernel.frequencies.tolist()
        except ValueError:
            n_refused += 1
    assert n_refused == len(content)


def test_nan_in_a_file_of_format_1_is_refused(tmp_path):
    content = (FIXTURES / "regressor-1.safetensors").read_bytes()
    (tmp_path / "model").write_bytes(content[:-64] + b"\xff" * 64)
    with pytest.raises(ValueError, match=r"damaged.*NaN"):
        fs.load(tmp_path / "model")


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"a,b\n1,2\n",
        (FIXTURES / "kernel-1.safetensors").read_bytes()[:-4],
        safetensors.numpy.save({"weights": np.ones(2)}),
    ],
)
def test_foreign_and_cut_files_are_refused(tmp_path, content):
    (tmp_path / "model").write_bytes(content)
    with pytest.raises(ValueError, match="not a fourierswarm model, or it is cut short"):
        fs.load(tmp_path / "model")


@pytest.mark.parametrize(
    ("version", "kind", "message"),
    [
        (99, "ParticleKernel", "format 99.*upgrade"),
        (1, "load", "unknown kind"),
        (1, "ParticleKernel", "damaged"),
    ],
)
def test_newer_and_incomplete_files_are_refused(tmp_path, monkeypatch, version, kind, message):
    with monkeypatch.context() as patch:
        patch.setattr(storage, "FORMAT_VERSION", version)
        storage.write(tmp_path / "model", storage.Saved(kind, {"other": np.ones(1)}, {}))
    with pytest.raises(ValueError, match=message):
        fs.load(tmp_path / "model")
