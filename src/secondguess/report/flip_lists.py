"""The lists of the flip browser: which items each one holds, and which of them a page shows first."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd

from secondguess.analysis import flips
from secondguess.core.arrays import Array
from secondguess.records.chains import Chains

# A round, a kind and a cause. Round 0 stands for the whole way, from the first answer to the last.
ListName = tuple[int, str, str]

_UNFLIPPED = ("cc", "ww")
_FIRST_UNFLIPPED = 2
_MOST_UNFLIPPED = 100


@dataclass(frozen=True)
class FlipLists:
    """Each array is [chain, round], so a chain is in one list for each round."""

    kinds: Array  # a transition such as `cw`; in round 0 also `cwc` or `wcw`, for a chain that flipped and flipped back
    causes: Array

    @classmethod
    def of(cls, chains: Chains) -> Self:
        spans = [(0, chains.rounds), *pairwise(range(chains.rounds + 1))]
        kinds = np.column_stack([flips.transitions(chains, *span) for span in spans]).astype(object)
        causes = np.column_stack([flips.causes(chains, *span) for span in spans]).astype(object)
        flipped = ~np.isin(kinds, _UNFLIPPED)
        came_back = flipped.any(axis=1) & ~flipped[:, 0]
        kinds[came_back, 0] = np.where(chains.correct[came_back, 0], "cwc", "wcw")
        causes[came_back, 0] = causes[came_back, flipped[came_back].argmax(axis=1)]  # that of its first flip
        return cls(kinds, causes)

    def of_chain(self, chain: int) -> list[tuple[str, str]]:
        return list(zip(self.kinds[chain], self.causes[chain], strict=True))

    def sizes(self) -> list[tuple[ListName, int]]:
        return [(name, len(members)) for name, members in self._members(np.arange(len(self.kinds)))]

    @property
    def flipped(self) -> Array:
        return ~np.isin(self.kinds[:, 0], _UNFLIPPED)

    def by_priority(self) -> Array:
        """One chain of each list in turn, so that a rare cause has examples too. Few of those that never flip."""
        shuffled = np.random.default_rng(0).permutation(len(self.kinds))  # a log may be sorted by subject or outcome
        ranks = np.full(len(shuffled), len(shuffled))
        for (number, kind, _), members in self._members(shuffled):
            if number == 0 or kind not in _UNFLIPPED:
                ranks[members] = np.minimum(ranks[members], np.arange(len(members)))
        can_wait = ~self.flipped & (ranks >= _FIRST_UNFLIPPED)
        order = np.lexsort((~self.flipped, ranks, can_wait))
        return np.asarray(order[(self.flipped | (ranks < _MOST_UNFLIPPED))[order]])

    def _members(self, order: Array) -> Iterator[tuple[ListName, Array]]:
        for number in range(self.kinds.shape[1]):
            names = pd.DataFrame({"kind": self.kinds[order, number], "cause": self.causes[order, number]})
            for (kind, cause), positions in names.groupby(["kind", "cause"]).indices.items():
                yield (number, kind, cause), order[positions]
