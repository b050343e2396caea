import signal

import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits
from sklearn.svm import SVC

import fourierswarm as fs
from fourierswarm import storage
from fourierswarm.generators import training
from fourierswarm.nn.exact import KERNELS

SMALL = {"width": 4, "batch_size": 16, "n_particles": 16, "random_state": 0}


def pixels(images):
    return images.reshape(len(images), -1) / 255


def test_the_default_makes_new_digits_of_every_kind(digits):
    model = fs.ImageGenerator(n_steps=900, batch_size=128, random_state=0).fit(digits)
    samples = model.sample(800)
    classifier = SVC().fit(pixels(digits), load_digits().target)
    assert np.bincount(classifier.predict(pixels(samples)), minlength=10).min() > 0.06 * 800
    result = fs.evaluate_images(digits, samples, encoder=pixels, random_state=0)
    assert result.generated.precision > 0.85
    assert result.generated.recall > 0.5
    assert result.generated.copies < 0.01


def test_it_draws_the_digit_that_is_asked_for(digits):
    labels = load_digits().target
    model = fs.ImageGenerator(n_steps=700, batch_size=128, random_state=0).fit(digits, labels)
    classifier = SVC().fit(pixels(digits), labels)
    shown = [classifier.predict(pixels(model.sample(100, label=digit))) for digit in range(10)]
    assert np.mean(shown == np.arange(10)[:, None]) > 0.95


@pytest.mark.parametrize(
    "options",
    [
        {"encoder": "none"},
        {"encoder": "none", "kernel": "mixture"},
        {"preset": "paper", "encoder_steps": 1},
    ],
)
def test_the_mmd_alone_teaches_a_generator(digits, options):
    def error(n_steps):
        model = fs.ImageGenerator(
            n_steps=n_steps, width=16, learning_rate=2e-3, random_state=0, **options
        )
        return np.abs(model.fit(digits).sample(500).mean(axis=0) - digits.mean(axis=0)).mean()

    assert error(250) < error(1) / 3


@pytest.mark.parametrize("options", [{}, {"preset": "paper"}])
def test_the_particles_move_during_training(digits, options):
    seen = []

    def watch(model):
        if model.progress_.step >= 8:
            seen.append(model.kernel_.frequencies)

    fs.ImageGenerator(n_steps=10, **SMALL, **options).fit(digits, callback=watch)
    assert not np.array_equal(seen[0], seen[1])


def interrupt_at(step):
    def callback(model):
        if model.progress_.step == step:
            signal.raise_signal(signal.SIGINT)

    return callback


@pytest.mark.parametrize(
    ("options", "step"),
    [({}, 3), ({}, 7), ({"preset": "paper"}, 4)]
    + [
        ({"kernel": kernel, "encoder": encoder}, 8)
        for kernel in KERNELS
        for encoder in ("frozen", "adversarial", "none")
    ],
)
def test_a_resumed_run_equals_an_unbroken_one(digits, tmp_path, options, step):
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    unbroken = fs.ImageGenerator(n_steps=10, **SMALL, **options).fit(digits, checkpoint=whole)
    with pytest.raises(KeyboardInterrupt):
        fs.ImageGenerator(n_steps=10, **SMALL, **options).fit(
            digits, checkpoint=broken, callback=interrupt_at(step)
        )
    assert fs.load(broken).progress_.step == step
    fs.ImageGenerator().fit(digits, checkpoint=broken, resume=True)
    np.testing.assert_equal(storage.read(broken).arrays, storage.read(whole).arrays)
    np.testing.assert_array_equal(fs.load(broken).sample(5), unbroken.sample(5))


def test_the_clock_sets_checkpoints_and_what_is_left(digits, tmp_path, monkeypatch):
    now, saved_steps = [0.0], set()
    monkeypatch.setattr(training, "monotonic", lambda: now[0])

    def take_five_seconds(model):
        now[0] += 5
        if (tmp_path / "model").exists():
            saved_steps.add(fs.load(tmp_path / "model").progress_.step)
        interrupt_at(14)(model)

    options = {"checkpoint": tmp_path / "model", "callback": take_five_seconds}
    with pytest.raises(KeyboardInterrupt):
        fs.ImageGenerator(max_minutes=2, **SMALL).fit(digits, **options)
    assert sorted(saved_steps) == [4, 8, 12]
    now[0] += 1000  # time away does not count
    assert fs.ImageGenerator().fit(digits, resume=True, **options).progress_.seconds == 120


def test_a_nan_stops_the_run_and_keeps_the_last_good_checkpoint(digits, tmp_path, monkeypatch):
    def poison(model):
        if model.progress_.step == 8:
            next(model._trainer.generator.parameters()).data.fill_(torch.nan)

    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(FloatingPointError, match="NaN"):
        fs.ImageGenerator(n_steps=10, **SMALL).fit(
            digits, checkpoint=tmp_path / "model", callback=poison
        )
    assert fs.load(tmp_path / "model").progress_.step == 7


def test_a_diverging_run_says_so(digits):
    with pytest.raises(FloatingPointError, match=r"NaN at step .* lower learning rate"):
        fs.ImageGenerator(n_steps=30, learning_rate=1e30, **SMALL).fit(digits)


@pytest.mark.parametrize("encoder", ["frozen", "adversarial"])
@pytest.mark.parametrize("shape", [(1, 1), (5, 13), (9, 9, 1), (3, 20, 17), (33, 64, 3), (6, 6, 4)])
def test_samples_are_shaped_as_the_input(rng, encoder, shape):
    images = rng.integers(256, size=(6, *shape), dtype=np.uint8)
    samples = fs.ImageGenerator(n_steps=4, encoder=encoder, **SMALL).fit(images).sample(300)
    assert (samples.shape, samples.dtype) == ((300, *shape), np.uint8)


def test_training_leaves_the_global_generator_alone(digits):
    before = torch.get_rng_state()
    fs.ImageGenerator(n_steps=4, **SMALL).fit(digits)
    assert torch.equal(torch.get_rng_state(), before)


def test_resuming_refuses_other_pictures_or_settings_and_takes_a_new_budget(digits, tmp_path):
    options = {"checkpoint": tmp_path / "model", "resume": True}
    fs.ImageGenerator(n_steps=4, **SMALL).fit(digits, checkpoint=tmp_path / "model")
    with pytest.raises(ValueError, match="other pictures"):
        fs.ImageGenerator().fit(digits[1:], **options)
    with pytest.raises(ValueError, match="kernel='mixture': it has 'learned'"):
        fs.ImageGenerator(kernel="mixture").fit(digits, **options)
    assert fs.ImageGenerator(n_steps=9).fit(digits, **options).progress_.step == 9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_minutes": 0}, "max_minutes must be"),
        ({"kernel": "rbf"}, "kernel must be one of"),
        ({"device": "abacus"}, "cannot use the device"),
    ],
)
def test_bad_settings_name_their_fault(digits, options, message):
    with pytest.raises(ValueError, match=message):
        fs.ImageGenerator(**options).fit(digits)


def test_sampling_needs_training():
    with pytest.raises(ValueError, match="call fit first"):
        fs.ImageGenerator().sample(1)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_model_from_a_gpu_loads_on_a_cpu(digits, tmp_path, preset):
    model = fs.ImageGenerator(n_steps=10, preset=preset, device="cuda", **SMALL)
    model.fit(digits, checkpoint=tmp_path / "model")
    np.testing.assert_allclose(
        fs.load(tmp_path / "model").sample(4), model.sample(4).astype(int), atol=3
    )
