"""The search for the known mistake behind one wrong frame, the *lead*.

Every mistake that the lead can show is first tried on it alone. Those that improve it are tried on a few
other frames, and the best of those on many.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.verify.port.bytecode.instrumented_reference import Mutation
from verimove.verify.port.diagnosis import known_mistakes
from verimove.verify.port.diagnosis.code_mistakes import CodeMistakes, held_bits
from verimove.verify.port.diagnosis.constant_fitting import fit_constant, probes, refine_constant
from verimove.verify.port.diagnosis.evidence import Effect, Evidence
from verimove.verify.port.diagnosis.known_mistakes import ARITHMETIC, PROBABLY, Mistake, Parameter
from verimove.verify.port.diagnosis.samples import Sample, spaced
from verimove.verify.port.rows import MOVE_RESULT, STATE
from verimove.verify.port.steps import FrameHistory, queries_in

_FEW = 16  # failures, and as many controls
_MOST_CONTROLS = 250
_SEMIFINALISTS = 120
_FINALISTS = 8
_RIVALS = 2  # runners-up that a cause may mention
_REFINED = 2  # constants
_REFINING_CASES = 16  # failures, and as many controls
_LEAST_SPREAD = 1e-5  # relative to a constant: a narrower range of values that fit is not mentioned
_GAIN_PER_HARM = 50  # a mistake may spoil one control for so many failures that it improves,
_GAIN_PER_HARM_IF_PROBABLE = 10  # or for so many, if it is only called probable
_GAIN_PER_SPOILT_FAILURE = 4  # another mistake may have made a word right by chance
_SURE_SHARE = 0.5  # of the failures that a mistake changes, it must improve this many,
_VARIED_SHARE = 0.1  # or this many, if they are wrong in _VARIED different ways
_VARIED = 5
_APT = 3  # as _VARIED, to go on from the first few failures


class Verdict(NamedTuple):
    """How a mistake did on some failures and controls."""

    mistake: Mistake
    gain: float  # 1 for each failure that it mends, and a half for each that it only improves
    harm: int  # the controls that it spoils
    is_sound: bool
    is_apt: bool  # whatever its harm, it fits more than the lead and its near copies


class Catalogue:
    """The mistakes that do not depend on a lead, made once for a reference."""

    def __init__(self, history: FrameHistory) -> None:
        self.history = history
        self.info = history.instrumented.info
        self.blocks = history.instrumented.blocks
        self.code = CodeMistakes(self.info)
        self.general = list(known_mistakes.global_mistakes(self.info))
        self.arithmetic = list(known_mistakes.local_arithmetic(self.info))
        constants = known_mistakes.constants_and_their_uses(self.info)
        self.masks = [each for each in constants if known_mistakes.is_mask(each)]
        self.numbers = [
            known_mistakes.of_constant(self.info, each) for each in constants if each not in self.masks
        ]
        layout = history.request.case
        default = history.check.reference.default_case("move")
        self.undeclared = {
            word: known_mistakes.of_undeclared(layout.names[word], word, layout.number(default, word))
            for word in np.setdiff1d(STATE.words, history.request.sent).tolist()
        }


class LeadSearch:
    """One search. `effective` gathers each mistake that changes a wrong word of the lead, and how."""

    def __init__(self, catalogue: Catalogue, evidence: Evidence, sample: Sample) -> None:
        self.catalogue = catalogue
        self.evidence = evidence
        self.sample = sample
        self.lead = sample.lead
        self.case = evidence.answered.cases[sample.lead]
        self.effective: list[tuple[Mistake, Array]] = []
        self._ran = evidence.visits[sample.lead][catalogue.blocks]
        self._wrong = evidence.wrong[sample.lead] != 0

    def best(self, with_general: bool) -> Verdict | None:
        """The sound mistake with the greatest gain, if there is one. Its text mentions rivals as good."""
        candidates = self._screened(self.catalogue.general)[0] if with_general else []
        candidates += self._local()
        failures, controls = self.sample.failures, self.sample.controls
        few = spaced(failures, _FEW)
        first = [
            each
            for each in self.judged(candidates[:_SEMIFINALISTS], few, controls, _FEW)
            if each.harm <= 2 and each.is_apt
        ]
        ranked = sorted(first, key=lambda each: 2 * each.harm - each.gain)
        sound: list[Verdict] = []
        for finalists in (_varied(ranked)[:_FINALISTS], _varied(ranked)[_FINALISTS : 2 * _FINALISTS]):
            mistakes = [each.mistake for each in first if any(each is one for one in finalists)]
            sound = sound or [
                each for each in self.judged(mistakes, failures, controls, _MOST_CONTROLS) if each.is_sound
            ]
        if not sound:
            return None
        best, *others = sorted(sound, key=lambda each: 2 * each.harm - each.gain)
        if best.harm > best.gain // _GAIN_PER_HARM:
            return best._replace(mistake=best.mistake._replace(text=PROBABLY + best.mistake.text))
        rivals = [
            each.mistake
            for each in others
            if each[1:3] == best[1:3] and _is_worth_naming(each.mistake, best.mistake)
        ]
        return best._replace(
            mistake=best.mistake._replace(rivals=tuple(each.text for each in rivals[:_RIVALS]))
        )

    def judged(
        self, mistakes: Sequence[Mistake], failures: Array, controls: Array, most: int
    ) -> list[Verdict]:
        """Try mistakes on some failures, and on at `most` so many of the controls that reach each."""
        evidence = self.evidence
        mutations = [each.mutation for each in mistakes]
        of_failures = evidence.on_frames(mutations, [evidence.reaching(each, failures) for each in mutations])
        of_controls = evidence.on_frames(
            mutations, [evidence.reaching(each, controls)[:most] for each in mutations]
        )
        return [self._verdict(*each) for each in zip(mistakes, of_failures, of_controls, strict=True)]

    def _verdict(self, mistake: Mistake, failures: Effect, controls: Effect) -> Verdict:
        evidence = self.evidence
        improved = int(failures.improved.sum())
        harm = int(controls.spoilt.sum())
        is_one_place = mistake.kind not in ARITHMETIC and " or " not in mistake.function
        share = improved / max(failures.changed.any(1).sum(), 1)
        answers = np.where(failures.changed, evidence.answered.got[failures.rows], 0)[failures.improved]
        distinct = len(set(map(bytes, answers)))
        is_apt = share >= _SURE_SHARE or distinct >= _APT
        is_sound = (
            improved >= min(2, len(self.sample.failures))
            and harm <= improved // (_GAIN_PER_HARM_IF_PROBABLE if is_one_place else _GAIN_PER_HARM)
            and failures.spoilt.sum() <= improved // _GAIN_PER_SPOILT_FAILURE
            and (share >= _SURE_SHARE or (share >= _VARIED_SHARE and distinct >= _VARIED))
        )
        return Verdict(
            mistake, (improved + int(failures.mended.sum())) / 2, harm, bool(is_sound), bool(is_apt)
        )

    def _reached(self, mistakes: Sequence[Mistake]) -> list[Mistake]:
        return [each for each in mistakes if self._ran[each.mutation.instructions].any()]

    def _screened(self, mistakes: Sequence[Mistake]) -> tuple[list[Mistake], Effect]:
        """Those that improve the lead, and the effect of all."""
        effect = self.evidence.on_frame([each.mutation for each in mistakes], self.lead)
        for at in np.flatnonzero((effect.changed & self._wrong).any(1)).tolist():
            self.effective.append((mistakes[at], effect.changed[at]))
        return [mistakes[at] for at in np.flatnonzero(effect.improved).tolist()], effect

    def _local(self) -> list[Mistake]:
        """The mistakes in one place that improve the lead. Of two that are as good, the earlier is named."""
        catalogue = self.catalogue
        evidence = self.evidence
        code = catalogue.code
        ran = [at for at, each in enumerate(code.statements) if self._ran[each.starts].any()]
        omissions, effect = self._screened([code.omissions[at] for at in ran])
        effective = [code.statements[ran[at]] for at in np.flatnonzero((effect.changed & self._wrong).any(1))]
        changing = [code.statements[ran[at]] for at in np.flatnonzero(effect.changed.any(1))]
        calls = [code.statements[at] for at in ran if code.statements[at].callee]
        movable = list({each.place: each for each in calls + changing if each.line}.values())
        outcomes = evidence.instrumented.play(self.case[None], evidence.accepted).outcomes[0]
        branches = self._screened(list(known_mistakes.wrong_branches(catalogue.info, outcomes)))[0]
        branches += self._screened(list(known_mistakes.wrong_tests_of_a_mask(catalogue.info, self._ran)))[0]
        held = self._screened(list(self._held_bits()))[0]
        of_flags = [each for each in held if each.is_of_flags]
        bodies = [each for each in omissions if not each.line]
        found = [
            *self._from_queries(),
            *of_flags,
            *bodies,
            *branches,
            *(each for each in omissions if each.line),
        ]
        found += self._constants() + self._masks()
        found += self._screened(self._reached(code.small_numbers))[0]
        found += [each for each in held if not each.is_of_flags]
        if (
            evidence.comparator.exact
            and (self._wrong & MOVE_RESULT.floats[evidence.comparator.request.read]).any()
        ):
            found += self._screened(self._reached(catalogue.arithmetic))[0]
        found += self._screened(list(code.of_several(effective, movable)))[0]
        return found + self._screened(self._reached(code.operators))[0]

    def _held_bits(self) -> Iterator[Mistake]:
        wrong_bits = self.evidence.wrong_bits([self.lead])[0]
        for at in np.flatnonzero(wrong_bits).tolist():
            yield from held_bits(int(self.evidence.comparator.request.read[at]), int(wrong_bits[at]))

    def _masks(self) -> list[Mistake]:
        """Only a mask that matters to the lead, when it is empty or full, is tried bit by bit."""
        info = self.catalogue.info
        masks = [each for each in self.catalogue.masks if self._ran[each.instructions].any()]
        extremes = [known_mistakes.wrong_mask(each, value) for each in masks for value in (0, -1)]
        changed = self.evidence.on_frame([each.mutation for each in extremes], self.lead).changed
        matters = (changed & self._wrong).any(1).reshape(-1, 2).any(1)
        used = [each for each, does in zip(masks, matters, strict=True) if does]
        mistakes = [one for each in used for one in known_mistakes.wrong_masks(info, each)]
        effect = self.evidence.on_frame([each.mutation for each in mistakes], self.lead)
        return [mistakes[at] for at in np.flatnonzero(effect.improved).tolist()]

    def _from_queries(self) -> list[Mistake]:
        """A field that the port does not declare, with the value that makes the reference ask as it does."""
        history = self.catalogue.history
        accepted = self.evidence.accepted
        theirs = history.asked(self.case) if self.catalogue.undeclared else []
        steps = history.instrumented.steps(self.case, accepted)
        parted = history.part(steps, theirs) if theirs else None
        if parted is None or parted.ours is None or parted.theirs is None:
            return []
        pair = queries_in(steps)[0][parted.ours], theirs[parted.theirs]
        differing = history.differing_arguments(*pair)
        gaps = [gap for at in differing if np.isfinite(gap := pair[1].arguments[at] - pair[0].arguments[at])]
        asked = {each.arguments for each in theirs}

        def shared(mutation: Mutation) -> int:
            ours = queries_in(history.instrumented.steps(self.case, [*accepted, mutation]))[0]
            return len(asked.intersection(each.arguments for each in ours))

        found = []
        for word in history.feeders(
            self.case, parted.ours, differing, accepted, list(self.catalogue.undeclared)
        ):
            parameter = self.catalogue.undeclared[word]
            offsets = [
                factor * gap + odd for gap in gaps[:1] for factor in (1, -1, 2, -2) for odd in (0, 1, -1)
            ]
            values = [
                type(parameter.usual)(np.float32(parameter.usual + each).round(3))
                for each in offsets
                if abs(each) < 1e9
            ]
            best = max([parameter.usual, *values], key=lambda value: shared(parameter.mutation(value)))
            found += [parameter.mistake(best)] if best != parameter.usual else []
        return self._screened(found)[0]

    def _constants(self) -> list[Mistake]:
        """Fit each number that matters to the lead, and refine the best few on more frames."""
        evidence = self.evidence
        numbers = [each for each in self.catalogue.numbers if self._ran[each.instructions].any()]
        numbers += self.catalogue.undeclared.values()
        changed = self._screened([each.mistake(value) for each in numbers for value in probes(each.usual)])[
            1
        ].changed
        matters = (changed & self._wrong).any(1).reshape(-1, 2).any(1)
        fitted = self._fitted([each for each, does in zip(numbers, matters, strict=True) if does])
        improves = evidence.on_frame([each.mutation(value) for each, value in fitted], self.lead).improved
        fitted = [each for each, does in zip(fitted, improves, strict=True) if does]
        failures = self.sample.failures
        few = spaced(failures, _FEW)
        verdicts = self.judged(
            [each.mistake(value) for each, value in fitted], few, self.sample.controls, _FEW
        )
        shown = [at for at, each in enumerate(verdicts) if each.is_apt]
        order = sorted(shown, key=lambda at: verdicts[at].harm / 4 - verdicts[at].gain)
        # A lead that only just passes a limit fits any larger limit, so a harmless fit gets a chance too.
        harmless = [at for at, each in enumerate(verdicts) if not each.is_apt and not each.harm]
        chosen = (order + sorted(harmless, key=lambda at: -verdicts[at].gain)[:1])[:_REFINED]
        refined = [mistake for at in chosen if (mistake := self._refined(*fitted[at]))]
        return refined + [verdicts[at].mistake for at in order[_REFINED:]]

    def _fitted(self, numbers: list[Parameter]) -> list[tuple[Parameter, float]]:
        """Run the fits side by side. An integer may be off by as much as a wrong word is."""
        evidence = self.evidence
        read = evidence.comparator.request.read
        is_integer = self._wrong & ~MOVE_RESULT.floats[read]
        gaps = (evidence.answered.got[self.lead].astype(int) - evidence.results[self.lead, read])[
            is_integer
        ].tolist()
        usual_distance = evidence.distances(evidence.on_frame([Mutation()], self.lead))[0]
        fits = {
            at: fit_constant(each.usual, [each.usual + gap for gap in gaps], usual_distance)
            for at, each in enumerate(numbers)
        }
        wanted = {at: next(fit) for at, fit in fits.items()}
        found = {}
        while wanted:
            mutations = [numbers[at].mutation(value) for at, values in wanted.items() for value in values]
            distances = iter(evidence.distances(evidence.on_frame(mutations, self.lead)).tolist())
            for at, values in list(wanted.items()):
                try:
                    wanted[at] = fits[at].send([next(distances) for _ in values])
                except StopIteration as end:
                    del wanted[at]
                    found[at] = end.value
        return [(numbers[at], value) for at, value in sorted(found.items()) if value is not None]

    def _refined(self, parameter: Parameter, value: float) -> Mistake | None:
        """Settle a value on the frames that depend on it. None if the usual one does best."""
        evidence = self.evidence
        usual = parameter.usual
        # Frames that a value three times as far off would change are the ones that bound the fit.
        overshoot = parameter.mutation(
            max(probes(usual), key=lambda each: each * (value - usual))
            if abs(value - usual) < abs(usual) / 6
            else value
        )
        tests = []
        for rows in (self.sample.failures, self.sample.controls):
            rows = evidence.reaching(overshoot, rows)[: _MOST_CONTROLS // 2]
            near, far = evidence.on_frames([parameter.mutation(value), overshoot], [rows, rows])
            rank = np.where(near.changed.any(1), 0, np.where(far.changed.any(1), 1, 2))
            chosen = [rows[rank == each][: _REFINING_CASES * (2 - each) // 2] for each in (0, 1)]
            tests.append(np.concatenate(chosen))
        rows = np.concatenate(tests)
        is_right = ~evidence.wrong[rows].any(1)

        def scores(values: list[float]) -> list[int]:
            effects = evidence.on_frames([parameter.mutation(each) for each in values], [rows] * len(values))
            return [
                int((each.improved | (is_right & ~each.spoilt)).sum() + each.mended.sum()) for each in effects
            ]

        # A wrong limit shows as the same error in every frame that is cut off by both limits.
        errors = evidence.comparator.errors(evidence.results[tests[0]], evidence.answered.got[tests[0]])
        common = Counter(errors[(errors > 0) & (errors < abs(usual))].tolist()).most_common(2)
        values = [value, *(type(usual)(usual + sign * error) for error, _ in common for sign in (1, -1))]
        value = values[int(np.argmax(scores(values)))]
        value, as_good = refine_constant(usual, value, scores, 2 * len(rows))
        spread = as_good[-1] - as_good[0]
        if value == usual:
            return None
        remark = f" (any from {as_good[0]:.6g} to {as_good[-1]:.6g} fits)"
        is_telling = spread > abs(value) * _LEAST_SPREAD and not as_good[0] <= usual <= as_good[-1]
        return parameter.mistake(value, remark if is_telling else "")


def _varied(ranked: list[Verdict]) -> list[Verdict]:
    """Keep at most two of one kind in one function, since those tend to be equivalent."""
    counts: dict[object, int] = {}
    chosen = []
    for each in ranked:
        key = each.mistake.kind, each.mistake.function
        counts[key] = counts.get(key, 0) + 1
        if counts[key] <= 2 or not each.mistake.line:
            chosen.append(each)
    return chosen


def _is_worth_naming(rival: Mistake, best: Mistake) -> bool:
    """A rival adds something if it is in another function, or if a threshold and a test compete."""
    if rival.kind not in ("constant", "branch", "omission") or (
        best.identity and rival.identity == best.identity
    ):
        return False
    if np.array_equal(rival.mutation.instructions, best.mutation.instructions):
        return False
    if {rival.kind, best.kind} <= {"constant", "branch"}:
        return True
    return best.kind in ("constant", "branch", "omission") and rival.function != best.function
