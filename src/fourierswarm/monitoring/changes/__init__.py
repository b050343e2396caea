"""Change points in one long table."""
