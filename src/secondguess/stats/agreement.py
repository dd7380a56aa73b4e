"""Agreement between a judge's verdicts and known labels."""

from collections.abc import Sequence
from dataclasses import astuple

import numpy as np

from secondguess.core.arrays import Array
from secondguess.core.result import Result
from secondguess.stats.intervals import TAIL, Estimate
from secondguess.stats.transitions import Counts

_DRAWS = 10_000


class AgreementCounts(Result):
    """Answers by who calls them right."""

    both_true: int
    label_only: int
    judge_only: int
    both_false: int


class Agreement(Result):
    kappa: Estimate  # Cohen's
    agreement: float | None  # the share of answers on which the two agree
    counts: AgreementCounts


def _kappa(counts: Array) -> Array:
    both, only_first, only_second, neither = counts.T
    chance = (both + only_first) * (only_first + neither) + (both + only_second) * (only_second + neither)
    with np.errstate(invalid="ignore", divide="ignore"):
        return 2 * (both * neither - only_first * only_second) / chance


def _bounds(cells: Array) -> tuple[float, float]:
    """By random weights, as for a rate: each end has one made-up answer against it, of whichever kind tells most."""
    rng = np.random.default_rng(0)
    weights, made_up = rng.gamma(cells, size=(_DRAWS, 4)), rng.exponential(size=(_DRAWS, 1))
    with_one_more = [_kappa(weights + made_up * kind) for kind in np.eye(4)]
    ends = np.quantile(with_one_more, [TAIL, 1 - TAIL], axis=1)
    return float(ends[0].min()), float(ends[1].max())


def cohens_kappa(labels: Sequence[bool], verdicts: Sequence[bool]) -> Agreement:
    counts = Counts.of(np.array(labels, dtype=bool), np.array(verdicts, dtype=bool))
    cells = np.array(astuple(counts))
    value = float(_kappa(cells))
    kappa = Estimate() if np.isnan(value) else Estimate(value, *_bounds(cells))
    return Agreement(
        kappa=kappa,
        agreement=(counts.cc + counts.ww) / counts.total if counts.total else None,
        counts=AgreementCounts(both_true=counts.cc, label_only=counts.cw, judge_only=counts.wc, both_false=counts.ww),
    )
