"""Cheaper ways to the same gain, and the most that any gate could get."""

import numpy as np

from secondguess.analysis.gate_results import Control
from secondguess.core.arrays import Array
from secondguess.gate.data import GateData
from secondguess.gate.search import best_threshold
from secondguess.stats.paired import difference

_SWEEPS = 3
_EXPLAINS = 0.5  # of the gain, when the rest cannot be told from zero
_NO_SCORE = -1e6
_LARGEST_BIAS = 1e3


def controls(
    training: GateData, evaluation: GateData, revises: Array, reask: GateData | None, *, gated: bool
) -> dict[str, Control]:
    """Each control's gain over keeping, and what the decision `revises` adds to it."""
    gains = evaluation.gain * revises

    def against(rival_gains: Array, *, can_explain: bool = True) -> Control:
        beyond = difference(gains - rival_gains, evaluation.groups)
        gets_most = gains.sum() > 0 and rival_gains.sum() >= _EXPLAINS * gains.sum()
        return Control(
            gain=difference(rival_gains, evaluation.groups),
            policy_beyond_it=beyond,
            explains_gain=bool(can_explain and gets_most and beyond.sign <= 0),
        )

    found = {"oracle": Control(gain=difference((evaluation.gain > 0).astype(int), evaluation.groups))}
    # Its expectation over all random draws. Unless the policy is a gate, that is the policy itself.
    found["random_gate"] = against(evaluation.gain * revises.mean(), can_explain=gated)
    correct = rethresholded(training, evaluation)
    if correct is not None:
        found["rethreshold"] = against(correct.astype(int) - evaluation.first)
    if reask is not None:
        flip_rates = {"flip_rate": _flip_rate(reask), "revision_flip_rate": _flip_rate(evaluation)}
        found["reask"] = against(_reask_gains(reask, evaluation, revises)).model_copy(update=flip_rates)
    return found


def _flip_rate(data: GateData) -> float:
    return float((data.gain != 0).mean())


def _reask_gains(reask: GateData, evaluation: GateData, revises: Array) -> Array:
    """On the items that the decision revises, or on all if it revises none."""
    by_id = dict(zip(reask.ids, reask.gain, strict=True))
    gains = np.array([by_id.get(item, 0) for item in evaluation.ids])
    return gains * revises if revises.any() else gains


def rethresholded(training: GateData, evaluation: GateData) -> Array | None:
    """Correctness when each option's score gets a bias fitted on training items; for yes or no, one threshold."""
    options = sorted(training.scores.keys() & evaluation.scores.keys())
    if len(options) < 2 or training.gold is None or evaluation.gold is None:
        return None

    def scores(data: GateData) -> Array:
        return np.nan_to_num(np.column_stack([data.scores[option] for option in options]), nan=_NO_SCORE)

    bias = _best_bias(scores(training), (training.gold[:, None] == np.array(options)).astype(int))
    unseen = scores(evaluation)
    picked = np.array(options)[(unseen + bias).argmax(axis=1)]
    is_scored = unseen.max(axis=1) > _NO_SCORE
    return np.where(is_scored, picked == evaluation.gold, evaluation.first)


def _best_bias(scores: Array, is_gold: Array) -> Array:
    """One option at a time, with the others held still. Both arrays are [item, option]."""
    items, options = (np.arange(count) for count in scores.shape)
    bias = np.zeros(len(options))
    for option in np.tile(options, _SWEEPS):
        rivals = np.where(options == option, -np.inf, scores + bias)
        lead = scores[:, option] - rivals.max(axis=1)
        worth = is_gold[:, option] - is_gold[items, rivals.argmax(axis=1)]
        threshold, _ = best_threshold(lead, worth)
        bias[option] = -np.clip(threshold, -_LARGEST_BIAS, _LARGEST_BIAS)
    return bias
