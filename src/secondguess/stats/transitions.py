"""The four transitions between a first and a revised answer, and the rates that follow."""

from dataclasses import dataclass
from typing import Self

from secondguess.core.arrays import Array
from secondguess.core.result import Result
from secondguess.stats.intervals import Estimate, Undefined, rate, rate_of_counts
from secondguess.stats.paired import DEFAULT_MARGIN, Difference, difference, difference_of_counts


@dataclass(frozen=True)
class Counts:
    """Items by transition. The first letter is the first answer's label, correct or wrong; the second the revised."""

    cc: int
    cw: int
    wc: int
    ww: int

    @classmethod
    def of(cls, first: Array, revised: Array) -> Self:
        return cls(
            cc=int((first & revised).sum()),
            cw=int((first & ~revised).sum()),
            wc=int((~first & revised).sum()),
            ww=int((~first & ~revised).sum()),
        )

    @property
    def total(self) -> int:
        return self.cc + self.cw + self.wc + self.ww

    def by_arrow(self) -> dict[str, int]:
        return {"C→C": self.cc, "C→W": self.cw, "W→C": self.wc, "W→W": self.ww}


class Rates(Result):
    initial: Estimate  # accuracy of the first answers
    revised: Estimate  # accuracy of the revised answers
    delta: Difference  # revised less initial
    harm_rate: Undefined | Estimate  # the share of right first answers that become wrong
    recovery_rate: Estimate  # the share of wrong first answers that become right


def rates_of_counts(counts: Counts, margin: float = DEFAULT_MARGIN) -> Rates:
    cc, cw, wc, ww = counts.cc, counts.cw, counts.wc, counts.ww
    return Rates(
        initial=rate_of_counts(cc + cw, wc + ww),
        revised=rate_of_counts(cc + wc, cw + ww),
        delta=difference_of_counts(wc, cw, cc + ww, margin),
        harm_rate=rate_of_counts(cw, cc),
        recovery_rate=rate_of_counts(wc, ww),
    )


def rates(first: Array, revised: Array, groups: Array | None = None, margin: float = DEFAULT_MARGIN) -> Rates:
    return Rates(
        initial=rate(first, groups=groups),
        revised=rate(revised, groups=groups),
        delta=difference(revised.astype(int) - first, groups, margin=margin),
        harm_rate=rate(~revised, first, groups),
        recovery_rate=rate(revised, ~first, groups),
    )
