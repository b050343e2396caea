"""Migrations from formats 1 and 2, and from old pickles. Nothing else knows their layouts."""
