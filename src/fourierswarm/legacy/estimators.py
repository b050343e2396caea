"""The estimators and kernels of earlier formats, in the layout of format 3.

Those held an estimator's attributes as flat arrays, with dots in the names of a tuple's fields.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fourierswarm.columns.spec import ColumnSpec
from fourierswarm.core.kernel import ParticleKernel
from fourierswarm.estimators.classification_model import ClassificationModel
from fourierswarm.estimators.encoding.column_encoders import (
    CategoryEncoder,
    ColumnEncoder,
    NumberEncoder,
    VectorEncoder,
)
from fourierswarm.estimators.encoding.encoder import TableEncoder
from fourierswarm.estimators.encoding.outputs import Standardised
from fourierswarm.estimators.errors.error_scale import ScaleModel
from fourierswarm.estimators.errors.extrapolation import Extrapolation
from fourierswarm.estimators.errors.uncertainty import ErrorModel
from fourierswarm.estimators.model import Model
from fourierswarm.estimators.readouts.additive import Additive, Indicators, Ramps
from fourierswarm.estimators.readouts.levels import Levels
from fourierswarm.estimators.readouts.rough_kernel import RoughReadout
from fourierswarm.estimators.regression_model import RegressionModel
from fourierswarm.estimators.table_kernel import TableKernel
from fourierswarm.legacy.estimator_records import (
    NoRanges,
    NumberOrDurationEncoder,
    UncalibratedRegression,
)
from fourierswarm.records import Shape, build, check_array, to_saved
from fourierswarm.storage import Saved

Arrays = Mapping[str, np.ndarray]

# The tuples of format 2: the record that each is now, and its fields in their order then.
PARTS: dict[str, tuple[type, str]] = {
    "Additive": (Additive, "ramps indicators means"),
    "ErrorModel": (ErrorModel, "scale rms centres shapes conformity positions"),
    "ExactReadout": (RoughReadout, "metric centres duals weights intercept additive levels"),
    "Extrapolation": (Extrapolation, "columns gains ends slopes"),
    "Indicators": (Indicators, "columns values heights"),
    "Levels": (Levels, "codes heights"),
    "Ramps": (Ramps, "columns starts stops heights"),
    "ScaleModel": (ScaleModel, "ramps weights intercept limits"),
    "Standardised": (
        Standardised,
        "shape limits bounds skewed offsets centre scale smearing log_share",
    ),
}


def migrate(saved: Saved) -> Saved:
    arrays, metadata = saved.arrays, saved.metadata
    if saved.kind == "ParticleKernel":
        return to_saved(
            saved.kind, ParticleKernel(arrays["frequencies"], history=arrays["history"])
        )
    encoder = table_encoder(metadata["schema"], metadata.get("names"), metadata.get("na", ()))
    check_array("frequencies", arrays["frequencies"], Shape(f"particles {encoder.width}"), {})
    if not arrays["frequencies"].any(axis=1).all():
        raise ValueError("some of its frequencies are blank")
    kernel = TableKernel(arrays["frequencies"], encoder, history=arrays["history"])
    if saved.kind == "TableKernel":
        return to_saved(saved.kind, kernel)
    if saved.format == 1:
        _check_unsummed(saved.kind, kernel, arrays)
    parameters, classes = dict(metadata["parameters"]), None
    if saved.kind == "ParticleClassifier":
        classes = np.array(metadata["classes"], metadata["classes_dtype"])
        if isinstance(parameters["class_weight"], list):  # JSON's keys are text
            parameters["class_weight"] = dict(parameters["class_weight"])
    model = model_of(saved.kind, kernel, arrays, classes)
    return to_saved(saved.kind, {"parameters": parameters, "model": model})


def table_encoder(
    columns: Sequence[Mapping[str, Any]], names: list[str] | None, na: Sequence[str]
) -> TableEncoder:
    if names is not None and len(names) != len(columns):
        raise ValueError(f"it has {len(names)} names for {len(columns)} columns")
    return TableEncoder(list(map(_column_encoder, columns)), names, list(na))


def model_of(kind: str, kernel: TableKernel, arrays: Arrays, classes: np.ndarray | None) -> Model:
    """The model that predicts as the old estimator did. What is new in it has no effect."""
    importances = arrays["feature_importances_"]
    fields = {
        "kernel": kernel,
        "extrapolation": _extrapolation(arrays),
        "importances": importances,
        "blank_errors": np.zeros((kernel.encoder.width, 1)),
        "dependence": None,
    }
    if kind == "ParticleFeatures":
        return build(Model, fields)
    fields |= {"weights": arrays["_weights"], "intercept": arrays["_intercept"]}
    rough = _part("ExactReadout", "_exact", arrays) if "_exact.metric" in arrays else None
    if kind == "ParticleClassifier":
        fields |= {"classes": classes, "priors": arrays["_priors"], "mix": arrays["_mix"]}
        return build(ClassificationModel, fields | {"rough": rough, "blend": arrays.get("_blend")})
    draws = arrays["_doubts" if "_doubts" in arrays else "_posterior_draws"]
    fields |= {"centre": arrays["_centre"], "posterior_draws": draws}
    if "_noise" in arrays:
        return build(UncalibratedRegression, fields | {"noise": arrays["_noise"]})
    owners = kernel.encoder.owners[arrays["_extrapolation.columns"]]
    fields |= {
        "targets": _part("Standardised", "_targets", arrays),
        "rough": rough,
        "errors": _part("ErrorModel", "_errors", arrays, n_units=None),
        "masses": None,
        "drift_weights": np.maximum(importances[owners], 0.01),
    }
    return build(RegressionModel, fields)


def _column_encoder(saved: Mapping[str, Any]) -> ColumnEncoder:
    if "levels" in saved:  # a single level had no indicator
        return CategoryEncoder(saved["levels"] if len(saved["levels"]) > 1 else [])
    fields = {name: value for name, value in saved.items() if not name.startswith("_")}
    # Format 1 had no spec, only the format of a column's dates.
    dates, spec = fields.pop("dates", None), fields.pop("spec", None)
    if spec is None and dates is None:
        return NumberOrDurationEncoder(ColumnSpec("number"), **fields)
    spec = ColumnSpec(**spec) if isinstance(spec, dict) else spec or ColumnSpec("date", dates)
    return (VectorEncoder if "centres" in fields else NumberEncoder)(spec, **fields)


def _extrapolation(arrays: Arrays) -> Extrapolation | NoRanges:
    if "_extrapolation.slopes" not in arrays:
        return NoRanges()
    walks = np.zeros_like(arrays["_extrapolation.slopes"][0])
    is_time = np.zeros(len(walks), bool)
    return _part("Extrapolation", "_extrapolation", arrays, is_time=is_time, walks=walks)


def _part(kind: str, name: str, arrays: Arrays, **fields: object) -> Any:
    """The record for the tuple of this `name`, with the `fields` that it has gained since."""
    cls, old_fields = PARTS[kind]
    for field in old_fields.split():
        path, inner = f"{name}.{field}", "ScaleModel" if field == "scale" else field.title()
        fields[field] = arrays[path] if path in arrays else _part(inner, path, arrays)
    return build(cls, fields)


def _check_unsummed(kind: str, kernel: TableKernel, arrays: Arrays) -> None:
    """Format 1 has no checksum, so its arrays must be such as a fit leaves."""
    lengths = {"columns": len(kernel.encoder.columns), "features": 2 * len(kernel.frequencies)}
    check_array(
        "the importances", shares := arrays["feature_importances_"], Shape("columns"), lengths
    )
    if shares.min() < 0 or (shares.any() and not np.isclose(shares.sum(), 1)):
        raise ValueError("the importances are not shares")
    if kind == "ParticleFeatures":
        return
    weights, intercept = arrays["_weights"], arrays["_intercept"]
    if weights.shape != (lengths["features"], *intercept.shape):
        raise ValueError("its weights have the wrong shape")
    # A bad copy ends in zeros. A fit leaves one only for a particle on a column that never varies.
    if shares.any() and np.mean(weights == 0) > 0.1:
        raise ValueError("its weights are blank")
    if kind == "ParticleClassifier":
        if arrays["_priors"].min() < 0 or not np.isclose(arrays["_priors"].sum(), 1):
            raise ValueError("the classes' priors are not shares")
        if arrays["_mix"][:2].min() < 0:
            raise ValueError("its calibration reverses the classes")
        return
    check_array("the posterior draws", arrays["_doubts"], Shape("features draws"), lengths)
    if not arrays["_doubts"].any(axis=1).all():
        raise ValueError("some of its posterior draws are blank")
    if arrays["_noise"].shape != intercept.shape or (arrays["_noise"] < 0).any():
        raise ValueError("its noise is negative, or has the wrong shape")
