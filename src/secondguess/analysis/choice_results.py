"""What a comparison of second passes finds. Its intervals and findings are corrected for their number."""

from typing import Literal

from secondguess.analysis.verdict import Verdict
from secondguess.config.protocols import SecondPass
from secondguess.core.result import Result
from secondguess.records.costs import CostUnit
from secondguess.stats.intervals import Estimate
from secondguess.stats.paired import Finding


class Candidate(Result):
    arm: str | None  # None for keeping the first answer
    second_pass: SecondPass | Literal["keep"]
    round: int | None = None  # the one that counts: its last, or 0 for keeping
    alone: bool  # a second model that does as well without the first call, whose cost is then left out
    accuracy: float | None  # None unless every item is labelled
    gain: Estimate  # over keeping; the intervals of all candidates hold together
    finding: Finding | None  # against keeping
    contender: bool  # no other is shown to be more accurate
    most_behind: float  # how far below the best it may be
    cost: float | None  # an item; None where the candidates' costs are not in one unit

    @property
    def name(self) -> str:
        if self.arm is None:
            return "keeping the first answer"
        return f"{self.arm} alone" if self.alone else self.arm


class Choice(Result):
    model: str
    task: str
    n: int
    groups: int | None
    left_out: int  # items that some arm lacks, or has no label for
    candidates: list[Candidate]  # the most accurate first
    use: Candidate  # the winner; or else the cheapest contender; or else the most accurate
    has_winner: bool  # `use` is the only contender
    is_cheapest: bool  # `use` was taken from several contenders for its cost
    cost_unit: CostUnit | None
    verdict: Verdict

    @property
    def contenders(self) -> list[Candidate]:
        return [candidate for candidate in self.candidates if candidate.contender]
