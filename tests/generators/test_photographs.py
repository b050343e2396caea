import shutil

import numpy as np
import pytest
import safetensors.torch
import torch
from PIL import Image
from sklearn.datasets import load_sample_images
from torch.nn import functional

import fourierswarm as fs
from fourierswarm import _downloads, storage
from fourierswarm.evaluation.scores import frechet
from fourierswarm.generators.images.decoder import Decoder
from fourierswarm.generators.muon import orthogonalised
from fourierswarm.nn import image_loss, resnet
from tests.generators.test_image import interrupt_at
from tests.nn.resnets import random_resnet_weights, textbook_resnet
from tests.nn.test_devices import LikeMps
from tests.test_storage import FIXTURES

TINY = {"width": 4, "batch_size": 4, "n_particles": 8, "latent_size": 8, "random_state": 0}


@pytest.fixture(scope="module")
def photographs():
    """Tiles of 24 × 24 from scikit-learn's two photographs: 150 of a temple, 150 of a flower."""
    tiles = [np.asarray(Image.fromarray(each).reduce(2)) for each in load_sample_images().images]
    rng = np.random.default_rng(0)
    corners = rng.integers([186, 296], size=(150, 2))
    return np.array([each[i : i + 24, j : j + 24] for each in tiles for i, j in corners])


@pytest.fixture
def hub(monkeypatch, weights):
    """A hub with an empty cache. It serves `hub.file`, or fails while that is None."""

    class Hub:
        file = cached = None
        n_requests = 0

        def download(self, model, name, revision):
            assert (model, name, len(revision)) == (
                "timm/resnet18.a1_in1k",
                "model.safetensors",
                40,
            )
            self.n_requests += 1
            if self.file is None:
                raise ConnectionError("no route")
            self.cached = str(self.file)
            return self.cached

    hub, known = Hub(), {"model.safetensors": _downloads.checksum(weights / "model.safetensors")}
    monkeypatch.setattr(resnet, "MODEL", resnet.MODEL._replace(checksums=known))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", hub.download)
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, **__: hub.cached)
    return hub


def test_the_decoder_cannot_draw_a_grid_of_two_pixels():
    decoder, draft = Decoder((1, 9, 12), code_size=2, width=2), torch.zeros(1, 1, 9, 12)
    decoder.exit.bias.data = torch.tensor([8.0, 0, -2, 2])  # one value for each pixel of a block
    pixels = decoder(draft, torch.zeros(1, 2), torch.zeros(1, *decoder.blocks.noise_shape))
    torch.testing.assert_close(pixels, torch.ones_like(draft))


@pytest.mark.parametrize("shape", [(6, 20), (20, 6)])
def test_muon_keeps_singular_vectors_and_evens_out_their_values(rng, shape):
    left, _, right = np.linalg.svd(rng.normal(size=shape), full_matrices=False)
    found = orthogonalised(torch.tensor(left * np.geomspace(30, 1, 6) @ right)).numpy()
    np.testing.assert_allclose(left.T @ found @ right.T, np.eye(6), atol=0.35)


def test_training_in_the_real_network_closes_the_gap_on_cifar_10(shared_data):
    try:
        weights = safetensors.torch.load_file(resnet.weights_file(None))
    except OSError:
        pytest.skip(f"needs the weights of {resnet.MODEL.name}")

    def features(images):
        pixels = torch.tensor(images).permute(0, 3, 1, 2) / 127.5 - 1
        stages = textbook_resnet(weights, functional.interpolate(pixels, 64, mode="bilinear"))
        return list(stages)[2].movedim(1, 3).flatten(0, 2).double().numpy()

    images = fs.read_images(shared_data / "cifar10_sample.npz")
    settings = {"width": 32, "batch_size": 8, "n_particles": 64, "random_state": 0}
    start, end = (fs.ImageGenerator(n_steps=n, **settings).fit(images) for n in (10, 200))
    real = features(images[:200])
    before, after = (frechet(features(model.sample(200)), real) for model in (start, end))
    assert after < 0.65 * before


def test_each_label_keeps_its_own_colours(photographs, weights):
    labels = np.repeat(["temple", "flower"], 150)
    model = fs.ImageGenerator(n_steps=21, encoder_weights=weights, **TINY).fit(photographs, labels)
    for label in ("temple", "flower"):
        made, own = model.sample(500, label=label), photographs[labels == label]
        np.testing.assert_allclose(made.mean(axis=(0, 1, 2)), own.mean(axis=(0, 1, 2)), atol=20)


@pytest.mark.parametrize(("kernel", "step"), [("learned", 1), ("learned", 9), ("mixture", 9)])
def test_a_resumed_run_equals_an_unbroken_one(photographs, weights, tmp_path, kernel, step):
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    settings = {"n_steps": 12, "kernel": kernel, "encoder_weights": weights, **TINY}
    fs.ImageGenerator(**settings).fit(photographs, checkpoint=whole)
    with pytest.raises(KeyboardInterrupt):
        fs.ImageGenerator(**settings).fit(
            photographs, checkpoint=broken, callback=interrupt_at(step)
        )
    assert fs.load(broken).sample(2).shape == (2, 24, 24, 3)
    fs.ImageGenerator(encoder_weights=weights).fit(photographs, checkpoint=broken, resume=True)
    np.testing.assert_equal(storage.read(broken).arrays, storage.read(whole).arrays)


def test_a_resumed_run_remembers_the_same_pictures_once_the_memory_is_full(
    photographs, weights, tmp_path, monkeypatch
):
    monkeypatch.setattr(image_loss, "MEMORY_SIZE", 128)
    monkeypatch.setattr("fourierswarm.generators.images.photographs._STEPS_PER_BLOCK", 2)
    settings, path = {"n_steps": 7, "encoder_weights": weights, **TINY}, tmp_path / "model"
    unbroken = fs.ImageGenerator(**settings).fit(photographs[:64])
    with pytest.raises(KeyboardInterrupt):
        fs.ImageGenerator(**settings).fit(
            photographs[:64], checkpoint=path, callback=interrupt_at(6)
        )
    resumed = fs.ImageGenerator(**settings).fit(photographs[:64], checkpoint=path, resume=True)
    np.testing.assert_array_equal(resumed.kernel_.frequencies, unbroken.kernel_.frequencies)


def test_resuming_refuses_other_weights(photographs, weights, tmp_path):
    path = tmp_path / "model"
    fs.ImageGenerator(n_steps=2, encoder_weights=weights, **TINY).fit(
        photographs[:8], checkpoint=path
    )
    safetensors.torch.save_file(random_resnet_weights(1), tmp_path / "model.safetensors")
    model = fs.ImageGenerator(n_steps=3, encoder_weights=tmp_path)
    with pytest.raises(ValueError, match="other weights"):
        model.fit(photographs[:8], checkpoint=path, resume=True)


def test_the_mmd_moves_every_cloud_and_the_modes(photographs, weights):
    seen = []

    def watch(model):
        clouds = [term.mmd2.frequencies.clone() for term in model._trainer.loss.terms]
        seen.append([*clouds, model._trainer.offsets[:1].detach().clone()])

    model = fs.ImageGenerator(n_steps=3, encoder_weights=weights, **TINY)
    model.fit(photographs[:20], callback=watch)
    assert [each.shape[1] for each in seen[-1]] == [75, 64, 128, 256, 512, 768, 192, 8]
    assert all((a != b).any(dim=1).all() for a, b in zip(*seen[-2:], strict=True))
    assert model.kernel_.frequencies.shape == (8, 512)


def test_a_large_size_is_trained_at_and_kept_on_resuming(photographs, weights, tmp_path):
    for number, picture in enumerate(photographs[:5]):
        Image.fromarray(picture).resize((300, 200)).save(tmp_path / f"{number}.png")
    options = {"checkpoint": tmp_path / ".model"}
    with pytest.warns(fs.Notice, match="scaled down to 128 × 85"):
        fs.ImageGenerator(n_steps=1, size=128, encoder_weights=weights, **TINY).fit(
            tmp_path, **options
        )
    resumed = fs.ImageGenerator(n_steps=2, encoder_weights=weights)
    with pytest.warns(fs.Notice, match="scaled down to 128 × 85"):
        assert resumed.fit(tmp_path, resume=True, **options).sample(1).shape == (1, 85, 128, 3)


def test_a_size_that_mps_cannot_pool_trains_there(photographs, weights):
    model = fs.ImageGenerator(n_steps=2, encoder_weights=weights, device="mps", **TINY)
    with LikeMps():
        assert model.fit(photographs[:8, :20, :13]).sample(1).shape == (1, 20, 13, 3)


def test_a_checkpoint_of_format_2_goes_on_from_its_weights(weights, tmp_path):
    """Release 18a6ddb made the fixtures. Never make them again."""
    path = shutil.copy(FIXTURES / "photograph-checkpoint-2.safetensors", tmp_path)
    made = np.load(FIXTURES / "photograph-checkpoint-2.npz")
    np.testing.assert_allclose(fs.load(path).sample(8), made["samples"].astype(int), atol=1)
    np.testing.assert_allclose(fs.load(path).kernel_.frequencies, made["frequencies"])
    before = storage.read(path).arrays["module/generator.middle.weight"]
    fs.ImageGenerator(encoder_weights=weights).fit(made["pictures"], checkpoint=path, resume=True)
    after = storage.read(path).arrays["module/generator.middle.weight"]
    assert 0 < np.linalg.norm(after - before) < 0.1 * np.linalg.norm(before)
    assert fs.load(path).progress_.step == 8
    assert np.abs(fs.load(path).sample(8) - made["samples"].astype(int)).mean() < 5


@pytest.mark.parametrize("shape", [(1, 1), (5, 13), (3, 20, 17), (41, 64, 3), (6, 6, 4)])
def test_samples_are_shaped_as_the_input(rng, weights, shape):
    images = rng.integers(256, size=(6, *shape), dtype=np.uint8)
    model = fs.ImageGenerator(n_steps=2, encoder_weights=weights, **TINY).fit(images)
    assert (model.sample(3).shape, model.sample(3).dtype) == ((3, *shape), np.uint8)


def test_no_mode_or_axis_of_a_small_set_is_one_picture(rng, weights, tmp_path):
    images = rng.integers(100, 156, size=(12, 16, 16, 3), dtype=np.uint8)
    images[0] = rng.integers(256, size=images[0].shape)  # it would have the first axis to itself
    repeated = np.concatenate([images, images[[0] * 60]])  # and its copies, a mode
    model = fs.ImageGenerator(n_steps=8, encoder_weights=weights, **TINY)
    model.fit(repeated, checkpoint=tmp_path / "model")
    arrays = storage.read(tmp_path / "model").arrays
    mean, axes, spreads = (
        arrays[f"module/coder.pixels.{k}"] for k in ("mean", "axes", "deviations")
    )
    modes = (arrays["module/mixture.means"][:, : len(axes)] * spreads) @ axes + mean
    parts = np.vstack([axes[axes.any(axis=1)], modes])
    assert np.abs(np.corrcoef(images[0].transpose(2, 0, 1).ravel(), parts)[0, 1:]).max() < 0.85
    with pytest.raises(ValueError, match=r"at least 5 different pictures.*there are 4"):
        model.fit(images[[0, 1, 2, 3] * 5])


def test_the_weights_download_once_and_sampling_never_needs_them(
    photographs, weights, hub, tmp_path, recwarn
):
    hub.file = weights / "model.safetensors"
    for _ in range(2):
        model = fs.ImageGenerator(n_steps=2, **TINY).fit(photographs, checkpoint=tmp_path / "model")
    (notice,) = (each for each in recwarn if each.category is fs.Notice)
    assert "downloading timm/resnet18.a1_in1k" in str(notice.message)
    hub.file = hub.cached = None
    np.testing.assert_array_equal(fs.load(tmp_path / "model").sample(3), model.sample(3))
    assert hub.n_requests == 1
    with pytest.warns(fs.Notice), pytest.raises(OSError, match="--encoder-weights"):
        fs.ImageGenerator(n_steps=4).fit(photographs, checkpoint=tmp_path / "model", resume=True)


def test_without_the_weights_training_stops_with_the_cure(photographs, hub):
    with pytest.warns(fs.Notice), pytest.raises(OSError, match=r"downloaded.*--encoder-weights"):
        fs.ImageGenerator(n_steps=4, **TINY).fit(photographs)


def test_a_download_with_another_checksum_is_refused(photographs, hub, tmp_path):
    hub.cached = str(tmp_path / "model.safetensors")
    safetensors.torch.save_file(random_resnet_weights(1), hub.cached)
    with pytest.raises(OSError, match="does not match its known checksum: delete"):
        fs.ImageGenerator(n_steps=4, **TINY).fit(photographs)


def test_digits_and_the_paper_preset_download_nothing(digits, photographs, hub):
    for images in (digits, np.kron(digits[:50] > 127, np.full((4, 4), 255, np.uint8))):
        fs.ImageGenerator(n_steps=1, **TINY).fit(images)
    fs.ImageGenerator(n_steps=1, preset="paper", **TINY).fit(photographs)
    assert hub.n_requests == 0


def test_bad_weights_name_their_fault(photographs, tmp_path):
    def fit(**settings):
        fs.ImageGenerator(n_steps=1, encoder_weights=tmp_path, **settings).fit(photographs)

    with pytest.raises(FileNotFoundError, match=r"model.safetensors: no such file"):
        fit()
    with pytest.raises(ValueError, match="no use with encoder='frozen'"):
        fit(encoder="frozen")
    for content in (b"cut", safetensors.torch.save({"conv1.weight": torch.ones(2)})):
        (tmp_path / "model.safetensors").write_bytes(content)
        with pytest.raises(ValueError, match="does not hold the weights of a ResNet-18"):
            fit()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_model_from_a_gpu_loads_on_a_cpu(photographs, weights, tmp_path):
    model = fs.ImageGenerator(n_steps=5, encoder_weights=weights, device="cuda", **TINY)
    model.fit(photographs, checkpoint=tmp_path / "model")
    np.testing.assert_allclose(
        fs.load(tmp_path / "model").sample(4), model.sample(4).astype(int), atol=3
    )
