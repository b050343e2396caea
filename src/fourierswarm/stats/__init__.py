"""Textbook statistics, each written once."""
