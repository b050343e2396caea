"""What is taken out of a series before its changes are sought: skew, a season and spikes."""

import numpy as np
from scipy import fft
from scipy.ndimage import maximum_filter, median_filter
from scipy.optimize import minimize_scalar
from scipy.special import boxcox


def stabilised(y: np.ndarray) -> np.ndarray:
    """Z-scores, after the Box-Cox transform (none, root or log) that evens out the moves best."""
    y = y / np.abs(y).max()
    if y.min() > 0:
        y = y / np.exp(np.log(y).mean())  # the Jacobians are then equal
        transforms = [boxcox(y, power) for power in (1, 0.5, 0)]
        deviances = [2 * len(y) * np.log(np.abs(np.diff(each)).mean()) for each in transforms]
        y = transforms[np.argmin(np.add(deviances, [0, 10, 10]))]  # it must be clearly better
    return (y - y.mean()) / y.std()


def season(y: np.ndarray, n_columns: int) -> np.ndarray:
    """The sum of the sinusoids that stand out of the spectrum; zero if there are none.

    They are fitted to the differences, in which trends and steps are small.
    """
    rest, total = np.diff(y) - np.diff(y).mean(), np.zeros(len(y))
    periods: list[float] = []
    while len(periods) < 16 and (frequency := _spectral_line(rest, n_columns)):
        wave = np.exp(2j * np.pi * frequency * np.arange(len(y)))
        waves = np.c_[wave.real, wave.imag]
        fitted = waves @ np.linalg.lstsq(np.diff(waves, axis=0), rest, rcond=1e-2)[0]
        rest, total = rest - np.diff(fitted), total + fitted
        periods.append(1 / frequency)
    if periods and max(periods) > 25:  # a day of hours may well have two levels
        # Slow switches between two levels are changes, however regular. A sine scores 0.90.
        is_high = total > (total.min() + total.max()) / 2
        if np.corrcoef(total, is_high)[0, 1] > 0.935:
            return np.zeros(len(y))
    return total


def _spectral_line(x: np.ndarray, n_columns: int) -> float | None:
    """The lowest frequency whose power is far above that of its neighbours, if there is one."""
    if len(x) < 24:
        return None
    size = 2 * fft.next_fast_len(len(x))
    power = np.abs(fft.rfft(x, size)) ** 2
    ratios = power / (median_filter(power, 41, mode="mirror") + 1e-9 * len(x))
    ratios[: 4 * size // len(x)] = 0  # a season comes at least four times
    # Noise seldom passes this bound in any column. Side lobes are no lines.
    is_line = (ratios > 4 * np.log(len(x) * n_columns) + 5) & (power == maximum_filter(power, 13))
    if not is_line.any():
        return None

    def weakness(place: float) -> float:
        return -abs(x @ np.exp(-2j * np.pi * place / size * np.arange(len(x))))

    peak = is_line.argmax()
    return minimize_scalar(weakness, bounds=(peak - 1, peak + 1), options={"xatol": 1e-3}).x / size


def despiked(y: np.ndarray) -> np.ndarray:
    """Hampel's filter: excursions of up to three values are clipped, and steps are kept."""
    middle, moves = median_filter(y, 7, mode="nearest"), np.abs(np.diff(y))
    reach = 3 * moves.sum() / max(np.count_nonzero(moves), 1)  # a rare flag is no spike
    return np.clip(y, middle - reach, middle + reach)
