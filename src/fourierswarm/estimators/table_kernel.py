"""A learned kernel that takes raw rows."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fourierswarm import _load, records, storage
from fourierswarm.columns.frames import TableLike, as_frame
from fourierswarm.core.kernel import ParticleKernel
from fourierswarm.estimators.encoding.encoder import TableEncoder


@records.record("table kernel")
class TableKernel(ParticleKernel):
    """An estimator's kernel. It takes the columns of training, by name or else by position.

    Its `frequencies` are those of the columns as its `encoder` gives them.
    """

    _fields = (*ParticleKernel._fields, "encoder")

    def __init__(self, frequencies: ArrayLike, encoder: TableEncoder, *, history: ArrayLike = ()):
        super().__init__(frequencies, history=history)
        self.encoder = encoder

    def __reduce__(self) -> tuple[Any, ...]:
        return _load.unpickle, (storage.to_bytes(self._contents()), None)

    def _rows(self, x: TableLike, name: str, min_rows: int = 1) -> np.ndarray:
        frame, width = as_frame(x, name), len(self.encoder.columns)
        if frame.shape[1] != width:
            raise ValueError(
                f"mismatched widths: {name} has {frame.shape[1]} columns, expected {width}"
            )
        if frame.columns.isin(self.encoder.names or ()).any():
            frame = self.encoder.aligned(frame)
        return super()._rows(self.encoder.encode(frame), name, min_rows)

    def _contents(self) -> storage.Saved:
        return records.to_saved("TableKernel", self)
