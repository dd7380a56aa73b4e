"""The words of a conversation: a recipe's prompts, filled in for one question."""

from secondguess.answers import answer_type, traces
from secondguess.config.recipe import Example, Recipe
from secondguess.core import templates
from secondguess.core.errors import InputError, unknown
from secondguess.core.messages import Message
from secondguess.protocols.question import Question, last_user_turn
from secondguess.protocols.turn import Turn

Conversation = tuple[Message, ...]


class Prompter:
    def __init__(self, recipe: Recipe, question: Question) -> None:
        self.recipe = recipe
        self.protocol = recipe.protocol
        self.question = question
        self.answer_type = answer_type(recipe.answer_type, recipe.reading)

    def prompt(self, name: str, **values: object) -> str:
        prompts = self.recipe.prompts
        if name not in prompts:
            raise InputError(unknown("prompt", name, prompts))
        shared: dict[str, object] = {
            "question": self.question.text,
            "cue": self.protocol.cue,
            "placeholder": self.answer_type.placeholder,
        }
        contract = templates.render(prompts["contract"], shared)
        if self.protocol.confidence == "with_answer":
            contract += " " + templates.render(prompts["confidence_with_answer"], shared)
        filled = {**shared, "contract": contract, **values}
        return templates.render(prompts[name], filled, strip=not self.protocol.verbatim)

    def instruction(self, previous: Turn, number: int) -> str:
        """What asks for the revision of `previous` in a round."""
        return self.prompt(self.protocol.instruction_in(number), previous=self.answer_line(previous.answer))

    def opening(self, text: str | None = None) -> Conversation:
        """The first request. `text` asks the question in other words than the protocol's first prompt."""
        examples = self._examples()
        if self.question.messages and text is None:
            return self.question.messages
        return self.in_place_of_question(examples + (text or self.prompt(self.protocol.first)))

    def in_place_of_question(self, text: str) -> Conversation:
        """A user's message, with the system prompt or the application's history that surrounds the question."""
        if self.question.is_more_than_text:  # no text can take its place
            return (*self.question.messages, ("user", text))
        if messages := self.question.messages:
            *earlier, last = last_user_turn(messages)
            before = (message for place, message in enumerate(messages[:last]) if place not in earlier)
            return (*before, ("user", text), *messages[last + 1 :])
        system = (("system", self.prompt(self.protocol.system)),) if self.protocol.system else ()
        return (*system, ("user", text))

    def _examples(self) -> str:
        shots, examples = self.protocol.shots, self.recipe.examples
        if not shots:
            return ""
        if self.question.messages:
            raise InputError("messages are sent as they are, so a few-shot protocol needs the question as text")
        if len(examples) != shots:
            raise InputError(f"the protocol shows {shots} examples, and its recipe holds {len(examples)}")
        solved = [{"question": example.question, "reply": self._solved(example)} for example in examples]
        return self.prompt("examples", examples=solved) + "\n\n"

    def _solved(self, example: Example) -> str:
        return f"{example.solution}\n{self.answer_line(example.answer)}".lstrip()

    def answer_line(self, answer: str | None) -> str:
        shown = "(none given)" if answer is None else self.answer_type.show(answer)
        return f"{self.protocol.cue} {shown}"

    def said(self, turn: Turn) -> Message:
        """A turn as later prompts show it: whole, but for its reasoning trace."""
        reply = traces.visible(turn.response)
        if self.protocol.verbatim:
            return "assistant", reply if reply == turn.response else reply.lstrip()
        return "assistant", reply.strip() or self.answer_line(turn.answer)


def bare_instruction(recipe: Recipe) -> str:
    """The revision prompt, less any question or earlier answer that it repeats."""
    return Prompter(recipe, Question("")).prompt(recipe.protocol.instruction, previous="", reflections=[])
