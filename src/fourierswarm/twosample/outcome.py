"""The fields of a comparison, which its words and its report are made from."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

if TYPE_CHECKING:
    from fourierswarm.twosample.findings import Panel


@dataclass(frozen=True, repr=False, eq=False)
class Outcome:
    """`Comparison` documents them."""

    pvalue: float
    reject: bool
    statistic: float
    effect: float
    effect_interval: tuple[float, float]
    level: float
    min_effect: float | None
    n_rows: tuple[int, int]
    n_permutations: int
    pool_pvalue: float
    moved_pvalue: float
    moved_share: float
    columns: pd.DataFrame
    typical_a: pd.DataFrame
    typical_b: pd.DataFrame
    only_in_a: list[Hashable]
    only_in_b: list[Hashable]
    set_aside: dict[Hashable, str]
    notes: list[str]
    culprits: list[Hashable]
    alternatives: dict[Hashable, list[Hashable]]
    schema: dict[Hashable, str]
    strict: bool
    adjusted_for: list[Hashable]
    n_effective: tuple[float, float] | None
    min_pvalue: float
    segments: pd.DataFrame
    dependence: str | None
    _differs_as_a_whole: bool  # and not only in some segments
    _is_diffuse: bool  # whether columns other than the culprits differ together
    _panels: list["Panel"]  # what the plots show
