"""Test a candidate's thresholds all at once, and take the most gainful of those that are shown to gain."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import special
from scipy.stats import rankdata

from secondguess.analysis.gate_results import Trial
from secondguess.config.gate import GateSettings
from secondguess.core.arrays import Array
from secondguess.gate import evidence
from secondguess.gate.candidates import Candidate, thresholds
from secondguess.gate.data import GateData
from secondguess.gate.scales import HUNDREDTHS, cuts_between
from secondguess.policy.scorer import Gate
from secondguess.stats.intervals import TAIL
from secondguess.stats.paired import Difference
from secondguess.stats.scan import Allowance, standardised, sums_and_variances

_FINE_SHARE = 0.04  # of a candidate's level, for placing a threshold finely once the gain is beyond doubt
_LEAST_FLIPS = 10  # a threshold with fewer above it could hardly pass, and would still cost the others
_CLEAR_LEAD = 1.5  # a z-score at which the gain as counted overrules its smooth estimate
_LEAST_LEAD = 1.0  # a z-score that a later candidate needs over an earlier one


@dataclass(frozen=True)
class Tested:
    """One threshold of a candidate."""

    candidate: Candidate
    threshold: float
    revises: Array  # of the items that it was tested on
    over_keeping: Allowance
    over_revising: Allowance
    p: float = 1.0  # adjusted, and the larger of those that it needs

    @property
    def is_shown(self) -> bool:
        return self.p < TAIL

    @property
    def gate(self) -> Gate:
        return self.candidate.ranking.at(self.threshold)

    @property
    def trial(self) -> Trial:
        return self.candidate.ranking.trial

    def against_keep(self, options: GateSettings) -> Difference:
        return evidence.worth_after_search(self.candidate.tested_on, self.revises, options, self.over_keeping)

    def against_revise(self, options: GateSettings) -> Difference:
        data, spared = self.candidate.tested_on, ~self.revises
        return evidence.worth_after_search(data, spared, options, self.over_revising, of_not_revising=True)


def best_of(
    candidate: Candidate, options: GateSettings, *, loosest: float, must_beat_revising: bool, grid: Array | None = None
) -> Tested | None:
    """If no threshold is shown to gain, the nearest to it. None under `loosest` is taken, nor any off a given grid."""
    data = candidate.tested_on
    scores, utility = candidate.ranking.scores(data), data.utility(options.harm_weight, options.cost_weight)
    coarse, fine = grid, np.empty(0)
    if coarse is None:
        coarse = np.unique(np.maximum(thresholds(scores, data), loosest))
        fine = cuts_between(np.sort(scores), HUNDREDTHS)
    has_fine = len(fine) > len(coarse)

    def tested(cuts: Array, share: float) -> list[Tested]:
        listed = _listed(candidate, scores, utility, cuts, share)
        return [_with_p(own, options, must_beat_revising) for own in listed if own.threshold >= loosest]

    tried = tested(coarse, 1 - _FINE_SHARE * has_fine)
    shown = [own for own in tried if own.is_shown]
    if not shown:
        # Where every threshold loses, the p-values all tie at 1.
        return min(tried, key=lambda own: (own.p, -utility @ own.revises), default=None)
    if has_fine:
        shown += [own for own in tested(fine, _FINE_SHARE) if own.is_shown]
    return _most_gainful(shown, scores, utility, data)


def _listed(candidate: Candidate, scores: Array, utility: Array, cuts: Array, share: float) -> list[Tested]:
    cuts = cuts[(cuts >= scores.min()) & (cuts < scores.max())]
    if not len(cuts):
        return []
    flips = (scores[candidate.tested_on.gain != 0] > cuts[:, None]).sum(axis=1)
    cuts = cuts[flips >= min(_LEAST_FLIPS, flips.max())]
    sets = scores > cuts[:, None]
    # The thresholds' correlations are reckoned over items. Each one's own test is over groups.
    over_keeping, over_revising = (
        Allowance(candidate.share * share, tuple(sums_and_variances(utility, side, None)[1])) for side in (sets, ~sets)
    )
    return [
        Tested(candidate, float(cut), revises, over_keeping, over_revising)
        for cut, revises in zip(cuts, sets, strict=True)
    ]


def _with_p(own: Tested, options: GateSettings, must_beat_revising: bool) -> Tested:
    data = own.candidate.tested_on
    p = own.over_keeping.adjusted(evidence.p_worth(data, own.revises, options))
    if must_beat_revising and p < 1:
        p = max(p, own.over_revising.adjusted(evidence.p_worth(data, ~own.revises, options, of_not_revising=True)))
    return replace(own, p=p)


def _most_gainful(shown: list[Tested], scores: Array, utility: Array, data: GateData) -> Tested:
    """Counted gains are noisy near their peak, so a line through the flips places it unless they clearly disagree."""
    counted = max(shown, key=lambda own: utility @ own.revises)
    counts = utility != 0
    places = special.ndtri(rankdata(scores[counts]) / (counts.sum() + 1))
    slope = (places - places.mean()) @ utility[counts] / (places.var() * len(places) or 1)
    expected = utility[counts].mean() + slope * (places - places.mean())
    smooth = max(shown, key=lambda own: expected @ own.revises[counts])
    return counted if _lead(counted.revises, smooth.revises, utility, data) > _CLEAR_LEAD else smooth


def _lead(revises: Array, other: Array, utility: Array, data: GateData) -> float:
    differences = utility * (revises.astype(int) - other)
    return float(standardised(*sums_and_variances(differences, np.ones((1, len(data))), data.group_codes))[0])


def better(earlier: Tested, later: Tested, options: GateSettings) -> Tested:
    """Of two gates that are shown to gain, the later needs a lead that pays for its wider search."""
    if not (earlier.is_shown and later.is_shown):
        return later if later.p < earlier.p else earlier
    data = later.candidate.tested_on
    utility = data.utility(options.harm_weight, options.cost_weight)
    lead = _lead(later.revises, earlier.gate.revises(data.matrix(earlier.gate.features)), utility, data)
    wider_by = max(earlier.candidate.share / later.candidate.share, 1)
    return later if lead > max(_LEAST_LEAD, math.sqrt(2 * math.log(wider_by))) else earlier
