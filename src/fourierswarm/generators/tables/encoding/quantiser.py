"""The grid on which a column's numbers lie, so that generated ones keep their precision."""

from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from fourierswarm.columns.precision import MAX_DECIMALS, decimal_places
from fourierswarm.records import record


@record("quantiser")
@dataclass(frozen=True)
class Quantiser:
    """A number is ``(origin + step · position) / 10^decimals``; with no `step`, its position."""

    decimals: int = 0
    origin: int = 0
    step: int | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.decimals <= MAX_DECIMALS or (self.step is not None and self.step < 1):
            raise ValueError(f"no grid has {self.decimals} decimals and a step of {self.step}")

    @classmethod
    def fit(cls, numbers: np.ndarray) -> "Quantiser":
        """The coarsest grid that holds all the finite `numbers`."""
        decimals = decimal_places(numbers)
        if decimals is None:
            return cls()
        whole = np.rint(numbers[np.isfinite(numbers)] * 10.0**decimals).astype(np.int64)
        return cls(decimals, int(whole.min()), int(np.gcd.reduce(whole - whole.min())) or 1)

    def to_positions(self, numbers: np.ndarray) -> np.ndarray:
        """The nearest positions on the grid."""
        if self.step is None:
            return numbers
        return np.rint((np.rint(numbers * 10.0**self.decimals) - self.origin) / self.step)

    def to_numbers(self, positions: np.ndarray) -> np.ndarray:
        if self.step is None:
            return positions
        return (self.origin + self.step * np.rint(positions)) / 10.0**self.decimals

    def to_integers(self, positions: np.ndarray, decimals: int = 0) -> list[int]:
        """The numbers times ``10^decimals``, exactly, however large."""
        if self.step is None:
            return [round(Decimal(number).scaleb(decimals)) for number in positions.tolist()]
        whole = (self.origin + self.step * round(position) for position in positions.tolist())
        return [each * 10**decimals // 10**self.decimals for each in whole]

    def to_decimals(self, positions: np.ndarray) -> list[Decimal]:
        style = f".{self.decimals}f" if self.step else ""
        return [Decimal(format(number, style)) for number in self.to_numbers(positions).tolist()]
