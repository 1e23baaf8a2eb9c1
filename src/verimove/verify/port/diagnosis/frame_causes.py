"""Grouping wrong frames by cause: the reference is mutated until it answers as the port does.

*Failures* are frames that the port got wrong, and *controls* are frames that it got right. Each round takes a
simple failure of the commonest symptom as its *lead*, and looks for a known mistake that makes fewer of its
words and flags wrong. So a mistake shows through another one in the same frame. An accepted mistake stays in
force. If none fits, the lead's suspects claim the failures that they act on. At the end, causes that look
like parts of one mistake are joined.
"""

from collections import defaultdict

import numpy as np

from verimove.arguments import Array, Progress
from verimove.verify.port.bytecode.instrumented_reference import HeldBits, Mutation
from verimove.verify.port.comparison import FLOATS, ROUNDING, AnsweredCases, Comparator
from verimove.verify.port.diagnosis import ROUNDS_DIFFERENTLY, Cause, suspects
from verimove.verify.port.diagnosis.evidence import Evidence
from verimove.verify.port.diagnosis.groups import Group, cause_of, joined
from verimove.verify.port.diagnosis.known_mistakes import PROBABLY, Mistake
from verimove.verify.port.diagnosis.lead_search import Catalogue, LeadSearch, Verdict
from verimove.verify.port.diagnosis.samples import LONGEST_MSEC, Sampler, spaced
from verimove.verify.port.rows import MOVE_RESULT, frame_msec
from verimove.verify.port.steps import FrameHistory

_MOST_CAUSES = 12
_MOST_WORK = 1_100_000_000  # instructions; a count and not a time, so that a seed gives the same findings
_WORK_OF_A_ROUND = 50_000_000  # what a round costs besides
_MOST_CONTROLS = 1500
_OTHER_LEADS = 2  # that are tried before a group of failures is called unknown
_SHARE_FOR_OTHER_LEADS = 0.5  # of the work, after which there is no time for them
_NOISY = 0.15  # the share of tiny errors that points to arithmetic
_LAST_BITS = 1e-6  # a relative error that rounding alone explains
_LIKELY_CANDIDATES = 3
_LIKELY = 0.2  # the share of tiny errors that a mistake must explain exactly to be called probable
_NAMED_WRITERS = 3
_WRITER_FRAMES = 30
_UNEXAMINED = "other fields differ too, and were not examined. Mend the other findings, and run again"


class FrameDiagnosis:
    """The search for the causes of some `failures`."""

    def __init__(self, history: FrameHistory, failures: AnsweredCases, controls: AnsweredCases) -> None:
        self.history = history
        self.instrumented = history.instrumented
        self._work_before = self.instrumented.work
        self.catalogue = Catalogue(history)
        self.evidence = Evidence(self.instrumented, history.check.comparator("move"), failures)
        self.sampled = len(self.evidence)  # the rows below this are the failures of the check itself
        self.compared = self.sampled + len(controls.cases)
        self.sampler = Sampler(history.check, self.evidence)
        self.evidence.add(
            controls.take(np.flatnonzero(frame_msec(controls.cases) <= LONGEST_MSEC)[:_MOST_CONTROLS])
        )
        self.loose = Comparator(history.request, ROUNDING)
        self._in_vain: dict[object, list[tuple[Mistake, Array]]] = {}
        self.groups: list[Group] = []
        self.settled = np.zeros(self.sampled, bool)  # failures that can no longer be made to agree

    def causes(self, progress: Progress) -> list[Cause]:
        """Find the causes, the commonest first. `progress` is told how many failures are accounted for."""
        evidence = self.evidence
        while (
            len(left := self._open())
            and self._has_time()
            and len(joined(self.groups, evidence)) < _MOST_CAUSES
        ):
            progress(self.sampled - len(left), self.sampled)
            self._explain(left)
        progress(self.sampled, self.sampled)
        groups = sorted(joined(self.groups, evidence), key=lambda each: -len(each.rows))
        reported = np.any([each.words for each in groups], 0)
        left = left[~(evidence.wrong[left] * reported).any(1)]
        if len(left) and len(groups) < _MOST_CAUSES:
            rest = Mistake("unknown", _UNEXAMINED, Mutation())
            groups.append(Group.of(rest, left, self.sampler.lead(left), evidence.wrong[left]))
        if not groups:  # they agree when they are played again, so the reference keeps something itself
            rows = np.arange(self.sampled)
            rest = Mistake("unknown", "no known mistake explains it", Mutation())
            groups.append(Group.of(rest, rows, 0, evidence.wrong[rows]))
        return [cause_of(each, evidence, self.sampler.simplest_first(each.rows)) for each in groups]

    def _has_time(self, share: float = 1) -> bool:
        work = self.instrumented.work - self._work_before + self.sampler.rounds * _WORK_OF_A_ROUND
        return work < share * _MOST_WORK or (share == 1 and not self.groups)

    def _open(self) -> Array:
        """The failures that are still wrong, and that no unknown cause has claimed."""
        is_open = self.evidence.wrong[: self.sampled].any(1) & ~self.settled
        for group in self.groups:
            if not group.mutations:
                is_open[group.rows] = False
        return np.flatnonzero(is_open)

    def _explain(self, left: Array) -> None:
        """Add a group that accounts for at least one of the failures `left`."""
        unknown = None
        leads = [self.sampler.lead(left)]
        while True:
            search = LeadSearch(self.catalogue, self.evidence, self.sampler.sample(leads[-1], left))
            verdict = self._verdict(search)
            if _may_be_noise(verdict, search) and self._blame_rounding(search, left, verdict):
                return
            if verdict:
                self._accept(verdict.mistake, search.lead)
                return
            unknown = unknown or self._unknown(search, left)
            others = np.setdiff1d(unknown.rows, leads)
            if len(leads) > _OTHER_LEADS or not len(others) or not self._has_time(_SHARE_FOR_OTHER_LEADS):
                self.groups.append(unknown)
                return
            leads.append(self.sampler.other_lead(others, leads))

    def _verdict(self, search: LeadSearch) -> Verdict | None:
        """A search that found nothing is not made again while its lead is wrong in the same way."""
        key = (
            search.lead,
            self.evidence.results[search.lead].tobytes(),
            self.evidence.comparator is self.loose,
        )
        if key in self._in_vain:
            search.effective = self._in_vain[key]
            return None
        verdict = search.best(with_general=self.evidence.comparator is not self.loose)
        if verdict is None:
            self._in_vain[key] = search.effective
        return verdict

    def _accept(self, mistake: Mistake, lead: int) -> None:
        evidence = self.evidence
        before = evidence.wrong[: self.sampled].copy()
        if mistake.mutation.held:
            mistake = self._with_writers(mistake, mistake.mutation.held)
        elif mistake.mutation.start:
            case = evidence.answered.cases[lead]
            function, line = self.history.first_reader(case, mistake.mutation, evidence.accepted)
            where = f". It first shows in {function} ({line})" if function else ""
            mistake = mistake._replace(text=mistake.text + where, function=function, line=line)
        effect = evidence.accept(mistake.mutation)
        touched = effect.rows[effect.changed.any(1)]
        effect = effect.take(effect.rows < self.sampled)
        rows = effect.rows[effect.improved]
        self.settled[effect.rows[effect.spoilt]] = True
        self.settled[lead] |= lead not in rows  # a value was refined away from it
        rows = np.union1d(rows, [lead])
        group = Group.of(mistake, rows, lead, before[rows] & ~evidence.wrong[rows])
        group.mutations, group.touched = [mistake.mutation], touched
        # An unknown cause whose lead had this mistake must be looked for again.
        self.groups = [each for each in self.groups if not each.suspects or each.lead not in rows]
        for each in self.groups:
            if each.suspects:
                each.rows = each.rows[evidence.wrong[each.rows].any(1) | (each.rows == each.lead)]
        for each in [each for each in self.groups if _is_same_constant(each.mistake, mistake)]:
            group.rows = np.union1d(group.rows, each.rows)  # the better value takes the other's place
            group.mutations = [*each.mutations, *group.mutations]
            self.groups = [other for other in self.groups if other is not each]
        self.groups.append(group)
        if not evidence.comparator.exact:
            left = self._open()
            self.settled[left] |= evidence.is_borderline(evidence.answered.take(left), evidence.accepted)

    def _with_writers(self, mistake: Mistake, held: HeldBits) -> Mistake:
        """Name the code that writes the bits which the port mishandles."""
        evidence = self.evidence
        bits = np.where(
            np.isin(self.history.request.read, held.words), held.never_set | held.never_cleared, 0
        )
        wrong_bits = evidence.wrong_bits(np.arange(self.sampled)) & bits
        rows = np.flatnonzero(wrong_bits.any(1))
        rows = rows[evidence.on_frames([mistake.mutation], [rows])[0].improved]
        places: dict[tuple[str, str], float] = defaultdict(float)
        for row in spaced(rows, _WRITER_FRAMES):
            writer = self.history.writers(evidence.answered.cases[row], wrong_bits[row], evidence.accepted)[0]
            if writer.function:  # a store that leaves the bits as they are counts only if there is no other
                places[writer.function, writer.line] += 1 if writer.is_change else 1 / (_WRITER_FRAMES + 1)
        named = sorted(places, key=lambda each: -places[each])[:_NAMED_WRITERS]
        named = [place for place in named if places[place] >= 1] or named[:1]
        if not named:
            return mistake
        writers = " and in ".join(f"{function} ({line})" for function, line in named)
        text = f"{mistake.text}, which the reference writes in {writers}"
        return mistake._replace(text=text, function=named[0][0], line=named[0][1])

    def _blame_rounding(self, search: LeadSearch, left: Array, verdict: Verdict | None) -> bool:
        """Explain tiny errors, if there are many, and say whether that was done.

        A compiler fuses and rounds where it likes, so no mutation need match them all.
        """
        evidence = self.evidence
        exact = evidence.comparator
        nearly = Comparator(exact.request, {FLOATS: ROUNDING[FLOATS]})
        tiny, near = (~each.fails(evidence.results, evidence.answered.got) for each in (nearly, self.loose))
        if not exact.exact or tiny[left].mean() <= _NOISY or not near[search.lead]:
            return False
        best = self._likeliest(search, near, 2 * verdict.gain if verdict and verdict.mistake.function else 0)
        if not best and (verdict or tiny[left].sum() < _NOISY * self.compared):
            return False  # it is a mistake in one place, which must not hide others that are as small
        if best and best.kind == "snap":
            self._accept(best, search.lead)  # the noise that made it unsure is left for the next round
            return True
        before = evidence.accepted
        likely = [*before, best.mutation] if best else before
        mistake = best or Mistake("rounding", ROUNDS_DIFFERENTLY, Mutation())
        if not best and (found := suspects.ranked(search)):
            text = f"{mistake.text}. {suspects.where_to_look(found)}"
            mistake = mistake._replace(text=text, function=found[0].mistake.function)

        def shown_by(answered: AnsweredCases) -> Array:
            near = evidence.agrees(answered, before) | evidence.agrees(answered, likely)
            near[~near] = evidence.is_borderline(answered.take(~near), before)
            return np.asarray(near & ~evidence.agrees(answered, before, exact))

        group = Group.of(mistake, left, search.lead, evidence.wrong[left[near[left]]])
        evidence.loosen(self.loose)  # larger mistakes may still show through this noise
        far = left[~near[left]]
        group.rows = np.union1d(left[near[left]], far[shown_by(evidence.answered.take(far))])
        group.shown_by = shown_by
        self.groups.append(group)
        return True

    def _likeliest(self, search: LeadSearch, is_near: Array, least_gain: float) -> Mistake | None:
        """The global mistake that explains a good share of the tiny errors exactly, if one does."""
        _, failures, controls = search.sample
        near = int(is_near[failures].sum())  # the others have another cause
        controls = controls[: len(failures)]
        verdicts = search.judged(self.catalogue.general, failures, controls, len(controls))
        for mistake, gain, harm, *_ in sorted(verdicts, key=lambda each: -each.gain)[:_LIKELY_CANDIDATES]:
            mended = int(self.evidence.on_frames([mistake.mutation], [failures])[0].mended.sum())
            count = max(near, mended)
            if gain > least_gain and mended / count > max(_LIKELY, 2 * harm / max(len(controls), 1)):
                reason = f"that explains {mended} of {count} such frames exactly"
                return mistake._replace(text=f"{PROBABLY}{mistake.text}: {reason}")
        return None

    def _unknown(self, search: LeadSearch, left: Array) -> Group:
        """Group the failures that the lead's suspects act on; with none, those wrong in the same words."""
        evidence = self.evidence
        lead = search.lead
        first = self.history.writers(search.case, evidence.wrong_bits([lead])[0], evidence.accepted)[0]
        kind, text = "unknown", f"no known mistake explains the wrong {first.what}"
        errors = evidence.comparator.errors(evidence.results[[lead]], evidence.answered.got[[lead]])[0]
        read = self.history.request.read
        sizes = np.fmax(abs(MOVE_RESULT.numbers(evidence.results[lead]))[read], 1)
        if (errors <= _LAST_BITS * sizes * MOVE_RESULT.floats[read]).all():
            kind, text = "rounding", ROUNDS_DIFFERENTLY
        if found := suspects.ranked(search):
            rows = np.union1d(suspects.acted_on(found, evidence, left), [lead])
            place = found[0].mistake.function, found[0].mistake.line
            text += f". {suspects.where_to_look(found)}"
        else:
            rows = left[(evidence.wrong[left] & evidence.wrong[lead]).any(1)]
            place = first.function, first.line
        group = Group.of(Mistake(kind, text, Mutation(), *place), rows, lead, evidence.wrong[rows])
        group.suspects = found
        return group


def _is_same_constant(one: Mistake, other: Mistake) -> bool:
    are_constants = one.kind == other.kind == "constant"
    return are_constants and np.array_equal(one.mutation.instructions, other.mutation.instructions)


def _may_be_noise(verdict: Verdict | None, search: LeadSearch) -> bool:
    """Whether there is no verdict, or one of other arithmetic that may be only a part of the truth."""
    if verdict is None or verdict.mistake.kind not in ("doubles", "fma"):
        return verdict is None
    return bool(verdict.mistake.function) or verdict.gain < len(search.sample.failures)
