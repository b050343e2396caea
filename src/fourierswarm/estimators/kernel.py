"""A learned kernel that takes raw rows."""

from typing import Any

import numpy as np
import pandas as pd

from fourierswarm import storage
from fourierswarm.columns.frames import as_frame
from fourierswarm.core.kernel import ParticleKernel
from fourierswarm.data.schema import Schema


class TableKernel(ParticleKernel):
    """An estimator's kernel. It takes the columns of training, in their order, and encodes them.

    Its `frequencies` are those of the encoded columns.
    """

    def __init__(self, frequencies: Any, schema: Schema, *, history: Any = ()) -> None:
        super().__init__(frequencies, history=history)
        self._schema = schema

    def _rows(self, x: Any, name: str, min_rows: int = 1) -> np.ndarray:
        frame: pd.DataFrame = as_frame(x, name)
        if frame.shape[1] != len(self._schema.columns):
            raise ValueError(
                f"mismatched widths: {name} has {frame.shape[1]} columns, "
                f"expected {len(self._schema.columns)}"
            )
        return super()._rows(self._schema.encode(frame), name, min_rows)

    def _saved(self) -> storage.Saved:
        return storage.Saved(
            "TableKernel", super()._saved().arrays, {"schema": self._schema.described()}
        )

    @classmethod
    def _restore(cls, saved: storage.Saved) -> "TableKernel":
        schema = Schema.restored(saved.metadata["schema"])
        return cls(saved.arrays["frequencies"], schema, history=saved.arrays["history"])
