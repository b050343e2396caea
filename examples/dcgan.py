"""Train a plain DCGAN generator with no discriminator: python dcgan.py PICTURES, of 32 × 32."""

import sys
import time

import torch
from torch import nn
from torch.utils.data import DataLoader

import fourierswarm as fs


def train(images, seconds=300, rate=0.01):
    layers = [nn.Linear(32, 128 * 4 * 4), nn.Unflatten(1, (128, 4, 4))]
    for before, after in [(128, 64), (64, 32), (32, 3)]:
        layers += [nn.BatchNorm2d(before), nn.ReLU(), nn.ConvTranspose2d(before, after, 4, 2, 1)]
    generator = nn.Sequential(*layers, nn.Tanh()).to(memory_format=torch.channels_last)
    optimiser = torch.optim.Adam(generator.parameters(), betas=(0.7, 0.99))
    loss = fs.nn.ImageMMDLoss()
    # The loss remembers real pictures, so a small batch of them is enough.
    loader = DataLoader(torch.tensor(images).permute(0, 3, 1, 2), batch_size=4, shuffle=True)
    end = time.monotonic() + seconds
    while True:
        for real in loader:
            if (left := (end - time.monotonic()) / seconds) <= 0:
                return generator
            optimiser.param_groups[0]["lr"] = rate * min(2 * left, 1)
            optimiser.zero_grad()
            loss(generator(torch.randn(24, 32)), real / 127.5 - 1).backward()
            optimiser.step()


if __name__ == "__main__":
    torch.save(train(fs.read_images(sys.argv[1], size=32)).state_dict(), "dcgan.pt")
