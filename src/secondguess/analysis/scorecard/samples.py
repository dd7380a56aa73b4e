"""The per-item values behind a quantity, and their tests."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from secondguess.core.arrays import Array
from secondguess.stats.intervals import TAIL, Estimate
from secondguess.stats.paired import Limits
from secondguess.stats.reweighting import Groups


@dataclass(frozen=True)
class Sample:
    """Values whose mean is a quantity. Those of one unit may depend on each other, so they count as one."""

    values: Array
    items: Array
    units: Array  # each value's group, or its item where there are no groups
    limits: Limits  # of one value

    def by_item(self) -> "Sample":
        """With each item's mean, so that repeats and settings give an item no more weight."""
        items, first, codes = np.unique(self.items, return_index=True, return_inverse=True)
        means = np.bincount(codes, self.values) / np.bincount(codes)
        return Sample(means, items, self.units[first], self.limits)

    def __sub__(self, other: "Sample") -> "Sample":
        """On the items that both have."""
        mine, theirs = self.by_item(), other.by_item()
        items, here, there = np.intersect1d(mine.items, theirs.items, assume_unique=True, return_indices=True)
        limits = (self.limits[0] - other.limits[1], self.limits[1] - other.limits[0])
        return Sample(mine.values[here] - theirs.values[there], items, mine.units[here], limits)

    @cached_property
    def _sides(self) -> tuple[Groups, Groups]:
        """For bounds from below, and on the negated mean: Gaffke's, with the made-up unit at its very worst.

        The milder one of `stats.paired` will not do. Here a rare item can go wrong for every model at once.
        """
        seen = Groups.of(self.values, self.units)
        least, most = (limit * seen.largest for limit in self.limits)
        return seen.with_group(least, seen.largest), seen.negated().with_group(-most, seen.largest)

    def estimate(self) -> Estimate:
        from_below, from_above = self._sides
        return Estimate(float(self.values.mean()), from_below.quantile(TAIL), 0.0 - from_above.quantile(TAIL))

    def p_above(self, bound: float) -> float:
        return self._sides[0].chance_at_most(bound)

    def p_below(self, bound: float) -> float:
        return self._sides[1].chance_at_most(-bound)


def pooled(samples: Sequence[Sample]) -> Sample:
    """Of settings on one task. They share its items, so more of them are not more units."""
    return Sample(
        values=np.concatenate([sample.values for sample in samples]),
        items=np.concatenate([sample.items for sample in samples]),
        units=np.concatenate([sample.units for sample in samples]),
        limits=(min(sample.limits[0] for sample in samples), max(sample.limits[1] for sample in samples)),
    )
