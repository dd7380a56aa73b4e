"""Lay the rounds that took place out as one setting's records: every chain with every round.

This works on whole columns, so that a log of a million labelled pairs needs no object for each row.
"""

from functools import cache
from typing import Literal

import numpy as np
import pandas as pd

from secondguess.answers import answer_type
from secondguess.core.arrays import Array
from secondguess.core.hashing import digest
from secondguess.core.messages import NEVER_RAN
from secondguess.policy.fallback import is_blank
from secondguess.records.description import ArmInfo
from secondguess.records.store import KEY_COLUMNS, Records

LabelSource = Literal["rule", "judge", "log"]
ABSENT = -1  # the position of a round that did not take place
_COSTS = ("calls", "tokens_in", "tokens_out", "cost")
_TEXTS = ["question", "response"]


def lay_out(info: ArmInfo, rounds: pd.DataFrame, positions: Array, label_source: LabelSource) -> Records:
    """`rounds` has a row for each round that took place, and `positions` finds it by [chain, round].

    Its columns are `item`, `chain` and `correct`, and any of `golds` (the accepted answers), `split`, `group`,
    `question`, `response` and those of `TurnRows`. Other columns are kept as they are.
    """
    frame = _with_stopped_rounds(rounds, positions).assign(**info.names)
    if "answer" in frame:
        first_answers = frame["answer"].array[:: positions.shape[1]]
        frame["first_answer"] = first_answers.repeat(positions.shape[1])
    golds = frame.pop("golds") if "golds" in frame else None
    hashed = info.answer_type is not None and answer_type(info.answer_type).free_text
    if golds is not None:
        frame["gold"] = _stored_golds(golds, hashed=hashed)
    if "stop" in frame:
        frame["correct"] = frame["correct"].mask(frame["stop"].isin(NEVER_RAN))
    frame["label_source"] = label_source
    if label_source != "log":
        frame["label_source"] = frame["label_source"].where(frame["gold"].notna()) if "gold" in frame else None
    if label_source == "log" and "response" in frame:
        frame["blank"] = frame["response"].map(is_blank, na_action="ignore").astype("boolean")
    texts = _texts(frame, golds if hashed else None) if "response" in frame else None
    return Records(frame.drop(columns=_TEXTS, errors="ignore"), [info], texts=texts)


def _with_stopped_rounds(rounds: pd.DataFrame, positions: Array) -> pd.DataFrame:
    """A chain that stopped early repeats its last round, at no further cost."""
    took_place = positions != ABSENT
    numbers = np.arange(positions.shape[1])
    latest = np.maximum.accumulate(np.where(took_place, numbers, 0), axis=1)
    frame = rounds.take(np.take_along_axis(positions, latest, axis=1).ravel()).reset_index(drop=True)
    frame = frame.assign(round=np.tile(numbers, len(positions)), stopped=~took_place.ravel())
    for name in _COSTS:
        if name in frame:
            frame.loc[frame["stopped"], name] = 0
    return frame


def _stored_golds(golds: pd.Series, *, hashed: bool) -> list[str | None]:
    """Each row's main gold. Records are passed around, so free text is stored as a hash."""

    @cache
    def stored(gold: str) -> str:
        return digest(gold)[:12] if hashed else gold

    return [stored(accepted[0]) if accepted else None for accepted in golds]


def _texts(frame: pd.DataFrame, hashed_golds: pd.Series | None) -> pd.DataFrame:
    """The gold that records hold only as a hash stands here in words, beside its question."""
    texts = frame.reindex(columns=[*KEY_COLUMNS, *_TEXTS])
    is_first = texts["round"] == 0
    if hashed_golds is not None:
        texts["gold"] = hashed_golds[is_first].map(lambda accepted: " | ".join(accepted) if accepted else None)
    return texts.assign(question=texts["question"].where(is_first, None))
