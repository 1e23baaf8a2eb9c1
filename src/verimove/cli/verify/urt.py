"""`verimove verify urt`."""

from pathlib import Path

from verimove.cli.options import Json, MapName, MapPath, open_world
from verimove.cli.output import notice, progress_bar, say, say_json, say_table
from verimove.qvm import load
from verimove.verify.urt import SHA256, UrtReport, verify

_ANOTHER_MODULE = "is not Urban Terror 4.3.4's module: it has another hash, and is probed anyway"


def urt(*, qvm: Path, map: MapPath = None, name: MapName = None, json: Json = False) -> int:
    """Compare Urban Terror's movement bytecode with oracles, in probes and in whole runs on a map.

    Parameters
    ----------
    qvm
        The game's qagame.qvm, or a .pk3 or a folder that has it.
    """
    module = load(qvm)
    world = open_world(map, name) if map or name else None
    if module.sha256 != SHA256:
        notice(f"{module.source} {_ANOTHER_MODULE}")
    with progress_bar("verifying") as progress:
        report = verify(module, world, progress)
    if json:
        say_json(report)
    else:
        _print_summary(report)
    return int(report.verdict != "agrees")


def _print_summary(report: UrtReport) -> None:
    say(f"SHA-256 {report.sha256}")
    say("This is Urban Terror 4.3.4's module." if report.known_module else f"This {_ANOTHER_MODULE}.")
    composition = report.composition
    rows = []
    in_runs = {each.name: [f"{each.caught:,}", f"{each.disagreements:,}"] for each in composition.functions}
    for group in report.groups:
        probed = f"{len(group.probes):,}", f"{group.disagreements:,}"
        rows.append([group.name, group.code, *probed, *in_runs.get(group.name, ["", ""])])
    say_table(["behaviour", "code", "probes", "differ", "calls caught", "differ"], rows)
    frames = f"{composition.frames:,} frames on {composition.map}"
    say(f"Ran {report.probes:,} probes, and caught {report.calls_caught:,} calls in {frames}.")
    if report.first_disagreement:
        say(f"Disagreements: {report.disagreements:,}. The first: {report.first_disagreement}")
    else:
        say("The module agrees with the oracles in every bit.")
