"""What policies cost, beside what they gain. Nothing here chooses anything."""

import numpy as np

from secondguess.analysis.gate_results import Cost, FrontierPoint, SecondAlone
from secondguess.config.gate import GateSettings
from secondguess.core.arrays import Array
from secondguess.gate import evidence
from secondguess.gate.data import GateData
from secondguess.gate.scales import TWENTIETHS, cuts_between
from secondguess.gate.scope import Scope
from secondguess.gate.search import ALWAYS, NEVER
from secondguess.policy.scorer import Gate
from secondguess.records.costs import CostUnit
from secondguess.stats.paired import Difference, difference, p_above


def cost_an_item(data: GateData, revises: Array) -> float:
    """The first call included."""
    assert data.first_cost is not None and data.second_cost is not None
    return float((data.first_cost + data.second_cost * revises).mean())


def costs(data: GateData, revises: Array, unit: CostUnit) -> Cost:
    return Cost(
        initial=cost_an_item(data, np.zeros_like(revises)),
        revised=cost_an_item(data, np.ones_like(revises)),
        selected=cost_an_item(data, revises),
        unit=unit,
    )


def frontier(gate: Gate | None, training: GateData, evaluation: GateData, scope: Scope) -> list[FrontierPoint]:
    """From keeping to always revising, down the gate's ranking. The training items place the thresholds."""
    scores, cuts = np.zeros(len(evaluation)), [NEVER, ALWAYS]
    if gate:
        scores = gate.score(evaluation.matrix(gate.features))
        between = cuts_between(np.sort(gate.score(training.matrix(gate.features))), TWENTIETHS)
        allowed = [cut for cut in (*between, gate.threshold) if cut >= scope.loosest_threshold(gate)]
        cuts = sorted({*cuts, *allowed}, reverse=True)
    return [
        FrontierPoint(
            coverage=float(revises.mean()),
            cost=cost_an_item(evaluation, revises),
            accuracy=evaluation.accuracy(revises).value,
            against_keep=float((evaluation.gain * revises).mean()),
        )
        for revises in (scores > cut for cut in cuts)
    ]


def second_alone(
    training: GateData, evaluation: GateData, revises: Array, options: GateSettings, scope: Scope, unit: CostUnit
) -> SecondAlone | None:
    """None unless the second pass is a model that answered every item."""
    if evaluation.alone is None or evaluation.second_cost is None or scope.never_revised:
        return None
    cost = float(evaluation.second_cost.mean())
    lead = _gain_alone(evaluation) - evaluation.gain * revises
    against_policy = difference(lead, evaluation.groups, limits=evidence.limits_of(evaluation), margin=options.margin)
    within_loss = _within_loss(training, options.max_loss, options.confidence) if options.max_loss else None
    if within_loss and options.max_loss:
        within_loss = not evidence.refutes(evidence.loss_of(evaluation, _gain_alone(evaluation)), options.max_loss)
    saving, is_more_accurate = cost_an_item(evaluation, revises) - cost, against_policy.sign > 0
    # Two models' tokens or calls do not compare, and it heeds no harm. It still beats always calling both.
    heeds_harm = bool(options.max_harm) or options.harm_weight > 1
    is_the_same = bool(revises.all() and not lead.any())
    is_comparable = is_the_same or (not heeds_harm and (unit == "money" or bool(revises.all())))
    is_near = within_loss if options.max_loss else _is_within(against_policy, options.margin)
    is_better = (saving > 0 and (is_the_same or bool(is_near))) or (saving >= 0 and is_more_accurate)
    return SecondAlone(
        accuracy=None if evaluation.is_weighted else float(evaluation.alone.mean()),
        cost=cost,
        against_policy=against_policy.within(),
        within_loss=within_loss,
        wins=is_comparable and is_better,
    )


def _is_within(lead: Difference, margin: float) -> bool:
    return lead.low is not None and lead.low > -margin


def _gain_alone(data: GateData) -> Array:
    """As always escalating, but with no first answer to stand where the second model gives none."""
    assert data.alone is not None
    return data.gain - data.weight * (data.revised & ~data.alone)


def _within_loss(training: GateData, max_loss: float, confidence: float) -> bool:
    gain, limits = _gain_alone(training), evidence.limits_of(training)
    leads = (gain - other for other in (0, training.gain, *training.rivals.values()))
    level = (1 - confidence) / (1 + len(training.rivals))  # any of the arms may be the one that is named
    return all(p_above(lead, training.groups, -max_loss, limits=limits) <= level for lead in leads)
