"""A repeated setting has several chains of each item. They share a group, so that an item counts once."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from secondguess.core.arrays import Array
from secondguess.records.chains import Chains


@dataclass(frozen=True)
class Size:
    """How much some chains hold, as a reader counts it."""

    items: int
    repeats: int  # the most chains that an item has
    groups: int | None  # None unless some items belong together


def size_of(items: Array, groups: Array | None) -> Size:
    """From each chain's item and group."""
    chains_an_item = np.bincount(pd.factorize(items)[0])
    group_count = len(chains_an_item) if groups is None else len(set(groups))
    return Size(
        items=len(chains_an_item),
        repeats=int(chains_an_item.max()) if len(items) else 1,
        groups=group_count if group_count < len(chains_an_item) else None,
    )


def each_repeat(chains: Chains) -> list[Chains]:
    numbers = chains.number("chain")[:, 0]
    return [chains.take(numbers == number) for number in sorted(set(numbers))]
