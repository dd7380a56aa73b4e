"""The columns that only fitting or checking a policy reads."""

import numpy as np
import pandas as pd

from secondguess.config.logs import LogOptions
from secondguess.core.arrays import Array
from secondguess.features import supplied_name
from secondguess.logs.failures import is_error_message
from secondguess.logs.formats.base import Source
from secondguess.logs.replies import reply_in_cell
from secondguess.logs.shapes import Stage
from secondguess.tables import cells, labels
from secondguess.tables.paths import follow

_FOR_A_CHECK = {"time": ("time", "timestamp", "date", "day"), "model": ("model",), "score": ("score",)}


def for_a_gate(stage: Stage, options: LogOptions) -> dict[str, pd.Series]:
    """The split, and what a gate may see of the first answers."""
    table = stage.source.table
    columns = {}
    if name := stage.source.column("split"):
        columns["split"] = labels.splits(table, name)
    is_first = np.broadcast_to(stage.round == 0, len(table.frame))
    if not is_first.any():
        return columns
    response, logprobs = stage.columns["response"], stage.columns["logprobs"]
    if response and logprobs:
        columns["logprobs"] = table.raw(logprobs).astype(object)
    elif response and (inside := _in_replies(table.raw(response), is_first, options)) is not None:
        columns["logprobs"] = inside
    if response and stage.source.recipe and table.has("initial_completion"):
        columns["completion"] = table.raw("initial_completion").astype(object)
    prefixed = [name for name in table.frame.columns if name.startswith("feature_")]
    for name in (*prefixed, *options.features):
        if table.has(name):
            columns[f"feature_{supplied_name(name)}"] = table.numbers(name)
    return columns


def _in_replies(responses: pd.Series, is_first: Array, options: LogOptions) -> pd.Series | None:
    """The log-probabilities in a provider's whole replies, if every first answer has them."""
    found = []
    for cell, wanted in zip(responses, is_first, strict=True):
        reply = reply_in_cell(cell, options.answer_field) if wanted else None
        text = reply.response if reply else cells.as_text(cell) if wanted else None
        logprobs = follow(reply.logprobs, ["content"]) if reply and text else None
        if text and not logprobs and not is_error_message(text):
            return None
        found.append(logprobs or [])
    return pd.Series(found, responses.index, dtype=object) if any(found) else None


def for_a_check(source: Source) -> dict[str, pd.Series]:
    """What a check compares with its policy, as it was written."""
    found = {role: source.column(*names) for role, names in _FOR_A_CHECK.items()}
    return {f"logged_{role}": source.table.texts(name) for role, name in found.items() if name}
