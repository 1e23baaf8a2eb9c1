"""Faults planted in temporary copies of the engine, each of which `verify space` must find."""

import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Generator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import msgspec

from verimove.arguments import integer

PACKAGE = Path(__file__).parents[2]
_PATIENCE = 20  # times as long as the copy with no fault took, after which another is taken to hang


@dataclass(frozen=True)
class Mutant:
    name: str
    file: str = ""  # in space/
    old: str = ""
    new: str = ""

    def plant(self, package: Path) -> None:
        path = package / "space" / self.file
        source = path.read_text("utf-8")
        if source.count(self.old) != 1:
            raise LookupError(f"{self.file} must have {self.old!r} once, for the mutant {self.name!r}")
        path.write_text(source.replace(self.old, self.new), "utf-8")


CONTROL = Mutant("no fault")
MUTANTS = (
    Mutant(
        "a root's sign flipped",
        "engine/predict.py",
        "(math.sqrt(discriminant) - a",
        "(-math.sqrt(discriminant) - a",
    ),
    Mutant("walls skipped", "engine/meetings.py", "range(e.plane_count if", "range(0 if"),
    Mutant("tether events dropped", "engine/meetings.py", "end = traits.first_tether", "end = -1"),
    # The comparisons with rounding noise give the same events either way, so this is the limit of an advance.
    Mutant("a limit's <= made <", "engine/loop.py", "when <= until", "when < until"),
    Mutant(
        "no rescan on crossing a cell",
        "engine/plain.py",
        "    sieve.bound(e, g, False)\n    sieve.guess(e, g)\n",
        "",
    ),
    Mutant("the wrong start time in a motion", "engine/motion.py", "pull, time - ball.since)", "pull, time)"),
    Mutant("a rest reported too soon", "contact/impacts.py", "tail = 2.0 *", "tail = 0.0 *"),
    Mutant(
        "lasting friction 1% too strong",
        "contact/solver.py",
        "limit = row.friction",
        "limit = 1.01 * row.friction",
    ),
    Mutant("no force to turn a contact", "contact/touches.py", " + dot(turn, g.velocity)", ""),
    Mutant("rolling resisted while it slips", "contact/solver.py", "limit - norm(shear))", "limit)"),
    Mutant("no waking when a support goes", "engine/roster.py", "_wake(e, end)", "pass"),
    Mutant(
        "all facets but one skipped",
        "engine/meetings.py",
        "for at in range(count):",
        "for at in range(min(count, 1)):",
    ),
    Mutant(
        "a bump at a seam",
        "engine/gauge.py",
        "distance - g.reach, dot(g.normal, velocity), _lean",
        "distance - g.reach * (1.0 + 1e-6 * (not flat)), dot(g.normal, velocity), _lean",
    ),
    Mutant(
        "a pile that sinks",
        "contact/steps.py",
        "gap = touch.gap + swing",
        "gap = touch.gap + 0.002 * size + swing",
    ),
    Mutant("trapped energy is lost", "contact/impacts.py", "projection.restore_energy(ctx)", "pass"),
    Mutant(
        "time steps are plastic",
        "contact/piles.py",
        "elastic = ctx.rows[at].friction == 0.0",
        "elastic = ctx.rows[at].friction < 0.0",
    ),
    Mutant("a drifting pile sleeps", "contact/sleep.py", "    _note_drift(ctx)\n", ""),
    Mutant(
        "a heavy body gets no conjugate gradients", "contact/solver.py", "_CONTRAST = ", "_CONTRAST = 1e9 * "
    ),
    Mutant(
        "a large island's lossy impacts are plastic",
        "contact/impacts.py",
        "restitution, impact.hits = impact.restitution,",
        "restitution, impact.hits = impact.restitution * (row.elastic or e.members <= 16),",
    ),
    Mutant(
        "an impact ignores supports",
        "contact/impacts.py",
        "ctx.has_supports |= impact.supports",
        "ctx.has_supports = False",
    ),
    Mutant(
        "a cast passes a plane that it touches",
        "engine/casting.py",
        "heeded and gap >= -",
        "heeded and gap >= ",
    ),
    Mutant("a cast is blocked where it glides", "engine/casting.py", "= 16.0 * EPSILON", "= 0.0"),
)


@dataclass(frozen=True)
class Outcome:
    """A copy that crashes or hangs has neither passed nor been caught."""

    name: str
    result: str  # "passed", "caught" or "broke"
    detail: str


class _Trial:
    def __init__(self, mutant: Mutant, folder: Path, cleanup: ExitStack) -> None:
        self.mutant = mutant
        self._folder = folder
        self.start = time.monotonic()
        shutil.copytree(PACKAGE, folder / PACKAGE.name, ignore=shutil.ignore_patterns("__pycache__"))
        if mutant is not CONTROL:
            mutant.plant(folder / PACKAGE.name)
        with (folder / "out").open("wb") as out, (folder / "errors").open("wb") as errors:
            self._process = subprocess.Popen(
                [sys.executable, "-m", PACKAGE.name, "verify", "space", "--json", "--fail-fast", "--jobs=1"],
                cwd=folder,
                env=os.environ | {"PYTHONPATH": str(folder), "NUMBA_CACHE_DIR": str(folder)},
                stdout=out,
                stderr=errors,
            )
        cleanup.callback(self._process.wait)
        cleanup.callback(self._process.kill)

    def outcome(self, patience: float) -> Outcome | None:
        name = self.mutant.name
        status = self._process.poll()
        if status is None:
            if time.monotonic() < self.start + patience:
                return None
            self._process.kill()
            return Outcome(name, "broke", f"no end after {_PATIENCE} times as long as a copy with no fault")
        try:
            report = msgspec.json.decode((self._folder / "out").read_bytes())
        except msgspec.DecodeError:
            lines = (self._folder / "errors").read_text("utf-8", "replace").splitlines()
            return Outcome(name, "broke", f"status {status}: {''.join(lines[-1:])}")
        failures = [f"the check “{check['name']}”" for check in report["checks"] if not check["passed"]]
        failures += [f"the scene {each['scene']}: {each['difference']}" for each in report["findings"]]
        if status == 1 and failures:
            return Outcome(name, "caught", failures[0])
        return Outcome(name, "broke" if status else "passed", f"{report['scenes']} scenes")


def run(mutants: Sequence[Mutant], jobs: int) -> Generator[Outcome, None, None]:
    """As each ends. However this ends, the processes are stopped and the copies removed."""
    waiting = list(enumerate(mutants))
    running = list[_Trial]()
    jobs = integer(jobs, "jobs", 1)
    patience = math.inf
    with tempfile.TemporaryDirectory(prefix="verimove-mutants-") as folder, ExitStack() as cleanup:
        while waiting or running:
            while waiting and len(running) < jobs:
                number, mutant = waiting.pop(0)
                running.append(_Trial(mutant, Path(folder, str(number)), cleanup))
            time.sleep(0.1)
            for trial in list(running):
                if outcome := trial.outcome(patience):
                    if outcome.result == "passed" and trial.mutant is CONTROL:
                        patience = _PATIENCE * (time.monotonic() - trial.start)
                    running.remove(trial)
                    yield outcome
