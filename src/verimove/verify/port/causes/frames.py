"""Grouping wrong frames by cause: trying known mistakes on the reference until it answers as the port does.

A mistake is believed only if it also leaves alone the frames on which the port is right.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import filterfalse
from typing import NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.verify.port.bytecode.built_in import FORMULAS
from verimove.verify.port.bytecode.listing import Constant
from verimove.verify.port.bytecode.watcher import JUMPED, STAYED
from verimove.verify.port.bytecode.watching import Change, Watched
from verimove.verify.port.causes import fitting, mistakes
from verimove.verify.port.causes.mistakes import Mistake
from verimove.verify.port.coverage import branch_name
from verimove.verify.port.judging import FLOATS, ROUNDING, Judge
from verimove.verify.port.searching import Evidence, Job, varied_sample
from verimove.verify.port.words import lengths

MOST_CAUSES = 12
_FAILURES = 200
_CONTROLS = 1200
_NEIGHBOURS = 400
_NEAR_FAILURES = 40
_LONGEST_MSEC = 100  # of a control, since long frames are slow to play
_SHORT_MSEC = 20
_FINALISTS = 12
_PROBES = 50
_NOISY = 0.15  # the share of tiny errors that points to arithmetic; the sample favours large ones
ROUNDS = "the port rounds differently: its precision or its order of operations is not the game's"
Test = Callable[[Evidence], Array]
Verdict = tuple[str, str, Test]  # the kind, the text, and which cases show it


class Cause(NamedTuple):
    """`shows` says which cases are wrong in this way."""

    kind: str
    text: str
    cases: int  # of the sample
    first: Evidence  # one case
    shows: Test


def explain_frames(job: Job, watched: Watched, failures: Evidence, controls: Evidence) -> list[Cause]:
    return list(_Inquiry(job, watched, failures, controls).causes())


class _Inquiry:
    def __init__(self, job: Job, watched: Watched, failures: Evidence, controls: Evidence) -> None:
        self.job = job
        self.watched = watched
        self.listing = watched.listing
        self.judge, self.loose = (Judge(job.forms["move"], each) for each in (job.tolerance, ROUNDING))
        quick = watched.play(failures.cases, [Change()]).played  # with any change, a frame has fewer steps
        failures = failures.take(quick) if quick.any() else failures
        self.left = failures.take(varied_sample(self.judge, failures, _FAILURES))
        self.controls = controls.take(np.flatnonzero(lengths(controls.cases) <= _LONGEST_MSEC)[:_CONTROLS])
        self.believed: list[Change] = []

    def fits(self, evidence: Evidence, changes: list[Change], judge: Judge | None = None) -> Array:
        seen = self.watched.play(evidence.cases, changes)
        return np.asarray(seen.played & ~(judge or self.judge).fails(seen.results, evidence.got))

    def fits_with(self, evidence: Evidence, mistake: Mistake) -> Array:
        return self.fits(evidence, [*self.believed, mistake.change])

    def causes(self) -> Iterator[Cause]:
        for number in range(MOST_CAUSES):
            if not len(self.left.cases):
                return
            lead = self._plainest(self.left)
            evidence = self._with_neighbours(lead, number)
            kind, text, shows = (view := self._of_view(lead, *evidence)) or self._cause_of(lead, *evidence)
            members = shows(self.left) | (self.left.cases == lead.cases).all(1) & ~shows(self.left).any()
            yield Cause(kind, text, int(members.sum()), self._plainest(self.left.take(members)), shows)
            self.left = self.left.take(~self.fits(self.left, self.believed) if view else ~members)
            if self.believed and not self.judge.exact:  # a known mistake, in a frame that rounding tips
                self.left = self.left.take(~self._is_borderline(self.left, self.believed))

    def _is_borderline(self, evidence: Evidence, changes: list[Change]) -> Array:
        return self.job.is_borderline(self.judge, evidence, lambda e: self.watched.play(e, changes).results)

    def _plainest(self, evidence: Evidence) -> Evidence:
        """The shortest frame, and if there is a choice, one that starts in the open."""
        keys = self.job.reference.is_stuck(evidence.cases), np.maximum(lengths(evidence.cases), 8)
        return evidence.take(np.lexsort(keys)[:1])

    def _with_neighbours(self, lead: Evidence, number: int) -> tuple[Evidence, Evidence]:
        """The unexplained frames and the explained ones, with more of both from around the lead."""
        cases = self.job.maker(4, number).changed(lead.cases.repeat(_NEIGHBOURS, 0))
        cases = cases[lengths(cases) <= _LONGEST_MSEC]
        tally, right = self.job.compare("move", *self.job.reference.playable(cases), _NEIGHBOURS)
        known = self.fits(tally.failures, self.believed)
        wrong = tally.failures
        controls = right.plus(wrong.take(known)).plus(self.controls)
        failures = self.left.plus(wrong.take(np.flatnonzero(~known)[:_NEAR_FAILURES]))
        return failures, controls.take(self.fits(controls, self.believed))

    def _of_view(self, lead: Evidence, failures: Evidence, controls: Evidence) -> Verdict | None:
        """The view angles depend on nothing else, so a mistake in them can be told through any other."""
        whole = self.judge
        others = set(self.judge.form.result.owners) - {"viewangles"}
        self.judge = Judge(
            whole.form, dict.fromkeys(others, np.inf) | {"viewangles": self.job.tolerance.get(FLOATS, 0)}
        )
        try:
            if self.fits(lead, self.believed)[0]:
                return None
            wrong = ~self.fits(failures, self.believed)
            ranked = self._ranked(self._suspects(lead, failures.take(wrong), controls), failures.take(wrong))
            return self._believe(self._sound(ranked, failures.take(~wrong).plus(controls)))
        finally:
            self.judge = whole

    def _believe(self, mistake: Mistake | None) -> Verdict | None:
        if not mistake:
            return None
        before = self.believed
        judge = self.judge
        self.believed = now = [*before, mistake.change]
        return mistake.kind, mistake.text, lambda e: self.fits(e, now, judge) & ~self.fits(e, before, judge)

    def _cause_of(self, lead: Evidence, failures: Evidence, controls: Evidence) -> Verdict:
        before = self.believed
        judge = self.judge
        general = self._ranked(mistakes.everywhere(self.listing), failures) if judge is not self.loose else []
        found = self._sound([each for each in general if each[0] == len(failures.cases)], controls)
        # A frame that is wrong in one last bit says little about a constant's value, so try the worst too.
        wrong = judge.wrong(self.watched.play(failures.cases, before).results, failures.got).sum(1)
        for case in (lead, failures.take(np.argsort(-wrong * (lengths(failures.cases) <= _SHORT_MSEC))[:1])):
            if not found:
                ranked = general + self._ranked(self._suspects(case, failures, controls), failures)
                found = self._sound(sorted(ranked, key=lambda each: -each[0]), controls)
        if verdict := self._believe(found):
            return verdict
        tiny = self.fits(self.left, before, Judge(judge.form, {FLOATS: ROUNDING[FLOATS]}))
        if judge.exact and tiny.mean() > _NOISY and self.fits(lead, before, self.loose)[0]:
            return self._rounding(general, failures, controls)
        return self._unexplained(lead, failures, controls)

    def _ranked(self, suspects: Iterable[Mistake], failures: Evidence) -> list[tuple[int, Mistake]]:
        """By how many failures each explains."""
        gains = [(int(self.fits_with(failures, each).sum()), each) for each in suspects]
        return sorted(
            (each for each in gains if each[0] >= min(2, len(failures.cases))), key=lambda each: -each[0]
        )

    def _sound(self, ranked: list[tuple[int, Mistake]], controls: Evidence) -> Mistake | None:
        """The first that spoils next to nothing. Another that explains as much is mentioned."""
        for at, (gain, mistake) in enumerate(ranked[:_FINALISTS]):
            if self._harm(mistake, controls) <= gain // 50:
                rivals = [each for count, each in ranked[at + 1 : at + 3] if count == gain]
                rivals = [each for each in rivals if {each.kind, mistake.kind} <= {"constant", "branch"}]
                others = [each.text for each in rivals if not self._harm(each, controls)]
                return mistake._replace(text=". Or, as well: ".join([mistake.text, *others]))
        return None

    def _harm(self, mistake: Mistake, controls: Evidence) -> int:
        first = (~self.fits_with(controls.take(slice(_PROBES * 4)), mistake)).sum()
        return int(first if first > _PROBES // 5 else (~self.fits_with(controls, mistake)).sum())

    def _suspects(self, lead: Evidence, failures: Evidence, controls: Evidence) -> Iterator[Mistake]:
        """The particular mistakes that explain the lead."""
        seen = self.watched.play(lead.cases, self.believed)
        ran = seen.first_frames >= 0
        start = self._distance(lead, [])
        used = [c for c in self.listing.constants if c.name not in FORMULAS and ran[c.instructions].any()]
        solved = []
        for constant in filterfalse(mistakes.is_mask, used):
            value = fitting.solve(constant.value, self._distance_of(lead, constant), start)
            if value is not None:
                gain = self.fits_with(failures, mistakes.of_constant(constant, value)).sum()
                solved.append((constant, value, gain))
        branches = mistakes.of_branches(self.listing, seen.outcomes[0])  # first, so that they win a tie
        yield from (each for each in branches if self.fits_with(lead, each)[0])
        for constant, value, _ in sorted(solved, key=lambda each: -each[2])[:4]:
            yield from self._refined(constant, value, failures, controls)
        others = [
            *(each for mask in filter(mistakes.is_mask, used) for each in mistakes.of_mask(mask)),
            *mistakes.local(self.listing, ran & self.judge.exact),
        ]
        yield from (each for each in others if self.fits_with(lead, each)[0])

    def _distance(self, lead: Evidence, changes: list[Change]) -> float:
        seen = self.watched.play(lead.cases, self.believed + changes)
        errors = self.judge.errors(seen.results, lead.got)[self.judge.wrong(seen.results, lead.got)]
        return float(np.sqrt(errors.clip(1e-30, 1e6)).sum()) if seen.played[0] else np.inf

    def _distance_of(self, lead: Evidence, constant: Constant) -> Callable[[float], float]:
        return lambda value: self._distance(lead, [mistakes.of_constant(constant, value).change])

    def _refined(
        self, constant: Constant, value: float, failures: Evidence, controls: Evidence
    ) -> Iterator[Mistake]:
        """Nothing if nearly any value would do, since then a branch says it better."""
        beyond = mistakes.of_constant(
            constant, type(value)(3 * value - 2 * constant.value) if abs(value) < 1e8 else value
        )
        tests = failures.take(slice(-_PROBES, None)).plus(failures.take(slice(_PROBES)))
        tests = tests.plus(controls.take(np.flatnonzero(~self.fits_with(controls, beyond))[:_PROBES]))
        value, equals = fitting.refine(
            constant.value,
            value,
            lambda each: int(self.fits_with(tests, mistakes.of_constant(constant, each)).sum()),
            len(tests.cases),
        )
        span = (
            f" (any from {equals[0]:.6g} to {equals[-1]:.6g} fits)"
            if equals[-1] - equals[0] > abs(value) * 1e-5
            else ""
        )
        if equals[-1] - equals[0] <= max(abs(constant.value), abs(value)):
            yield mistakes.of_constant(constant, value, span)

    def _rounding(
        self, general: list[tuple[int, Mistake]], failures: Evidence, controls: Evidence
    ) -> Verdict:
        """A compiler's choices are not ours, so its arithmetic may match in only most frames."""
        before = [*self.believed]
        exact = self.judge
        best = self._likeliest(general, failures, controls)
        if best and best.kind == "snap" and (verdict := self._believe(best)):
            return verdict  # the noise that made it unsure has yet to be named
        kind, text, likely = (*best[:2], [*before, best.change]) if best else ("rounding", ROUNDS, before)
        self.judge = self.loose  # larger mistakes may still be told through this noise

        def shows(e: Evidence) -> Array:
            near = self.fits(e, before, self.loose) | self.fits(e, likely, self.loose)
            near[~near] = self._is_borderline(e.take(~near), before)
            return near & ~self.fits(e, before, exact)

        return kind, text, shows

    def _likeliest(
        self, general: list[tuple[int, Mistake]], failures: Evidence, controls: Evidence
    ) -> Mistake | None:
        near = int(self.fits(failures, self.believed, self.loose).sum())  # the others have another cause
        for gain, mistake in general[:3]:
            count = max(near, gain)
            spoilt = 1 - self.fits_with(controls, mistake).mean() if len(controls.cases) else 0
            if gain / count > max(0.2, 2 * spoilt):
                text = f"probably, {mistake.text}: that explains {gain} of {count} such frames exactly"
                return mistake._replace(text=text)
        return None

    def _unexplained(self, lead: Evidence, failures: Evidence, controls: Evidence) -> Verdict:
        """Name the lead's branch that best tells wrong frames from right ones."""
        changes = [*self.believed]
        judge = self.judge

        def branches(evidence: Evidence) -> Array:
            outcomes = self.watched.play(evidence.cases, changes).outcomes
            return np.hstack([outcomes & JUMPED != 0, outcomes & STAYED != 0])

        def wrong(evidence: Evidence) -> Array:
            return judge.wrong(self.watched.play(evidence.cases, changes).results, evidence.got)

        fields = wrong(lead)[0]
        alike = failures.take((wrong(failures) & fields).any(1))
        failing = branches(alike).sum(0)
        passing = branches(controls).sum(0)
        best = int((branches(lead)[0] * failing / np.sqrt(np.maximum(failing + passing, 1))).argmax())
        way, site = divmod(best, len(self.listing.sites))
        branch = branch_name(self.listing.sites[site], (JUMPED, STAYED)[way])
        text = (
            f"no known mistake explains it. Look where {branch}: so it is in {failing[best]} of "
            f"{len(alike.cases)} such frames, and in {passing[best]} of {len(controls.cases)} right ones"
        )
        return "unknown", text, lambda e: branches(e)[:, best] & wrong(e).any(1)
