"""Random weights for a ResNet-18, and the network as a textbook writes it."""

import torch
from torch.nn import functional


def random_resnet_weights(seed=0):
    """A ResNet-18's tensors, under their usual names."""
    generator, weights = torch.Generator().manual_seed(seed), {}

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
        yield x
