"""Scan every rule on two features: both on one side of a quartile, or just one of them above its median."""

from dataclasses import dataclass

import numpy as np

from secondguess.analysis.gate_results import Trial
from secondguess.core.arrays import Array
from secondguess.gate.data import GateData
from secondguess.gate.export import Node, leaf, trees_of
from secondguess.gate.rankings import Ranking, gate_of, side_in_words
from secondguess.gate.scales import Scale
from secondguess.gate.scope import Scope
from secondguess.stats.scan import standardised

_MOST_SCALES = 64  # time grows with their square
_QUARTILES = (0.25, 0.5, 0.75)
_CROSSED = 0.2  # of the level, for the rules that take two opposite corners


@dataclass(frozen=True)
class Pair:
    ranking: Ranking
    share: float  # of the level that all pairs have


@dataclass(frozen=True)
class _Side:
    scale: Scale
    step: int
    high: bool  # the steps above that one, or else the others
    share: float  # its scale's
    at_median: bool

    def holds(self, data: GateData) -> Array:
        return (self.scale.steps_of(data) > self.step) == self.high

    def words(self, *, holds: bool = True) -> str:
        return side_in_words(self.scale, self.step, high=self.high == holds)


def best_pair(
    data: GateData, scales: list[Scale], shares: Array, utility: Array, scope: Scope, *, must_beat_revising: bool
) -> Pair | None:
    """By a rough test that leaves groups aside, and favours the features with the larger shares."""
    likeliest = np.argsort(-shares, kind="stable")[:_MOST_SCALES]
    sides = [side for index in likeliest for side in _sides(scales[index], shares[index])]
    names = np.array([side.scale.feature for side in sides])
    if len(set(names)) < 2:
        return None
    weights = np.array([side.share for side in sides])
    both = np.triu(np.outer(weights, weights) * (names[:, None] != names))
    medians = np.array([side.at_median for side in sides])
    crossed = both * np.outer(medians & [side.high for side in sides], medians)
    rule_shares = np.stack([(1 - _CROSSED) * both / both.sum(), _CROSSED * crossed / crossed.sum()])

    counting, values = data.take(utility != 0), utility[utility != 0]
    sums, variances = _totals(sides, counting, values), _totals(sides, counting, values**2)
    z = standardised(sums, variances)
    if must_beat_revising:
        z = np.minimum(z, standardised(sums - values.sum(), np.maximum(values @ values - variances, 0)))
    allowed = rule_shares > 0
    if scope.never_revised:
        allowed &= _totals(sides, scope.unrevised, np.ones(scope.never_revised)) == 0
    if not allowed.any():
        return None
    merits = z[allowed] * np.abs(z[allowed]) / 2 + np.log(rule_shares[allowed])
    is_crossed, one, other = np.argwhere(allowed)[merits.argmax()]
    return Pair(_ranking(sides[one], sides[other], bool(is_crossed)), float(rule_shares[is_crossed, one, other]))


def _sides(scale: Scale, share: float) -> list[_Side]:
    below = scale.sizes.cumsum()[:-1] / scale.sizes.sum()
    steps = [int(np.abs(below - quartile).argmin()) for quartile in _QUARTILES]
    return [_Side(scale, step, high, share, step == steps[1]) for step in sorted(set(steps)) for high in (True, False)]


def _totals(sides: list[_Side], data: GateData, values: Array) -> Array:
    """[rule, side, side]: of the items on both sides, then of those on both or neither."""
    holds = np.column_stack([side.holds(data) for side in sides]).astype(float)
    both = (holds.T * values) @ holds
    each = np.diag(both)
    return np.stack([both, values.sum() - each[:, None] - each + 2 * both])


def _ranking(one: _Side, other: _Side, is_crossed: bool) -> Ranking:
    def split(side: _Side, feature: int, where_it_holds: int, elsewhere: int) -> Node:
        left, right = (elsewhere, where_it_holds) if side.high else (where_it_holds, elsewhere)
        return Node(left, right, feature, float(side.scale.knots[side.step]), side.scale.missing <= side.step)

    corners = (1, -1, -1, 1 if is_crossed else -1)
    nodes = [split(one, 0, 1, 2), split(other, 1, 3, 4), split(other, 1, 5, 6)]
    nodes += [leaf(place, value) for place, value in enumerate(corners, start=3)]
    words = f"({one.words()}) and ({other.words()})"
    if is_crossed:
        words += f", or ({one.words(holds=False)}) and ({other.words(holds=False)})"
    gate = gate_of(trees_of(0.0, [0], nodes), [one.scale.feature, other.scale.feature], "two_features")
    return Ranking(gate, Trial("two_features", {}), words=words)
