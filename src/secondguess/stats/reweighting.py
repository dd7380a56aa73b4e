"""The one method behind every interval and test on items: Gaffke's bound on a mean, with groups as the units.

Each group gets a random exponential weight, and so does one made-up group that goes against the claim. A bound is a
quantile of the weighted mean, and a p-value is one of its tails, so the two agree. Nothing is drawn: the law is
computed. On independent items this is Clopper and Pearson's interval for a rate, and McNemar's exact test for a change.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import special

from secondguess.core.arrays import Array

_NEGLIGIBLE = 1e-12


@dataclass(frozen=True)
class Groups:
    """The distinct kinds of group among some items."""

    sums: Array  # of the items' values
    sizes: Array
    counts: Array  # how many groups are of that kind

    @classmethod
    def of(cls, values: Array, groups: Array | None) -> Self:
        if groups is None:
            distinct, counts = np.unique(values.astype(float), return_counts=True)
            return cls(distinct, np.ones(len(distinct)), counts)
        codes = pd.factorize(groups)[0]
        pairs = np.bincount(codes, weights=values) + 1j * np.bincount(codes)  # as one number, to sort quickly
        kinds, counts = np.unique(pairs, return_counts=True)
        return cls(kinds.real, kinds.imag, counts)

    @classmethod
    def of_counts(cls, items_by_value: dict[int, int]) -> Self:
        """Independent items."""
        present = {value: count for value, count in sorted(items_by_value.items()) if count}
        return cls(np.array(list(present), dtype=float), np.ones(len(present)), np.array(list(present.values())))

    @property
    def items(self) -> int:
        return round(float(self.sizes @ self.counts))

    @property
    def mean(self) -> float:
        return float(self.sums @ self.counts / (self.sizes @ self.counts))

    @property
    def largest(self) -> float:
        return float(self.sizes.max())

    @property
    def usual(self) -> float:
        """The mean, over items, of the size of an item's group."""
        return float(self.sizes**2 @ self.counts / self.items)

    def negated(self) -> "Groups":
        return Groups(-self.sums, self.sizes, self.counts)

    def with_group(self, total: float, size: float) -> "Groups":
        return Groups(np.append(self.sums, total), np.append(self.sizes, size), np.append(self.counts, 1))

    def chance_at_most(self, mean: float) -> float:
        """That the randomly weighted mean is no higher than this."""
        return _chance_not_positive(self.sums - mean * self.sizes, self.counts)

    def quantile(self, chance: float) -> float:
        """Of the randomly weighted mean."""
        from scipy.optimize import brentq  # slow to import

        means = self.sums / self.sizes
        lowest, highest = float(means.min()), float(means.max())
        if highest - lowest < _NEGLIGIBLE:
            return lowest

        def excess(mean: float) -> float:
            """On the normal scale, where it is nearly straight and its root takes few steps."""
            found = min(max(self.chance_at_most(mean), 1e-300), 1 - 1e-16)
            return float(special.ndtri(found) - special.ndtri(chance))

        # Zero is tried first, so that no rounding can put a bound on the other side of it from its test.
        if lowest < 0 < highest:
            lowest, highest = (0.0, highest) if excess(0.0) < 0 else (lowest, 0.0)
        return float(brentq(excess, lowest, highest, xtol=_NEGLIGIBLE))


def _chance_not_positive(scales: Array, shapes: Array) -> float:
    """That a sum of independent gamma variables, with these scales of either sign, is at most zero."""
    matters = np.abs(scales) > _NEGLIGIBLE
    scales, shapes = scales[matters], shapes[matters]
    positive = scales > 0
    if not positive.any():
        return 1.0
    if positive.all():
        return 0.0
    up, down = scales[positive], -scales[~positive]
    if up.min() == up.max() and down.min() == down.max():
        return float(special.betainc(shapes[positive].sum(), shapes[~positive].sum(), down[0] / (up[0] + down[0])))
    return _by_saddlepoint(scales, shapes)


def _by_saddlepoint(scales: Array, shapes: Array) -> float:
    """Lugannani and Rice's formula, which is within a few percent of a tail however far out it is."""
    from scipy.optimize import brentq

    lowest, highest = float(scales.min()), float(scales.max())

    def slope(tilt: float) -> float:
        """Of the cumulant function, with its two nearest poles divided out."""
        return float(shapes @ (scales / (1 - tilt * scales))) * (1 - tilt * lowest) * (1 - tilt * highest)

    inside = 1 - 1e-14
    tilt = brentq(slope, inside / lowest, inside / highest)
    tilted = scales / (1 - tilt * scales)
    variance = shapes @ tilted**2
    standardised = tilt * math.sqrt(variance)
    if abs(standardised) < 1e-4:  # the formula's limit at the mean
        skewness = 2 * (shapes @ tilted**3) / variance**1.5
        return float(0.5 + skewness / (6 * math.sqrt(2 * math.pi)))
    root = math.copysign(math.sqrt(2 * (shapes @ np.log1p(-tilt * scales))), tilt)
    density = math.exp(-(root**2) / 2) / math.sqrt(2 * math.pi)
    return float(np.clip(special.ndtr(root) + density * (1 / root - 1 / standardised), 0, 1))
