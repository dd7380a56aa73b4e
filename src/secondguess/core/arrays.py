"""The one name for a NumPy array, and the mean of one that may be empty."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]


def mean_if_any(values: Array) -> float | None:
    return float(values.mean()) if len(values) else None
