"""What records hold of a turn. Studies and logs both come through here, so one response has one reading."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import pandas as pd

from secondguess import features
from secondguess.answers import answer_type, phrases
from secondguess.core.messages import total_tokens
from secondguess.protocols import Turn

_FLAGS = ("correct", "candidate_correct", "retried", "trace_cut", "verifies")

# Labels one item's answer: right, wrong, or None when that is not known.
Labeller = Callable[[str | None], bool | None]


class _Row(NamedTuple):
    answer: str | None
    state: str
    stop: str | None
    correct: bool | None
    candidate_correct: bool | None
    path: str | None
    retried: bool
    trace_cut: bool
    verifies: bool | None
    calls: int
    tokens_in: int | None
    tokens_out: int | None


class TurnRows:
    """Collects a row for each turn, and keeps no turn. An audit saves time by leaving out what it will not read."""

    def __init__(self, type_name: str, *, with_features: bool = True, with_verifies: bool = True) -> None:
        self._type_name = type_name
        self._answers = answer_type(type_name)
        self._with_features = with_features
        self._with_verifies = with_verifies
        self._rows: list[_Row] = []
        self._overlaps: list[dict[str, float]] = []
        self._scores: list[dict[str, float]] = []
        self._features: list[dict[str, float]] = []

    def add(self, turn: Turn, question: str | None, label: Labeller | None, golds: Sequence[str] = ()) -> None:
        """`label` is None for an item without gold. `golds` gives free text its exact match and token F1."""
        stop = (turn.refused or turn.completion).stop
        correct = label(turn.answer) if label else None
        verifies = phrases.has_verification_phrase(turn.note + turn.response) if self._with_verifies else None
        row = _Row(
            answer=turn.answer and self._answers.abridged(turn.answer),
            state=turn.parsed.state.value,
            stop=stop and stop.value,
            correct=correct,
            candidate_correct=_candidate_label(turn, label, correct),
            path=turn.path,
            retried=turn.retried,
            trace_cut=turn.trace_cut,
            verifies=verifies,
            calls=len(turn.spent),
            tokens_in=total_tokens(call.tokens_in for call in turn.spent),
            tokens_out=total_tokens(call.tokens_out for call in turn.spent),
        )
        self._rows.append(row)
        if self._answers.free_text:
            self._overlaps.append(self._answers.overlap(turn.answer, golds) if golds else {})
        if self._with_features:
            self._scores.append(turn.scores)
            self._features.append(features.extract(turn, question, self._type_name))

    def frame(self) -> pd.DataFrame:
        """The rows, in the order in which they were added."""
        rows = pd.DataFrame(self._rows, columns=_Row._fields).astype(dict.fromkeys(_FLAGS, "boolean"))
        scores = pd.DataFrame(self._scores).add_prefix("score_")
        gate_features = pd.DataFrame(self._features).add_prefix("feature_")
        return pd.concat([rows, pd.DataFrame(self._overlaps), scores, gate_features], axis=1)


def _candidate_label(turn: Turn, label: Labeller | None, correct: bool | None) -> bool | None:
    """The label of the answer as written, before a rule such as a verifier's KEEP."""
    written = turn.parsed.answer
    if written is None or label is None:
        return None
    return correct if written == turn.answer else label(written)
