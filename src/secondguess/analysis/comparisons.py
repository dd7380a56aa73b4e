"""Paired comparisons between one model's settings: methods, forms, and the noise floor.

On both sides, the answer before stands where a round gives none. A verifier and a vote do that by their own rules, so
scoring such a round as wrong would count against the other methods only.
"""

from itertools import combinations

import numpy as np

from secondguess.analysis.checks import first_answers
from secondguess.analysis.pairing import Comparison, corrected, paired
from secondguess.analysis.setting import Setting
from secondguess.core.arrays import Array
from secondguess.core.result import Omitted
from secondguess.records.chains import Chains
from secondguess.stats.paired import Difference


class MethodComparison(Comparison):
    """This setting's last round less another protocol's."""

    against: str


class FormComparison(Comparison):
    """Open answers less multiple choice. The setting is that of the multiple choice."""

    round: int
    flip_difference: Omitted[Difference] = None  # in the share of items that flip; from round 1


def _right(chains: Chains, number: int) -> Array:
    return chains.standing(chains.correct)[:, number]


def between_methods(settings: list[Chains], margin: float) -> list[MethodComparison]:
    found = []
    for one, other in combinations(settings, 2):
        if one.info.task == other.info.task:
            lead = paired(one, _right(one, -1), other, _right(other, -1), margin)
            found.append(MethodComparison(setting=Setting.of(one), against=other.info.arm, difference=lead))
    return corrected(found)


def between_forms(settings: list[Chains], margin: float) -> list[FormComparison]:
    by_name = {(chains.info.task, chains.info.arm): chains for chains in settings}
    found = []
    for open_form in settings:
        closed_form = by_name.get((open_form.info.pairs_with or "", open_form.info.arm))
        if closed_form is not None:
            found += [_forms_in_round(open_form, closed_form, number, margin) for number in range(open_form.rounds + 1)]
    return corrected(found)


def _forms_in_round(open_form: Chains, closed_form: Chains, number: int, margin: float) -> FormComparison:
    def flipped(chains: Chains) -> Array:
        return np.asarray(_right(chains, number) != _right(chains, number - 1))

    return FormComparison(
        setting=Setting.of(closed_form),
        round=number,
        difference=paired(open_form, _right(open_form, number), closed_form, _right(closed_form, number), margin),
        flip_difference=paired(open_form, flipped(open_form), closed_form, flipped(closed_form), margin)
        if number
        else None,
    )


def reask_for(chains: Chains, settings: list[Chains]) -> Chains | None:
    """The re-ask setting that starts from the same first answers."""
    own = first_answers(chains)
    for other in settings:
        if other is not chains and other.info.role == "reask" and other.info.task == chains.info.task:
            theirs = first_answers(other)
            if all(theirs.get(item, answer) == answer for item, answer in own.items()):
                return other
    return None
