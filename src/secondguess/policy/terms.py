"""What a policy was fitted for, and what it was certified to do."""

from typing import Literal, NotRequired

from pydantic import ConfigDict, with_config
from typing_extensions import TypedDict

DO_NOT_DEPLOY = "Do not deploy this policy"  # opens its stored reason, when the evaluation items speak against it
NO_LOSS_PROMISE = "This policy makes no promise on its loss"  # ends it, when a loss bound was asked for and not shown


@with_config(ConfigDict(extra="forbid"))
class FittedFor(TypedDict, total=False):
    model: str | None
    commit: str | None  # with `dtype`, only in a study's policy
    backend: str | None
    dtype: str | None
    seed: int
    task: str
    # Each of the rest is there only where it applies, and the first release then refuses the file.
    asked_as: Literal["messages"]  # its study replayed whole requests, not questions in a prompt of ours
    second_model: str | None  # the same four for the model that gives the second pass
    second_commit: str | None
    second_backend: str | None
    second_dtype: str | None


@with_config(ConfigDict(extra="forbid", allow_inf_nan=False))
class CertificateDetails(TypedDict):
    max_harm: float
    confidence: float
    calibration_items: int
    initially_correct: int
    thresholds: list[float]  # those tested, strictest first
    harms: list[int]  # at each threshold
    passed: int  # how many of the thresholds
    assumptions: str
    check_again: NotRequired[str]  # why, when an earlier release made it; never stored


@with_config(ConfigDict(extra="forbid", allow_inf_nan=False))
class LossPromise(TypedDict):
    """Accuracy is within `max_loss` of the better of keeping and always taking the second pass."""

    max_loss: float
    confidence: float
    tested_items: int
    assumptions: str
