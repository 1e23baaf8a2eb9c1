"""Replaying a recording, and comparing every bit."""

from collections.abc import Callable

from verimove import maps
from verimove.errors import BadInput
from verimove.files import StrPath
from verimove.lowlevel.structs import Array
from verimove.movement import Model
from verimove.verify import recordings
from verimove.verify.compare import Report, fields
from verimove.verify.recordings import MovementRecording, Runs, TraceRecording

Progress = Callable[[int, int], object]  # told how much is done, of how much
_FRAMES_AT_ONCE = 1 << 16


def check(
    recording: StrPath | MovementRecording | TraceRecording,
    where: StrPath | maps.World | None = None,
    *,
    model: Model | None = None,
    progress: Progress = lambda done, total: None,
) -> Report:
    """Replay a recording on its map, which is looked for in `where`. `model` replaces the recording's own."""
    if not isinstance(recording, MovementRecording | TraceRecording):
        recording = recordings.load(recording)
    world, report = (
        recording.world(where if isinstance(where, maps.World) else recording.find_map(where)),
        Report(),
    )
    if isinstance(recording, TraceRecording):
        _check_traces(recording, world, report)
    else:
        _check_movement(recording, world, model or recording.own_model(), report, progress)
    if not report.checked:
        raise BadInput(f"{recording.path}: it holds no results to compare")
    return report


def play(source: StrPath, runs: Runs, world: maps.World, model: Model) -> tuple[Array, Array]:
    """The frames and details of some runs."""
    try:
        return model.record(world, runs.start, runs.commands, details=True, **runs.settings)
    except BadInput:  # a module's fault names the module
        raise
    except (TypeError, ValueError) as error:
        raise BadInput(f"{source}: {error}") from None


def _check_traces(recording: TraceRecording, world: maps.World, report: Report) -> None:
    hits = world.trace(*recording.queries)
    report.add("traces", recording.results, fields(hits), hits.shape)
    found = world.contents(recording.points)
    report.add("points", {"point_contents": recording.point_contents}, {"point_contents": found}, found.shape)


def _check_movement(
    recording: MovementRecording, world: maps.World, model: Model, report: Report, progress: Progress
) -> None:
    sets = {label: runs for label, runs in recording.sets.items() if runs.results}
    for label, runs in sets.items():
        step = _FRAMES_AT_ONCE // (runs.commands.shape[1] + 1) + 1
        for first in range(0, len(runs.start), step):
            part = runs.part(slice(first, first + step))
            frames, details = play(recording.path, part, world, model)
            report.add(label, part.results, fields(frames) | fields(details), frames.shape, first)
            progress(report.checked, sum(each.commands.size for each in sets.values()))
