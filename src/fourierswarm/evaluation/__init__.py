"""Scores for generated data."""
