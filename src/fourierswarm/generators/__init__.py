"""Generators that lower the MMD to their training data, while the particles raise it."""

from fourierswarm._extras import require

require("torch", "torch", "Training or sampling a generator")
