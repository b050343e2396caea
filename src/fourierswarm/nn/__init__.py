"""Torch modules: the learned kernel as a loss for any model."""

from fourierswarm._extras import require

require("torch", "torch", "fourierswarm.nn")

from fourierswarm.nn.image_loss import ImageMMDLoss  # noqa: E402
from fourierswarm.nn.loss import MMDLoss  # noqa: E402

__all__ = ["ImageMMDLoss", "MMDLoss"]
