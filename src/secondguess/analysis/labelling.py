"""Files of items to label: those whose answer changed, or all in order of worth."""

from pathlib import Path

import numpy as np
import pandas as pd

from secondguess.analysis import label_plan
from secondguess.analysis.design import Design
from secondguess.analysis.label_plan import LabelPlan as LabelPlan
from secondguess.core.arrays import Array
from secondguess.core.errors import InputError
from secondguess.core.outputs import write_csv
from secondguess.records.chains import Chains
from secondguess.tables.readers import read_table

_HEADER = ("id", "task", "question", "first_answer", "revised_answer", "gold")
_FILLED_IN = ("gold", "initial_correct", "revised_correct")


def refuse_to_replace_labels(path: Path) -> None:
    """Running the command again must not undo a day of labelling."""
    if not path.is_file():
        return
    try:
        table = read_table(path, ("id", *_FILLED_IN))
        holds_labels = any(any(table.texts(name)) for name in _FILLED_IN if table.has(name))
    except InputError:
        return
    if holds_labels:
        raise InputError(f"{path}: holds labels, which would be lost. Add it with --join, and name a new file to write")


def export_changed(settings: list[Chains], texts: pd.DataFrame | None, path: Path) -> int:
    """Write each such item once, and count them."""
    if not all(chains.has("state") for chains in settings):
        raise InputError(f"{path}: finding changed answers needs the responses and an answer type")
    questions = _questions(texts)
    rows: dict[tuple[str, str], list[str | None]] = {}
    for chains in settings:
        task = chains.info.task
        wanted = chains.take(chains.changed(0, -1) & chains.unlabelled)
        for item, answers in zip(wanted.items, wanted.standing(wanted.text("answer")), strict=True):
            rows.setdefault((task, item), [item, task, questions.get((task, item)), answers[0], answers[-1], ""])
    write_csv(path, _HEADER, rows.values())
    return len(rows)


def export_to_label(chains: Chains, texts: pd.DataFrame | None, path: Path, margin: float) -> LabelPlan:
    design = Design.of(chains)
    planned = label_plan.batches(design, margin)
    task, questions, shown = chains.info.task, _questions(texts), _shown(design.chains, texts)
    blanks = dict.fromkeys(["gold"] if chains.labelled == "answer" else ["initial_correct", "revised_correct"], "")
    rows = (
        [item, batch.kind, batch.settles, questions.get((task, item)), first, last, *blanks.values()]
        for batch, positions in planned
        for item, (first, last) in zip(design.chains.items[positions], shown[positions], strict=True)
    )
    write_csv(path, ("id", "kind", "settles", "question", "first_answer", "revised_answer", *blanks), rows)
    batches = [batch for batch, _ in planned]
    return LabelPlan(file=str(path), batches=batches, sentences=list(label_plan.sentences(batches, design, str(path))))


def _shown(chains: Chains, texts: pd.DataFrame | None) -> Array:
    """What a label is about: each chain's first and standing answer, or its first and last response."""
    if chains.labelled == "answer" or texts is None:
        return chains.standing(chains.text("answer"))[:, [0, -1]]
    key = ["item", "chain", "round"]
    responses = chains.frame[key].merge(texts[[*key, "response"]], how="left")["response"]
    return np.asarray(responses.to_numpy(dtype=object, na_value="")[chains.rows[:, [0, -1]]])


def _questions(texts: pd.DataFrame | None) -> dict[tuple[str, str], str]:
    """By task and item."""
    if texts is None:
        return {}
    return texts.dropna(subset="question").set_index(["task", "item"])["question"].to_dict()
