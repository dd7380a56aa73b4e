"""New items as a policy treats them: all that the tests may know."""

from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property

import numpy as np

from secondguess.core.arrays import Array
from secondguess.gate.check.results import Onset
from secondguess.stats.betting import Evidence, Rate


@dataclass(frozen=True)
class Traffic:
    passed: Array  # whether the policy revises the item
    revised: Array  # whether the log holds its revision
    first: Array  # 1 where the first answer is right, 0 where it is wrong, NaN without a label
    gain: Array  # of the revision, with the policy's fallback: 1, 0, -1 or NaN; 0 where there is no revision
    changed: Array | None = None  # whether the revision gives another answer; None where responses were not read
    chance: Array | None = None  # that the logged system would revise the item
    scores: Array | None = None
    unread: Array | None = None
    groups: Array | None = None  # numbered from 0
    days: Array | None = None  # counted from `first_day`
    first_day: date | None = None

    def __len__(self) -> int:
        return len(self.passed)

    @cached_property
    def labelled(self) -> Array:
        """Where the policy's own outcome is known."""
        return np.asarray(~np.isnan(self.first) & ~(self.passed & np.isnan(self.gain)))

    @cached_property
    def may_differ(self) -> Array:
        """Where only a label can tell what the revision did."""
        return self.revised if self.changed is None else self.revised & self.changed

    @cached_property
    def shows_only_changes(self) -> bool:
        """Whether the log seems cut down to changed answers, in a way that hides how many others there were."""
        judged = self.revised & ~np.isnan(self.gain)
        stayed_right = judged & (self.first == 1) & (self.gain == 0)
        unlabelled_may_be_unchanged = self.changed is None and (self.revised & ~judged).any()
        others_are_hidden = self.may_differ.all() or unlabelled_may_be_unchanged
        return bool(judged.any() and others_are_hidden and not stayed_right.any())

    def onset(self, rate: Rate, evidence: Evidence) -> Onset | None:
        """None where the whole log speaks as strongly as any later part."""
        if self.first_day is None or not evidence.since:
            return None
        day = self.first_day + timedelta(days=evidence.since)
        return Onset(day=day.isoformat(), rate=rate.mean_since(evidence.since))
