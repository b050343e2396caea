"""What was written against a release, or saved by it, keeps working.

Commit 11d9bcb made the fixtures that end in 1, and 18a6ddb those in 2. Never make them again.
"""

import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import torch

import fourierswarm as fs
from tests.public_surface import surface
from tests.test_storage import FIXTURES

# The changelog has the upgrade step for each.
NEW_DEFAULTS = [
    "fourierswarm.evaluate_images(n=1000)",
    "fourierswarm.nn.MMDLoss.__init__(base='multiscale')",
    "fourierswarm.nn.MMDLoss.__init__(n_particles=512)",
]


@pytest.mark.parametrize("release", [1, 2])
def test_every_public_name_argument_field_and_flag_is_still_there(release):
    released = (FIXTURES / f"public-surface-{release}.txt").read_text().splitlines()
    assert sorted(set(released) - set(surface())) == NEW_DEFAULTS


@pytest.mark.parametrize("stage", ["warm-up", "mmd", "paper"])
def test_its_unfinished_picture_checkpoints_resume(digits, tmp_path, stage):
    path = shutil.copy(FIXTURES / f"image-checkpoint-{stage}-1.safetensors", tmp_path)
    before = fs.load(path)
    after = fs.ImageGenerator().fit(digits[:100], checkpoint=path, resume=True)
    assert before.progress_.step < after.progress_.step == 10
    assert after.progress_.history[: before.progress_.step] == before.progress_.history
    released = np.load(FIXTURES / "image-checkpoint-samples-1.npz")[stage]  # once it had finished
    assert abs(fs.load(path).sample(200).mean() - released.mean()) < 3


def test_its_unfinished_table_checkpoint_resumes(tmp_path):
    path = shutil.copy(FIXTURES / "table-checkpoint-1.safetensors", tmp_path)
    table = pd.DataFrame({"x": np.arange(40) % 13 / 4, "kind": ["a", "b"] * 20})
    assert fs.load(path).progress_.step == 6
    model = fs.TableGenerator().fit(table, checkpoint=path, resume=True)
    assert model.progress_.step == 12
    assert set(model.sample(50).kind) == {"a", "b"}


def test_the_state_of_its_loss_loads_and_gives_the_same_value():
    state = safetensors.torch.load_file(FIXTURES / "loss-state-1.safetensors")
    generated, real, value = (state.pop(name) for name in ("generated", "real", "value"))
    loss = fs.nn.MMDLoss(8)
    loss.load_state_dict(state)
    torch.testing.assert_close(loss(generated, real), value)


def test_its_regressor_says_that_it_has_no_intervals_and_can_be_saved_again(tmp_path):
    rows = pd.read_csv(FIXTURES / "rows-1.csv")
    x = rows[["size", "town", "day"]]
    fs.load(FIXTURES / "regressor-1.safetensors").save(tmp_path / "model")
    model = fs.load(tmp_path / "model")
    np.testing.assert_allclose(model.predict(x, return_std=True), rows[["mean", "std"]].T)
    with pytest.raises(ValueError, match=r"earlier version.*fit it again"):
        model.predict_interval(x)


def test_its_pickled_estimators_open():
    rows = pd.read_csv(FIXTURES / "rows-1.csv")
    x = rows[["size", "town", "day"]]
    classifier, regressor, features = pickle.loads((FIXTURES / "estimators-1.pickle").read_bytes())
    np.testing.assert_allclose(classifier.predict_proba(x)[:, 0], rows.probability)
    np.testing.assert_allclose(regressor.predict(x), rows["mean"])
    np.testing.assert_allclose(features.transform(x)[:, 0], rows.feature)
