"""Weights under which a log that is labelled only in part stands for all of its items.

Changed answers are often labelled first, or alone. So each day's other items are scaled to the share of that day's
changed answers that have a label. Where too few of them have one, unlabelled ones make up the weight.
"""

import numpy as np

from secondguess.core.arrays import Array
from secondguess.gate.check.traffic import Traffic

_KINDS = 4


def kinds_of_item(traffic: Traffic) -> Array:
    """Within a kind, and within a day, having a label is taken to say nothing of what the label is."""
    return np.asarray(2 * traffic.passed + traffic.may_differ)


def label_weights(traffic: Traffic, decisive: Array, labelled: Array) -> Array:
    """`decisive` is the kind of item whose labels the measure turns on. Without a label, those weigh nothing."""
    if labelled.all() or not decisive.any():
        return np.ones(len(traffic))
    days = np.zeros(len(traffic), dtype=int) if traffic.days is None else traffic.days
    wanted = _labelled_share(days, decisive, labelled)
    cells = days * _KINDS + kinds_of_item(traffic)
    have = np.bincount(cells, labelled)[cells] / np.bincount(cells)[cells]
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(labelled, np.minimum(wanted / have, 1), np.maximum((wanted - have) / (1 - have), 0))


def _labelled_share(days: Array, decisive: Array, labelled: Array) -> Array:
    """For each item, that of its day's decisive items. A day with none is taken to be labelled like the one before."""
    counts = np.bincount(days, decisive)
    with_some = np.flatnonzero(counts)
    shares = np.bincount(days, decisive & labelled)[with_some] / counts[with_some]
    return np.asarray(shares[np.maximum(np.searchsorted(with_some, days, side="right") - 1, 0)])
