"""Scores for a generated table."""

from fourierswarm.evaluation.tables.outcome import TableScores
from fourierswarm.evaluation.tables.result import TableEvaluation

__all__ = ["TableEvaluation", "TableScores"]
