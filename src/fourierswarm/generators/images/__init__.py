"""The generator of pictures."""
