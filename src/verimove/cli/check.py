"""`verimove check`."""

from pathlib import Path

from verimove import verify
from verimove.cli.options import Json, MapName, MapPath
from verimove.cli.output import progress_bar, say, say_json
from verimove.cli.rules import AS_RECORDED, Rules


def check(
    recording: Path,
    *,
    map: MapPath = None,
    name: MapName = None,
    rules: Rules = AS_RECORDED,
    json: Json = False,
) -> int:
    """Replay a recording and name the first bit that differs.

    Parameters
    ----------
    recording
        A trace or movement recording (.npz). Its map is found by its hash.
    """
    recorded = verify.load(recording)
    world = recorded.find_map(map, name)
    moves = isinstance(recorded, verify.MovementRecording)
    model = rules.model(recorded) if isinstance(recorded, verify.MovementRecording) else None
    with progress_bar("checking") as progress:
        report = verify.check(recorded, world, model=model, progress=progress)
    checked = f"{report.checked:,} {'frames' if moves else 'queries'} on {world.name}"
    if json:
        say_json(report)
    elif report.first_mismatch:
        say(f"{recording}: {report.mismatches:,} of {checked} differ.")
        say(f"The first: {report.first_mismatch}")
    else:
        say(f"{recording}: no bit differs in {checked}.")
    return int(report.mismatches > 0)
