"""How a frozen choice does on the evaluation items. They may withdraw a promise, and no more."""

import numpy as np

from secondguess.analysis.gate_results import BoundCheck, Evaluation, JudgedSelection, LossCheck, Outcome
from secondguess.config.gate import GateSettings
from secondguess.core.arrays import Array
from secondguess.gate import certify, evidence, spending
from secondguess.gate.data import GateData
from secondguess.gate.evaluation import decisions, outcome
from secondguess.gate.selectors import Selection
from secondguess.records.costs import CostUnit


def judge(selection: Selection, evaluation: GateData, options: GateSettings, unit: CostUnit) -> JudgedSelection:
    gate = selection.gate
    revises, gated = (decisions(policy, gate, evaluation) for policy in (selection.policy, "gate"))
    return JudgedSelection(
        policy=selection.policy,
        ground=selection.ground,
        reason=selection.reason,
        trial=selection.trial,
        threshold=gate.threshold if gate else None,
        rule=selection.rule,
        evidence=selection.evidence,
        certificate=selection.certificate,
        gate=outcome(evaluation, gated, unit, options.margin) if gate else None,
        selected=outcome(evaluation, revises, unit, options.margin),
        worth=evidence.worth(evaluation, revises, options),
        gate_worth=evidence.worth(evaluation, gated, options) if gate else None,
    )


def headline(judged: JudgedSelection, evaluation: GateData, revises: Array, unit: CostUnit) -> Evaluation:
    return Evaluation(
        n=evaluation.size.items,
        initial=evaluation.accuracy(np.zeros_like(revises)).value,
        revised=evaluation.accuracy(np.ones_like(revises)).value,
        gated=judged.gate.accuracy if judged.gate else None,
        selected=judged.selected.accuracy,
        harm_rate=judged.selected.harm_rate.value,
        coverage=judged.selected.coverage,
        cost=spending.costs(evaluation, revises, unit),
    )


def bound_check(chosen: Selection, selected: Outcome) -> BoundCheck | None:
    certificate = chosen.certificate
    if certificate is None:
        return None
    return BoundCheck(
        state=certify.state(certificate, selected.harm_rate, revises=chosen.policy != "keep"),
        max_harm=certificate.max_harm,
        confidence=certificate.confidence,
        evaluation_harm=selected.harm_rate,
    )


def loss_check(chosen: Selection, evaluation: GateData, revises: Array) -> LossCheck | None:
    test = chosen.loss
    if test is None:
        return None
    seen = evidence.loss_of(evaluation, evaluation.gain * revises)
    return LossCheck(
        state="not_shown" if not test.shown else "refuted" if evidence.refutes(seen, test.max_loss) else "holds",
        max_loss=test.max_loss,
        confidence=test.confidence,
        evaluation_loss=seen,
        second_passes=test.second_passes,
    )


def certified(chosen: Selection, *checks: BoundCheck | LossCheck | None) -> bool | None:
    """Whether every bound that was asked for holds."""
    states = [check.state for check in checks if check]
    if chosen.policy == "keep" or not states:
        return None
    return all(state == "holds" for state in states)
