"""The gates that the default selector tests, simplest first, each with its share of the chance of a false one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from secondguess.config.gate import GateSettings
from secondguess.core.arrays import Array
from secondguess.features import SUPPLIED
from secondguess.gate import learners
from secondguess.gate.data import GateData
from secondguess.gate.pairs import best_pair
from secondguess.gate.rankings import Ranking, weighted_sum
from secondguess.gate.scales import Scale, cuts_between, scales_of, score_matrix
from secondguess.gate.scope import Scope
from secondguess.stats.scan import standardised, sums_and_variances

# Of the level. Without a model of doubt, the others share its part in proportion.
_DOUBT, _ONE_FEATURE, _TWO_FEATURES, _LEARNED = 0.75, 0.1, 0.05, 0.1
_SPLIT = (0.5, 0.5)
# Of the level for features: all of them, those named beforehand, and those that go with something other than gain.
_EVERY, _NAMED, _SCREENED = 0.3, 0.2, 0.5
_CONFIDENCES = ("logprob_answer", "logprob_mean", "margin_answer", "candidate_margin", "stated_confidence")
_SHARES_OF_FLIPS = np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.96])  # that a threshold leaves unrevised


@dataclass(frozen=True)
class Candidate:
    ranking: Ranking
    share: float  # of the level
    tested_on: GateData


def thresholds(scores: Array, data: GateData) -> Array:
    """Rising, and evenly spaced among the flips, whose signs have no say."""
    return cuts_between(np.sort(scores[data.gain != 0]), _SHARES_OF_FLIPS, scores)


def candidates(
    training: GateData, options: GateSettings, seed: int, scope: Scope, *, must_beat_revising: bool
) -> Iterator[Candidate]:
    scales = scales_of(training)
    if not scales:
        return
    rows = score_matrix(scales, training)
    doubt = learners.doubt_ranking(training, scales, rows, learners.beyond_chance(len(scales)) + 0.3)
    rest = 1.0 if doubt else 1 / (1 - _DOUBT)
    if doubt:
        yield Candidate(doubt, _DOUBT, training)

    shares = _feature_shares(training, scales, rows, options)
    utility = training.utility(options.harm_weight, options.cost_weight)
    single = _best_feature(training, scales, shares, utility, scope, must_beat_revising)
    if single:
        yield replace(single, share=single.share * _ONE_FEATURE * rest)
    pair = best_pair(training, scales, shares, utility, scope, must_beat_revising=must_beat_revising)
    if pair:
        yield Candidate(pair.ranking, pair.share * _TWO_FEATURES * rest, training)

    fitting, testing = training.parts(_SPLIT, seed)
    learned = learners.best_ranking(fitting, scales, options, seed) if len(testing) else None
    if learned:
        yield Candidate(learned, _LEARNED * rest, testing)


def _feature_shares(data: GateData, scales: list[Scale], rows: Array, options: GateSettings) -> Array:
    """A feature that moves the gain also moves which items flip, or which stay right. Neither shows a flip's sign."""
    squares = learners.z_scores(rows, 1.0 - data.first, data.first_weight * data.still) ** 2
    # With a cost, or groups, where the flips lie does say something of the gain.
    if not options.cost_weight and data.groups is None:
        squares += learners.z_scores(rows, 1.0 * (data.gain != 0), data.weight) ** 2
    screened = squares > learners.beyond_chance(len(scales)) ** 2 + 2
    named = np.array([scale.feature in _CONFIDENCES or scale.feature.startswith(SUPPLIED) for scale in scales])
    kinds = ((_EVERY, np.ones(len(scales))), (_NAMED, named), (_SCREENED, screened))
    shares = np.sum([share * members / members.sum() for share, members in kinds if members.any()], axis=0)
    return shares / shares.sum()


def _best_feature(
    data: GateData, scales: list[Scale], shares: Array, utility: Array, scope: Scope, must_beat_revising: bool
) -> Candidate | None:
    """Every feature pays for its test, in both directions. A rough test picks the one that gets the exact test."""
    counts = utility != 0
    codes = None if data.group_codes is None else data.group_codes[counts]
    best, best_merit = None, -np.inf
    for scale, share in zip(scales, shares, strict=True):
        steps, unrevised = scale.steps_of(data), scale.steps_of(scope.unrevised)
        for sign in (1, -1):
            cuts = thresholds(sign * steps, data)
            if len(unrevised):
                cuts = np.maximum(cuts, (sign * unrevised).max())
            if not len(cuts):
                continue
            sets = sign * steps[counts] > cuts[:, None]
            z = standardised(*sums_and_variances(utility[counts], sets, codes))
            if must_beat_revising:
                z = np.minimum(z, standardised(*sums_and_variances(-utility[counts], ~sets, codes)))
            merit = z.max() * abs(z.max()) / 2 + np.log(share)
            if merit > best_merit:
                best, best_merit = (scale, sign, share), merit
    if best is None:
        return None
    scale, sign, share = best
    return Candidate(weighted_sum([scale], np.array([sign]), "one_feature"), float(share) / 2, data)
