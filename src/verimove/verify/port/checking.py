"""Checking a port from start to end."""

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
from verimove.maps import obstacle_course as course
from verimove.movement import Model, ModuleModel, Quake3
from verimove.oracles.collision import PlainMap
from verimove.recordings import with_switches
from verimove.verify.campaign import Campaign
from verimove.verify.port import (
    coverage,
    drift,
    exploring,
    findings,
    making,
    saved,
    searching,
)
from verimove.verify.port.asking.opening import AnyPort, functions, open_port
from verimove.verify.port.asking.ports import Offer, Port, forms_of
from verimove.verify.port.bytecode.watching import Watched
from verimove.verify.port.causes.frames import explain_frames
from verimove.verify.port.causes.traces import explain_queries
from verimove.verify.port.exploring import Corpus
from verimove.verify.port.findings import NOUNS, Finding
from verimove.verify.port.judging import Judge, tolerances
from verimove.verify.port.making import Maker, Scope
from verimove.verify.port.reference import Reference
from verimove.verify.port.report import PortReport
from verimove.verify.port.searching import Evidence, Job, Tally
from verimove.verify.port.words import MOVED

_USUAL_COUNT = 100_000
_USUAL_SLOW_COUNT = 10_000
_BATCH = 50_000
_SLOW_BATCH = 5000
_MOST_CASES = 10**11  # the list of their tasks must fit in memory
_SEARCHES = 4  # for aimed frames, each from its own start
_FIRST_KEPT = 400
_POINT_SHARE = 4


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
    """Set a port against the reference: a command, a function that moves a player, or `functions(...)`."""
    frames = None if frames is None else integer(frames, "frames", 0, _MOST_CASES)
    traces = None if traces is None else integer(traces, "traces", 0, _MOST_CASES)
    drift_limit = None if drift_limit is None else real(drift_limit, "the limit on drift", 0, math.inf)
    plain = flag(plain, "plain")
    seed = integer(seed, "seed")
    campaign = Campaign.of(jobs)
    limits = tolerances(tolerance)
    with open_port(port) as opened:
        job = _job(opened, world or _usual_world(opened.offer), reference, plain, limits, seed)
        counts = _counts(job, frames, traces)
        can_drift = "move" in counts and np.isin(MOVED.find(["origin"]), job.forms["move"].read).all()
        if drift_limit is not None and not can_drift:
            raise BadInput("drift is measured on frames, from a port that gives the origin")
        watched = _aim(job, campaign, counts)
        tallies, controls = _search(job, campaign, counts)
        report = PortReport(map=job.reference.world.name, seed=seed, tolerance=dict(job.tolerance))
        for kind, tally in tallies.items():
            _add(report, job, kind, tally)
            for finding, case in _findings(job, kind, tally, controls[kind], watched):
                if out is not None:
                    finding.file = str(saved.save(Path(out), job.reference, kind, case, finding))
                report.findings.append(finding)
        if watched:
            asked = np.vstack([controls["move"].cases, tallies["move"].failures.cases])
            report.coverage = coverage.measure(watched, asked, isinstance(reference, ModuleModel))
            if (job.tolerance or drift_limit is not None) and can_drift:
                report.drift = drift.measure(job, drift_limit)
    return report.conclude()


def reach(
    world: maps.World | None = None,
    *,
    reference: Model | None = None,
    plain: bool = False,
    seed: int = 0,
    jobs: int | Campaign = 1,
) -> coverage.Coverage:
    """What the aimed frames reach of the reference, for a port that carries every field and setting."""
    plain = flag(plain, "plain")
    seed = integer(seed, "seed")
    campaign = Campaign.of(jobs)
    reference = with_switches(reference or Quake3())
    port = functions(print, settings=list(reference.default_settings))
    job = _job(port, world or course.with_doors(), reference, plain, {}, seed)
    watched = _aim(job, campaign, {"move": 1})
    assert watched and job.corpus
    return coverage.measure(watched, job.corpus.cases, isinstance(reference, ModuleModel))


def _usual_world(offer: Offer) -> maps.World:
    """A port with a map of its own cannot be sent the course. Doors are for one that keeps a touch list."""
    if offer.collision == "own":
        return maps.arena()
    return (
        course.with_doors()
        if "numtouch" in offer.details and offer.collision in ("ask", "given")
        else course.course()
    )


def _job(
    port: Port, world: maps.World, model: Model | None, plain: bool, tolerance: dict[str, float], seed: int
) -> Job:
    reference = Reference(with_switches(model or Quake3(), port.offer.settings), world)
    with reading("the port's declarations"):
        forms = forms_of(port.offer, reference.words)
    carried = np.isin(np.arange(len(reference.words)), forms["move"].sent if "move" in forms else ())
    return Job(port, forms, reference, Scope(carried, plain), tolerance, seed)


def _counts(job: Job, frames: int | None, traces: int | None) -> dict[str, int]:
    usual = _USUAL_SLOW_COUNT if job.port.offer.slow else _USUAL_COUNT
    if (frames and "move" not in job.forms) or (traces and not job.forms.keys() - {"move"}):
        raise BadInput(
            f"the port does not answer {'move' if frames and 'move' not in job.forms else 'trace'}"
        )
    frames, traces = (usual if each is None else each for each in (frames, traces))
    counts = {"trace": traces, "contents": -(-traces // _POINT_SHARE), "move": frames}
    if not (counts := {kind: count for kind, count in counts.items() if count > 0 and kind in job.forms}):
        raise BadInput(
            "there is nothing to compare: the port must answer move, trace or contents, for some cases"
        )
    return counts


def _identity(job: Job) -> str:
    """Of all that decides which cases are made."""
    model = job.reference.model
    world = job.reference.world
    facts = (
        model.describe(),
        getattr(model, "profile", None),
        model.default_settings,
        world.sha256,
        world.solids,
    )
    scope = job.scope.carried.tolist(), job.scope.plain, bool(job.tolerance), job.seed, _SEARCHES
    return hashlib.sha256(repr((facts, scope)).encode() + world.bsp.shaders.tobytes()).hexdigest()[:24]


def _aim(job: Job, campaign: Campaign, counts: dict[str, int]) -> Watched | None:
    """Give the job its aimed frames. They do not depend on the port, and are kept for its next run."""
    if counts.keys() - {"move"}:
        job.plain_map = PlainMap(job.reference.world.data)
    if "move" not in counts:
        return None
    watched = Watched(job.reference)
    if kept := cache.read("aimed", _identity(job)):
        job.places, job.corpus = pickle.loads(kept)
    else:
        world = job.reference.world
        job.places = making.places(world, job.plain_map or PlainMap(world.data), job.generator(3))
        tasks = [
            partial(_explore, job.reference, job.scope, job.places, [job.seed, 3, each], not job.tolerance)
            for each in range(_SEARCHES)
        ]
        job.corpus = exploring.joined(list(campaign.run(tasks, ("aiming", _identity(job)))))
        cache.write("aimed", _identity(job), pickle.dumps((job.places, job.corpus)))
    if not len(job.corpus.cases):
        raise BadInput("the reference faults on every frame that was tried")
    return watched


def _explore(reference: Reference, scope: Scope, places: Array, seed: list[int], thresholds: bool) -> Corpus:
    return exploring.explore(
        Watched(reference), Maker(reference, scope, places, np.random.default_rng(seed)), thresholds
    )


def _search(
    job: Job, campaign: Campaign, counts: dict[str, int]
) -> tuple[dict[str, Tally], dict[str, Evidence]]:
    """The first batches run here. Their answers name the campaign, so a changed port starts afresh."""
    tallies = {}
    controls = {}
    tasks = []
    digest = hashlib.sha256()
    size = _SLOW_BATCH if job.port.offer.slow else _BATCH
    for kind, count in counts.items():
        cases, expected = job.batch(kind, 0, min(count, _SLOW_BATCH))
        if kind == "move" and job.corpus:
            aimed = job.reference.playable(job.generator(6).permutation(job.corpus.cases))
            cases, expected = (
                np.vstack(both)[: min(count, _SLOW_BATCH)]
                for both in zip(aimed, (cases, expected), strict=True)
            )
        tallies[kind], controls[kind] = job.compare(kind, cases, expected, _FIRST_KEPT)
        digest.update(controls[kind].cases.tobytes() + tallies[kind].failures.got.tobytes())
        firsts = range(len(cases), count, size)
        tasks += [
            partial(searching.search, job, kind, number, min(size, count - first))
            for number, first in enumerate(firsts, 1)
        ]
    for kind, tally in campaign.run(
        tasks, ("searching", _identity(job), job.tolerance, counts, digest.hexdigest())
    ):
        tallies[kind].add(tally, Judge(job.forms[kind], job.tolerance))
    return tallies, controls


def _add(report: PortReport, job: Job, kind: str, tally: Tally) -> None:
    form = job.forms[kind]
    report.count(NOUNS[kind], dict(tally.counts))
    report.compared[NOUNS[kind]] = form.result.fields(form.read.tolist())
    for word, error in zip(form.read, tally.worst.tolist(), strict=True):
        if error > report.worst.get(name := form.result.owners[word], 0):
            report.worst[name] = error


def _findings(
    job: Job, kind: str, tally: Tally, controls: Evidence, watched: Watched | None
) -> Iterator[tuple[Finding, Array]]:
    form = job.forms[kind]
    yield from findings.of_troubles(job, form, tally.troubles, watched)
    if not len(tally.failures.cases):
        return
    if kind == "move" and watched:
        causes = explain_frames(job, watched, tally.failures, controls)
    else:
        causes = explain_queries(job, kind, tally.failures)
    yield from (
        findings.of_cause(job, form, cause, watched) for cause in sorted(causes, key=lambda each: -each.cases)
    )
