"""What it costs a test to have been the best of many."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from secondguess.core.arrays import Array


@dataclass(frozen=True)
class Allowance:
    """For one of several nested sets of items, which together have a share of the level."""

    share: float = 1.0
    variances: tuple[float, ...] = ()  # of the nested sets' sums, in any order

    def adjusted(self, p: float) -> float:
        """A one-sided p-value, raised to the chance that any of the sets does as well, over their share.

        Nested sums move together, so Hunter and Worsley's bound is far below Bonferroni's: it counts the first sum
        that is over the line, and after it only each new crossing. Those are reckoned as for normal sums.
        """
        if p >= 0.5:
            return 1.0
        variances = np.unique([variance for variance in self.variances if variance > 0])
        correlations = np.sqrt(variances[:-1] / variances[1:])
        crossings = 2 * special.owens_t(
            -special.ndtri(max(p, 1e-300)), np.sqrt((1 - correlations) / (1 + correlations))
        )
        return min(1.0, float(p + crossings.sum()) / self.share)


def sums_and_variances(values: Array, sets: Array, group_codes: Array | None) -> tuple[Array, Array]:
    """Of the values in each set, were their mean zero. `sets` is [set, item], and group codes count from 0."""
    if group_codes is None:
        return sets @ values, sets @ values**2
    by_group = np.array([np.bincount(group_codes, weights=values * members) for members in sets])
    return by_group.sum(axis=1), (by_group**2).sum(axis=1)


def standardised(sums: Array, variances: Array) -> Array:
    """Rough z-scores, for choosing what to test. The 1 stands for the made-up item of the tests themselves."""
    return sums / np.sqrt(variances + 1)
