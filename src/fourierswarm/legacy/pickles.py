"""Pickles of versions 0.1.0 and 0.2.0, which named the classes inside an estimator.

Stand-ins take their contents, and put them as that version's file had them.
"""

from collections import namedtuple
from types import SimpleNamespace
from typing import Any

import numpy as np

from fourierswarm.estimators.classification import ParticleClassifier
from fourierswarm.estimators.model import Model
from fourierswarm.estimators.regression import ParticleRegressor
from fourierswarm.estimators.table_kernel import TableKernel
from fourierswarm.estimators.transformer import ParticleFeatures
from fourierswarm.legacy.estimators import PARTS, model_of, table_encoder

_OLD_ATTRIBUTES = {
    "_blend", "_centre", "_doubts", "_errors", "_exact", "_extrapolation", "_intercept", "_mix",
    "_na", "_noise", "_posterior_draws", "_priors", "_targets", "_weights", "kernel_",
}  # fmt: skip


class _OldKernel(TableKernel):
    """It becomes a `TableKernel` as it is unpickled."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        old = vars(state.get("encoder") or state["_schema"])
        columns = [vars(column) for column in old["columns"]]
        encoder = table_encoder(columns, old.get("names"), old.get("na", ()))
        self.__class__ = TableKernel  # type: ignore[assignment]
        TableKernel.__init__(self, state["frequencies"], encoder, history=state["history"])


def upgraded(kind: str, state: dict[str, Any]) -> tuple[dict[str, Any], Model]:
    """An estimator's old `state`, as the attributes that it still has and its model."""
    kernel, arrays = state["kernel_"], dict[str, np.ndarray]()
    for name in (_OLD_ATTRIBUTES - {"kernel_", "_na"}) | {"feature_importances_"}:
        arrays |= _flattened(name, state.get(name))
    if "feature_names_in_" in state:  # version 0.1.0 kept these two outside the kernel
        names, na = state["feature_names_in_"].tolist(), state.get("_na", kernel.encoder.na)
        kernel.encoder = type(kernel.encoder)(kernel.encoder.columns, names, list(na))
    kept = {name: value for name, value in state.items() if name not in _OLD_ATTRIBUTES}
    return kept, model_of(kind, kernel, arrays, state.get("classes_"))


def _flattened(name: str, part: Any) -> dict[str, np.ndarray]:
    """The arrays of a `part`, under dotted names."""
    if not isinstance(part, tuple):
        return {} if part is None else {name: np.asarray(part)}
    found = [_flattened(f"{name}.{key}", value) for key, value in part._asdict().items()]  # type: ignore[attr-defined]
    return {key: array for arrays in found for key, array in arrays.items()}


_ENCODERS = "CategoryEncoder Labels NumberEncoder Numbers Schema TableEncoder VectorEncoder"
STAND_INS: dict[str, Any] = {
    "TableKernel": _OldKernel,
    **{cls.__name__: cls for cls in (ParticleClassifier, ParticleFeatures, ParticleRegressor)},
    **dict.fromkeys(_ENCODERS.split(), SimpleNamespace),
    **{name: namedtuple(name, fields) for name, (_, fields) in PARTS.items()},
}
