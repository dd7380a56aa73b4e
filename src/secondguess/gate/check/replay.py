"""Work a policy's decisions out again from a log's first answers, as they are made in deployment."""

import numpy as np
import pandas as pd

from secondguess import features
from secondguess.core.arrays import Array
from secondguess.core.errors import InputError, some
from secondguess.gate.baseline import unread
from secondguess.gate.check.days import days_of
from secondguess.gate.check.traffic import Traffic
from secondguess.policy.fallback import Replies, is_blank
from secondguess.policy.scorer import Gate
from secondguess.policy.stored import StoredPolicy
from secondguess.records.chains import Chains
from secondguess.records.store import Records

_COLUMNS_FOR = {
    "text": "the first responses, in 'initial'",
    "question": "a 'question' column",
    "usage": "the first answers' token counts",
    "logprobs": "log-probabilities, in 'initial_logprobs'",
    "top_k": "top log-probabilities, in 'initial_logprobs'",
    "full_logits": "full logits, which only a study's records have",
    "candidates": "candidate scores",
}


def replay(policy: StoredPolicy, chains: Chains, records: Records) -> Traffic:
    scores, passed = None, np.full(len(chains), policy.action == "revise")
    if policy.gate:
        scores = policy.gate.score(_feature_rows(policy.gate, chains))
        passed = scores > policy.gate.threshold

    correct = chains.number("correct")
    revised = ~chains.skipped[:, 1] if chains.rounds else np.zeros(len(chains), dtype=bool)
    standing = _standing_round(policy, chains, records)
    changed = _changed(policy, chains, standing)
    after = correct[np.arange(len(chains)), standing]
    if changed is not None:  # one label is enough for an answer that was given twice
        after = np.where(np.isnan(after) & ~changed, correct[:, 0], after)
    first_day, days = days_of(chains.text("logged_time")[:, 0]) or (None, None)
    return Traffic(
        passed=passed,
        revised=revised,
        first=correct[:, 0],
        gain=np.where(revised, after - correct[:, 0], 0),
        changed=changed,
        chance=chains.number("revision_chance")[:, 0] if chains.has("revision_chance") else None,
        scores=scores,
        unread=unread(chains) if chains.has("state") else None,
        groups=None if chains.groups is None else pd.factorize(chains.groups)[0],
        days=days,
        first_day=first_day,
    )


def _feature_rows(gate: Gate, chains: Chains) -> Array:
    """A gate scores on with any feature missing, so an input that the whole log lacks must stop it."""
    found = chains.columns("feature_")
    absent = [name for name in gate.features if name not in found]
    if supplied := [name.removeprefix(features.SUPPLIED) for name in absent if name.startswith(features.SUPPLIED)]:
        raise InputError(
            f"has no values for the gate's features {some(supplied)}. "
            "Log each as 'feature_NAME', or name its column with --feature NAME"
        )
    needs = {features.describe(name).needs for name in absent} - {features.describe(name).needs for name in found}
    if needs:
        inputs = "; ".join(_COLUMNS_FOR[need] for need in sorted(needs))
        raise InputError(f"lacks what the gate decides by: {inputs}. The policy's own decision log has it")
    rows = np.column_stack([found.get(name, np.full(len(chains), np.nan)) for name in gate.features])
    if np.isinf(rows).any():
        raise InputError(f"a feature is infinite for {some(chains.items[np.isinf(rows).any(axis=1)])}")
    return rows


def _standing_round(policy: StoredPolicy, chains: Chains, records: Records) -> Array:
    """Whose reply the policy returns once it has revised. Rounds beyond the policy's own do not count."""
    last = last_round(policy, chains)
    if policy.fallback == "wrong":
        return np.full(len(chains), last)
    blank = np.zeros(chains.rows.shape, dtype=bool)
    if records.texts is not None:
        blank = records.texts["response"].map(is_blank, na_action="ignore").eq(True).to_numpy()[chains.rows]
    replies = Replies(
        has_answer=chains.text("answer") != "",
        state=chains.text("state"),
        blank=blank,
        cut_off=chains.text("stop") == "length",
    )
    labelled = policy.labelled if chains.has("state") else "unread_response"
    return replies.standing_rounds(labelled, keep_withdrawn=policy.keep_withdrawn)[:, last]


def _changed(policy: StoredPolicy, chains: Chains, standing: Array) -> Array | None:
    """Whether the reply that stands may deserve another label than the first."""
    if not chains.has("state") or (policy.recipe and policy.labelled == "unread_response"):
        # With texts and no state the column may only say that the wording differs, as it nearly always does.
        is_logs_own = chains.has("changed") and (chains.has("state") or not chains.has("blank"))
        return np.asarray(chains.number("changed")[:, -1] != 0) if is_logs_own else None
    answers = chains.text("answer")
    first, last = answers[:, 0], answers[np.arange(len(chains)), standing]
    differs = chains.say_otherwise(first, last)
    if chains.labelled == "response":  # a label may judge a reply that no answer was read from
        differs |= (standing > 0) & (last == "")
    return np.asarray(differs)


def last_round(policy: StoredPolicy, chains: Chains) -> int:
    """A log may go on after the policy would have stopped."""
    return min(chains.rounds, policy.recipe.rounds) if policy.recipe else chains.rounds
