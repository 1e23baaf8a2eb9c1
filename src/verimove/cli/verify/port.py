"""`verimove verify port`."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter, validators

from verimove import maps
from verimove.cli.harness import USUAL, Harness
from verimove.cli.options import Flag, Index, Json, MapName, open_world
from verimove.cli.output import say, say_json
from verimove.cli.rules import AS_RECORDED, Rules
from verimove.errors import BadInput
from verimove.recordings import BUILT_IN_MAPS, built_in_map
from verimove.verify import port as ports
from verimove.verify.port import FLOATS, MOST_TIMEOUT, NOTHING_COMPARED, TIMEOUT, Coverage, PortReport

_MOST_MISSED = 8  # branches that are listed without --coverage
_MOST_FIELDS = 30  # that are named; more are only counted
_ONLY_CASES = "saved cases have their own inputs and results; --cases needs only a command and their map"
_OTHER_COUNTS = "broke", "skipped", "unasked", "borderline"  # which are printed unless they are 0


def port(
    *command: Annotated[str, Parameter(allow_leading_hyphen=False)],
    map: Path | None = None,
    name: MapName = None,
    frames: Index | None = None,
    traces: Index | None = None,
    plain: Flag = False,
    tolerance: Annotated[list[str] | None, Parameter(negative="")] = None,
    drift: Annotated[float | None, Parameter(validator=validators.Number(gte=0))] = None,
    timeout: Annotated[float, Parameter(validator=validators.Number(gt=0, lte=MOST_TIMEOUT))] = TIMEOUT,
    cases: Annotated[list[Path] | None, Parameter(negative="")] = None,
    coverage: Flag = False,
    rules: Rules = AS_RECORDED,
    harness: Harness = USUAL,
    json: Json = False,
) -> int:
    """Set a port against the reference, and say where and why it differs: verify port -- COMMAND...

    Parameters
    ----------
    command
        What starts the port, after `--`.
    map
        A .bsp, a .pk3 or a folder of them. The default is the course, or for `collision own` the arena.
    frames
        How many to compare. The default is 100,000, or 10,000 for a port that asks for traces.
    traces
        The same for traces. A quarter as many points are added.
    plain
        Only what a living player's keys can bring about, in frames of up to 50 ms.
    tolerance
        The error allowed in one frame: a number for all floats, or FIELD=NUMBER. The default is none.
    drift
        How far the port may drift from the reference in a second of play, in 95% of runs.
    timeout
        Seconds without an answer that count as a hang; a busy machine gets longer. Starting may take ten
        times as long.
    cases
        Ask only these saved cases: a recording, or a folder of them.
    coverage
        List every branch that was missed. With no command, only measure what the generated frames reach.
    """
    limits = _limits(tolerance)
    if not command and not coverage:
        raise BadInput("name the port's command after --, as in: verimove verify port -- node port.mjs")
    if cases and (not command or rules != AS_RECORDED or plain or {frames, traces, drift} != {None}):
        raise BadInput(_ONLY_CASES)
    with harness.campaign("port", command) as campaign:
        if cases:
            report = ports.rerun(ports.program(command, timeout), cases, map, name=name, tolerance=limits)
        else:
            options: dict[str, Any] = {"world": _world(map, name), "reference": rules.model(), "plain": plain}
            options |= {"seed": harness.seed, "jobs": campaign}
            if not command:
                reached = ports.reach(**options)
                varied = f"Settings that were varied: {', '.join(reached.settings)}."
                _say({"coverage": reached}, [varied, *_coverage_lines(reached, every_miss=True)], json)
                return 0
            options |= {"frames": frames, "traces": traces, "tolerance": limits, "drift_limit": drift}
            report = ports.check_port(ports.program(command, timeout), **options, out=harness.out)
        harness.report("port", report._junit_cases())
    _say(report, _lines(report, every_miss=coverage), json)
    return 0 if report.passed else 1


def _say(result: object, lines: Iterable[str], json: bool) -> None:
    if json:
        say_json(result)
    else:
        for line in lines:
            say(line)


def _world(path: Path | None, name: str | None) -> maps.World | None:
    """None leaves the choice to `check_port`, since it depends on what the port declares."""
    if path is None and (name is None or name in BUILT_IN_MAPS):
        return built_in_map(name) if name else None
    return open_world(path, name)


def _limits(texts: list[str] | None) -> dict[str, float]:
    limits = {}
    for text in texts or ():
        field, _, number = text.rpartition("=")
        try:
            limits[field.strip() or FLOATS] = float(number)
        except ValueError:
            raise BadInput(f"--tolerance {text}: give a number, or FIELD=NUMBER") from None
    return ports.tolerances(limits)


def _lines(report: PortReport, every_miss: bool) -> Iterator[str]:
    """The report as text. Unless `every_miss`, missed branches are listed only if they are few."""
    for number, finding in enumerate(report.findings, 1):
        first, *rest = finding.lines()
        yield from (f"{number}. {first}", *rest, "")
    for kind, counts in report.kinds.items():
        others = "".join(f", {counts[name]:,} {name}" for name in _OTHER_COUNTS if counts.get(name))
        yield f"{counts['mismatches']:,} of {counts['checked']:,} {kind}s differ on {report.map}{others}."
        fields = report.compared[kind]
        yield f"  Compared: {', '.join(fields) if len(fields) < _MOST_FIELDS else f'{len(fields)} fields'}."
        if len(fields) >= _MOST_FIELDS and (masked := [each for each in fields if "&" in each]):
            yield f"  Only some bits: {', '.join(masked)}."
        if kind == "frame" and report.inputs:
            yield f"  Input only: {', '.join(report.inputs)}."
    if report.tolerance:
        yield f"Allowed in a frame: {_listed(report.tolerance)}."
        yield f"  The worst within that: {_listed(report.worst) or 'none'}."
    if drift := report.drift:
        limit = "" if drift.limit is None else f" (allowed: {drift.limit:g})"
        gaps = f"median {drift.median:.3g}, 95% within {drift.most:.3g}{limit}, worst {drift.worst:.3g}"
        yield f"Drift after {drift.frames} frames, in {drift.runs} runs: {gaps}."
    if report.coverage:
        yield from _coverage_lines(report.coverage, every_miss)
    idle = [each.name for each in report._junit_cases() if each.failure == NOTHING_COMPARED]
    if report.passed:
        yield "Passed."
    else:
        yield f"Failed: {NOTHING_COMPARED} of {idle[0]}." if idle else "Failed."


def _listed(numbers: dict[str, float]) -> str:
    return ", ".join(f"{name} {each:.3g}" for name, each in numbers.items())


def _coverage_lines(coverage: Coverage, every_miss: bool) -> Iterator[str]:
    yield f"Branches of the reference reached: {coverage.branches}."
    for label, share in (
        ("", coverage.instructions),
        (", weapons aside", coverage.instructions_weapons_aside),
        (", weapons and printing aside", coverage.instructions_weapons_and_printing_aside),
    ):
        if share:
            yield f"Instructions reached{label}: {share}."
    if not every_miss and len(coverage.missed) > _MOST_MISSED:
        yield "  --coverage lists those that were missed."
        return
    yield from (f"  Missed: {each}" for each in coverage.missed)
    for function in coverage.functions:
        if function.missed:
            aside = f" ({function.aside})" if function.aside else ""
            stretches = ", ".join(f"{first}-{last}" for first, last in function.missed)
            yield f"  Not run in {function.name}{aside}: {stretches}"
