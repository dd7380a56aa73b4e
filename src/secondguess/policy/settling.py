"""The reply that stands after a deployed policy's second pass."""

from collections.abc import Sequence

from secondguess.policy.fallback import Replies, honouring_withdrawals
from secondguess.policy.results import Decision, Outcome
from secondguess.policy.stored import StoredPolicy
from secondguess.protocols import Turn
from secondguess.protocols.methods.verify import KEPT_PATHS


def outcome_of(stored: StoredPolicy, turns: Sequence[Turn], decision: Decision) -> Outcome:
    turns = honouring_withdrawals(turns)
    last = turns[_standing_round(stored, turns)]
    return Outcome(last.answer, last.response, turns[0].answer, decision)


def reply_to_show(stored: StoredPolicy, turns: Sequence[Turn]) -> Turn:
    turns = honouring_withdrawals(turns)
    return _giving_its_answer(turns, _standing_round(stored, turns))


def revision_to_log(stored: StoredPolicy, turns: Sequence[Turn]) -> Turn:
    """The one revision that, beside the first answer, lets a refit come to the same reply."""
    turns = honouring_withdrawals(turns)
    return _giving_its_answer(turns, _standing_round(stored, turns) or len(turns) - 1)


def _standing_round(stored: StoredPolicy, turns: Sequence[Turn]) -> int:
    if stored.fallback != "keep" or len(turns) == 1:
        return len(turns) - 1
    return int(Replies.of(turns).standing_rounds(stored.labelled, keep_withdrawn=stored.keep_withdrawn)[0, -1])


def _giving_its_answer(turns: Sequence[Turn], number: int) -> Turn:
    """A verifier that keeps an answer may say nothing of it, or even name another."""
    turn = turns[number]
    if turn.path not in KEPT_PATHS:
        return turn
    sources = (earlier for earlier in reversed(turns[:number]) if earlier.path not in KEPT_PATHS)
    return next((source for source in sources if source.answer == turn.answer), turn)
