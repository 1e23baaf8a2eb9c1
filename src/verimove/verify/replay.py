"""Replaying a recording, and comparing every bit."""

from collections.abc import Callable
from typing import Any

from verimove import maps
from verimove.errors import BadInput
from verimove.files import StrPath
from verimove.lowlevel.structs import Array
from verimove.movement import Model
from verimove.qvm import Module
from verimove.verify import recordings
from verimove.verify.compare import Report, fields
from verimove.verify.games.checking import check_game
from verimove.verify.games.recording import GameRecording
from verimove.verify.recordings import AnyRecording, MovementRecording, Runs, TraceRecording
from verimove.verify.switches import with_switches

Progress = Callable[[int, int], object]  # told how much is done, of how much
_FRAMES_AT_ONCE = 1 << 16


def check(
    recording: StrPath | AnyRecording,
    where: StrPath | maps.World | None = None,
    *,
    model: Model | None = None,
    module: StrPath | Module | None = None,
    progress: Progress = lambda done, total: None,
    **game: Any,
) -> Report:
    """Replay a recording on its map, which is looked for in `where`.

    `model` replaces a movement recording's own. A game needs its `module`, and takes the keywords of
    `GameRecording.setup`: `files`, `cvars`, `engine` and `any_module`.
    """
    if not isinstance(recording, AnyRecording):
        recording = recordings.load(recording)
    if model if isinstance(recording, GameRecording) else module or game:
        raise TypeError(
            "a game's recording takes a module and its keywords, and a movement recording a model"
        )
    world = recording.world(where if isinstance(where, maps.World) else recording.find_map(where))
    if isinstance(recording, GameRecording):
        return check_game(recording, recording.setup(world, module, **game), progress)
    report = Report()
    if isinstance(recording, TraceRecording):
        _check_traces(recording, world, report)
    else:
        _check_movement(recording, world, model or recording.own_model(), report, progress)
    recording.require_results(report.checked)
    return report


def play(source: StrPath, runs: Runs, world: maps.World, model: Model) -> tuple[Array, Array]:
    """The frames and details of some runs."""
    try:
        model = with_switches(model, runs.settings)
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
            earlier = report.first_mismatch
            report.add(label, part.results, fields(frames) | fields(details), frames.shape)
            if (found := report.first_mismatch) and not earlier:  # in the file's own numbers
                found.run, found.frame = (part.numbering()[found.run, :2] + [0, found.frame]).tolist()
            progress(report.checked, sum(each.commands.size for each in sets.values()))
