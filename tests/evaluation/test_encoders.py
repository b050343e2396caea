import json
import pickle
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from sklearn.datasets import load_sample_images

from fourierswarm.evaluation import encoders

transformers = pytest.importorskip("transformers")
TINY = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
VISION = TINY | {"image_size": 8, "patch_size": 4}


@pytest.fixture
def pictures(rng):
    return rng.integers(256, size=(3, 8, 8, 3), dtype=np.uint8)


def saved(model, folder, pictures):
    """The encoder of a saved model, and the pixels as that model's processor would scale them."""
    model.eval().save_pretrained(folder)
    scaling = {"image_mean": [0.1, 0.2, 0.3], "image_std": [0.5] * 3}
    (folder / "preprocessor_config.json").write_text(json.dumps(scaling))
    scaled = (pictures / 255 - scaling["image_mean"]) / 0.5
    return encoders.hub_encoder(str(folder)), torch.tensor(scaled).float().permute(0, 3, 1, 2)


@torch.no_grad()
def test_a_vit_classifiers_features_are_those_that_its_head_reads(tmp_path, pictures):
    model = transformers.ViTForImageClassification(transformers.ViTConfig(**VISION))
    encoder, pixels = saved(model, tmp_path, pictures)
    features = torch.tensor(encoder.encode(pictures)[0]).float()
    torch.testing.assert_close(model.classifier(features), model(pixels).logits)


@torch.no_grad()
def test_clips_features_are_its_picture_embeddings(tmp_path, pictures):
    config = transformers.CLIPConfig(text_config=TINY, vision_config=VISION, projection_dim=4)
    encoder, pixels = saved(model := transformers.CLIPModel(config), tmp_path, pictures)
    features = torch.tensor(encoder.encode(pictures)[0]).float()
    expected = model(torch.zeros(1, 2, dtype=int), pixels).image_embeds
    torch.testing.assert_close(features / features.norm(dim=1, keepdim=True), expected)


class Touches:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


def test_a_file_of_inception_weights_runs_no_code(tmp_path, monkeypatch):
    def like_torch_fidelity(name, outputs, weights):
        model = torch.nn.Linear(1, 1)
        model.load_state_dict(torch.load(weights, weights_only=False))
        return model

    module = SimpleNamespace(FeatureExtractorInceptionV3=like_torch_fidelity)
    monkeypatch.setitem(sys.modules, "torch_fidelity.feature_extractor_inceptionv3", module)
    monkeypatch.setattr(encoders, "require", lambda *_: None)
    monkeypatch.chdir(tmp_path)
    torch.save(torch.nn.Linear(1, 1).state_dict(), "sound.pth")
    assert encoders.inception_2015_encoder("sound.pth").name.startswith("Inception")
    Path("code.pth").write_bytes(pickle.dumps(Touches(), protocol=2))
    with pytest.raises(ValueError, match="does not hold"):
        encoders.inception_2015_encoder("code.pth")
    assert not Path("ran").exists()


def test_a_masked_autoencoder_sees_whole_pictures(tmp_path, pictures):
    encoder, _ = saved(
        transformers.ViTMAEModel(transformers.ViTMAEConfig(**VISION)), tmp_path, pictures
    )
    np.testing.assert_allclose(encoder.encode(pictures)[0], encoder.encode(pictures)[0], atol=1e-5)


def test_inception_gives_what_torchvision_does():
    """The figures are from torchvision 0.29's own network, on scikit-learn's two photographs."""
    from huggingface_hub import try_to_load_from_cache

    model = encoders.INCEPTION
    if not try_to_load_from_cache(model.name, "model.safetensors", revision=model.revision):
        pytest.skip(f"needs the weights of {model.name} in the hub's cache")
    features, logits = encoders.inception_encoder().encode(np.array(load_sample_images().images))
    assert features.mean(axis=1) == pytest.approx([0.309, 0.319], abs=0.005)
    largest = np.take_along_axis(logits, np.array([[442, 497, 698], [599, 998, 996]]), axis=1)
    np.testing.assert_allclose(largest, [[8.13, 7.93, 5.73], [8.70, 6.13, 5.20]], atol=0.1)
