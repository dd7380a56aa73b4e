"""A shadow log: its gate blocked some items, and a random share of those was revised all the same."""

import numpy as np
from scipy import special

from secondguess.core.arrays import Array
from secondguess.core.errors import InputError
from secondguess.records.chains import Chains

_IMPLAUSIBLE = 1e-6


def were_revised(chains: Chains) -> Array:
    return np.asarray(~chains.skipped[:, 1:].all(axis=1))


def revision_chances(chains: Chains) -> Array:
    """Each chain's chance of being revised. Where no draw was made, it is 1 or 0, as the revision ran or not."""
    recorded = chains.number("revision_chance")[:, 0]
    return np.where(in_shadow(recorded), recorded, were_revised(chains))


def in_shadow(chances: Array) -> Array:
    return np.asarray((chances > 0) & (chances < 1))


def check_draws(chains: Chains) -> None:
    """Weights are far out once the drawn or the undrawn items have been filtered away."""
    chances = revision_chances(chains)
    blocked = in_shadow(chances)
    if not blocked.any():
        return
    count, drawn, share = int(blocked.sum()), int(were_revised(chains)[blocked].sum()), chances[blocked].mean()
    # Unequal chances have thinner tails than the binomial at their mean.
    if min(special.bdtr(drawn, count, share), special.bdtr(count - drawn, count, 1 - share)) < _IMPLAUSIBLE:
        raise InputError(
            f"{chains.info.model}: {drawn:,} of the {count:,} items whose revision_chance is under 1 were revised, "
            f"but those chances lead to about {count * share:,.0f}. Give the whole log, with the items that were "
            "never revised, and the chances as they were recorded"
        )


def as_if_all_revised(spent: Array, chances: Array, revised: Array) -> Array:
    """Each item's second-pass cost. In the shadow it is an estimate, which is right in sums and means."""
    blocked = in_shadow(chances)
    if not blocked.any():
        return spent
    weights = np.divide(revised, chances, out=np.zeros(len(chances)), where=blocked)
    like_them = weights if weights.any() else revised
    usual = np.average(spent, weights=like_them) if like_them.any() else 0.0
    return np.where(blocked, usual + weights * (spent - usual), spent)
