"""From a difference to its columns, and to words."""
