"""Serves the modules that old pickles name. Importing it loads nothing else."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

_ESTIMATORS = (
    "additive", "classifier", "column_encoders", "encoder", "error_scale", "extrapolation",
    "features", "kernel", "levels", "outputs", "regressor", "rough_kernel", "uncertainty",
)  # fmt: skip
_GONE = {"fourierswarm.data.schema", *(f"fourierswarm.estimators.{name}" for name in _ESTIMATORS)}


class _OldModules:
    """An import hook, asked last, that fills each of those modules with the stand-ins."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in _GONE else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """Let Python make an empty module."""

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(import_module("fourierswarm.legacy.pickles").STAND_INS)


sys.meta_path.append(_OldModules())
