"""The three model families: their search ranges and their fitting."""

import math
import random
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from secondguess.analysis.gate_results import Trial
from secondguess.core.arrays import Array
from secondguess.policy.scorer import Linear

DEFAULTS: dict[str, dict[str, float]] = {
    "logistic": {"C": 1.0},
    "hist_gradient_boosting": {"max_iter": 300, "learning_rate": 0.1},
    "lightgbm": {
        "n_estimators": 400,
        "learning_rate": 0.05,
        "num_leaves": 31,
        "subsample": 0.8,
        "colsample_bytree": 0.8,
    },
}
PLAIN = Trial("logistic", DEFAULTS["logistic"])  # the one classifier of ablations, curves and transfer


def trials(families: Sequence[str], count: int, seed: int) -> list[Trial]:
    """Each family's default, then random options for each in turn."""
    rng = random.Random(seed)
    defaults = [Trial(family, DEFAULTS[family]) for family in families]
    sampled = [_sample(families[index % len(families)], rng) for index in range(count)]
    return [*defaults, *sampled][:count]


def _sample(family: str, rng: random.Random) -> Trial:
    if family == "logistic":
        options = {"C": 10 ** rng.uniform(-2, 2)}
    elif family == "lightgbm":
        options = {
            "learning_rate": 10 ** rng.uniform(-2, -0.5),
            "n_estimators": rng.randint(200, 800),
            "num_leaves": rng.randint(15, 95),
            "subsample": rng.uniform(0.6, 1),
            "colsample_bytree": rng.uniform(0.6, 1),
        }
    else:
        options = {
            "learning_rate": 10 ** rng.uniform(-2, -0.5),
            "max_iter": rng.randint(150, 500),
            "max_depth": rng.randint(3, 10),
            "l2_regularization": 10 ** rng.uniform(-6, 1),
        }
    return Trial(family, options)


def constant(value: float, width: int) -> Linear:
    return Linear(intercept=value, weights=[0.0] * width, fill=[0.0] * width)


def base_rate(target: Array, width: int) -> Linear:
    return constant(math.log((target.sum() + 0.5) / ((~target).sum() + 0.5)), width)


def fit_linear(estimator: Any, rows: Array, target: Array) -> Linear:
    """Median imputation and standardisation, folded into the weights."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # a column may be empty in one fold
        fill = np.nan_to_num(np.nanmedian(rows, axis=0))
    filled = np.where(np.isnan(rows), fill, rows)
    centre = filled.mean(axis=0)
    varies = np.ptp(filled, axis=0) > 0
    scale = np.where(varies, filled.std(axis=0), 1)
    estimator.fit((filled - centre) / scale, target)
    weights = np.ravel(estimator.coef_) / scale
    intercept = float(np.ravel(estimator.intercept_)[0] - weights @ centre)
    return Linear(intercept=intercept, weights=weights.tolist(), fill=fill.tolist())


def fit_estimator(trial: Trial, rows: Array, target: Array, seed: int) -> Any:
    if trial.family == "logistic":
        from sklearn.linear_model import LogisticRegression

        return fit_linear(LogisticRegression(class_weight="balanced", max_iter=2000, **trial.options), rows, target)
    if trial.family == "lightgbm":
        import lightgbm

        fixed = {"objective": "binary", "subsample_freq": 1, "seed": seed, "num_threads": 1, "verbose": -1}
        options = {**trial.options, **fixed, "deterministic": True, "force_col_wise": True}
        return lightgbm.train(options, lightgbm.Dataset(rows, target), options.pop("n_estimators"))
    from sklearn.ensemble import HistGradientBoostingClassifier

    rows = np.where(np.isnan(rows).all(axis=0), 0, rows)  # it cannot bin an empty column
    return HistGradientBoostingClassifier(early_stopping=False, random_state=seed, **trial.options).fit(rows, target)
