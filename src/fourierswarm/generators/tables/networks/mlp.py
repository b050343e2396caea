"""The multilayer perceptron that the parts of the table generator share."""

from torch import nn


def mlp(inputs: int, width: int, outputs: int, depth: int) -> nn.Sequential:
    """`depth` hidden layers. The output starts at zero."""
    layers: list[nn.Module] = []
    for size in [inputs] + [width] * (depth - 1):
        layers += [nn.Linear(size, width), nn.SiLU()]
    last = nn.Linear(width, outputs)
    nn.init.zeros_(last.weight)
    nn.init.zeros_(last.bias)
    return nn.Sequential(*layers, last)
