"""A test in three steps: fit features, sum them by block, and judge the sums."""
