"""Generators trained on the MMD, against particles that hunt for what they still get wrong."""

from fourierswarm._extras import require

require("torch", "torch", "Training or sampling a generator")
