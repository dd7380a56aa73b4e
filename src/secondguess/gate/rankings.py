"""Orders in which to revise items, each stored as a gate that lacks only its threshold."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from secondguess.analysis.gate_results import Trial
from secondguess.analysis.wording import counted
from secondguess.core.arrays import Array
from secondguess.features import SUPPLIED
from secondguess.gate import families
from secondguess.gate.data import GateData
from secondguess.gate.export import Node, leaf, trees_of
from secondguess.gate.scales import Scale
from secondguess.policy.scorer import Gate, Head, Trees

_MOST_NAMED = 4


@dataclass(frozen=True)
class Ranking:
    gate: Gate
    trial: Trial  # how it was found
    steps: tuple[Scale, float] | None = None  # with its weight, when it is one feature's
    words: str | None = None  # the rule, when it has just one threshold

    def scores(self, data: GateData) -> Array:
        return self.gate.score(data.matrix(self.gate.features))

    def at(self, threshold: float) -> Gate:
        return self.gate.model_copy(update={"threshold": threshold})

    def rule(self, threshold: float) -> str:
        """To follow "revise when"."""
        if self.words:
            return self.words
        names = [shown(name) for name in self.gate.features]
        if self.steps is None:
            listed = ", ".join(names) if len(names) <= _MOST_NAMED else counted(len(names), "feature")
            return f"a score from {listed} is high"
        scale, weight = self.steps
        passing = int((self.gate.score(np.append(scale.knots, sys.float_info.max)[:, None]) > threshold).sum())
        step = len(scale.knots) - passing if weight > 0 else passing - 1
        return side_in_words(scale, int(np.clip(step, 0, len(scale.knots) - 1)), high=weight > 0)


def shown(feature: str) -> str:
    return feature.removeprefix(SUPPLIED)


def side_in_words(scale: Scale, step: int, *, high: bool) -> str:
    """The steps above this one, or else this one and those below."""
    name, takes_gaps = shown(scale.feature), scale.has_gaps and (scale.missing > step) == high
    if scale.has_gaps and step == min(scale.missing, len(scale.knots) - 1):
        return f"{name} is missing" if takes_gaps else f"{name} is not missing"
    return f"{name} {'>' if high else '≤'} {_rounded(scale.knots, step)}" + (" or is missing" if takes_gaps else "")


def _rounded(knots: Array, step: int) -> str:
    """With digits enough to tell it from its neighbours: confidences crowd against 1."""
    knot, nearest = knots[step], np.abs(np.delete(knots, step) - knots[step]).min(initial=np.inf)
    texts = (f"{knot:.{digits}g}" for digits in range(4, 18))
    return next(text for text in texts if abs(float(text) - knot) <= nearest / 100)


def weighted_sum(scales: Sequence[Scale], weights: Array, family: str, penalty: float | None = None) -> Ranking:
    """Of the features' normal scores, as one tree for each. A lasso's `penalty` is recorded as its inverse, C."""
    used = [
        (scale, float(weight)) for scale, weight in zip(scales, weights / np.abs(weights).sum(), strict=True) if weight
    ]
    names = list(dict.fromkeys(scale.feature for scale, _ in used))
    nodes: list[Node] = []
    roots = [_staircase(nodes, scale, names.index(scale.feature), weight * scale.scores) for scale, weight in used]
    gate = gate_of(trees_of(0.0, roots, nodes), names, family)
    return Ranking(gate, Trial(family, {"C": 1 / penalty} if penalty else {}), used[0] if len(used) == 1 else None)


def _staircase(nodes: list[Node], scale: Scale, feature: int, values: Array) -> int:
    """Adds a balanced tree that gives each step its value, and returns its root."""

    def add(low: int, high: int) -> int:
        place = len(nodes)
        nodes.append(leaf(place, values[low]))
        if low < high:
            middle = (low + high) // 2
            left, right = add(low, middle), add(middle + 1, high)
            nodes[place] = Node(left, right, feature, float(scale.knots[middle]), scale.missing <= middle)
        return place

    return add(0, len(scale.knots))


def gate_of(trees: Trees, names: Sequence[str], family: str) -> Gate:
    """It lists only the features that the trees ask about. Its score is a rank, and no probability."""
    splits = [node != left for node, left in enumerate(trees.left)]
    used = sorted({feature for feature, is_split in zip(trees.feature, splits, strict=True) if is_split}) or [0]
    places = {feature: place for place, feature in enumerate(used)}
    renumbered = trees.model_dump() | {"feature": [places.get(feature, 0) for feature in trees.feature]}
    nothing = families.constant(0.0, len(used))
    return Gate(
        features=[names[feature] for feature in used],
        family=family,
        help=Head(model=Trees.model_validate(renumbered), slope=1.0, shift=0.0),
        harm=Head(model=nothing, slope=1.0, shift=0.0),
        cost=nothing,
        harm_weight=0.0,
        cost_weight=0.0,
        threshold=0.5,
    )
