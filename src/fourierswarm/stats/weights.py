"""Weighted samples."""


def effective_rows(total: float, squares: float) -> float:
    """Kish's effective sample size, from the sum of the weights and the sum of their squares."""
    return float(total**2 / squares) if squares else 0.0
