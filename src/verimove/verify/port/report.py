"""The report of a check: its counts and findings, the coverage of the reference, and the port's drift."""

import copy

import msgspec
import numpy as np

from verimove.arguments import Array
from verimove.movement import ModuleModel
from verimove.verify.campaign import JUnitCase
from verimove.verify.port.adapters.base import ANSWERED
from verimove.verify.port.batches import PortCheck, RandomStream
from verimove.verify.port.bytecode.debug_info import DebugInfo
from verimove.verify.port.bytecode.instrumentation import FELL_THROUGH, JUMPED, TIED
from verimove.verify.port.case_generation import FrameGenerator
from verimove.verify.port.findings import Finding
from verimove.verify.port.reference import USUAL_FRAME_MSEC
from verimove.verify.port.rows import COMMAND_TIME, SERVER_TIME, STATE

NOTHING_COMPARED = "nothing was compared"
_DRIFT_FRAMES = 125  # one second
_DRIFT_QUANTILE = 0.95  # the other runs may graze a corner, after which no two paths stay together
_DRIFT_RUNS = 400
_SLOW_DRIFT_RUNS = 60
_DRIFT_KEY_CHANGES = 0.03  # the share of the players who choose new keys in a frame


class Share(msgspec.Struct):
    """How many branches or instructions were `reached`, of a `total`."""

    reached: int
    total: int

    def __str__(self) -> str:
        return f"{self.reached:,} of {self.total:,} ({self.reached / max(self.total, 1):.1%})"


class FunctionCoverage(msgspec.Struct):
    """The instructions that were reached in one function of a module."""

    name: str
    reached: int
    total: int
    aside: str  # "weapons" or "printing", if it is known to serve only that
    missed: list[tuple[int, int]]  # the first and last instruction of each stretch that did not run

    __copy__ = copy.deepcopy


class Coverage(msgspec.Struct):
    """What the compared frames reached of the reference. A *branch* is one way that a condition can go.

    `branches` counts them, and `reached` and `missed` name them. `ties` counts the conditions that were met
    with equal operands. `settings` names all of the reference's. Only a module has the three counts of
    `instructions`, and `functions`.
    """

    branches: Share
    ties: int
    reached: list[str]
    missed: list[str]
    settings: list[str]
    instructions: Share | None = None
    instructions_weapons_aside: Share | None = None
    instructions_weapons_and_printing_aside: Share | None = None
    functions: list[FunctionCoverage] = []

    __copy__ = copy.deepcopy


def measure_coverage(check: PortCheck, cases: Array) -> Coverage:
    """Play the frames, and say what they reach."""
    seen = check.instrumented.play(cases)
    info = check.instrumented.info
    outcomes = np.bitwise_or.reduce(seen.outcomes, 0, initial=0).tolist()
    reached = list[str]()
    missed = list[str]()
    for condition, outcome in zip(info.conditions, outcomes, strict=True):
        for way in (JUMPED, FELL_THROUGH):
            (reached if outcome & way else missed).append(condition.branch_name(way))
    ties = len([each for each in outcomes if each & TIED])
    branches = Share(len(reached), len(reached) + len(missed))
    coverage = Coverage(branches, ties, reached, missed, list(info.model.default_settings))
    if isinstance(check.reference.model, ModuleModel):
        coverage.functions = _functions(info, seen.first_frames >= 0)
        coverage.instructions = _total(coverage.functions)
    if info.asides:
        coverage.instructions_weapons_aside = _total(coverage.functions, "weapons")
        coverage.instructions_weapons_and_printing_aside = _total(coverage.functions, "weapons", "printing")
    return coverage


def _functions(info: DebugInfo, ran: Array) -> list[FunctionCoverage]:
    functions = []
    for name, own in info.grouped("function").items():
        edges = np.flatnonzero(np.diff(~ran[own], prepend=False, append=False)).reshape(-1, 2) + own[0]
        missed = [(first, end - 1) for first, end in edges.tolist()]
        aside = info.asides.get(own[0], "")
        functions.append(FunctionCoverage(name, int(ran[own].sum()), len(own), aside, missed))
    return functions


def _total(functions: list[FunctionCoverage], *left_out: str) -> Share:
    counted = [each for each in functions if each.aside not in left_out]
    return Share(sum(each.reached for each in counted), sum(each.total for each in counted))


class Drift(msgspec.Struct):
    """Distances from the reference's player, in the map's units, at the end of `runs` runs of `frames`.

    95% of the runs end within `most`, which `limit` applies to.
    """

    runs: int
    frames: int
    median: float
    most: float
    worst: float
    limit: float | None

    @property
    def passed(self) -> bool:
        """Whether there is no limit, or some runs were made and kept within it."""
        return self.limit is None or (self.runs > 0 and self.most <= self.limit)


def measure_drift(check: PortCheck, limit: float | None) -> Drift:
    """Measure how far the port drifts from the reference when it goes on from its own answers.

    Both sides get the same plain commands. A run in which the port skips a frame is left out.
    """
    request = check.requests["move"]
    comparator = check.comparator("move")
    of_state = request.read < len(STATE)
    scope = check.scope._replace(plain=True)
    generator = FrameGenerator(check.reference, scope, check.starts, check.rng(RandomStream.DRIFT))
    ours = generator.fresh(_SLOW_DRIFT_RUNS if check.port.declared.one_at_a_time else _DRIFT_RUNS)
    theirs = ours.copy()
    for _ in range(_DRIFT_FRAMES):
        ours[:, SERVER_TIME] = ours[:, COMMAND_TIME] + USUAL_FRAME_MSEC
        theirs[:, len(STATE) :] = ours[:, len(STATE) :]
        answers = check.port.ask(check.reference.world, request, theirs)
        going = (answers.statuses == ANSWERED) & (not answers.breakages)
        results = check.reference.frames(ours[going])
        ours = generator.following(ours[going], results, _DRIFT_KEY_CHANGES)
        theirs = ours.copy()  # the reference keeps up whatever the port does not give
        theirs[:, request.read[of_state]] = comparator.as_compared(results, answers.words[going])[:, of_state]
    origin = STATE.find(["origin"])
    offsets = ours.view(np.float32)[:, origin] - theirs.view(np.float32)[:, origin].astype(float)
    gaps = np.linalg.norm(offsets, axis=1)
    gaps = np.nan_to_num(gaps, nan=np.inf, posinf=np.inf) if len(gaps) else np.full(1, np.nan)
    median, most, worst = np.quantile(gaps, [0.5, _DRIFT_QUANTILE, 1], method="higher").tolist()
    return Drift(len(ours), _DRIFT_FRAMES, median, most, worst, limit)


class PortReport(msgspec.Struct, kw_only=True):
    """The result of `check_port` or `rerun`.

    `passed` is true if cases of every kind were compared, none differed or broke the port, and any drift was
    within its limit. `findings` has a `Finding` for each cause of failure. `map` and `seed` are the check's.

    Six counts are of frames, traces and points together, and `kinds` has them for each. `checked` cases were
    answered, and `mismatches` of those were wrong. `borderline` ones were beyond the tolerance, but the
    reference gives the same after a tiny nudge. The port `skipped` some. On those that `broke` it, it
    crashed, hung or printed rubbish. The rest of a batch in which it broke too often is `unasked`.

    `compared` names the fields of each kind, with any masks, and `inputs` those of a frame that were varied
    and not compared. `tolerance` is the error that was allowed in each field, and
    `worst` the largest that passed. `drift` is measured only with a tolerance or a limit, and `coverage` only
    on generated frames. After `rerun`, `files` says how many cases of each file were asked.
    """

    passed: bool = False
    map: str = ""
    seed: int = 0
    checked: int = 0
    mismatches: int = 0
    broke: int = 0
    skipped: int = 0
    unasked: int = 0
    borderline: int = 0
    kinds: dict[str, dict[str, int]] = {}
    compared: dict[str, list[str]] = {}
    inputs: list[str] = []
    tolerance: dict[str, float] = {}
    worst: dict[str, float] = {}
    drift: Drift | None = None
    coverage: Coverage | None = None
    findings: list[Finding] = []
    files: dict[str, int] = {}

    __copy__ = copy.deepcopy

    def _add_counts(self, kind: str, counts: dict[str, int]) -> None:
        own = self.kinds.setdefault(kind, {})
        for name, count in counts.items():
            own[name] = own.get(name, 0) + count
            setattr(self, name, getattr(self, name) + count)

    def _junit_cases(self) -> list[JUnitCase]:
        """One for each finding, each other saved file, each kind of case, and the drift."""
        found = [
            JUnitCase(each.file or f"{each.kind} {number}: {each.mistake}", "\n".join(each.lines()))
            for number, each in enumerate(self.findings, 1)
        ]
        failed = {each.file for each in self.findings}
        for file, asked in self.files.items():
            if file not in failed:
                found.append(JUnitCase(file, "" if asked else NOTHING_COMPARED))
        for kind, counts in self.kinds.items():
            failure = "" if counts["checked"] else NOTHING_COMPARED
            if wrong := counts["mismatches"] + counts["broke"]:
                failure = f"{wrong:,} of {counts['checked'] + counts['broke']:,} failed"
            found.append(JUnitCase(f"{kind}s", failure))
        if self.drift:
            failure = "" if self.drift.passed else f"{self.drift.most:g} is past {self.drift.limit}"
            found.append(JUnitCase("drift", failure))
        return found

    def _conclude(self) -> "PortReport":
        self.passed = self.checked > 0 and not any(each.failure for each in self._junit_cases())
        return self
