"""Columns and targets as the numbers that a kernel machine sees."""
