"""Weights that make a sample stand for a target population."""
