"""Learn kernels as clouds of Fourier frequencies.

Names load on first use, so importing the package costs nothing and never loads torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fourierswarm.legacy import old_imports  # noqa: F401  (lets old pickles find their classes)

if TYPE_CHECKING:
    from fourierswarm import meanfield as meanfield
    from fourierswarm import nn as nn
    from fourierswarm._load import load as load
    from fourierswarm._notes import Notice as Notice
    from fourierswarm.core.kernel import ParticleKernel as ParticleKernel
    from fourierswarm.core.learn import learn_kernel as learn_kernel
    from fourierswarm.core.learn import random_kernel as random_kernel
    from fourierswarm.estimators.classification import ParticleClassifier as ParticleClassifier
    from fourierswarm.estimators.regression import ParticleRegressor as ParticleRegressor
    from fourierswarm.estimators.transformer import ParticleFeatures as ParticleFeatures
    from fourierswarm.evaluation.images import ImageEvaluation as ImageEvaluation
    from fourierswarm.evaluation.images import ImageScores as ImageScores
    from fourierswarm.evaluation.images import evaluate_images as evaluate_images
    from fourierswarm.evaluation.predictions import Fit as Fit
    from fourierswarm.evaluation.tables.evaluate import evaluate_table as evaluate_table
    from fourierswarm.evaluation.tables.outcome import TableScores as TableScores
    from fourierswarm.evaluation.tables.privacy import Privacy as Privacy
    from fourierswarm.evaluation.tables.result import TableEvaluation as TableEvaluation
    from fourierswarm.evaluation.tables.verdict import Verdict as Verdict
    from fourierswarm.generators.images.generator import ImageGenerator as ImageGenerator
    from fourierswarm.generators.tables.generator import TableGenerator as TableGenerator
    from fourierswarm.io.pictures.images import read_images as read_images
    from fourierswarm.io.tables import read_table as read_table
    from fourierswarm.monitoring.changes.change_points import find_changes as find_changes
    from fourierswarm.monitoring.check import Check as Check
    from fourierswarm.monitoring.monitor import Monitor as Monitor
    from fourierswarm.twosample.compare import compare as compare
    from fourierswarm.twosample.result import Comparison as Comparison
    from fourierswarm.weighting.balance import balance as balance
    from fourierswarm.weighting.result import Balance as Balance

_HOMES = {
    "Balance": "weighting.result",
    "Check": "monitoring.check",
    "Comparison": "twosample.result",
    "Fit": "evaluation.predictions",
    "ImageEvaluation": "evaluation.images",
    "ImageGenerator": "generators.images.generator",
    "ImageScores": "evaluation.images",
    "Monitor": "monitoring.monitor",
    "Notice": "_notes",
    "ParticleClassifier": "estimators.classification",
    "ParticleFeatures": "estimators.transformer",
    "ParticleKernel": "core.kernel",
    "ParticleRegressor": "estimators.regression",
    "Privacy": "evaluation.tables.privacy",
    "TableEvaluation": "evaluation.tables.result",
    "TableGenerator": "generators.tables.generator",
    "TableScores": "evaluation.tables.outcome",
    "Verdict": "evaluation.tables.verdict",
    "balance": "weighting.balance",
    "compare": "twosample.compare",
    "evaluate_images": "evaluation.images",
    "evaluate_table": "evaluation.tables.evaluate",
    "find_changes": "monitoring.changes.change_points",
    "learn_kernel": "core.learn",
    "load": "_load",
    "random_kernel": "core.learn",
    "read_images": "io.pictures.images",
    "read_table": "io.tables",
}
_SUBPACKAGES = ("meanfield", "nn")

# What needs torch is left out, so that `import *` and `help` work without it.
__all__ = sorted({*_HOMES, "meanfield"} - {"ImageGenerator", "TableGenerator"})


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in _SUBPACKAGES:
        return import_module(f"{__name__}.{name}")
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    has_torch = import_module("importlib.util").find_spec("torch") is not None
    return sorted([*_HOMES, *_SUBPACKAGES]) if has_torch else __all__
