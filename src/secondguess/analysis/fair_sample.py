"""Tell a fair sample of labelled items from a convenient one."""

import numpy as np
from scipy import special

from secondguess.core.arrays import Array
from secondguess.core.hashing import unit_hash

# No option moves it: labels that were made in this order must be known for fair by every later command and release.
_ORDER_SEED = 0
BY_ACCIDENT = 1e-3  # a pattern of labels that is rarer than this did not come about by chance
_FEW_GAPS = 0.05


def places_in_order(items: Array) -> Array:
    """In the order in which items are handed out to be labelled. It depends on nothing but their ids."""
    return np.array([unit_hash(_ORDER_SEED, "label", item) for item in items])


def labelled_in_order(places: Array, labelled: Array) -> Array:
    """The items before the first gap in the order, or none if that run could be an accident.

    Convenient labels also cover the first few places now and then, and those items are no fairer than the rest.
    """
    run = places < places[~labelled].min(initial=np.inf)
    items, with_label, in_run = (len(np.unique(part)) for part in (places, places[labelled], places[run]))
    by_accident = np.exp(_log_ways(with_label, in_run) - _log_ways(items, in_run))
    return np.asarray(run & (by_accident < BY_ACCIDENT))


def has_few_gaps(labelled: Array) -> bool:
    """A few gaps in the gold are not a sample chosen by its outcome."""
    return bool((~labelled).sum() < _FEW_GAPS * len(labelled))


def are_labelled_alike(one: Array, other: Array) -> bool:
    """Whether two kinds of item could have had the same chance of a label, by Fisher's exact test."""
    if not len(one) or not len(other) or not (one.any() or other.any()):
        return True
    from scipy.stats import fisher_exact  # slow to import

    return bool(fisher_exact([[kind.sum(), (~kind).sum()] for kind in (one, other)]).pvalue >= BY_ACCIDENT)


def _log_ways(among: int, chosen: int) -> float:
    return float(special.gammaln(among + 1) - special.gammaln(among - chosen + 1))
