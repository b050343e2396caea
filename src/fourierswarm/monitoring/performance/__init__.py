"""The performance of the user's own model: estimated without labels, and observed with them."""
