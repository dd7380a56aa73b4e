"""95% intervals for rates, on independent or on grouped items."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from secondguess.core.arrays import Array
from secondguess.stats.reweighting import Groups

LEVEL = 0.05
TAIL = LEVEL / 2
FEW_GROUPS = 30


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% interval. All None when the quantity is undefined."""

    value: float | None = None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True, kw_only=True)
class Undefined(Estimate):
    """A quantity that these items cannot give, and why."""

    reason: str


def exact_bounds(events: float, trials: float, tail: float = TAIL) -> tuple[float, float]:
    """Clopper and Pearson's interval."""
    low = special.betaincinv(events, trials - events + 1, tail) if events > 0 else 0.0
    high = special.betaincinv(events + 1, trials - events, 1 - tail) if events < trials else 1.0
    return float(low), float(high)


def rate_of_counts(events: int, others: int) -> Estimate:
    """events / (events + others), on independent items."""
    trials = events + others
    return Estimate(events / trials, *exact_bounds(events, trials)) if trials else Estimate()


def rate(happened: Array, among: Array | None = None, groups: Array | None = None) -> Estimate:
    """The share of the `among` items where something happened."""
    among = np.ones(len(happened), dtype=bool) if among is None else among
    events, trials = int(happened[among].sum()), int(among.sum())
    if groups is None or not trials:
        return rate_of_counts(events, trials - events)  # the same bounds, in closed form
    seen = Groups.of(happened[among], groups[among])
    low = seen.with_group(0, seen.largest).quantile(TAIL)
    high = seen.with_group(seen.largest, seen.largest).quantile(1 - TAIL)
    return Estimate(events / trials, low, high)


def clustered_mean(values: Array, groups: Array | None, limits: tuple[float, float]) -> Estimate:
    """With a cluster-robust t interval. For measurements, such as log-probabilities, and never for counts."""
    seen = Groups.of(values, groups)
    count = int(seen.counts.sum())
    if count < 2:
        return Estimate(seen.mean, *limits)
    half = special.stdtrit(count - 1, 1 - TAIL) * standard_error(seen)
    return Estimate(seen.mean, float(max(limits[0], seen.mean - half)), float(min(limits[1], seen.mean + half)))


def standard_error(seen: Groups) -> float:
    """Cluster-robust, of the mean over items."""
    count = seen.counts.sum()
    squares = seen.counts @ (seen.sums - seen.mean * seen.sizes) ** 2
    return float(np.sqrt(count / max(count - 1, 1) * squares) / seen.items)
