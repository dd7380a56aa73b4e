"""How to read someone else's log: the options of `audit` and `gate fit`, and of a study's `logs`."""

import re
from typing import Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveInt, field_validator, model_validator

from secondguess.config.models import Price
from secondguess.config.protocols import SecondPass
from secondguess.core.errors import unknown
from secondguess.core.strict import Names, Strict, Text

ONLY_ARM = "logged"  # the setting of a log that has no column of arms
_OF_A_CALL = ("correct", "stop", "error", "tokens", "tokens_in", "usage", "cost")
ROLES = (
    *("id", "gold", "question", "options", "group", "split", "arm", "revision_chance", "changed", "time"),
    *("initial", *(f"initial_{field}" for field in _OF_A_CALL), "initial_logprobs"),
    *("revised", *(f"revised_{field}" for field in _OF_A_CALL), "was_revised", "skipped"),
    *("round", "response", *_OF_A_CALL, "logprobs", "rounds", "messages"),
)


class SecondPassOptions(Strict):
    """How a log's second pass was made. Each of its arms may have its own."""

    second_pass: SecondPass | None = None  # None: by the name of the column of arms
    second_model: str | None = None
    second_price: Price | None = None
    revision_prompt: str | None = None
    temperature: NonNegativeFloat | None = None  # of a fresh sample, or of a vote's samples
    samples: PositiveInt | None = None  # that a vote adds to the first answer


class LogOptions(SecondPassOptions):
    answer_type: str | None = None
    classes: tuple[Text, ...] = ()  # of the type `label`; by default, the distinct golds
    answer_field: str | None = None  # where a JSON reply holds its answer
    lenient: bool = False  # for the type `text`: any answer that contains the gold is right
    first_position: Literal[0, 1] | None = None  # where gold is an option's position: that of the first option
    columns: dict[str, str] = Field(default_factory=dict)  # role: the log's name for it
    features: Names = ()  # numeric columns to use as gate features, beside feature_*
    rows: str | None = None  # the key or sheet that holds the rows
    where: dict[str, Text] = Field(default_factory=dict)
    join: Names = ()  # files that add columns by id
    regrade: bool = False
    grader: str | None = None
    metric: str | None = None  # which lm-evaluation-harness metric or Inspect scorer is the label
    decimal: Literal[".", ","] | None = None
    matched_only: bool = False  # leave out items that one stage lacks, in place of stopping
    random_labels: bool = False  # the labelled items were picked at random, among the changed and among the others
    missing_revisions: Literal["skipped", "empty"] | None = None  # where the log does not show whether they ran
    price: Price | None = None  # of the model that gave the first answers
    # Where a column tells arms apart.
    first_arm: Text | None = None  # gives the first answers; None where every arm holds its own copy of them
    second_arms: Names = ()  # all the others by default
    per_arm: dict[Text, SecondPassOptions] = Field(default_factory=dict)
    # What a policy fitted on the log is for.
    model: str | None = None
    backend: Literal["openai", "transformers"] | None = None

    @field_validator("columns")
    @classmethod
    def _known_roles(cls, columns: dict[str, str]) -> dict[str, str]:
        for role in columns:
            if role not in ROLES:
                raise ValueError(unknown("column role", role, ROLES))
        return columns

    @model_validator(mode="after")
    def _arms_need_their_column(self) -> Self:
        if (self.second_arms or self.per_arm) and not self.has_arms:
            raise ValueError("name the column of arms too, as in --column arm=model")
        return self

    @property
    def has_arms(self) -> bool:
        return "arm" in self.columns or self.first_arm is not None

    def setting_name(self, arm: str) -> str:
        return arm


class Log(LogOptions):
    files: Names = Field(min_length=1)
    """The log's file, or one file for each stage in order."""
    task: str = "log"
    """The task's name in the report."""

    def setting_name(self, arm: str) -> str:
        """A study names files after its arms."""
        return re.sub(r"[^A-Za-z0-9_.-]+", "_", arm)[:100]

    @property
    def known_arms(self) -> list[str]:
        """The settings' names, as far as they show without reading the log."""
        return list(map(self.setting_name, (*self.second_arms, *self.per_arm))) if self.has_arms else [ONLY_ARM]
