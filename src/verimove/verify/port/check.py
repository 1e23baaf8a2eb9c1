"""Checking a port from start to end. The package's docstring lists the stages."""

import hashlib
import math
import pickle
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

import numpy as np

from verimove import maps
from verimove.arguments import Array, flag, integer, real
from verimove.errors import BadInput, reading
from verimove.io import StrPath, cache
from verimove.movement import Model, Quake3
from verimove.oracles.collision import PlainMap
from verimove.recordings import with_switches
from verimove.verify.campaign import Campaign
from verimove.verify.port import findings, guided_search
from verimove.verify.port.adapters import AnyPort, open_port
from verimove.verify.port.adapters.base import Declarations, Port, request_formats
from verimove.verify.port.adapters.python_functions import functions
from verimove.verify.port.batches import BatchTally, PortCheck, RandomStream, run_batch
from verimove.verify.port.case_generation import Corpus, FrameScope, start_positions
from verimove.verify.port.comparison import Tolerance, tolerances
from verimove.verify.port.diagnosis.frame_causes import FrameDiagnosis
from verimove.verify.port.diagnosis.trace_causes import diagnose_queries
from verimove.verify.port.findings import Finding
from verimove.verify.port.reference import Reference
from verimove.verify.port.report import Coverage, PortReport, measure_coverage, measure_drift
from verimove.verify.port.rows import MOVE_RESULT, NOUNS
from verimove.verify.port.saved_cases import save_case
from verimove.verify.port.steps import FrameHistory
from verimove.verify.trace import TRACES_PER_POINT

# How many cases of each kind are compared by default, and how many make a batch. A port is slow if it takes
# one case at a time. The first batch of any port is as small as a slow one's.
_USUAL_COUNT = 100_000
_USUAL_SLOW_COUNT = 10_000
_BATCH = 50_000
_SLOW_BATCH = 5000
_MOST_CASES = 10**11  # the list of their tasks must fit in memory
_SEARCHES = 4  # guided ones, each from its own seed
_KEPT_OF_FIRST_BATCH = {"move": _SLOW_BATCH, "trace": 400, "contents": 400}  # failures
_NO_CASES = "there is nothing to compare: the port must answer move, trace or contents, for some cases"


def check_port(
    port: AnyPort,
    world: maps.World | None = None,
    *,
    reference: Model | None = None,
    frames: int | None = None,
    traces: int | None = None,
    plain: bool = False,
    tolerance: float | Mapping[str, float] | None = None,
    drift_limit: float | None = None,
    seed: int = 0,
    jobs: int | Campaign = 1,
    out: StrPath | None = None,
) -> PortReport:
    """Compare a port with the reference, and return a report with one finding for each cause of difference.

    `port` is a command as a list of its words, a function that moves one player, or the result of `program`
    or `functions`. `world` is the built-in course by default, or the arena for a port that loads its own map.
    `reference` is `Quake3()` by default, and may be `UrbanTerror()` or a model from `from_qvm`.

    `frames` and `traces` say how many of each to compare, and a quarter as many points as traces are added.
    The default is 100,000, or 10,000 for a port that takes one case at a time; 0 leaves a kind out. `plain`
    keeps to what a living player's keys can bring about.

    `tolerance` is the absolute error allowed in one frame: a number for every float, or a number for each
    named field. By default every bit must agree. `drift_limit` is the distance, in the map's units, within
    which 95% of runs must end when the port goes on from its own answers for a second.

    The same `seed` gives the same cases. `jobs` is a number of processes, or a `Campaign`, whose `progress`
    and `notice` also hear of the diagnosis. If `out` names a folder, each finding's case is saved there.

    A port that crashes, hangs or prints rubbish during a case gives a finding. `BadInput` is raised if it
    cannot start, declares an unknown field or answers nothing that was asked for, or if a value is bad.
    """
    frames = None if frames is None else integer(frames, "frames", 0, _MOST_CASES)
    traces = None if traces is None else integer(traces, "traces", 0, _MOST_CASES)
    drift_limit = None if drift_limit is None else real(drift_limit, "the limit on drift", 0, math.inf)
    plain = flag(plain, "plain")
    seed = integer(seed, "seed")
    campaign = Campaign.of(jobs)
    limits = tolerances(tolerance)
    with open_port(port) as opened:
        world = world or _default_world(opened.declared)
        model = with_switches(reference or Quake3(), opened.declared.settings)
        check = _set_up(opened, Reference(model, world), plain, limits, seed)
        counts = _case_counts(check, frames, traces)
        origin = MOVE_RESULT.find(["origin"])
        can_drift = "move" in counts and np.isin(origin, check.requests["move"].read).all()
        if drift_limit is not None and not can_drift:
            raise BadInput("drift is measured on frames, from a port that gives the origin")
        if counts.keys() - {"move"}:
            check.plain_map = PlainMap(world.data, check.reference.world.collision)
        if "move" in counts:
            _find_corpus(check, campaign)
        tallies = _run_batches(check, campaign, counts)
        report = PortReport(map=world.name, seed=seed, tolerance=limits)
        for kind, tally in tallies.items():
            _add_tally(report, check, tally)
            for finding, case in _findings(check, tally, campaign):
                if out is not None:
                    finding.file = str(save_case(Path(out), check.reference, kind, case, finding))
                report.findings.append(finding)
        if moves := tallies.get("move"):
            report.coverage = measure_coverage(check, moves.controls.plus(moves.failures).cases)
        if can_drift and (limits or drift_limit is not None):
            report.drift = measure_drift(check, drift_limit)
    return report._conclude()


def reach(
    world: maps.World | None = None,
    *,
    reference: Model | None = None,
    plain: bool = False,
    seed: int = 0,
    jobs: int | Campaign = 1,
) -> Coverage:
    """Return the coverage of the reference that a port would get if it declared every field and setting.

    No port is run. `world` is the built-in course with its two solid entities by default. `reference`,
    `plain`, `seed` and `jobs`, and the errors, are those of `check_port`.
    """
    plain = flag(plain, "plain")
    seed = integer(seed, "seed")
    campaign = Campaign.of(jobs)
    model = with_switches(reference or Quake3())
    never_asked = functions(lambda *_: None, settings=list(model.default_settings))
    check = _set_up(never_asked, Reference(model, world or maps.with_doors()), plain, {}, seed)
    return measure_coverage(check, _find_corpus(check, campaign).cases)


def _default_world(declared: Declarations) -> maps.World:
    """A port with a map of its own cannot be sent the course. Doors are for one that keeps a touch list."""
    if declared.collision == "own":
        return maps.arena()
    if "numtouch" in declared.details and declared.collision in ("ask", "given"):
        return maps.with_doors()
    return maps.course()


def _set_up(port: Port, reference: Reference, plain: bool, tolerance: Tolerance, seed: int) -> PortCheck:
    with reading("the port's declarations"):
        requests = request_formats(port.declared, reference.layout)
    bits = requests["move"].varied if "move" in requests else np.zeros(len(reference.layout), np.int32)
    return PortCheck(port, requests, reference, FrameScope(bits, plain), tolerance, seed)


def _case_counts(check: PortCheck, frames: int | None, traces: int | None) -> dict[str, int]:
    """How many cases to compare, for each kind that has any."""
    if frames and "move" not in check.requests:
        raise BadInput("the port does not answer move")
    if traces and not check.requests.keys() - {"move"}:
        raise BadInput("the port does not answer trace")
    usual = _USUAL_SLOW_COUNT if check.port.declared.one_at_a_time else _USUAL_COUNT
    frames = usual if frames is None else frames
    traces = usual if traces is None else traces
    wanted = {"trace": traces, "contents": math.ceil(traces / TRACES_PER_POINT), "move": frames}
    counts = {kind: count for kind, count in wanted.items() if count > 0 and kind in check.requests}
    if not counts:
        raise BadInput(_NO_CASES)
    return counts


def _fingerprint(check: PortCheck) -> str:
    """A hash of all that decides which cases are made."""
    model = check.reference.model
    world = check.reference.world
    of_model = model._describe(), getattr(model, "profile", None), model.default_settings
    of_scope = check.scope.bits.tolist(), check.scope.plain, bool(check.tolerance), check.seed, _SEARCHES
    text = repr((of_model, world.sha256, world.collision, world.solids, of_scope))
    return hashlib.sha256(text.encode() + world.bsp.shaders.tobytes()).hexdigest()[:24]


def _find_corpus(check: PortCheck, campaign: Campaign) -> Corpus:
    """Set `check.starts` and `check.corpus`. They do not depend on the port's answers, so they are cached."""
    fingerprint = _fingerprint(check)
    if cached := cache.read("corpus", fingerprint):
        check.starts, check.corpus = pickle.loads(cached)
    else:
        world = check.reference.world
        stream = RandomStream.GUIDED_SEARCH
        plain_map = check.plain_map or PlainMap(world.data, check.reference.world.collision)
        check.starts = start_positions(world, plain_map, check.rng(stream))
        search = partial(guided_search.search, check.reference, check.scope, check.starts)
        seeds = [[check.seed, int(stream), number] for number in range(_SEARCHES)]
        tasks = [partial(search, seed, exact=not check.tolerance) for seed in seeds]
        check.corpus = guided_search.merged(list(campaign.run(tasks, ("guided search", fingerprint))))
        cache.write("corpus", fingerprint, pickle.dumps((check.starts, check.corpus)))
    if not len(check.corpus.cases):
        raise BadInput("the reference faults on every frame that was tried")
    return check.corpus


def _run_batches(check: PortCheck, campaign: Campaign, counts: dict[str, int]) -> dict[str, BatchTally]:
    """Return each kind's tally.

    The first batches run in this process. A hash of their answers is part of the journal's name, so a
    campaign does not resume once the port has changed.
    """
    tallies = {}
    tasks = []
    digest = hashlib.sha256()
    size = _SLOW_BATCH if check.port.declared.one_at_a_time else _BATCH
    for kind, count in counts.items():
        cases, expected = check.make_batch(kind, 0, min(count, _SLOW_BATCH))
        tallies[kind] = check.compare(kind, cases, expected, _KEPT_OF_FIRST_BATCH[kind])
        digest.update(tallies[kind].controls.cases.tobytes() + tallies[kind].failures.got.tobytes())
        for number, first in enumerate(range(len(cases), count, size), 1):
            tasks.append(partial(run_batch, check, kind, number, min(size, count - first)))
    stage = "batches", _fingerprint(check), check.tolerance, counts, digest.hexdigest()
    for tally in campaign.run(tasks, stage):
        tallies[tally.kind].add(tally, check.comparator(tally.kind))
    return tallies


def _add_tally(report: PortReport, check: PortCheck, tally: BatchTally) -> None:
    request = check.requests[tally.kind]
    report._add_counts(NOUNS[tally.kind], dict(tally.counts))
    report.compared[NOUNS[tally.kind]] = request.compared_names()
    if tally.kind == "move":
        report.inputs = request.input_names()
    for word, error in zip(request.read, tally.worst.tolist(), strict=True):
        name = request.result.owners[word]
        if error > report.worst.get(name, 0):
            report.worst[name] = error


def _findings(check: PortCheck, tally: BatchTally, campaign: Campaign) -> Iterator[tuple[Finding, Array]]:
    """Each finding with its shrunk case: breakages first, and then causes from the commonest down."""
    noun = NOUNS[tally.kind]
    history = None
    if tally.kind == "move" and (tally.breakages or len(tally.failures.cases)):
        history = FrameHistory(check, tally.controls.cases)
    for finding, case in findings.of_breakages(check, tally):
        finding.steps = history.listing(case)[0] if history else []
        yield finding, case
    if not len(tally.failures.cases):
        return
    campaign.notice(f"{tally.counts['mismatches']:,} of the {noun}s differ; looking for the causes")
    if history:
        causes = FrameDiagnosis(history, tally.failures, tally.controls).causes(campaign.progress)
    else:
        causes = sorted(diagnose_queries(check, tally.kind, tally.failures), key=lambda each: -each.cases)
    for done, cause in enumerate(causes):
        campaign.notice(f"shrinking a {noun} for cause {done + 1} of {len(causes)}")
        campaign.progress(done, len(causes))
        yield findings.of_cause(check, tally.kind, cause, history)
    campaign.progress(len(causes), len(causes))
