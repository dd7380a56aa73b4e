"""Name the second pass to use, or those that cannot be told apart. Keeping the first answer is a candidate too."""

from collections.abc import Iterator, Sequence

import numpy as np

from secondguess.analysis import candidates
from secondguess.analysis.choice_results import Candidate, Choice
from secondguess.analysis.setting import grouped
from secondguess.analysis.verdict import Decision, Verdict
from secondguess.analysis.wording import counted, listed, points, sample
from secondguess.records.chains import Chains
from secondguess.records.costs import costs_of
from secondguess.records.repeats import size_of
from secondguess.stats.intervals import Estimate
from secondguess.stats.paired import DEFAULT_MARGIN, Finding, difference
from secondguess.stats.selection import Leads

# The finding on several second passes is the first of these that any of them has.
_DECISIONS: dict[Finding, Decision] = {
    "helps": "revise",
    "undecided": "undecided",
    "equivalent": "keep",
    "hurts": "keep",
}
_KEEP = 0  # its place among the candidates


def choices(settings: Sequence[Chains], margin: float = DEFAULT_MARGIN) -> list[Choice]:
    """For a study: one for each set of settings that share a model, a task and their first answers."""
    usable = [chains for chains in settings if chains.rounds and not chains.info.only_wrong_revised]
    found = []
    for alike in grouped(usable, lambda chains: (chains.info.model, chains.info.task)).values():
        for rivals in _by_first_answers(alike):
            if len(rivals) > 1 and not candidates.why_not_comparable(candidates.aligned(rivals)):
                found.append(choose(rivals, margin))
    return found


def _by_first_answers(settings: list[Chains]) -> Iterator[list[Chains]]:
    while settings:
        rivals = settings[:1]
        others: list[Chains] = []
        for chains in settings[1:]:
            fits = all(candidates.share_first_answers(rival, chains) for rival in rivals)
            (rivals if fits else others).append(chains)
        yield rivals
        settings = others


def choose(settings: Sequence[Chains], margin: float = DEFAULT_MARGIN) -> Choice:
    """Each candidate is a setting's last round, with the first answer standing where that gives none."""
    parts = candidates.aligned_to_compare(settings)
    info = parts[0].info
    usable = candidates.comparable(parts)
    parts = [chains.take(usable) for chains in parts]
    groups = candidates.shared_groups(parts)
    unit = candidates.cost_unit(parts)
    ranked = sorted(_candidates(parts, margin, with_costs=unit is not None), key=lambda one: -(one.gain.value or 0))
    contenders = [candidate for candidate in ranked if candidate.contender]
    of_two_models = {chains.info.arm for chains in parts if chains.info.uses_another_model}
    costs_compare = unit == "money" or (unit is not None and of_two_models.isdisjoint(one.arm for one in contenders))
    cheapest = _cheapest(contenders, costs_compare=costs_compare)
    size = size_of(parts[0].items, groups)
    left_out = candidates.items_left_out(settings, parts[0])
    caveats = [f"{counted(left_out, 'item')} without a result in every arm were left out."] if left_out else []
    gated = [chains.info.arm for chains in parts if chains.skipped.any()]
    caveats += [f"The arm {arm} ran on only some items, and counts as it was logged." for arm in gated]
    return Choice(
        model=info.model,
        task=info.task,
        n=size.items,
        groups=size.groups,
        left_out=left_out,
        candidates=ranked,
        use=cheapest or contenders[0],
        has_winner=len(contenders) == 1,
        is_cheapest=cheapest is not None,
        cost_unit=unit,
        verdict=_verdict(ranked, cheapest, sample(size.items, size.groups, repeats=size.repeats), caveats),
    )


def _candidates(parts: list[Chains], margin: float, *, with_costs: bool) -> Iterator[Candidate]:
    groups = candidates.shared_groups(parts)
    gains = np.column_stack([np.zeros(len(parts[0])), candidates.gains(parts)])
    leads = Leads.of(gains, groups)
    initial = None if parts[0].unlabelled.any() else float(parts[0].correct[:, 0].mean())
    for place, chains in enumerate([None, *parts]):
        gain = float(gains[:, place].mean())
        costs = costs_of(parts[0] if chains is None else chains)
        alone = chains is not None and _does_as_well_alone(chains)
        spent = costs.first if chains is None else costs.second if alone else costs.first + costs.second
        finding = difference(gains[:, place], groups, margin=margin).finding_among(len(parts))
        yield Candidate(
            arm=None if chains is None else chains.info.arm,
            second_pass="keep" if chains is None else chains.info.second_pass,
            round=0 if chains is None else chains.rounds,
            alone=alone,
            accuracy=None if initial is None else initial + gain,
            gain=Estimate(gain, *leads.interval(place, _KEEP)),
            finding=None if chains is None else finding,
            contender=bool(leads.contenders[place]),
            most_behind=float(leads.most_behind[place]),
            cost=float(spent.mean()) if with_costs else None,
        )


def _does_as_well_alone(chains: Chains) -> bool:
    """Another model sees nothing of the first answer, which matters only where that model gives none."""
    if chains.info.second_pass != "model" or chains.rounds > 1 or chains.skipped.any():
        return False
    return bool((chains.standing_rounds[:, -1] == 1).all())


def _cheapest(contenders: list[Candidate], *, costs_compare: bool) -> Candidate | None:
    """Even where costs do not compare, a second call costs more than none."""
    if len(contenders) == 1:
        return None
    if not costs_compare:
        keeping = next((one for one in contenders if one.arm is None), None)
        return None if any(one.alone for one in contenders) else keeping
    if len({one.cost for one in contenders}) == 1:
        return None
    return min(contenders, key=lambda one: one.cost or 0.0)


def _verdict(ranked: list[Candidate], cheapest: Candidate | None, items: str, caveats: list[str]) -> Verdict:
    contenders = [candidate for candidate in ranked if candidate.contender]
    use = cheapest or contenders[0]
    finding = next(finding for finding in _DECISIONS if any(one.finding == finding for one in ranked))
    decision = _DECISIONS[finding]
    if len(contenders) == 1:
        action = "Keep the first answer" if use.arm is None else f"Use {use.name}"
        headline = f"{action}: it is the most accurate of {len(ranked)} candidates."
    else:
        names = [candidate.name for candidate in contenders]
        headline = f"No single winner: {listed(names)} cannot be told apart."
        ground = "The cheapest of them" if cheapest else "Their costs do not settle it. The most accurate so far"
        behind = f"which is at most {100 * use.most_behind:.1f} points below the best"
        caveats = [f"{ground} is {use.name}, {behind}.", *caveats]
    shown = use if use.arm is not None else next(one for one in ranked if one.arm is not None)
    evidence = (
        f"Against keeping, {shown.name} changes accuracy by {points(shown.gain)} on {items}, "
        f"corrected for trying {len(ranked) - 1} second passes."
    )
    last_rounds = {one.arm: one.round for one in ranked if one.arm is not None}
    if set(last_rounds.values()) != {1}:
        each = ", ".join(f"round {number} of {arm}" for arm, number in last_rounds.items())
        evidence += f" This compares the first answer with each one's last round: {each}."
    shared_round = shown.round if len(set(last_rounds.values())) == 1 else None
    return Verdict.of(decision, finding, headline, evidence, caveats, shared_round)
