"""A learned kernel that takes raw rows."""

from dataclasses import asdict

import numpy as np
from numpy.typing import ArrayLike

from fourierswarm import _compat, storage
from fourierswarm.columns.frames import TableLike, as_frame
from fourierswarm.core.kernel import ParticleKernel
from fourierswarm.estimators.encoding.column_encoders import restored
from fourierswarm.estimators.encoding.encoder import TableEncoder
from fourierswarm.estimators.parts import Shape, check_array


class TableKernel(ParticleKernel):
    """An estimator's kernel. It takes the columns of training, by name or else by position.

    Its `frequencies` are those of the columns as its `encoder` gives them.
    """

    def __init__(self, frequencies: ArrayLike, encoder: TableEncoder, *, history: ArrayLike = ()):
        super().__init__(frequencies, history=history)
        self.encoder = encoder

    def _rows(self, x: TableLike, name: str, min_rows: int = 1) -> np.ndarray:
        frame, width = as_frame(x, name), len(self.encoder.columns)
        if frame.shape[1] != width:
            raise ValueError(
                f"mismatched widths: {name} has {frame.shape[1]} columns, expected {width}"
            )
        if frame.columns.isin(self.encoder.names or ()).any():
            frame = self.encoder.aligned(frame)
        return super()._rows(self.encoder.encode(frame), name, min_rows)

    def _saved(self) -> storage.Saved:
        columns = list(map(asdict, self.encoder.columns))
        metadata = {"schema": columns, "names": self.encoder.names, "na": list(self.encoder.na)}
        return storage.Saved("TableKernel", super()._saved().arrays, metadata)

    @classmethod
    def _restore(cls, saved: storage.Saved) -> "TableKernel":
        columns = list(map(restored, saved.metadata["schema"]))
        encoder = TableEncoder(columns, saved.metadata.get("names"), saved.metadata.get("na", ()))
        if encoder.names is not None and len(encoder.names) != len(columns):
            raise ValueError(f"it has {len(encoder.names)} names for {len(columns)} columns")
        frequencies, lengths = saved.arrays["frequencies"], {"width": encoder.width}
        check_array("frequencies", frequencies, Shape("particles width"), lengths)
        if not np.any(frequencies, axis=1).all():
            raise ValueError("some of its frequencies are blank")
        return cls(frequencies, encoder, history=saved.arrays["history"])

    def __setstate__(self, fields: dict[str, object]) -> None:
        vars(self).update(_compat.with_current_names("TableKernel", fields))
