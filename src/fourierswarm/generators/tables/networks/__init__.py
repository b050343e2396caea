"""The networks that draw encoded rows, and their corrections."""
