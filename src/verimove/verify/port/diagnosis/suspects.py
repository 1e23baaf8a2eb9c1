"""Where to look when no known mistake fits: mutation-based fault localisation, as in Metallaxis.

A place is suspect if mutating it changes the same words in the same frames as the port's mistake does, and
leaves the frames alone that the port gets right. Places are ranked by the Ochiai score of that.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.verify.port.diagnosis.evidence import Evidence
from verimove.verify.port.diagnosis.known_mistakes import Mistake
from verimove.verify.port.diagnosis.lead_search import LeadSearch
from verimove.verify.port.diagnosis.samples import spaced

_CANDIDATES = 36
_FAILURES = 36
_CONTROLS = 120
_LIKELIEST = 3
_NEARLY_AS_LIKELY = 0.85  # of the best suspect's score
_QUERY_BONUS = 1.25  # for a mutation whose queries part from the reference's where the port's do


class Suspect(NamedTuple):
    """A mutation that acts much as the port's mistake does."""

    mistake: Mistake
    score: float
    failures: int  # of those that it was tried on, how many it changes in a wrong word
    of_failures: int
    controls: int  # and how many right frames it changes
    of_controls: int


def _likeness(changed: Array, wrong: Array) -> Array:
    """Jaccard's index of the words that a mutation changes and those that are wrong."""
    return np.asarray((changed & wrong).sum(-1) / np.maximum((changed | wrong).sum(-1), 1))


def ranked(search: LeadSearch) -> list[Suspect]:
    """Rank the places that matter to a search's lead, the likeliest first."""
    evidence = search.evidence
    wrong = evidence.wrong != 0
    lead, failures, controls = search.sample
    failures = failures[(wrong[failures] & wrong[lead]).any(1)]
    failures = spaced(failures, _FAILURES)
    controls = controls[:_CONTROLS]
    by_place: dict[object, tuple[float, Mistake]] = {}
    for mistake, changed in search.effective:
        if (
            mistake.line
            and mistake.kind != "order"
            and " from " not in mistake.text
            and not (mistake.kind == "constant" and " or " in mistake.function)
        ):
            failing, passing = (
                len(evidence.reaching(mistake.mutation, rows)) for rows in (failures, controls)
            )
            promise = _likeness(changed, wrong[lead]) * failing / np.sqrt(max(failing + passing, 1))
            key = mistake.line, mistake.kind
            if promise > by_place.get(key, (0,))[0]:
                by_place[key] = promise, mistake
    mistakes = _spread([each for _, each in sorted(by_place.values(), key=lambda each: -each[0])])
    mutations = [each.mutation for each in mistakes]
    effects = (
        evidence.on_frames(mutations, [evidence.reaching(each, rows) for each in mutations])
        for rows in (failures, controls)
    )
    history = search.catalogue.history
    steps = history.instrumented.steps(search.case, evidence.accepted)
    parted = history.part(steps, history.asked(search.case))
    found = []
    for mistake, of_failures, of_controls in zip(mistakes, *effects, strict=True):
        likeness = _likeness(of_failures.changed, wrong[of_failures.rows])
        failing = int(np.count_nonzero(likeness))
        passing = int(of_controls.changed.any(1).sum())
        score = np.sqrt(likeness).sum() / np.sqrt(len(failures) * max(failing + passing, 1))
        if parted and parted.ours is not None:
            mutated = history.queries(search.case, [*evidence.accepted, mistake.mutation])
            own = history.part(steps, mutated)
            score *= _QUERY_BONUS if own and own.ours == parted.ours else 1
        found.append(Suspect(mistake, float(score), failing, len(failures), passing, len(controls)))
    return sorted(found, key=lambda each: -each.score)


def _spread(mistakes: list[Mistake]) -> list[Mistake]:
    """The first few, but no function's fifth before every other function's fourth."""
    counts: dict[str, int] = {}
    turns = []
    for each in mistakes:
        counts[each.function] = counts.get(each.function, 0) + 1
        turns.append((counts[each.function] - 1) // 4)
    return [mistakes[at] for at in np.argsort(turns, kind="stable")[:_CANDIDATES]]


def likeliest(found: Sequence[Suspect]) -> list[Suspect]:
    """The best suspect, and the next few if they are nearly as likely."""
    return [each for each in found[:_LIKELIEST] if each.score >= _NEARLY_AS_LIKELY * found[0].score]


def acted_on(found: Sequence[Suspect], evidence: Evidence, rows: Array) -> Array:
    """Those of some failures in which one of the likeliest suspects changes a wrong word."""
    claimed = np.zeros(0, int)
    for suspect in likeliest(found):
        mutation = suspect.mistake.mutation
        (effect,) = evidence.on_frames([mutation], [evidence.reaching(mutation, np.setdiff1d(rows, claimed))])
        claimed = np.union1d(claimed, effect.rows[(effect.changed * evidence.wrong[effect.rows]).any(1)])
    return claimed


def where_to_look(found: Sequence[Suspect]) -> str:
    """Name the best suspect, and the best of the other functions that are nearly as likely."""
    best = found[0]
    places: dict[str, str] = {}
    for each in found:
        if each.score >= _NEARLY_AS_LIKELY * best.score and len(places) < _LIKELIEST:
            places.setdefault(each.mistake.function, each.mistake.line)
    first, *others = (f"{function} ({line})" for function, line in places.items())
    alternatives = "".join(f". Or look in {each}" for each in others)
    return (
        f"Look in {first}: a change there alters {best.failures} of {best.of_failures} such frames, and "
        f"{best.controls} of {best.of_controls} right ones{alternatives}"
    )
