"""A feature as its rank among the training items, so that its unit, its skew and its gaps do not matter."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from secondguess.core.arrays import Array
from secondguess.gate.data import GateData

TWENTIETHS, HUNDREDTHS = np.arange(1, 20) / 20, np.arange(1, 100) / 100  # shares to cut at
_STEPS = 100
_ROUNDING = 1e-13  # values this close have no number safely between them


@dataclass(frozen=True)
class Scale:
    feature: str
    knots: Array  # a value's step is the number of these below it
    missing: int  # the step of a missing value
    has_gaps: bool  # in the items that it was made from
    sizes: Array  # how many of those items are on each step

    def steps(self, column: Array) -> Array:
        return np.where(np.isnan(column), self.missing, np.searchsorted(self.knots, column))

    def steps_of(self, data: GateData) -> Array:
        return self.steps(data.matrix([self.feature])[:, 0])

    @cached_property
    def scores(self) -> Array:
        """Each step's normal score, with a mean of 0 and a variance of 1 over the items."""
        total = self.sizes.sum()
        scores = special.ndtri((self.sizes.cumsum() - self.sizes / 2 + 0.5) / (total + 1))
        scores -= scores @ self.sizes / total
        return scores / np.sqrt(scores**2 @ self.sizes / total)


def scales_of(data: GateData) -> list[Scale]:
    """A feature with gaps has two, with the gaps below every value and above: a blank may stand for either infinity."""
    return [scale for name in data.usable_features() for scale in _scales(name, data.features[name])]


def score_matrix(scales: list[Scale], data: GateData) -> Array:
    """[item, scale]"""
    return np.column_stack([scale.scores[scale.steps_of(data)] for scale in scales])


def _scales(name: str, column: Array) -> list[Scale]:
    known = np.sort(column[~np.isnan(column)])
    knots = cuts_between(known, np.arange(1, _STEPS) / _STEPS)
    sizes = np.bincount(np.searchsorted(knots, known), minlength=len(knots) + 1)
    gaps = len(column) - len(known)
    if not gaps:
        median = int(np.searchsorted(knots, known[len(known) // 2]))
        return [Scale(name, knots, median, False, sizes)] if len(knots) else []
    beyond = 1e300  # the gaps' own step, which no number reaches
    return [
        Scale(name, np.append(-beyond, knots), 0, True, np.append(gaps, sizes)),
        Scale(name, np.append(knots, beyond), len(knots) + 1, True, np.append(sizes, gaps)),
    ]


def cuts_between(ordered: Array, shares: Array, among: Array | None = None) -> Array:
    """Rising cuts that leave about these shares of the sorted values below them. A tie gets a cut on either side.

    Each lies midway between two neighbours `among` some values that include these, so that no rounding moves an item.
    """
    distinct = np.unique(ordered if among is None else among)
    if len(distinct) < 2 or not len(ordered):
        return np.empty(0)
    places = np.clip(np.round(shares * len(ordered)).astype(int), 1, max(len(ordered) - 1, 1))
    below, above = ordered[places - 1], ordered[np.minimum(places, len(ordered) - 1)]
    gaps = np.searchsorted(distinct, below)
    gaps = np.unique(np.concatenate([gaps, gaps[below == above] - 1]))
    gaps = gaps[(gaps >= 0) & (gaps < len(distinct) - 1)]
    gaps = gaps[~np.isclose(distinct[gaps], distinct[gaps + 1], rtol=_ROUNDING, atol=0)]
    return distinct[gaps] / 2 + distinct[gaps + 1] / 2
