"""What the functions' arguments share: their types, their descriptions, and their way into the config's sections."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Literal, ParamSpec, TypeAlias, TypedDict, TypeVar, cast

from secondguess.config.protocols import SecondPass
from secondguess.core.errors import InputError, unknown
from secondguess.core.strict import Section, validate
from secondguess.logs.sources import Location

Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned")

Logs: TypeAlias = Location | Sequence[Location]
Names: TypeAlias = str | Sequence[str]
Files: TypeAlias = str | Path | Sequence[str | Path]
MissingRevisions = Literal["skipped", "empty"]
Backend = Literal["openai", "transformers"]


class Prices(TypedDict):
    """Money for a million tokens."""

    input: float
    output: float


class ArmOptions(TypedDict, total=False):
    """One arm's own values for the arguments of these names."""

    second_pass: SecondPass
    second_model: str
    second_price: Prices
    revision_prompt: str
    temperature: float
    samples: int


class UnknownArgumentError(InputError, TypeError):
    """Bad input, as an unknown key is in a config, and what Python raises for an unknown keyword."""


_READING_A_LOG = """
    How the log is read (docs/logs.md):
        answer_type: number, yes-no, choice, label, math or text. The first four are recognised from the gold.
        classes: The possible labels, if the gold does not show them all.
        answer_field: Where a JSON response holds its answer, such as `result.value`.
        lenient: For the type `text`, an answer that contains the gold is right.
        first_position: The first option's number, where gold is a position.
        columns: Your names for our columns, such as `{"initial": "draft"}`.
        features: Numeric columns that a gate may use, beside `feature_*`.
        rows: The JSON key or the sheet that holds the rows.
        where: Keep only the rows with these values.
        join: Files that add columns, such as gold, by id.
        regrade: Grade the responses although the log has labels.
        grader: `module:name` of your function of `(answer, gold)`.
        metric: The lm-evaluation-harness metric or Inspect scorer that is the label.
        decimal: The decimal mark, where a file leaves it open.
        matched_only: Leave out items that lack a stage or a label, in place of stopping.
        random_labels: The labelled items were picked at random, among the changed ones and among the others.
        missing_revisions: Blank or absent revisions never ran ("skipped"), or came back so ("empty").

    Its second pass, costs and arms (docs/cascades.md):
        second_pass: A revision, a fresh sample, a vote, or another model's answer.
        second_model: The model that gave the second pass; by default the arm's name.
        price: The first model's prices for a million tokens.
        second_price: The second model's.
        first_arm: With `columns={"arm": ...}`, the arm that gives the first answers.
        second_arms: The arms that are second passes; by default all the others.
        per_arm: Values that hold for one arm only, by its name.

    What made it, so that a policy can repeat that (docs/deploying.md):
        model: The model that gave the first answers.
        backend: What served it.
        revision_prompt: The instruction that asked for the revision.
        temperature: At which a fresh sample, or a vote's samples, were drawn.
        samples: How many samples a vote added to the first answer.

    Raises:
        InputError: For bad input, with the file, the row and the cause.
"""


def reads_a_log(function: Callable[Parameters, Returned]) -> Callable[Parameters, Returned]:
    """Describe the arguments that all such functions share, and suggest the nearest name for a misspelt one."""
    known = list(inspect.signature(function).parameters)

    @functools.wraps(function)
    def checked(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Returned:
        for name in keywords:
            if name not in known:
                raise UnknownArgumentError(f"options: {unknown('key', name, known)}")
        return function(*arguments, **keywords)

    checked.__doc__ = f"{inspect.cleandoc(function.__doc__ or '')}\n\n{inspect.cleandoc(_READING_A_LOG)}"
    return checked


def section(kind: type[Section], arguments: Mapping[str, object]) -> Section:
    """From those of a function's arguments that are its keys. None leaves a key at its default."""
    given = {name: value for name, value in arguments.items() if name in kind.model_fields and value is not None}
    if isinstance(files := given.get("join"), Path | list | tuple):
        given["join"] = [str(file) for file in ([files] if isinstance(files, Path) else files)]
    return validate(kind, given, "options")


def listed(log: Logs) -> list[Location]:
    """A list of dicts is one log, and any other list has a log for each stage."""
    if isinstance(log, list | tuple) and not (log and isinstance(log[0], Mapping)):
        return list(log)
    return [cast(Location, log)]


def check_outputs(inputs: Sequence[Location], *outputs: str | Path | None) -> None:
    """Before any work: an output must not replace an input."""
    read = {Path(name).resolve() for name in inputs if isinstance(name, str | Path)}
    for output in filter(None, outputs):
        if Path(output).resolve() in read or Path(output).is_dir():
            raise InputError(f"{output}: is an input or a folder; choose another name for the output")
