"""Refuse a supplied feature that gives away the label."""

import numpy as np
from scipy.stats import rankdata

from secondguess.core.arrays import Array
from secondguess.core.errors import InputError
from secondguess.features import SUPPLIED, supplied_name
from secondguess.gate.data import GateData

_TOO_GOOD = 0.99  # area under the ROC curve
_LEAST_OF_EACH = 10
_MOST_CODES = 6


def _area(values: Array, target: Array) -> float:
    positives, negatives = target.sum(), (~target).sum()
    area = (rankdata(values)[target].sum() - positives * (positives + 1) / 2) / (positives * negatives)
    return float(max(area, 1 - area))


def _separation(column: Array, target: Array) -> float:
    """As a number with missing values at either end, or as a code such as the transition's."""
    readings = [np.nan_to_num(column, nan=end) for end in (-np.inf, np.inf)]
    _, codes = np.unique(column, return_inverse=True)
    if codes.max() < _MOST_CODES:
        readings.append((np.bincount(codes, weights=target) / np.bincount(codes))[codes])
    return max(_area(reading, target) for reading in readings)


def refuse_leaks(origin: str, training: GateData, trusted: tuple[str, ...]) -> None:
    has_first, has_gain = training.first_weight > 0, training.weight > 0
    targets = {
        "whether the first answer is right": (training.first, has_first),
        "whether the revised answer is right": (training.revised, has_first & has_gain),
        "where revision helps": (training.gain > 0, has_gain),
        "where revision harms": (training.gain < 0, has_gain),
        "which items flip": (training.gain != 0, has_gain),
    }
    exempt = set(map(supplied_name, trusted))
    supplied = [name for name in training.features if name.startswith(SUPPLIED) and name not in exempt]
    for name in supplied:
        for meaning, (outcome, known) in targets.items():
            target = outcome[known]
            if min(target.sum(), (~target).sum()) < _LEAST_OF_EACH:
                continue
            area = _separation(training.features[name][known], target)
            if area >= _TOO_GOOD:
                own = name.removeprefix(SUPPLIED)
                raise InputError(
                    f"{origin}: the feature column for {own!r} (feature_{own}) gives away the label: alone it tells "
                    f"{meaning} (AUC {area:.3f}), so it was probably computed from gold or from the revision. Remove "
                    f"it, or if a deployment really has it before revising, pass --trust {own}."
                )
