"""Line a log's rounds up by item, and catch what is missing or was chosen by its gold."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from secondguess.config.logs import LogOptions
from secondguess.core.arrays import Array
from secondguess.logs.draws import awaiting_labels
from secondguess.logs.opened import Shape
from secondguess.logs.same_items import Refusal
from secondguess.logs.skipping import Revisions
from secondguess.records.chains import chain_numbers
from secondguess.records.layout import ABSENT


@dataclass(frozen=True)
class Paired:
    positions: Array  # [chain, round] rows of the chains that can be used
    skipped: Array  # [chain, round] the revisions that never ran
    only_wrong_revised: bool = False
    notes: list[str] = field(default_factory=list)


def pair(rounds: pd.DataFrame, refuse: Refusal, options: LogOptions, *, shape: Shape, for_gates: bool) -> Paired:
    """In a log of rounds, a chain may end once it has had a revision."""
    positions = _positions(rounds)
    revisions = Revisions(rounds, positions, afresh=options.second_pass not in (None, "revision"))
    # A short second file is more often a run that was cut off than a gate.
    skipped = revisions.never_ran(options.missing_revisions, absent_counts=shape != "files")
    only_wrong = revisions.follow_the_label(skipped)
    remarks = [] if only_wrong else revisions.notes(skipped, options.missing_revisions)

    present = ~revisions.absent & ~skipped
    unrevised = present[:, 0] & ~present[:, 1:].any(axis=1)
    lacking = ~present & ~skipped
    broken = lacking[:, 0] | (present[:, 1:] & lacking[:, :-1]).any(axis=1)
    if not only_wrong:
        broken |= lacking[:, 1 if shape == "rounds" else -1] & ~(unrevised & skipped[:, 1])
    if broken.all() or (broken.any() and not options.matched_only):
        refuse(_rows_at_fault(rounds, positions, broken), _missing(broken, unrevised, options))
    if for_gates:
        # A gate that was fitted on the rest alone would be certified for items it never met.
        cut_short = broken & present[:, 0]
        skipped[cut_short] = ~np.logical_and.accumulate(present[cut_short], axis=1)
        present &= ~skipped
        unrevised = present[:, 0] & ~present[:, 1:].any(axis=1)
        broken &= ~cut_short
    elif options.matched_only and not only_wrong and not unrevised.all() and "revision_chance" not in rounds:
        broken |= unrevised & (revisions.absent | np.isnan(revisions.labels))[:, 1]
    skipped[unrevised, 1:] = True

    notes = []
    if broken.any():
        notes.append(f"{broken.sum():,} items are missing from one stage, and were left out.")
    if left_out := (broken & unrevised).sum():
        notes.append(
            f"{left_out:,} of those have no revision. If a gate chose them, these figures hold only for the rest."
        )
    stop_early = (~present[:, -1] & ~unrevised & ~broken).sum()
    if stop_early and not only_wrong:
        notes.append(f"{stop_early:,} items stop before the last round; their last answer stands.")
    return Paired(np.where(present, positions, ABSENT)[~broken], skipped[~broken], only_wrong, notes + remarks)


def _positions(rounds: pd.DataFrame) -> Array:
    """A round that holds neither a response nor a label, nor says that it never ran, is absent."""
    chains = chain_numbers(rounds)
    numbers = rounds["round"].to_numpy()
    contents = rounds[[name for name in ("response", "label") if name in rounds]]
    present = contents.notna().any(axis=1).to_numpy() | awaiting_labels(rounds)
    if "ran" in rounds:
        present = present | (rounds["ran"].eq(False).to_numpy(dtype=bool, na_value=False) & (numbers > 0))
    positions = np.full((chains.max() + 1, numbers.max() + 1), ABSENT)
    positions[chains[present], numbers[present]] = np.flatnonzero(present)
    return positions


def _missing(broken: Array, unrevised: Array, options: LogOptions) -> str:
    cause = f"{broken.sum():,} items are missing from one stage. Complete the log"
    if broken.all():
        return cause
    if unrevised[broken].all() and options.missing_revisions != "skipped":
        cause += ", pass --missing-revisions skipped if they were never revised"
    return f"{cause}, or pass --matched-only to leave them out"


def _rows_at_fault(rounds: pd.DataFrame, positions: Array, broken: Array) -> pd.DataFrame:
    whole_items = set(rounds["item"].to_numpy()[positions[~broken, 0]])
    return rounds[~rounds["item"].isin(whole_items) | rounds.index.isin(positions[broken].ravel())]
