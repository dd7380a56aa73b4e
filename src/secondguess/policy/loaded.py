"""A policy as it was loaded: what every way of using it shares."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from secondguess.config.recipe import Recipe
from secondguess.core.errors import InputError, some
from secondguess.core.messages import SECOND
from secondguess.policy.asked import Asked, question_to_read, question_to_send
from secondguess.policy.deciding import Decider
from secondguess.policy.item import Features, Item, Models, feature_columns
from secondguess.policy.mismatch import Expected
from secondguess.policy.plain_recipe import is_plain
from secondguess.policy.results import Decision
from secondguess.policy.stored import StoredPolicy
from secondguess.protocols import Dialogue, Turn
from secondguess.protocols.prompter import bare_instruction
from secondguess.protocols.question import Question

if TYPE_CHECKING:
    from secondguess.policy.decision_log import DecisionLog
    from secondguess.policy.entries import Entry, Recorder

_SLOT = "\ue000"  # stands for the question while its prompt is taken apart
_FIRST_RELEASE_FEATURES = 1
_NOT_SAID = {
    "revision": "this policy holds no revision prompt: fit it with --answer-type and --revision-prompt",
    "sample": "this policy does not know how its sample was drawn: fit it with --temperature",
    "vote": "this policy does not know how its vote was taken: fit it with --temperature and --samples, "
    "on answers that are not free text",
    "model": "this policy was fitted on labels alone: fit it on a log that holds the responses",
}


@dataclass(frozen=True)
class Loaded:
    stored: StoredPolicy
    allow_mismatch: bool
    allow_plugins: bool
    log: "DecisionLog | None"

    @cached_property
    def decider(self) -> Decider:
        return Decider(self.stored)

    @cached_property
    def expected(self) -> Expected:
        return Expected(self.stored.fitted_for, self.allow_mismatch)

    @cached_property
    def revision_prompt(self) -> str | None:
        recipe = self.stored.recipe
        if recipe is None or not recipe.protocol.sends_instruction:
            return None
        if not recipe.prompts.get(recipe.protocol.instruction):
            return None
        return bare_instruction(recipe)

    @property
    def reads_margins(self) -> bool:
        """A log keeps them for a later gate."""
        return self.log is not None or bool(self.decider.needs & {"top_k", "candidates"})

    def runnable(self) -> Recipe:
        """The recipe, if it says enough for its second pass to be sent."""
        recipe = self.stored.recipe
        if recipe is None or recipe.prompts.get(recipe.protocol.instruction) == "":
            raise InputError(_NOT_SAID[self.stored.second_pass])
        if ":" in recipe.protocol.method and not self.allow_plugins:
            raise InputError(f"this policy would import {recipe.protocol.method!r}: load it with allow_plugins=True")
        return recipe

    def second_role(self, *, is_given: bool) -> str | None:
        """The role of the one other model that the policy asks, if it asks one."""
        protocol = self.runnable().protocol
        roles = list(protocol.other_models) or ([SECOND] if protocol.second_pass == "model" else [])
        if len(roles) > 1:
            raise InputError(f"this policy asks several other models ({some(roles)}), and only one can be deployed")
        if is_given and not roles:
            raise InputError("this policy's second pass goes to the first model, so it takes no second one")
        return roles[0] if roles else None

    def to_read(self, asked: Asked, options: Sequence[str]) -> Question:
        return self._without_prompt(question_to_read(asked, options))

    def as_measured(self, asked: Asked, options: Sequence[str]) -> Question:
        """The question, ready to be sent."""
        if self._was_asked_as_messages and isinstance(asked, str) and not self.allow_mismatch:
            raise InputError("this policy was fitted on whole requests: pass the messages, not the question's text")
        return self._without_prompt(question_to_send(asked, options))

    def to_send(
        self,
        asked: Asked,
        options: Sequence[str],
        features: Features | None,
        request_id: str | None = None,
        group: str | None = None,
    ) -> tuple[Question, Item]:
        question = self.as_measured(asked, options)
        self.check_features(features or {})
        return question, Item(question.text, question.options, features or {}, request_id, group)

    def check_features(self, features: Features) -> None:
        """Before a call is paid for."""
        self.decider.supplied_values(features)
        if self.log:
            feature_columns(features)

    def record(self, item: Item, first: Turn, decision: Decision, models: Models) -> "Entry | None":
        if self._recorder is None:
            return None
        names = Models(self.expected.name_of(models.first), self.expected.name_of(models.second, "second_model"))
        return self._recorder.open(item, first, decision, names)

    @cached_property
    def _recorder(self) -> "Recorder | None":
        if self.log is None:
            return None
        from secondguess.policy.entries import Recorder

        return Recorder(self.stored, self.log)

    @property
    def _was_asked_as_messages(self) -> bool:
        return self.stored.fitted_for.get("asked_as") == "messages"

    @property
    def _trims_text(self) -> bool:
        """A study trims its questions. The first release's policies did not, and send what they sent then."""
        recipe = self.stored.recipe
        is_of_a_study = recipe is not None and not is_plain(recipe) and not self._was_asked_as_messages
        return is_of_a_study and self.stored.feature_version > _FIRST_RELEASE_FEATURES

    def _without_prompt(self, question: Question) -> Question:
        """A study's gate saw the question without the prompt around it, which an application's message includes."""
        if not question.messages:
            return replace(question, text=question.text.strip()) if self._trims_text else question
        (before, after), text = self._around_question, question.text
        if text.startswith(before) and text[len(before) :].endswith(after):
            return replace(question, text=text.removeprefix(before).removesuffix(after))
        return question

    @cached_property
    def _around_question(self) -> tuple[str, str]:
        recipe = self.stored.recipe
        if recipe is None or is_plain(recipe) or self._was_asked_as_messages:
            return "", ""
        _, prompt = Dialogue(recipe, Question(_SLOT)).opening()[-1]
        before, slot, after = prompt.partition(_SLOT)
        return (before, after) if slot else ("", "")
