import numpy as np
import pytest
import safetensors.torch
import torch
from PIL import Image
from sklearn.datasets import load_sample_images
from torch.nn import functional

import fourierswarm as fs
from fourierswarm import storage
from fourierswarm.evaluation.scores import frechet
from fourierswarm.generators.images import convolutions, pretrained, resnet
from fourierswarm.generators.images.refiner import Refiner
from tests.generators.test_image import interrupt_at

TINY = {"width": 4, "batch_size": 4, "n_particles": 8, "latent_size": 8, "random_state": 0}


def random_resnet_weights():
    """A ResNet-18's tensors, under their usual names."""
    generator, weights = torch.Generator().manual_seed(0), {}

    def add(convolution, norm, before, after, size):
        normal = torch.randn(after, before, size, size, generator=generator)
        weights[f"{convolution}.weight"] = normal / (size * before**0.5)
        for part, least in {"weight": 0.7, "bias": -0.2, "running_mean": -0.2}.items():
            weights[f"{norm}.{part}"] = least + 0.5 * torch.rand(after, generator=generator)
        weights[f"{norm}.running_var"] = 0.5 + torch.rand(after, generator=generator)

    add("conv1", "bn1", 3, 64, 7)
    for stage, (before, after) in enumerate([(64, 64), (64, 128), (128, 256), (256, 512)], 1):
        for block, inputs in enumerate([before, after]):
            name = f"layer{stage}.{block}"
            add(f"{name}.conv1", f"{name}.bn1", inputs, after, 3)
            add(f"{name}.conv2", f"{name}.bn2", after, after, 3)
            if inputs != after:
                add(f"{name}.downsample.0", f"{name}.downsample.1", inputs, after, 1)
    return weights


def textbook_resnet(weights, pixels):
    def layer(x, convolution, norm, stride=1):
        weight = weights[f"{convolution}.weight"]
        x = functional.conv2d(x, weight, stride=stride, padding=weight.shape[-1] // 2)
        parts = ("running_mean", "running_var", "weight", "bias")
        return functional.batch_norm(x, *(weights[f"{norm}.{part}"] for part in parts))

    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]).view(2, 3, 1, 1)
    x = layer(((pixels + 1) / 2 - mean) / std, "conv1", "bn1", 2).relu()
    x = functional.max_pool2d(x, 3, 2, 1)
    for stage in (1, 2, 3, 4):
        for name in (f"layer{stage}.0", f"layer{stage}.1"):
            halves = f"{name}.downsample.0.weight" in weights
            inner = layer(x, f"{name}.conv1", f"{name}.bn1", 1 + halves).relu()
            x = layer(x, f"{name}.downsample.0", f"{name}.downsample.1", 2) if halves else x
            x = (x + layer(inner, f"{name}.conv2", f"{name}.bn2")).relu()
        yield x.flatten(2).mT


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    folder = tmp_path_factory.mktemp("weights")
    safetensors.torch.save_file(random_resnet_weights(), folder / "model.safetensors")
    return folder


@pytest.fixture(scope="module")
def photographs():
    """Tiles of 24 × 24 from scikit-learn's two photographs: 150 of a temple, 150 of a flower."""
    tiles = [np.asarray(Image.fromarray(each).reduce(2)) for each in load_sample_images().images]
    rng = np.random.default_rng(0)
    corners = rng.integers([186, 296], size=(150, 2))
    return np.array([each[i : i + 24, j : j + 24] for each in tiles for i, j in corners])


@pytest.fixture
def hub(monkeypatch):
    """A hub with an empty cache. It serves `hub.file`, or fails while that is None."""

    class Hub:
        file = cached = None
        n_requests = 0

        def download(self, model, name):
            assert (model, name) == ("timm/resnet18.a1_in1k", "model.safetensors")
            self.n_requests += 1
            if self.file is None:
                raise ConnectionError("no route")
            self.cached = str(self.file)
            return self.cached

    hub = Hub()
    monkeypatch.setattr("huggingface_hub.hf_hub_download", hub.download)
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: hub.cached)
    return hub


@pytest.mark.parametrize("side", [2, 4, 8])
def test_the_small_convolutions_equal_torchs(rng, side):
    maps, weight, bias = (
        torch.tensor(rng.normal(size=shape)) for shape in [(2, 3, side, side), (5, 3, 3, 3), 5]
    )
    for stride, kind in enumerate(
        [convolutions.WinogradConvolution, convolutions.StridedConvolution], 1
    ):
        found = kind(weight, bias, side)(maps.flatten(2).permute(2, 0, 1))
        expected = functional.conv2d(maps, weight, bias, stride, padding=1)
        torch.testing.assert_close(found.permute(1, 2, 0), expected.flatten(2))


def test_the_network_is_a_resnet_18_and_its_gradient_tends_to_the_exact_one(rng, monkeypatch):
    monkeypatch.setattr(resnet, "_GATE_WIDTH", 0.0)
    weights = random_resnet_weights()
    pixels = torch.tensor(rng.uniform(-1, 1, (2, 3, 64, 64)), dtype=torch.float32).requires_grad_()
    found, expected = resnet.ResNet18(weights)(pixels), list(textbook_resnet(weights, pixels))
    for ours, theirs in zip(found, expected, strict=True):
        assert (ours - theirs).norm() < 1e-3 * theirs.norm()
    (ours,), (theirs,) = (
        torch.autograd.grad(maps[-1].square().sum(), pixels) for maps in (found, expected)
    )
    assert (ours - theirs).norm() < 0.05 * theirs.norm()


def test_the_refiner_cannot_draw_a_grid_of_two_pixels():
    refiner, draft = Refiner((1, 9, 12), code_size=2, width=2), torch.zeros(1, 1, 9, 12)
    refiner.exit.bias.data = torch.tensor([4.0, 0, -1, 1])  # one value for each pixel of a block
    pixels = refiner(draft, torch.zeros(1, 2), torch.zeros(1, *refiner.noise_shape))
    torch.testing.assert_close(pixels, torch.ones_like(draft))


def test_training_in_the_real_network_closes_the_gap_on_cifar_10(shared_data):
    try:
        weights = safetensors.torch.load_file(pretrained.weights_by_name())
    except pretrained.WeightsUnavailableError:
        pytest.skip(f"needs the weights of {pretrained.MODEL}")

    def features(images):
        pixels = torch.tensor(images).permute(0, 3, 1, 2) / 127.5 - 1
        stages = textbook_resnet(weights, functional.interpolate(pixels, 64, mode="bilinear"))
        return list(stages)[2].flatten(0, 1).double().numpy()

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


def test_every_depth_has_particles_that_move(photographs, weights):
    seen = []

    def watch(model):
        seen.append([depth.mmd2.frequencies.clone() for depth in model._trainer.depths])

    model = fs.ImageGenerator(n_steps=3, encoder_weights=weights, **TINY)
    model.fit(photographs, callback=watch)
    assert [cloud.shape[1] for cloud in seen[-1]] == [75, 64, 128, 256, 512]
    assert all((a != b).any(dim=1).all() for a, b in zip(*seen[-2:], strict=True))
    assert model.kernel_.frequencies.shape == (8, 512)


@pytest.mark.parametrize("shape", [(1, 1), (5, 13), (3, 20, 17), (41, 64, 3), (6, 6, 4)])
def test_samples_are_shaped_as_the_input(rng, weights, shape):
    images = rng.integers(256, size=(2, *shape), dtype=np.uint8)
    model = fs.ImageGenerator(n_steps=2, encoder_weights=weights, **TINY).fit(images)
    assert (model.sample(3).shape, model.sample(3).dtype) == ((3, *shape), np.uint8)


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


def test_without_the_weights_it_says_so_and_trains_the_auto_encoder(photographs, hub):
    with pytest.warns(fs.Notice) as notices:
        fallback = fs.ImageGenerator(n_steps=4, **TINY).fit(photographs)
    assert "goes on without them" in str(notices[-1].message)
    frozen = fs.ImageGenerator(n_steps=4, encoder="frozen", **TINY).fit(photographs)
    np.testing.assert_array_equal(fallback.sample(3), frozen.sample(3))
    with pytest.warns(fs.Notice), pytest.raises(OSError, match="could not be downloaded"):
        fs.ImageGenerator(encoder="pretrained").fit(photographs)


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
