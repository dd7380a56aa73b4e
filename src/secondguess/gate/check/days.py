"""The day of each item, from a log's `time` column."""

from datetime import date

import numpy as np
import pandas as pd

from secondguess.core.arrays import Array

_STARTS_AS_A_DATE = r"\d{4}-\d{2}-\d{2}"
_EPOCH_SECONDS = (1e9, 1e10)  # 2001 to 2286. A smaller number may well be a duration, which can follow the outcome
_EPOCH_UNITS = (1, 1e3, 1e6, 1e9)


def days_of(times: Array) -> tuple[date, Array] | None:
    """The first day, in UTC, and each item's days since. None unless every time is an ISO date or a Unix time."""
    moments = _moments(pd.Series(times, dtype=str).str.strip())
    if moments is None or moments.isna().any():
        return None
    days = moments.dt.floor("D")
    return days.min().date(), np.asarray((days - days.min()).dt.days)


def _moments(texts: pd.Series) -> pd.Series | None:
    if texts.str.match(_STARTS_AS_A_DATE).all():
        return pd.to_datetime(texts, utc=True, format="ISO8601", errors="coerce")
    numbers = pd.to_numeric(texts, errors="coerce")
    for unit in _EPOCH_UNITS:
        if (numbers / unit).between(*_EPOCH_SECONDS).all():
            return pd.to_datetime(numbers // unit, utc=True, unit="s", errors="coerce")
    return None
