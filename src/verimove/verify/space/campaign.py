"""Many scenes and every check, shared among processes."""

from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

from verimove.errors import BadInput, suggestion
from verimove.scene import Scene
from verimove.space import Space, work_done
from verimove.verify.campaign import Campaign
from verimove.verify.space import physics
from verimove.verify.space.checks import Check, Measure, holds, run_check
from verimove.verify.space.comparison import Case, Difference, Verdict, compare
from verimove.verify.space.gates import GATES, Gate
from verimove.verify.space.generators import BULLETS, CROWDS, FAMILIES, LASTING, TYPED, generate
from verimove.verify.space.relations import new_tally, relate
from verimove.verify.space.series import series
from verimove.verify.space.sides import WINDOW, Opener
from verimove.verify.space.tally import KINDS, Tally

DEFAULT_SCENES = 6 * len(FAMILIES)
SOAK_SCENES = 10_000
_BULLET_WINDOW = 0.05  # so wide that looking only at its ends would miss every bullet
_COLLISIONS = 16
_CROWD_COLLISIONS = 40
_LARGER = 3
_LONGER = 30  # so that the comparison lasts while an engine retunes itself
_LONGER_LASTING = 4  # so that more of them fall asleep
_LEGS = 4
_LASTING_LEGS = 12
_MOST_UNSETTLED = 0.01
_MOST_WORK = 1 << 24  # of the engine, for a scene: four times the usual mean


class Entry(NamedTuple):
    name: str
    make: Callable[[], Case]
    judge: Callable[[Case, Opener], Verdict] = compare


class Finding(NamedTuple):
    entry: Entry
    difference: Difference


@dataclass
class Report:
    tally: Tally = field(default_factory=new_tally)
    checks: list[Check] = field(default_factory=list)
    disagreements: list[Finding] = field(default_factory=list)
    unsettled: list[Finding] = field(default_factory=list)

    @property
    def failed(self) -> bool:
        return bool(self.disagreements) or not all(check.passed for check in self.checks)


def families_named(names: Sequence[str]) -> list[str]:
    """All of them if there are no names. The names "lasting" and "typed" stand for those groups."""
    known = {"lasting": LASTING, "typed": TYPED} | {family: (family,) for family in FAMILIES}
    for name in set(names) - known.keys():
        raise BadInput(f"there is no family {name!r}{suggestion(name, known)}")
    return [family for name in names or FAMILIES for family in known[name]]


def generated(count: int, seed: int, soak: bool = False, families: Sequence[str] = FAMILIES) -> list[Entry]:
    """The families take turns. Every other round has gravity, and in a soak some are larger or longer."""
    turns = ((families[number % len(families)], number // len(families)) for number in range(count))
    return [
        Entry(
            f"{family}-{seed}-{turn}",
            partial(_case, family, seed, turn, soak),
            relate if family in TYPED else compare,
        )
        for family, turn in turns
    ]


def _case(family: str, seed: int, turn: int, soak: bool) -> Case:
    size = _LARGER if soak and turn % 5 == 4 else 1
    longer, legs = (_LONGER_LASTING, _LASTING_LEGS) if family in LASTING + TYPED else (_LONGER, _LEGS)
    length = longer if soak and turn % 25 == 2 else 1
    scene = generate(family, seed, turn, gravity=turn % 2 == 1, size=size)
    return Case(
        replace(scene, duration=(scene.duration or 0.0) * length),
        (_CROWD_COLLISIONS if family in CROWDS else _COLLISIONS) * size * length,
        _BULLET_WINDOW if family in BULLETS else WINDOW,
        legs * length,
        to_the_end=True,
    )


def _named_checks(soak: bool) -> dict[str, Gate]:
    return GATES | physics.answers(soak) | series(soak)


def check_names(soak: bool) -> list[str]:
    return list(_named_checks(soak))


def run(
    entries: Sequence[Entry],
    checks: Sequence[str] = (),
    *,
    soak: bool = False,
    jobs: int | Campaign = 1,
    open_space: Opener = Space,
) -> Generator[Report, None, None]:
    """Yield the report so far, after each check and each scene. Their order is the same for any jobs."""
    tasks: list[Callable[[], Any]] = [partial(_check, name, soak, open_space) for name in checks]
    tasks += [partial(_counted, entry, open_space) for entry in entries]
    report = Report()
    work = 0
    results = Campaign.of(jobs).run(tasks, "scenes")
    for _ in checks:
        report.checks.append(next(results))
        yield report
    for entry, (verdict, spent) in zip(entries, results, strict=True):
        report.tally.add(verdict.tally)
        work += spent
        if verdict.difference:
            findings = report.unsettled if verdict.ending == "unsettled" else report.disagreements
            findings.append(Finding(entry, verdict.difference))
        yield report
    report.checks.append(run_check("the oracle settles the scenes", partial(_settled, report.tally)))
    if checks and len(entries) >= DEFAULT_SCENES:
        report.checks.append(run_check("the scenes reach what they aim at", partial(_coverage, report.tally)))
        if not soak:
            report.checks.append(
                run_check("the engine wastes no work", partial(_thrifty, work / len(entries)))
            )
    yield report


def _check(name: str, soak: bool, open_space: Opener) -> Check:
    return run_check(name, partial(_named_checks(soak)[name], open_space))


def _counted(entry: Entry, open_space: Opener) -> tuple[Verdict, int]:
    """With the work of all the engine's runs."""
    spaces = []

    def opened(scene: Scene) -> Space:
        spaces.append(open_space(scene))
        return spaces[-1]

    return entry.judge(entry.make(), opened), sum(map(work_done, spaces))


def _settled(tally: Tally) -> Iterator[Measure]:
    yield Measure("unsettled scenes", tally.endings["unsettled"], 0, _MOST_UNSETTLED * tally.endings.total())


def _coverage(tally: Tally) -> Iterator[Measure]:
    for kind in KINDS:
        yield holds(f"some {kind} events", tally.events[kind])
    yield holds("some events of turning parts", tally.counts["events of turning parts"])
    for quantity, shares in tally.shares.items():
        yield holds(f"some checks of {quantity}", shares.compared)
    yield holds("some piles", tally.counts["scenes with a pile"])
    legs = tally.legs.total()
    stepped = sum(count for fate, count in tally.legs.items() if fate.startswith("stepped"))
    yield Measure("legs stepped", stepped, legs, legs / 4)
    yield Measure("legs stepped at the scene's own tolerance", tally.legs["stepped"], legs, legs / 3)
    aimed = tally.counts["aimed"]  # something else may get in the way of a shot
    yield Measure("aimed shots that hit", tally.counts["aimed and hit"], aimed, aimed / 4)


def _thrifty(work: float) -> Iterator[Measure]:
    yield Measure("units of work for a scene", work, 0, _MOST_WORK)
