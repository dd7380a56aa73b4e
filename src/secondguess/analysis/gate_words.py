"""A gate's sentences are written of revising. Here they are put in the terms of another second pass, and of cost."""

import re

from secondguess.analysis.gate_results import GateSummary
from secondguess.analysis.wording import amount
from secondguess.config.protocols import SecondPass

_OF_REVISING = ("a revision", "revision", "revising", "revised", "revise")
_IN_THEIR_PLACE: dict[SecondPass, tuple[str, ...]] = {
    "revision": _OF_REVISING,
    "sample": ("a fresh sample", "resampling", "resampling", "resampled", "resample"),
    "vote": ("a vote", "voting", "resampling", "resampled", "resample"),
    "model": ("an escalation", "escalation", "escalating", "escalated", "escalate"),
}
_WORD = re.compile(rf"(?<!')\b(?:{'|'.join(_OF_REVISING)})\b", re.IGNORECASE)  # in quotes, it is a policy's name


def in_terms_of(second_pass: SecondPass, text: str) -> str:
    def replacement(found: re.Match[str]) -> str:
        word = _IN_THEIR_PLACE[second_pass][_OF_REVISING.index(found[0].lower())]
        return word.capitalize() if found[0][0].isupper() else word

    return _WORD.sub(replacement, text)


def loss_baselines(second_passes: int) -> str:
    """What a loss is measured against."""
    if second_passes > 1:
        return f"the best of keeping and always taking any of the {second_passes} second passes"
    return "the better of keeping and always revising"


def for_a_thousand(found: GateSummary, cost_an_item: float) -> str:
    cost = found.evaluation.cost
    return amount(1000 * cost_an_item, cost.unit if cost else "calls")


def cost_sentence(found: GateSummary) -> str:
    cost = found.evaluation.cost
    if cost is None:
        return ""
    others = []
    if found.policy != "keep":
        others.append(f"{for_a_thousand(found, cost.initial)} for keeping")
    if found.policy != "revise":
        baseline = "as logged" if found.never_revised else "for always revising"
        others.append(f"{for_a_thousand(found, cost.revised)} {baseline}")
    own = for_a_thousand(found, cost.selected)
    return f"A thousand items cost {own} under this policy, first calls included, against {' and '.join(others)}."
