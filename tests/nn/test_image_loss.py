import pytest
import torch

import fourierswarm as fs
from fourierswarm.nn import resnet
from tests.nn.resnets import random_resnet_weights, textbook_resnet


@pytest.fixture
def sides(rng):
    generated, real = torch.tensor(rng.uniform(-1, 1, (2, 6, 3, 12, 12))).float()
    return (generated / 2).requires_grad_(), real


@pytest.fixture
def loss(weights):
    return fs.nn.ImageMMDLoss(16, encoder_weights=weights, random_state=0)


def test_the_network_is_a_resnet_18_and_its_gradient_tends_to_the_exact_one(rng):
    weights = random_resnet_weights()
    pixels = torch.tensor(rng.uniform(-1, 1, (2, 3, 64, 64)), dtype=torch.float32).requires_grad_()
    sharp = resnet.surrogate_relu(torch.zeros(sum(resnet.RELU_CHANNELS)))
    found, expected = (
        resnet.ResNet18(weights)(pixels, sharp),
        list(textbook_resnet(weights, pixels)),
    )
    for ours, theirs in zip(found, expected, strict=True):
        assert (ours - theirs).norm() < 1e-5 * theirs.norm()
    (ours,), (theirs,) = (
        torch.autograd.grad(maps[-1].square().sum(), pixels) for maps in (found, expected)
    )
    assert (ours - theirs).norm() < 0.05 * theirs.norm()


@pytest.mark.parametrize("channels", [1, 4])
def test_it_teaches_a_generator_every_channel_with_transparency_too(loss, channels):
    torch.manual_seed(0)
    wanted = torch.tensor([0.6, -0.6, 0.6, 0.6])[:channels, None, None]
    colour = torch.zeros(channels, 1, 1, requires_grad=True)
    optimiser = torch.optim.Adam([colour], 0.05, betas=(0.5, 0.99))
    for _ in range(25):
        generated, real = 0.2 * torch.randn(2, 6, channels, 8, 8)
        optimiser.zero_grad()
        loss(generated + colour, real + wanted).backward()
        optimiser.step()
    torch.testing.assert_close(colour.detach(), wanted, atol=0.3, rtol=0)


def test_its_state_is_small_and_goes_on_in_a_fresh_module(loss, weights, sides):
    loss(*sides)
    assert list(loss.parameters()) == []
    assert sum(each.numel() for each in loss.state_dict().values()) < 1.2e6  # the network has 11e6
    values = []
    for seed in range(2):
        fresh = fs.nn.ImageMMDLoss(16, encoder_weights=weights, random_state=seed)
        fresh.load_state_dict(loss.state_dict())
        values.append([fresh(*sides).item() for _ in range(2)])
    assert values[0] == values[1]


def test_autocast_changes_the_loss_little_and_keeps_its_gradient(loss, sides):
    loss(sides[0], torch.rand(64, 3, 12, 12, generator=torch.manual_seed(0)) * 2 - 1)
    exact = loss.eval()(*sides)
    with torch.autocast("cpu"):
        rounded = loss(*sides)
    assert rounded.item() == pytest.approx(exact.item(), rel=0.1)
    gradients = [torch.autograd.grad(each, sides[0])[0].flatten() for each in (exact, rounded)]
    assert torch.cosine_similarity(*gradients, dim=0) > 0.9


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16])
def test_it_trains_after_validation_and_a_change_of_dtype(loss, sides, dtype):
    with torch.inference_mode():
        loss.eval()(*sides)
    loss.train().to(dtype)(*(side.to(dtype) for side in sides)).backward()
    assert sides[0].grad.isfinite().all()
    assert sides[0].grad.any()


def test_validation_leaves_the_training_pictures_in_memory(loss, sides):
    loss(*sides)
    before = loss.eval()(*sides)
    loss(sides[0], -sides[1].abs())
    assert loss(*sides) == before


def test_bad_pictures_name_their_fault(loss, sides):
    generated, real = sides
    for pair, message in [
        ((generated, 255 * real.abs()), r"floats in \[-1, 1\]"),
        ((generated, real.byte()), "torch.uint8"),
        ((generated.movedim(1, 3), real.movedim(1, 3)), r"\(n, channels, height, width\)"),
        ((generated[:, :, :8], real), "must match"),
    ]:
        with pytest.raises(ValueError, match=message):
            loss(*pair)
