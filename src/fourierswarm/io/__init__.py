"""Files to frames and pictures, whole or in chunks, and back."""
