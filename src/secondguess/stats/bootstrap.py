"""The papers' intervals: a percentile bootstrap of the four counts. For their tables only: it covers too little."""

from dataclasses import astuple

import numpy as np

from secondguess.core.arrays import Array
from secondguess.core.result import Result
from secondguess.stats.intervals import Estimate
from secondguess.stats.transitions import Counts

RESAMPLES = 10_000


class Bootstrap(Result):
    """It takes items to be independent, and has no width where a count is zero."""

    delta: Estimate = Estimate()
    harm_rate: Estimate = Estimate()
    recovery_rate: Estimate = Estimate()


def bootstrap(counts: Counts) -> Bootstrap:
    """The same on every run."""
    if not counts.total:
        return Bootstrap()
    cells = np.array(astuple(counts))
    draws = np.random.default_rng(0).multinomial(counts.total, cells / counts.total, RESAMPLES)
    cc, cw, wc, ww = np.vstack([cells, draws]).T
    return Bootstrap(
        delta=_ratio(wc - cw, cc + cw + wc + ww), harm_rate=_ratio(cw, cc + cw), recovery_rate=_ratio(wc, wc + ww)
    )


def _ratio(above: Array, below: Array) -> Estimate:
    """The first entries are the sample's own, and the rest are the resamples'."""
    if not below[0]:
        return Estimate()
    ratios = above[below > 0] / below[below > 0]
    low, high = np.percentile(ratios[1:], [2.5, 97.5])
    return Estimate(float(ratios[0]), float(low), float(high))
