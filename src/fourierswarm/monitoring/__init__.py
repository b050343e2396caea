"""Data over time: a monitor for a stream of batches, and change points in one long table."""
