"""What a frozen decision does on evaluation items."""

import math

import numpy as np

from secondguess.analysis.gate_results import Outcome, Performance
from secondguess.config.gate import DEFAULT_MARGIN
from secondguess.core.arrays import Array
from secondguess.core.errors import SecondguessError
from secondguess.gate.data import GateData
from secondguess.gate.evidence import limits_of
from secondguess.policy.scorer import Gate
from secondguess.records.costs import CostUnit
from secondguess.stats.paired import difference


def decisions(policy: str, gate: Gate | None, data: GateData) -> Array:
    """Which items the policy revises."""
    if policy == "gate" and gate is not None:
        return gate.revises(data.matrix(gate.features))
    return np.full(len(data), policy == "revise")


def outcome(data: GateData, revises: Array, unit: CostUnit | None = None, margin: float = DEFAULT_MARGIN) -> Outcome:
    accuracy = data.accuracy(revises)
    recovers, harms = data.gain > 0, data.gain < 0
    money = data.second_cost if unit == "money" else None
    over_keeping = difference(data.gain * revises, data.groups, limits=limits_of(data, revises), margin=margin)
    over_revising = difference(-data.gain * ~revises, data.groups, limits=limits_of(data, ~revises), margin=margin)
    found = Outcome(
        accuracy=accuracy.value,
        interval=accuracy,
        coverage=float(revises.mean()),
        harm_rate=data.harm_rate(revises),
        against_keep=over_keeping.within(),
        against_revise=over_revising.within(),
        accepted_recoveries=int((revises & recovers).sum()),
        accepted_harms=int((revises & harms).sum()),
        blocked_recoveries=int((~revises & recovers).sum()),
        blocked_harms=int((~revises & harms).sum()),
        tokens_out=None if data.tokens_out is None else float((data.tokens_out * revises).mean()),
        saved_tokens=_saved(data.tokens_out, revises),
        saved_input_tokens=_saved(data.tokens_in, revises),
        money_per_1000_items=None if money is None else float(1000 * (money * revises).mean()),
        saved_money=_saved(money, revises),
    )
    if not data.is_weighted:
        check_identities(found, float(data.first.mean()), float(data.revised.mean()), len(data))
    return found


def performance(data: GateData, revises: Array) -> Performance:
    """The part of the outcome that explorations keep."""
    return Performance(**dict(outcome(data, revises)))


def _saved(cost: Array | None, revises: Array) -> float | None:
    if cost is None or not cost.sum():
        return None
    return float(1 - cost[revises].sum() / cost.sum())


def check_identities(found: Outcome, initial: float, revised: float, count: int) -> None:
    """Study 1's consistency checks, three of which its own summaries failed."""
    expected = {
        "gain over keeping": initial + (found.accepted_recoveries - found.accepted_harms) / count,
        "gain over revising": revised + (found.blocked_harms - found.blocked_recoveries) / count,
    }
    if found.coverage == 0:
        expected["coverage 0"] = initial
    if found.coverage == 1:
        expected["coverage 1"] = revised
    for name, accuracy in expected.items():
        if found.accuracy is None or not math.isclose(accuracy, found.accuracy, abs_tol=1e-9):
            raise SecondguessError(f"the identity for {name} fails: {accuracy} against {found.accuracy}")
