"""The generator of tables."""
