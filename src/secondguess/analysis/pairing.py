"""Two settings, item by item."""

from typing import TypeVar

import numpy as np
import pandas as pd

from secondguess.analysis.setting import Setting, grouped
from secondguess.core.arrays import Array
from secondguess.core.result import Flat, Result
from secondguess.records.chains import Chains
from secondguess.stats.paired import Difference, difference, holm


class Comparison(Result):
    setting: Flat[Setting]
    difference: Difference  # in accuracy, on the items that both sides have
    holm_p: float | None = None  # corrected within a model and task, once all their comparisons are made


AnyComparison = TypeVar("AnyComparison", bound=Comparison)


def paired(one: Chains, mine: Array, other: Chains, theirs: Array, margin: float) -> Difference:
    """`mine` less `theirs`, on the items that both settings have. An item counts once, as the mean of its repeats."""
    leads = (_by_item(one, mine) - _by_item(other, theirs)).dropna()
    items, first_chains = np.unique(one.items, return_index=True)
    shared = one.take(first_chains[np.searchsorted(items, leads.index)])
    return difference(leads.to_numpy(), shared.groups, margin=margin)


def _by_item(chains: Chains, values: Array) -> pd.Series:
    return pd.Series(values, dtype=float).groupby(chains.items).mean()


def corrected(comparisons: list[AnyComparison]) -> list[AnyComparison]:
    holm_p: dict[int, float] = {}
    by_task = grouped(range(len(comparisons)), lambda index: comparisons[index].setting.task)
    for family in by_task.values():
        adjusted = holm([comparisons[index].difference.p for index in family])
        holm_p.update(zip(family, adjusted, strict=True))
    return [comparison.model_copy(update={"holm_p": holm_p[index]}) for index, comparison in enumerate(comparisons)]
