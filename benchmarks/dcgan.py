"""The peer for photographs: a small DCGAN (Radford et al. 2016), trained for a given time.

Besides the published recipe, it has what helps short runs: averaged weights, a falling learning
rate, and as an option spectral normalisation with the hinge loss (Miyato et al. 2018).
"""

import copy

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils.parametrizations import spectral_norm

from fourierswarm.generators.images import networks
from fourierswarm.generators.steps import descend, draw, noise, schedule, seeded, update_ema

NOISE_SIZE = 64


def dcgan_samples(images, seconds, clock, *, width, rate, batch_size=32, hinge=False, n=1000):
    """Train on bytes of shape (n, height, width, 3) for `seconds` of `clock`; samples and steps."""
    images, rng = torch.tensor(images).permute(0, 3, 1, 2), np.random.default_rng(0)
    with seeded(0):
        generator = networks.dcgan_decoder(images.shape[1:], NOISE_SIZE, width)
        critic = networks.dcgan_encoder(images.shape[1:], 1, width)
        for network in (generator, critic):
            network.to(memory_format=torch.channels_last)
        if hinge:
            layers = [layer for layer in critic if not isinstance(layer, nn.BatchNorm2d)]
            critic = nn.Sequential(
                *(spectral_norm(each) if hasattr(each, "weight") else each for each in layers)
            )
    average = copy.deepcopy(generator).eval()
    generator_optimiser, critic_optimiser = (
        torch.optim.Adam(network.parameters(), betas=(0.5, 0.99), fused=True)
        for network in (generator, critic)
    )
    penalty = (lambda x: (1 + x).relu()) if hinge else functional.softplus
    began, steps = clock(), 0
    while (fraction := (clock() - began) / seconds) < 1:
        made = generator(noise((batch_size, NOISE_SIZE), rng, "cpu"))
        real = networks.to_pixels(draw(images, batch_size, rng))
        mistakes = penalty(critic(made.detach())).mean() + penalty(-critic(real)).mean()
        descend(critic_optimiser, mistakes, rate * schedule(fraction))
        fooled = critic(made) if hinge else functional.logsigmoid(critic(made))
        descend(generator_optimiser, -fooled.mean(), rate * schedule(fraction))
        steps += 1
        update_ema(average, generator, steps)
    with torch.no_grad():
        samples = networks.to_uint8(average(noise((n, NOISE_SIZE), rng, "cpu")))
    return samples.permute(0, 2, 3, 1).numpy(), steps
