"""Columns that name units, such as patients, as against categories, such as regions.

New rows bring new units, and each unit has few rows. One table cannot prove the first, so it takes
the second with another sign: the values' form, the column's name, or rows that are nearly the same.
"""

import re
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd

from fourierswarm.columns.labels import as_labels
from fourierswarm.columns.roles import is_id_name
from fourierswarm.data.dependence.view import View, spread_over

_MIN_UNITS = 10  # fewer values are categories
_PERSON = re.compile(
    r"(^|[\W_])(patient|customer|user|client|subject|person|member|employee|student|participant"
    r"|respondent|donor|household|account|visitor)[\W_]*(id|no|nr|number|name|code|key)?$"
    r"|(^|[\W_])(ssn|mrn)$|^(full|last|sur)?[\W_]*name$",
    re.IGNORECASE,
)
_CONTACT = re.compile(r"\S+@\S+\.\w+|\D*(\d\D{0,2}){9,}")  # an e-mail address, or a long number
_NAME_OR_SERIAL = re.compile(r"[^\W\d_]+([ ,.'’-]+[^\W\d_]+){1,3}\.?|\D*(\d\D?){6,}")


class UnitColumn(NamedTuple):
    """A column, each row's unit from 0 up, and whether a unit's rows are more alike than chance."""

    name: Hashable
    units: np.ndarray
    are_alike: bool


def find_unit_columns(view: View) -> list[UnitColumn]:
    """The columns whose repeated values name units, the one with the largest units first."""
    found = [column for name in view.names if (column := _unit_column(view, name))]
    return sorted(found, key=lambda column: column.units.max())


def names_people(view: View, name: Hashable) -> bool:
    """Whether a column's units are people and not, say, orders: by its name or its values' form."""
    if _PERSON.search(str(name)) or not view.is_label(name):
        return bool(_PERSON.search(str(name)))
    labels = _some_labels(view, name, view.values(name))
    are_names = _mostly_match(labels, _NAME_OR_SERIAL) and not labels.str.contains(r"\d").any()
    return are_names or _mostly_match(labels, _CONTACT)


def as_units(values: np.ndarray | pd.Series) -> np.ndarray:
    """Number the values from 0 up, whatever the rows' order. Each gap is a unit of its own."""
    codes, _ = pd.factorize(values, sort=True)
    return np.where(codes < 0, codes.max() + np.cumsum(codes < 0), codes)


def mean_unit_size(units: np.ndarray) -> float:
    """The size of a random row's unit: the design effect, if a unit's rows are equal."""
    return float(np.bincount(units)[units].mean())


def _unit_column(view: View, name: Hashable) -> UnitColumn | None:
    spec = view.spec(name)
    if spec.kind not in ("number", "category") or spec.role in ("timestamp", "text", "counter"):
        return None
    if not view.is_label(name):
        fractions, _ = np.modf(spec.to_numbers(view.frames[0][name].iloc[:100]))
        if (np.abs(fractions) > 0).any():
            return None
    values = view.values(name)
    codes, _ = pd.factorize(values)
    counts = np.bincount(codes[codes >= 0], minlength=1)
    if counts.max() > len(view) / 5:  # a placeholder, such as "Anonymous", is nobody
        values = np.where(codes == counts.argmax(), np.nan, values)
        counts = np.delete(counts, counts.argmax())
    if len(counts) < _MIN_UNITS or counts[counts > 1].sum() <= 0.05 * counts.sum():
        return None

    labels = _some_labels(view, name, values) if view.is_label(name) else pd.Series([""])
    few_rows = 20  # a value with more can be learned as a category
    has_few_rows = np.median(np.repeat(counts, counts)) <= few_rows
    is_named = _PERSON.search(str(name)) or _mostly_match(labels, _CONTACT)
    is_hinted = has_few_rows and (
        is_id_name(name) or (len(counts) > few_rows and _mostly_match(labels, _NAME_OR_SERIAL))
    )
    is_one_sided = _is_one_sided(values, view.side)
    # A category's counts are far more uneven than a unit's.
    size = counts.mean()
    is_regular = len(counts) > few_rows and size >= 2 and counts.var() < size * (1 + size / 2)
    if not (is_named or is_hinted or is_one_sided or (has_few_rows and is_regular)):
        return None
    others = spread_over([other for other in view.measured if other != name])
    correlations = _intraclass_correlations(view, values, others)
    measurements = correlations[[not view.is_label(other) for other in others]]
    are_near_copies = np.sum(measurements > 0.3) >= max(len(measurements) / 2, 2)
    are_alike = bool(correlations.any())
    if is_named or is_hinted or are_near_copies or (is_one_sided and are_alike):
        return UnitColumn(name, as_units(values), are_alike)
    return None


def _some_labels(view: View, name: Hashable, values: np.ndarray) -> pd.Series:
    (rows,) = np.nonzero(~np.isnan(values) & ~pd.Index(values).duplicated())
    return as_labels(view.cells(name).iloc[rows[:50]])


def _mostly_match(labels: pd.Series, form: re.Pattern[str]) -> bool:
    return sum(bool(form.fullmatch(label[:100].strip())) for label in labels) > 0.8 * len(labels)


def _is_one_sided(values: np.ndarray, side: np.ndarray) -> bool:
    """Whether each of two tables has many repeated values that the other lacks, beyond chance."""
    if not side.any():
        return False
    units = as_units(values)
    counts, in_second = np.bincount(units), np.bincount(units, side)
    is_repeated = counts > 1
    for share, own in ((side.mean(), in_second), (1 - side.mean(), counts - in_second)):
        expected = np.sum(share ** counts[is_repeated])
        found = np.sum(is_repeated & (own == counts))
        if found < max(_MIN_UNITS, 0.1 * is_repeated.sum(), expected + 3 * expected**0.5):
            return False
    return True


def _intraclass_correlations(view: View, values: np.ndarray, names: list[Hashable]) -> np.ndarray:
    """For each named column, how much more alike rows of one value are than rows of the next ones.

    It is 0 unless that is significant. Neighbouring values are the comparison because a measurement
    such as age makes rows alike too, and does so smoothly.
    """
    rng = np.random.default_rng(0)
    rows = rng.permutation(np.flatnonzero(~np.isnan(values)))
    rows = rows[np.argsort(values[rows], kind="stable")][:10_000]
    ordered, places = values[rows], np.arange(len(rows))
    (same,) = np.nonzero(ordered[1:] == ordered[:-1])
    following = places + ordered.searchsorted(ordered, "right") - ordered.searchsorted(ordered)
    (other,) = np.nonzero(following < len(rows))
    if min(len(same), len(other)) < _MIN_UNITS:
        return np.zeros(len(names))
    x = view.scores(names, rows)
    within, between = (x[same] - x[same + 1]) ** 2, (x[other] - x[following[other]]) ** 2
    gains = between.mean(axis=0) - within.mean(axis=0)
    errors = np.sqrt(within.var(axis=0) / len(within) + between.var(axis=0) / len(between))
    return np.where(gains > 3.5 * errors, gains / (between.mean(axis=0) + 1e-12), 0)
