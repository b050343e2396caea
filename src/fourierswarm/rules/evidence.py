"""When a pattern counts as a rule: it holds in nearly all rows, and shuffled columns break it."""

import numpy as np
from scipy.linalg import block_diag
from scipy.stats import binom

from fourierswarm.rules.expressions import RuleTable
from fourierswarm.rules.types import Rule

# −log of the chance that a pattern is an accident. A million candidates then yield a false rule
# about once in 70,000 tables.
MIN_EVIDENCE = 25.0
MAX_EXCEPTIONS = 0.02  # of the rows: errors of entry are commonly this frequent
MAX_LEVELS = 1500  # in all the columns whose pairs are searched: the matrix is their square


class IndependenceTest:
    """Sets a table beside a copy whose columns are shuffled apart."""

    def __init__(self, table: RuleTable, rng: np.random.Generator) -> None:
        self.table = table
        shuffled_rows = 5000  # enough to estimate the chance of an exception
        rows = rng.integers(table.n_rows, size=(len(table.values), shuffled_rows))
        shuffled = [values[own] for values, own in zip(table.values, rows, strict=True)]
        self.shuffled = table._replace(values=shuffled)

    def chance(self, rule: Rule) -> float:
        """The share of rows in which the rule would fail, were the columns independent."""
        applies = rule.applies(self.shuffled)
        return float((applies & ~rule.holds(self.shuffled)).sum() / (applies.sum() + 1))

    def exceptions(self, rule: Rule) -> tuple[int, int]:
        """In how many rows the rule fails, and to how many it applies."""
        applies = rule.applies(self.table)
        return int((applies & ~rule.holds(self.table)).sum()), int(applies.sum())

    def accepts(self, rule: Rule, n_fitted: int = 0, most: float = MAX_EXCEPTIONS) -> bool:
        """Whether it holds in all but `most` of the rows, far beyond chance.

        A rule with `n_fitted` free values would fit as many rows of any table.
        """
        failed, n = self.exceptions(rule)
        if failed > most * (n := n - n_fitted) or n <= 0:
            return False
        chance = self.chance(rule)
        max_of_chance = 0.05  # exceptions, as a share of those that independent columns would have
        allowed = max_of_chance * chance * n * most / MAX_EXCEPTIONS if most else 0
        return bool(failed <= allowed and binom.logcdf(failed, n, chance) < -MIN_EVIDENCE)


def excluded_pairs(codes: np.ndarray, sizes: list[int]) -> np.ndarray:
    """Which levels never meet, among all those of columns with these `sizes`, laid end to end.

    A level excludes those that it is not seen with, if its rows keep to the others far beyond
    chance. `codes` has shape (rows, columns), and the result is symmetric.
    """
    starts, together = np.cumsum([0, *sizes])[:-1], np.zeros((sum(sizes), sum(sizes)))
    chunk_rows = 4096  # bounds the memory of the one-hot rows
    for first in range(0, len(codes), chunk_rows):
        chunk = codes[first : first + chunk_rows]
        one_hot = np.zeros((len(chunk), sum(sizes)), np.float32)
        np.put_along_axis(one_hot, chunk + starts, 1, axis=1)
        together += one_hot.T @ one_hot
    counts = together.diagonal()[:, None]
    stray_pairs = 0.005  # a pair seen this share as often as expected is taken for errors of entry
    seen = together > stray_pairs * counts * counts.T / len(codes)
    same_column = block_diag(*(np.ones((size, size)) for size in sizes))
    n_partners, their_share = seen @ same_column, (seen * counts.T / len(codes)) @ same_column
    evidence = -(counts - n_partners) * np.log(their_share.clip(min=1e-9))
    rows_per_partner = 10  # with fewer rows for each partner seen, unseen partners are still likely
    excludes = (evidence > MIN_EVIDENCE) & (counts >= rows_per_partner * n_partners)
    return ~seen & (excludes | excludes.T)
