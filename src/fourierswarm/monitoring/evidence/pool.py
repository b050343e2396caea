"""The fixed pool: `compare`'s features side by side, each with its share of the false alarms."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fourierswarm.data.encoder import Column, Encoded, Encoder
from fourierswarm.detect.families.base import Family
from fourierswarm.detect.feature_map import FeatureMap
from fourierswarm.detect.fixed import Statistics
from fourierswarm.explain.culprits import Attribution, attribute
from fourierswarm.monitoring.evidence.faults import bad_numbers, unseen_pairs
from fourierswarm.records import record

NO_COLUMN = -1


@record("pool")
@dataclass(frozen=True)
class Pool:
    """M features of a row."""

    feature_map: FeatureMap

    @classmethod
    def fit(cls, columns: list[Column], frame: pd.DataFrame, rng: np.random.Generator) -> "Pool":
        """Fit to raw rows."""
        values = [column.read(frame[column.name]) for column in columns]
        encoder = Encoder.fit(columns, values)
        rows = encoder.encode(values)
        particles = 96  # the moving particles do the work that a larger cloud would
        families = FeatureMap.fit(rows, particles, rng).families
        return cls(FeatureMap(encoder, (*families, bad_numbers(encoder), unseen_pairs(rows))))

    @property
    def encoder(self) -> Encoder:
        return self.feature_map.encoder

    @cached_property
    def names(self) -> list[Hashable]:
        return [column.name for column in self.encoder.columns]

    def features(self, rows: Encoded) -> np.ndarray:
        each = [family.features(rows) for family in self.feature_map.families]
        return np.concatenate(each, axis=1, dtype=np.float32)

    def sums(self, rows: Encoded, blocks: np.ndarray, n_blocks: int) -> np.ndarray:
        """Of shape (n_blocks, M)."""
        return np.hstack(self.feature_map.sums(rows, blocks, n_blocks).features)

    @cached_property
    def spans(self) -> list[tuple[Family, slice]]:
        """Each family, and where its features are."""
        probe = Encoded(self.encoder, np.zeros((1, len(self.encoder.scales)), np.float32))
        families = self.feature_map.families
        ends = np.cumsum([0, *(family.features(probe).shape[1] for family in families)]).tolist()
        return list(zip(families, map(slice, ends, ends[1:]), strict=False))

    def __len__(self) -> int:
        return self.spans[-1][1].stop

    @cached_property
    def weights(self) -> np.ndarray:
        """They sum to one. The features of a family's part share its weight equally."""
        weights = np.zeros(len(self))
        for family, span in self.spans:
            for part in family.parts:
                own = weights[span][part.start : part.stop]
                own += part.weight / max(len(own), 1)
        return weights / weights.sum()

    @cached_property
    def owners(self) -> np.ndarray:
        """The column that each feature reads, or `NO_COLUMN` if it reads several."""
        owners = np.full(len(self), NO_COLUMN)
        for (features, _, cells), span in self.spans:
            if cells is not None and not features.is_conditional:
                read = self.encoder.owners[cells]
                owners[span] = np.where(read[:, 0] == read[:, -1], read[:, 0], NO_COLUMN)
        return owners

    def attribute(self, z: np.ndarray, rng: np.random.Generator) -> Attribution:
        """The columns to blame, given features' z-scores that are known to show a change."""
        statistics = []
        resamples = 199  # enough to reach the level below
        for family, span in self.spans:
            if family.cells is not None and len(family.cells):
                resampled = rng.standard_normal((resamples, len(family.cells)), np.float32)
                statistics.append(Statistics(np.vstack([z[span], resampled]), family.cells, family))
        culprit_level = 0.01
        return attribute(self.encoder.owners, statistics, culprit_level)

    @cached_property
    def reach(self) -> np.ndarray:
        """About how far each feature can lie from its mean."""
        reach = np.ones(len(self))
        for (features, _, _), span in self.spans:
            reach[span] = features.reach
        return reach
