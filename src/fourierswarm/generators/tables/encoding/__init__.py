"""A table as codes and positions, and back."""
