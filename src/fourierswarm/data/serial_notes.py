"""Notes on serial dependence."""

import numpy as np

from fourierswarm.data.encoder import Encoded
from fourierswarm.stats import serial

_MAX_SERIES_CELLS = 2**24
_MAX_COLUMNS = 200
_CHECKED_ROWS = 16_384


def dependence_notes(runs: list[Encoded]) -> list[str]:
    """A note, if neighbours look alike in any of these runs of consecutive rows."""
    # The start of a long run shows a short memory, and a stride through it shows a slow drift.
    strided = [(run, len(run) // _CHECKED_ROWS + 1) for run in runs if len(run) > _CHECKED_ROWS]
    for run, stride in [(run[:_CHECKED_ROWS], 1) for run in runs] + strided:
        series, columns = _series(run[::stride])
        if run.width and (found := serial.find_dependence(series)):
            encoder = run.encoder
            name = encoder.columns[encoder.owners[encoder.sources[columns[found.column]]]].name
            length = stride * found.length
            what = "neighbours" if length == 1 else f"stretches of {length:,} rows"
            text = (
                f"the rows look serially dependent ({what} correlate {found.correlation:.2f} in "
                f"column {name!r}). Unless they are merely sorted, this causes false alarms: "
                "give time or groups"
            )
            return [text]
    return []


def _series(rows: Encoded) -> tuple[np.ndarray, np.ndarray]:
    """Evenly spaced columns of the rows' matrix, and their numbers."""
    columns = np.arange(0, rows.width, rows.width // _MAX_COLUMNS + 1)
    return rows[: _MAX_SERIES_CELLS // max(rows.width, 1)].matrix[:, columns], columns
