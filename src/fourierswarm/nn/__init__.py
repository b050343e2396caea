"""Torch modules: the learned kernel as a loss for any model."""

from fourierswarm._extras import require

require("torch", "torch", "fourierswarm.nn")

from fourierswarm.nn.loss import MMDLoss  # noqa: E402

__all__ = ["MMDLoss"]
