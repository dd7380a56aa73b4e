"""Several second passes on the same first answers, item by item."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from secondguess.analysis.verdict import ONLY_WRONG
from secondguess.core.arrays import Array
from secondguess.core.errors import InputError, some
from secondguess.features import SUPPLIED
from secondguess.records.chains import Chains
from secondguess.records.costs import CostUnit, costs_of

_FAIR = 0.5  # the least that unchanged items' share of labels may be, against that of changed ones


def aligned(settings: Sequence[Chains]) -> list[Chains]:
    """The items that every candidate has, in one order. Candidates with other first answers are refused."""
    fullest = max(settings, key=len)
    places = np.array([_places_in(chains, fullest) for chains in settings])
    shared = (places >= 0).all(axis=0)
    parts = [chains.take(own[shared]) for chains, own in zip(settings, places, strict=True)]
    first, place = parts[0], parts[0].info.model
    if not shared.any():
        raise InputError(f"{place}: no item is in all of the arms {some(chains.info.arm for chains in settings)}")
    for chains in parts[1:]:
        for what, differs in _differences(first, chains).items():
            if differs.any():
                raise InputError(
                    f"{place}: the arms {first.info.arm!r} and {chains.info.arm!r} have different {what} "
                    f"for {some(first.items[differs])}, so they cannot be compared"
                )
    return parts


def aligned_to_compare(settings: Sequence[Chains]) -> list[Chains]:
    parts = aligned(settings)
    if reason := why_not_comparable(parts):
        place = parts[0].info.model
        raise InputError(f"{place}: its arms cannot be compared: {reason}. Take one at a time, with --second-arm")
    return parts


def share_first_answers(one: Chains, other: Chains) -> bool:
    try:
        aligned([one, other])
    except InputError:
        return False
    return True


def _places_in(chains: Chains, wanted: Chains) -> Array:
    """Of each wanted chain, or -1. An arm that was run once an item, as a greedy one is, stands for every repeat."""
    items = pd.Index(chains.items)
    return items.get_indexer(wanted.items) if items.is_unique else pd.Index(chains.ids).get_indexer(wanted.ids)


def _differences(one: Chains, other: Chains) -> dict[str, Array]:
    def differ(name: str) -> Array:
        return np.asarray(one.text(name)[:, 0] != other.text(name)[:, 0])

    labels_differ = np.abs(one.number("correct")[:, 0] - other.number("correct")[:, 0]) == 1
    found = {"first answers": differ("answer") | labels_differ, "splits": differ("split")}
    # A feature that depends on the arm is not known before the second pass.
    ours, theirs = (chains.columns(f"feature_{SUPPLIED}") for chains in (one, other))
    for name in ours.keys() & theirs.keys():
        found[f"values of the feature {name!r}"] = np.abs(ours[name] - theirs[name]) > 0
    return found


def shared_groups(parts: Sequence[Chains]) -> Array | None:
    """An item's repeats are in one group, even in an arm that does not say so."""
    repeated = None if pd.Index(parts[0].items).is_unique else parts[0].items
    return next((chains.groups for chains in parts if chains.groups is not None), repeated)


def cost_unit(parts: Sequence[Chains]) -> CostUnit | None:
    """None unless they all have the same."""
    units = {costs_of(chains).unit for chains in parts}
    return units.pop() if len(units) == 1 else None


def items_left_out(settings: Sequence[Chains], kept: Chains) -> int:
    return len({item for chains in settings for item in chains.items} - set(kept.items))


def why_not_comparable(parts: Sequence[Chains]) -> str | None:
    """`parts` are aligned."""
    for chains in parts:
        if chains.info.only_wrong_revised:
            return f"in the arm {chains.info.arm!r}, {ONLY_WRONG}"
        if chains.has("revision_chance"):
            return "their items were revised by chance, and are weighed one arm at a time"
    ran, unknown = _ran(parts), np.isnan(gains(parts)).any(axis=1)
    if not (ran & ~unknown).any():
        return "no item has a label in all of them"
    if (ran & unknown).any() and not _labelled_fairly([chains.take(ran) for chains in parts]):
        return f"{(ran & unknown).sum():,} items whose answer changed in some arm have no label"
    return None


def comparable(parts: Sequence[Chains]) -> Array:
    """The items that the comparison rests on.

    Unchanged items need no label once all the changed ones have theirs. Until then they would dilute the gains.
    """
    ran = _ran(parts)
    if np.isnan(gains(parts)[ran]).any():
        return ran & _labelled(parts)
    return ran


def gains(parts: Sequence[Chains]) -> Array:
    """[item, candidate]: what the answer that stands gains over the first. NaN where that is not known."""
    columns = []
    for chains in parts:
        gain = chains.standing(chains.correct)[:, -1].astype(float) - chains.correct[:, 0]
        columns.append(np.where(chains.unlabelled, np.where(_is_unchanged(chains), 0, np.nan), gain))
    return np.column_stack(columns)


def _is_unchanged(chains: Chains) -> Array:
    if chains.has("state"):
        return ~chains.changed(0, -1)
    return np.asarray(chains.number("changed")[:, 0] == 0)


def _ran(parts: Sequence[Chains]) -> Array:
    return np.asarray(~np.any([chains.overflowed | chains.refused for chains in parts], axis=0))


def _labelled(parts: Sequence[Chains]) -> Array:
    return np.asarray(~np.any([chains.unlabelled for chains in parts], axis=0))


def _labelled_fairly(parts: Sequence[Chains]) -> bool:
    """Whether the items without a label may simply be left out."""
    if any(chains.info.gaps != "left_out" for chains in parts):
        return False
    labelled, unchanged = _labelled(parts), np.all([_is_unchanged(chains) for chains in parts], axis=0)
    if not labelled.any():
        return False
    return bool(not unchanged.any() or labelled[unchanged].mean() >= _FAIR * labelled[~unchanged].mean())
