"""Refuse a log that cannot speak of a policy, and say what limits one that can."""

from collections.abc import Iterator
from datetime import timedelta

import numpy as np
import pandas as pd

from secondguess import features
from secondguess.analysis.wording import counted
from secondguess.core.arrays import Array
from secondguess.core.errors import InputError, some
from secondguess.gate.check.replay import last_round
from secondguess.gate.check.traffic import Traffic
from secondguess.policy.stored import StoredPolicy
from secondguess.policy.terms import DO_NOT_DEPLOY
from secondguess.records.chains import Chains

_SCORE_TOLERANCE = 1e-6
_STRAY_GAPS = 0.01  # of the passed items may lack a revision, as failed calls do


def refuse_another_policys(policy: StoredPolicy, traffic: Traffic, chains: Chains) -> None:
    """Only a decision log says what was decided. In any other, a column `score` may mean anything."""
    if traffic.chance is None:
        return
    differs = traffic.passed & (traffic.chance < 1)
    if traffic.scores is not None:
        logged = pd.to_numeric(chains.text("logged_score")[:, 0], errors="coerce")
        differs |= np.abs(logged - traffic.scores) > _SCORE_TOLERANCE
    if differs.any():
        raise InputError(
            f"{differs.sum():,} of its {len(differs):,} rows hold a score or a decision that this policy does not "
            f"give, so another policy wrote them: {some(chains.items[differs], 5)}. Check each policy on its own "
            f"rows, as with --where policy={policy.id}, or pass --allow-mismatch to see how this one would have done"
        )


def refuse_missing_revisions(traffic: Traffic, chains: Chains) -> None:
    """Counting them as kept would hide their harm, and leaving them out would test another policy."""
    lacking = _never_asked(traffic)
    has_labels = not np.isnan(traffic.first).all()
    if has_labels and traffic.revised.any() and lacking.sum() > _STRAY_GAPS * traffic.passed.sum():
        raise InputError(
            f"this policy revises {traffic.passed.sum():,} of its items, and {lacking.sum():,} of those have no "
            f"revision: {some(chains.items[lacking], 5)}. Another policy may have written it. If those calls were "
            "made, and failed or await a label, say so with 1 in a column 'revision_chance'"
        )


def refuse_gold_for_unread(policy: StoredPolicy, chains: Chains) -> None:
    graded_here = chains.labelled == "answer" and chains.has("correct")
    if policy.recipe and policy.labelled == "unread_response" and graded_here:
        raise InputError(
            "this policy was fitted without reading answers, so gold cannot be compared with them. "
            "Give labels, in 'initial_correct' and 'revised_correct'"
        )


def limits_of(policy: StoredPolicy, traffic: Traffic, chains: Chains) -> Iterator[str]:
    if DO_NOT_DEPLOY in policy.reason:
        yield policy.reason
    if traffic.days is None:
        cause = "Some of the log's times are not dates" if chains.has("logged_time") else "The log has no 'time' column"
        yield f"{cause}, so it is tested as a whole, and many good days can hide a recent change."
    if policy.gate and traffic.passed.all():
        yield "The gate passes every item here. If the blocked ones were left out of the log, every rate is overstated."
    if traffic.labelled.any() and not traffic.labelled.all() and chains.info.gaps != "random":
        chosen_by = "" if traffic.changed is None else ", but for whether its answer changed"
        yield (
            f"{(~traffic.labelled).sum():,} items have no label. The tests assume that having one says nothing of "
            f"an item's outcome{chosen_by}. Labels that come from complaints break this."
        )
    yield from _unlabelled_days(traffic)
    if traffic.revised.any() and (unrevised := (traffic.passed & ~traffic.revised).sum()):
        yield f"{unrevised:,} items that the policy revises have no revision. Their first answers stand."
    if policy.recipe and traffic.chance is None and 0 < chains.rounds < policy.recipe.rounds:
        yield f"The policy's second pass has {policy.recipe.rounds} rounds. The log's last is taken to be its result."
    if chains.rounds > 1:
        last = last_round(policy, chains)
        yield f"The log has {chains.rounds} rounds. This check compares the first answer with round {last}."
    if policy.recipe and policy.feature_version < features.VERSION:
        yield "An earlier release fitted this policy. Responses are read as they would be in deployment with this one."


def _unlabelled_days(traffic: Traffic) -> Iterator[str]:
    """Such days weigh nothing, so a check passes for ever once the labels stop coming."""
    if traffic.days is None or traffic.first_day is None:
        return
    decisive = traffic.passed & traffic.may_differ
    tested = traffic.days[decisive & traffic.labelled]
    untested = np.setdiff1d(traffic.days[decisive], tested)
    if len(tested) and len(untested):
        latest = traffic.first_day + timedelta(days=int(tested.max()))
        yield (
            f"The gain and the harm rate leave out {counted(len(untested), 'day')} on which no answer that the policy "
            f"changed has a label. The last day that they cover is {latest.isoformat()}."
        )


def _never_asked(traffic: Traffic) -> Array:
    """A revision that was certain to be asked for is a call that failed, and then the first answer does stand."""
    lacking = traffic.passed & ~traffic.revised
    return np.asarray(lacking if traffic.chance is None else lacking & (traffic.chance != 1))
