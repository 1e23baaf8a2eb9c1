"""Grouping wrong frames by cause: the reference is mutated until it answers as the port does.

*Failures* are frames that the port got wrong, and *controls* are frames that it got right. Each round takes
the simplest unexplained failure as its *lead*, and looks for a known mistake that reproduces it. A mistake is
accepted only if it explains other failures too and leaves the controls alone. It then stays in force, so the
next round can find a second mistake behind the first.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.verify.port.batches import PortCheck, RandomStream
from verimove.verify.port.bytecode.debug_info import NamedConstant
from verimove.verify.port.bytecode.instrumentation import FELL_THROUGH, JUMPED
from verimove.verify.port.bytecode.instrumented_reference import Mutation
from verimove.verify.port.bytecode.quake3_module import VARIANTS
from verimove.verify.port.comparison import FLOATS, ROUNDING, AnsweredCases, Comparator
from verimove.verify.port.diagnosis import ROUNDS_DIFFERENTLY, Cause, Explanation, known_mistakes
from verimove.verify.port.diagnosis.constant_fitting import fit_constant, refine_constant
from verimove.verify.port.diagnosis.known_mistakes import Mistake, wrong_constant
from verimove.verify.port.reference import USUAL_FRAME_MSEC
from verimove.verify.port.rows import frame_msec

_MOST_CAUSES = 12
_MOST_FAILURES = 200
_MOST_CONTROLS = 1200
_NEIGHBOURS = 400  # variations on the lead, which the port is asked in each round
_MOST_NEIGHBOURING_FAILURES = 40
_LONGEST_MSEC = 100  # of a control or a neighbour, since long frames are slow to play
_SHORT_MSEC = 20
_FINALISTS = 12  # mistakes that are tried on the controls
_RIVALS = 2  # runners-up that a cause may mention
_REFINED_CONSTANTS = 4
_LARGEST_TRIPLED = 1e8  # three times as much still fits in a word
_LEAST_SPREAD = 1e-5  # relative to a constant: a narrower range of values that fit is not mentioned
_REFINING_CASES = 50  # from each of three sources
_GAIN_PER_HARM = 50  # a mistake may spoil one control for so many failures that it explains
_FIRST_CONTROLS = 200  # a mistake that spoils more than _CLEAR_HARM of these is not tried on the rest
_CLEAR_HARM = 10
_NOISY = 0.15  # the share of tiny errors that points to arithmetic; the sample favours large ones
_LIKELY_CANDIDATES = 3
_LIKELY = 0.2  # the share of such errors that a mistake must explain exactly to be called probable


class _Evidence(NamedTuple):
    """The frames on which one round tries mistakes."""

    lead: AnsweredCases  # just one
    failures: AnsweredCases
    controls: AnsweredCases


class FrameDiagnosis:
    """The search for the causes of some `failures`. `accepted` has the mistakes that it has found so far."""

    def __init__(self, check: PortCheck, failures: AnsweredCases, controls: AnsweredCases) -> None:
        self.check = check
        self.play = check.instrumented.play
        self.info = check.instrumented.info
        self.comparator = check.comparator("move")  # it becomes `loose` once rounding has been blamed
        self.loose = Comparator(self.comparator.request, ROUNDING)
        quick = self.play(failures.cases, [Mutation()]).played  # under a mutation, slow frames fault
        if quick.any():
            failures = failures.take(quick)
        self.unexplained = self.comparator.varied_sample(failures, _MOST_FAILURES)
        short = np.flatnonzero(frame_msec(controls.cases) <= _LONGEST_MSEC)
        self.controls = controls.take(short[:_MOST_CONTROLS])
        self.accepted: list[Mutation] = []  # replaced and never changed, since symptoms keep the old lists

    def causes(self) -> Iterator[Cause]:
        """Yield the cause that each round finds."""
        for number in range(_MOST_CAUSES):
            left = self.unexplained
            if not len(left.cases):
                return
            lead = self._simplest(left)
            evidence = self._with_neighbours(lead, number)
            of_view = self._explain_view_angles(evidence)
            explanation = of_view or self._explain(evidence)
            members = explanation.shown_by(left)
            if not members.any():
                members = (left.cases == lead.cases).all(1)
            yield Cause(*explanation, int(members.sum()), self._simplest(left.take(members)))
            # A frame whose view angles are explained may still be wrong in another way.
            left = left.take(~self._agrees(left, self.accepted) if of_view else ~members)
            if self.accepted and not self.comparator.exact:  # drop those that only rounding keeps apart
                left = left.take(~self._is_borderline(left, self.accepted))
            self.unexplained = left

    def _agrees(
        self, answered: AnsweredCases, mutations: list[Mutation], comparator: Comparator | None = None
    ) -> Array:
        """Whether the mutated reference gives the port's answer to each case."""
        seen = self.play(answered.cases, mutations)
        return np.asarray(seen.played & ~(comparator or self.comparator).fails(seen.results, answered.got))

    def _agrees_with(self, answered: AnsweredCases, mistake: Mistake) -> Array:
        """The same, for the accepted mistakes and one more."""
        return self._agrees(answered, [*self.accepted, mistake.mutation])

    def _is_borderline(self, answered: AnsweredCases, mutations: list[Mutation]) -> Array:
        return self.comparator.is_borderline(answered, lambda cases: self.play(cases, mutations).results)

    def _simplest(self, answered: AnsweredCases) -> AnsweredCases:
        """The shortest frame, and if there is a choice, one that starts in the open."""
        msec = np.maximum(frame_msec(answered.cases), USUAL_FRAME_MSEC)
        return answered.take(np.lexsort((self.check.reference.is_stuck(answered.cases), msec))[:1])

    def _with_neighbours(self, lead: AnsweredCases, number: int) -> _Evidence:
        """A round's failures and controls, with more of both from variations on its lead."""
        generator = self.check.frame_generator(RandomStream.NEIGHBOURS, number)
        cases = generator.varied(lead.cases.repeat(_NEIGHBOURS, 0))
        cases = cases[frame_msec(cases) <= _LONGEST_MSEC]
        tally = self.check.compare("move", *self.check.reference.playable(cases), _NEIGHBOURS)
        wrong = tally.failures
        explained = self._agrees(wrong, self.accepted)
        controls = tally.controls.plus(wrong.take(explained)).plus(self.controls)
        failures = self.unexplained.plus(wrong.take(np.flatnonzero(~explained)[:_MOST_NEIGHBOURING_FAILURES]))
        return _Evidence(lead, failures, controls.take(self._agrees(controls, self.accepted)))

    def _explain_view_angles(self, evidence: _Evidence) -> Explanation | None:
        """The view angles depend on nothing else, so a mistake in them shows through any other mistake."""
        lead, failures, controls = evidence
        whole = self.comparator
        tolerance = dict.fromkeys(whole.request.result.owners, np.inf)
        tolerance["viewangles"] = self.check.tolerance.get(FLOATS, 0)
        self.comparator = Comparator(whole.request, tolerance)
        try:
            if self._agrees(lead, self.accepted)[0]:
                return None
            is_right = self._agrees(failures, self.accepted)
            wrong = failures.take(~is_right)
            candidates = self._ranked_local(_Evidence(lead, wrong, controls))
            if not candidates or candidates[0].gain < len(wrong.cases):
                # A lead that only just passes a limit fits any larger limit. The furthest off does not.
                errors = self.comparator.errors(self.play(wrong.cases, self.accepted).results, wrong.got)
                is_angle = np.isin(whole.request.read, whole.request.result.find(["viewangles"]))
                furthest = wrong.take(np.argsort(-errors[:, is_angle].sum(1))[:1])
                others = self._ranked_local(_Evidence(furthest, wrong, controls))
                candidates = [each for each in others if each.gain == len(wrong.cases)] + candidates
            mistake = self._first_harmless(candidates, failures.take(is_right).plus(controls))
            return self._accept(mistake) if mistake else None
        finally:
            self.comparator = whole

    def _explain(self, evidence: _Evidence) -> Explanation:
        """Try a global mistake that explains everything, then local ones, then rounding."""
        lead, failures, controls = evidence
        comparator = self.comparator
        general = []
        if comparator is not self.loose:
            general = self._ranked(known_mistakes.global_mistakes(self.info), failures)
        complete = [each for each in general if each.gain == len(failures.cases)]
        if mistake := self._first_harmless(complete, controls):
            return self._accept(mistake)
        # A frame that is wrong in one last bit says little about a constant's value, so try the worst too.
        wrong_words = comparator.wrong(self.play(failures.cases, self.accepted).results, failures.got).sum(1)
        wrong_words[frame_msec(failures.cases) > _SHORT_MSEC] = 0
        worst = failures.take(np.argsort(-wrong_words)[:1])
        for case in (lead, worst):
            candidates = general + self._ranked_local(_Evidence(case, failures, controls))
            if mistake := self._first_harmless(sorted(candidates, key=lambda each: -each.gain), controls):
                return self._accept(mistake)
        nearly = Comparator(comparator.request, {FLOATS: ROUNDING[FLOATS]})
        is_noisy = self._agrees(self.unexplained, self.accepted, nearly).mean() > _NOISY
        if comparator.exact and is_noisy and self._agrees(lead, self.accepted, self.loose)[0]:
            return self._blame_rounding(general, evidence)
        return self._blame_a_branch(evidence)

    def _accept(self, mistake: Mistake) -> Explanation:
        comparator = self.comparator
        before = self.accepted
        after = [*before, mistake.mutation]
        self.accepted = after

        def shown_by(answered: AnsweredCases) -> Array:
            return self._agrees(answered, after, comparator) & ~self._agrees(answered, before, comparator)

        return Explanation(mistake.kind, mistake.text, shown_by)

    def _ranked(self, mistakes: Iterable[Mistake], failures: AnsweredCases) -> list[Mistake]:
        """The mistakes that explain more than one failure, if there is more than one, the best first."""
        least = min(2, len(failures.cases))
        candidates = [each._replace(gain=int(self._agrees_with(failures, each).sum())) for each in mistakes]
        return sorted((each for each in candidates if each.gain >= least), key=lambda each: -each.gain)

    def _first_harmless(self, candidates: list[Mistake], controls: AnsweredCases) -> Mistake | None:
        """The first that spoils next to no control. Its text also mentions any rival that is as good."""
        for at, mistake in enumerate(candidates[:_FINALISTS]):
            if self._harm(mistake, controls) > mistake.gain // _GAIN_PER_HARM:
                continue
            texts = [mistake.text]
            for rival in candidates[at + 1 :][:_RIVALS]:
                are_alike = {rival.kind, mistake.kind} <= {"constant", "branch"}
                if are_alike and rival.gain == mistake.gain and not self._harm(rival, controls):
                    texts.append(rival.text)
            return mistake._replace(text=". Or, as well: ".join(texts))
        return None

    def _harm(self, mistake: Mistake, controls: AnsweredCases) -> int:
        """How many controls a mistake would make wrong."""
        harm = (~self._agrees_with(controls.take(slice(_FIRST_CONTROLS)), mistake)).sum()
        return int(harm if harm > _CLEAR_HARM else (~self._agrees_with(controls, mistake)).sum())

    def _ranked_local(self, evidence: _Evidence) -> list[Mistake]:
        """Rank the mistakes in one branch, constant, line or function that explain the lead."""
        lead = evidence.lead
        explains_lead = partial(self._agrees_with, lead)  # an array of one truth value
        seen = self.play(lead.cases, self.accepted)
        ran = seen.first_frames >= 0
        used = [c for c in self.info.constants if c.name not in VARIANTS and ran[c.instructions].any()]
        numbers = [each for each in used if not known_mistakes.is_mask(each)]
        # Branches come first, so that they win a tie.
        found = list(filter(explains_lead, known_mistakes.wrong_branches(self.info, seen.outcomes[0])))
        for constant, value in self._fitted(numbers, evidence)[:_REFINED_CONSTANTS]:
            if mistake := self._refined(constant, value, evidence):
                found.append(mistake)
        for mask in filter(known_mistakes.is_mask, used):
            found += filter(explains_lead, known_mistakes.wrong_masks(mask))
        if self.comparator.exact:
            found += filter(explains_lead, known_mistakes.local_arithmetic(self.info, ran))
        return self._ranked(found, evidence.failures)

    def _fitted(self, used: list[NamedConstant], evidence: _Evidence) -> list[tuple[NamedConstant, float]]:
        """The constants for which some value explains the lead, by how many failures that value explains."""
        lead, failures, _ = evidence

        def distance(constant: NamedConstant, value: float) -> float:
            return self._distance(lead, [*self.accepted, wrong_constant(constant, value).mutation])

        usual_distance = self._distance(lead, self.accepted)
        fitted = []
        for constant in used:
            value = fit_constant(constant.value, partial(distance, constant), usual_distance)
            if value is not None:
                fitted.append((constant, value))
        return sorted(fitted, key=lambda each: -self._agrees_with(failures, wrong_constant(*each)).sum())

    def _distance(self, lead: AnsweredCases, mutations: list[Mutation]) -> float:
        """How far the mutated reference is from the port's answer. It is 0 only if no word is wrong."""
        seen = self.play(lead.cases, mutations)
        errors = self.comparator.errors(seen.results, lead.got)[self.comparator.wrong(seen.results, lead.got)]
        # The roots keep one huge error from hiding the others, and the floor makes a wrong sign of 0 count.
        return float(np.sqrt(errors.clip(1e-30, 1e6)).sum()) if seen.played[0] else np.inf

    def _refined(self, constant: NamedConstant, value: float, evidence: _Evidence) -> Mistake | None:
        """Fit a constant to many cases. If nearly any value would do, a wrong branch says it better."""
        _, failures, controls = evidence
        # Controls that a value three times as far off would spoil are the ones that bound the fit.
        overshoot = type(value)(3 * value - 2 * constant.value) if abs(value) < _LARGEST_TRIPLED else value
        sensitive = np.flatnonzero(~self._agrees_with(controls, wrong_constant(constant, overshoot)))
        tests = failures.take(slice(-_REFINING_CASES, None)).plus(failures.take(slice(_REFINING_CASES)))
        tests = tests.plus(controls.take(sensitive[:_REFINING_CASES]))

        def score(each: float) -> int:
            return int(self._agrees_with(tests, wrong_constant(constant, each)).sum())

        value, as_good = refine_constant(constant.value, value, score, len(tests.cases))
        spread = as_good[-1] - as_good[0]
        if spread > max(abs(constant.value), abs(value)):
            return None
        remark = f" (any from {as_good[0]:.6g} to {as_good[-1]:.6g} fits)"
        return wrong_constant(constant, value, remark if spread > abs(value) * _LEAST_SPREAD else "")

    def _blame_rounding(self, general: list[Mistake], evidence: _Evidence) -> Explanation:
        """Explain tiny errors. A compiler fuses and rounds where it likes, so no mutation need match all."""
        before = self.accepted
        exact = self.comparator
        best = self._likeliest(general, evidence)
        if best and best.kind == "snap":
            return self._accept(best)  # the noise that made it unsure is left for the next round
        likely = [*before, best.mutation] if best else before
        self.comparator = self.loose  # larger mistakes may still show through this noise

        def shown_by(answered: AnsweredCases) -> Array:
            near = self._agrees(answered, before, self.loose) | self._agrees(answered, likely, self.loose)
            near[~near] = self._is_borderline(answered.take(~near), before)
            return near & ~self._agrees(answered, before, exact)

        if best:
            return Explanation(best.kind, best.text, shown_by)
        return Explanation("rounding", ROUNDS_DIFFERENTLY, shown_by)

    def _likeliest(self, general: list[Mistake], evidence: _Evidence) -> Mistake | None:
        """The global mistake that explains a good share of the tiny errors exactly, if one does."""
        _, failures, controls = evidence
        near = int(self._agrees(failures, self.accepted, self.loose).sum())  # the others have another cause
        for mistake in general[:_LIKELY_CANDIDATES]:
            count = max(near, mistake.gain)
            spoilt = 1 - self._agrees_with(controls, mistake).mean() if len(controls.cases) else 0
            if mistake.gain / count > max(_LIKELY, 2 * spoilt):
                reason = f"that explains {mistake.gain} of {count} such frames exactly"
                return mistake._replace(text=f"probably, {mistake.text}: {reason}")
        return None

    def _blame_a_branch(self, evidence: _Evidence) -> Explanation:
        """With no known mistake, name the lead's branch that best tells failures from controls.

        This is spectrum-based fault localisation, with the Ochiai score.
        """
        lead, failures, controls = evidence
        accepted = self.accepted
        comparator = self.comparator

        def branches(answered: AnsweredCases) -> Array:
            outcomes = self.play(answered.cases, accepted).outcomes
            return np.hstack([outcomes & JUMPED != 0, outcomes & FELL_THROUGH != 0])

        def wrong(answered: AnsweredCases) -> Array:
            return comparator.wrong(self.play(answered.cases, accepted).results, answered.got)

        alike = failures.take((wrong(failures) & wrong(lead)[0]).any(1))
        failing = branches(alike).sum(0)
        passing = branches(controls).sum(0)
        scores = failing / np.sqrt(np.maximum(failing + passing, 1))
        best = int(np.where(branches(lead)[0], scores, 0).argmax())
        way, condition = divmod(best, len(self.info.conditions))
        branch = self.info.conditions[condition].branch_name((JUMPED, FELL_THROUGH)[way])
        text = (
            f"no known mistake explains it. Look where {branch}: so it is in {failing[best]} of "
            f"{len(alike.cases)} such frames, and in {passing[best]} of {len(controls.cases)} right ones"
        )
        return Explanation("unknown", text, lambda each: branches(each)[:, best] & wrong(each).any(1))
