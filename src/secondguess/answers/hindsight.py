"""Where a revision looks back at its earlier answer. A value there is history, and not the new answer."""

from secondguess.answers import lazy, prose

_EARLIER = r"(?:previous|earlier|original|initial|first|prior|last|old)"
_WORK = r"(?:answer|response|reply|result|figure|guess|estimate|total|choice|attempt|solution|calculation)"
_VALUE = r"[^\s,]{1,20}(?:,\d{3})*"
_THAT_ANSWER = (
    rf"(?:my {_EARLIER} (?:{_WORK}|\$?\d[\d.,]{{0,20}}(?<!,))"
    rf"|(?:the|your) (?!first|last){_EARLIER} (?:answer|response))"
    rf"(?: of {_VALUE}(?: [a-z]+)??|, {_VALUE},| \({_VALUE}\))?"
)
_PAST_VERB = r"(?:\w+ly )?(?:was|had|did|came|gave|got|left|took|forgot|said|misread|[\w-]+ed(?<!need))(?:n't)?\b"
_ONCE = r"(?:earlier|before|previously|originally|initially|at first|last time|the first time)"
_ANSWERED = r"(?:had|said|wrote|gave|got|put|answered|picked|chose)"
_LOOKS_BACK = (
    rf"{_THAT_ANSWER} {_PAST_VERB}"
    rf"|{_ONCE},? i {_ANSWERED}\b|i (?:had )?(?:{_ONCE}|mistakenly|wrongly|incorrectly) {_ANSWERED}\b"
    rf"|i {_ANSWERED} (?:\S{{1,20}} ){{1,2}}{_ONCE}(?=[.,;!]|\Z)|i was off by\b"
    r"|(?:sorry|apologies|i apologi[sz]e) for (?:saying|writing|giving|answering|picking|choosing)\b"
)
# The new answer may follow in the same sentence, so the look back ends where anything else could begin.
_GOES_ON = (
    r"[;:!?\n—–=]|[.,](?!\d)| - "
    r"|\b(?:so|but|and|because|since|as|when|while|whereas|which|should|must|instead|rather|now"
    r"|(?:corrected|changed|revised|updated|replaced) (?:to|by|with))\b"
)
_CLAUSE = lazy.pattern(rf"\b(?:{_LOOKS_BACK})(?:(?!{_GOES_ON}).){{0,100}}")


def without(text: str) -> str:
    """With spaces in place of clauses such as "my earlier 589 was off by 10"."""
    return prose.blanked(text, (match.span() for match in _CLAUSE.finditer(prose.folded(text))))
