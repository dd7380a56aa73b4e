"""How answers, and not only their labels, move between rounds: study 3's drift, inertia and errors."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from pydantic import Field

from secondguess.answers.base import ANSWER_CHARS, WRONG_ANSWER, AnswerType
from secondguess.core.arrays import Array, mean_if_any
from secondguess.core.result import Result
from secondguess.records.chains import Chains
from secondguess.stats.intervals import Estimate, rate


class AnswerChanges(Result):
    """Shares in one revision round. Each is None where no chain counts towards it."""

    verification_phrases: float | None  # of the revisions that ran, those that say that they check
    changed: float | None  # of the revisions that ran, those that state another answer than the last one stated
    changed_at_most: float | None = None  # with the free-text answers that may only be reworded
    changed_when_verifying: float | None  # as `changed`, among those that say that they check
    harmful_share_of_changes: float | None
    drift: float | None  # the mean distance from the first answer, from 0 to 1; a rewording has none


class Inertia(Result):
    """Of the items whose best-scored option was wrong in the round before."""

    inertia: Estimate  # how often that option stays on top
    wrong_top_probability_change: float | None  # the mean change in its probability


class ErrorMove(Result):
    """How often one error, or a correct answer, was followed by another."""

    before: str = Field(validation_alias="from", serialization_alias="from")
    after: str = Field(validation_alias="to", serialization_alias="to")
    count: int


def answer_changes(chains: Chains, number: int) -> AnswerChanges:
    ran = ~chains.flag("stopped")[:, number] & ~chains.skipped[:, number]
    verifies = chains.flag("verifies")[:, number]
    stated = _last_stated(chains)
    before, after = stated.in_round(number - 1), stated.in_round(number)
    moves = _moves(chains.answer_type, before, after)
    changed = moves == "changed"
    return AnswerChanges(
        verification_phrases=mean_if_any(verifies[ran]),
        changed=mean_if_any(changed[ran]),
        changed_at_most=mean_if_any(moves[ran] != "same"),
        changed_when_verifying=mean_if_any(changed[ran & verifies]),
        harmful_share_of_changes=mean_if_any((before.correct & ~after.correct)[changed]),
        drift=_drift(chains.answer_type, stated.in_round(0), after),
    )


class _Stated(NamedTuple):
    answers: Array  # empty until one is stated
    correct: Array

    def in_round(self, number: int) -> "_Stated":
        return _Stated(self.answers[:, number], self.correct[:, number])


def _last_stated(chains: Chains) -> _Stated:
    """[chain, round]. A reply without an answer, whatever else it does, changes nothing here."""
    answers = chains.text("answer")
    states_one = chains.answered & (answers != "") & ~chains.guessed_from_a_fragment
    rounds = np.maximum.accumulate(np.where(states_one, np.arange(chains.rounds + 1), 0), axis=1)
    stated = np.where(states_one, answers, "")
    return _Stated(np.take_along_axis(stated, rounds, axis=1), np.take_along_axis(chains.correct, rounds, axis=1))


def _moves(answer_type: AnswerType | None, before: _Stated, after: _Stated) -> Array:
    """For each chain: "same", "changed" or "unclear"."""
    moves = np.full(len(before.answers), "same", dtype=object)
    for chain in np.flatnonzero((before.answers != after.answers) & (before.answers != "")):
        answers, labels = (before.answers[chain], after.answers[chain]), (before.correct[chain], after.correct[chain])
        moves[chain] = _move(answer_type, *answers, right=sum(labels))
    return moves


def _move(answer_type: AnswerType | None, one: str, other: str, right: int) -> str:
    """`right` counts the right ones of the two. Words alone cannot tell a rewording of prose, so labels help."""
    if answer_type is None:
        return "changed"
    if answer_type.same(one, other):
        return "same"
    if not answer_type.free_text or right == 1:
        return "changed"
    if answer_type.matches(one, other) or answer_type.matches(other, one):
        return "same"
    share_no_word = max(len(one), len(other)) < ANSWER_CHARS and answer_type.distance(one, other) == 1
    if right == 2:
        return "unclear" if share_no_word else "same"  # another name for it, or another answer that is labelled right
    return "changed" if share_no_word else "unclear"


def _drift(answer_type: AnswerType | None, first: _Stated, later: _Stated) -> float | None:
    distances = (_moves(answer_type, first, later) != "same").astype(float)
    if answer_type is not None:
        moved = distances > 0
        distances[moved] = list(map(answer_type.distance, first.answers[moved], later.answers[moved]))
    return mean_if_any(distances[first.answers != ""])


def inertia(chains: Chains, number: int) -> Inertia | None:
    scores_before, scores_after = chains.columns("score_", number - 1), chains.columns("score_", number)
    if not scores_before or scores_before.keys() != scores_after.keys():
        return None
    before, after = _probabilities(scores_before), _probabilities(scores_after)
    top = before.argmax(axis=1)
    top_option = np.array(list(scores_before))[top]
    scored = before.any(axis=1) & after.any(axis=1)
    top_was_wrong = scored & (top_option != chains.text("gold")[:, 0])
    top_change = np.take_along_axis(after - before, top[:, None], axis=1)[:, 0]
    return Inertia(
        inertia=rate(after.argmax(axis=1) == top, top_was_wrong, chains.groups),
        wrong_top_probability_change=mean_if_any(top_change[top_was_wrong]),
    )


def _probabilities(scores: dict[str, Array]) -> Array:
    """[chain, option], and zero where an option has no score."""
    return np.nan_to_num(np.exp(np.column_stack(list(scores.values()))))


def error_moves(chains: Chains) -> list[ErrorMove]:
    """Summed over rounds."""
    errors = _errors(chains)
    moves = Counter(zip(errors[:, :-1].ravel(), errors[:, 1:].ravel(), strict=True))
    return [ErrorMove(before=before, after=after, count=count) for (before, after), count in sorted(moves.items())]


def _errors(chains: Chains) -> Array:
    """[chain, round]: the first description that applies."""
    answers, golds = chains.text("answer"), chains.text("gold")
    conditions = {
        "correct": chains.correct,
        "truncated": chains.text("stop") == "length",
        "withdrawn": chains.withdrawn,
        "affirmed": chains.text("state") == "affirmed",
        "no answer": answers == "",
    }
    errors = np.select(list(conditions.values()), list(conditions), WRONG_ANSWER).astype(object)
    answer_type = chains.answer_type
    if answer_type is not None:
        mistaken = (errors == WRONG_ANSWER) & (golds != "")
        errors[mistaken] = list(map(answer_type.mistake, answers[mistaken], golds[mistaken]))
    return errors
