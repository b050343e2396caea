"""A model's predictions as the table that the ``predict`` command writes."""

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from fourierswarm.estimators.base import ParticleEstimator
from fourierswarm.io.chunks import open_table


def prediction_table(
    model: ParticleEstimator, frame: pd.DataFrame, coverage: float | None
) -> pd.DataFrame:
    """A row for each row of `frame`, whose columns are matched by name."""
    x = open_table(
        model.kernel_.encoder.aligned(frame, notes=[])
    )  # unlike a frame, it may be empty
    if is_classifier(model):
        probabilities = model.predict_proba(x)
        columns = {"prediction": model.classes_[probabilities.argmax(axis=1)]}
        columns |= zip(
            (f"probability_{name}" for name in model.classes_), probabilities.T, strict=True
        )
    else:
        parts = dict(zip(("prediction", "std"), model.predict(x, return_std=True), strict=True))
        if coverage is not None:
            parts["lower"], parts["upper"] = np.moveaxis(model.predict_interval(x, coverage), -1, 0)
        parts = {name: np.atleast_2d(part.T) for name, part in parts.items()}
        n_targets = len(parts["prediction"])
        endings = [f"_{place}" for place in range(n_targets)] if n_targets > 1 else [""]
        columns = {
            name + end: part[place]
            for place, end in enumerate(endings)
            for name, part in parts.items()
        }
    if model.knows_ranges:
        columns["outside_range"] = model.outside_range(x)
    return pd.DataFrame(columns)
