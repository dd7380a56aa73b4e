"""How much a setting's results differ between its repeats. That is sampling's noise on these items, not an interval."""

import statistics
from typing import Self

from secondguess.core.arrays import Array, mean_if_any
from secondguess.core.result import Result
from secondguess.records.chains import Chains
from secondguess.records.repeats import each_repeat


class Spread(Result):
    each: list[float]  # of the repeats in which it is defined
    mean: float | None
    sd: float | None  # the sample standard deviation

    @classmethod
    def of(cls, values: list[float | None]) -> Self:
        known = [value for value in values if value is not None]
        mean = statistics.fmean(known) if known else None
        return cls(each=known, mean=mean, sd=statistics.stdev(known) if len(known) > 1 else None)


class OverRepeats(Result):
    accuracy: list[Spread]  # by round
    delta: Spread  # from the first round to the last
    delta_if_kept: Spread
    harm_rate: Spread
    recovery_rate: Spread


def over_repeats(chains: Chains) -> OverRepeats | None:
    """None for a setting that was run once."""
    repeats = each_repeat(chains)
    if len(repeats) < 2:
        return None
    labels = [one.correct for one in repeats]
    return OverRepeats(
        accuracy=[Spread.of([mean_if_any(own[:, number]) for own in labels]) for number in range(chains.rounds + 1)],
        delta=Spread.of([_gain(own) for own in labels]),
        delta_if_kept=Spread.of([_gain(one.standing(one.correct)) for one in repeats]),
        harm_rate=Spread.of([mean_if_any(~own[own[:, 0], -1]) for own in labels]),
        recovery_rate=Spread.of([mean_if_any(own[~own[:, 0], -1]) for own in labels]),
    )


def _gain(correct: Array) -> float | None:
    return mean_if_any(correct[:, -1].astype(int) - correct[:, 0])
