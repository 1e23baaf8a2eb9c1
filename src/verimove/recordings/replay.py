"""Replaying a recording, and comparing every bit."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from verimove import maps
from verimove.arguments import Array, Progress
from verimove.errors import BadInput
from verimove.io import StrPath
from verimove.movement import Model
from verimove.recordings import formats, games
from verimove.recordings.compare import Mismatch, Report, fields, numbers
from verimove.recordings.formats import (
    AnyRecording,
    MovementRecording,
    Runs,
    TabularRecording,
    TraceRecording,
)
from verimove.recordings.recorded import FRAMES_AT_ONCE, Recording, spans

if TYPE_CHECKING:
    from verimove.qvm import Module

_RUNS_AT_ONCE = 16  # at least, for threads to share


def check(
    recording: StrPath | AnyRecording,
    where: StrPath | maps.World | None = None,
    *,
    model: Model | None = None,
    module: "StrPath | Module | None" = None,
    progress: Progress = lambda done, total: None,
    **game: Any,
) -> Report:
    """Replay a recording on its map, which is looked for in `where`.

    `model` replaces a movement recording's own. A game needs its `module`, and takes the keywords of
    `GameRecording.setup`: `files`, `cvars`, `engine` and `any_module`.
    """
    if not isinstance(recording, Recording):
        recording = formats.load(recording)
    if (module or game) if isinstance(recording, TabularRecording) else model:
        raise TypeError(
            "a game's recording takes a module and its keywords, and a movement recording a model"
        )
    world = recording.world(where if isinstance(where, maps.World) else recording.find_map(where))
    if not isinstance(recording, TabularRecording):
        return games.checking.check_game(recording, recording.setup(world, module, **game), progress)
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
        if runs.settings.keys() - model.default_settings.keys():
            from verimove.recordings.switches import with_switches  # only a module has switches

            model = with_switches(model, runs.settings)
        return model.record(world, runs.start, runs.commands, details=True, overflow=True, **runs.settings)
    except BadInput:  # a module's fault names the module
        raise
    except (TypeError, ValueError) as error:
        raise BadInput(f"{source}: {error}") from None


def stretches(
    source: StrPath, runs: Runs, rows: slice | Array, length: int, world: maps.World, model: Model
) -> Iterator[tuple[slice, Array, Array]]:
    """Play the first frames of some runs, a few at a time. Yield which those are, and their results."""
    start = runs.start_of(rows)
    settings = runs.settings_of(rows)
    for some in spans(length, len(start)):
        frames, details = play(
            source, Runs(start, runs.commands_at((rows, some)), settings, {}), world, model
        )
        yield some, frames, details
        start = frames[:, -1].copy() if some.stop < length else start


def _check_traces(recording: TraceRecording, world: maps.World, report: Report) -> None:
    hits = world.trace(*recording.queries)
    report.add("traces", recording.results, fields(hits), hits.shape)
    found = world.contents(recording.points)
    report.add("points", {"point_contents": recording.point_contents}, {"point_contents": found}, found.shape)


def _check_movement(
    recording: MovementRecording, world: maps.World, model: Model, report: Report, progress: Progress
) -> None:
    sets = {label: runs for label, runs in recording.sets.items() if runs.held()}
    total = sum(int(runs.lengths().sum()) for runs in sets.values())
    for label, runs in sets.items():
        found: dict[tuple[int, int], Mismatch] = {}  # each piece's first, by its row and frame
        try:
            for rows, first, part in _compared(recording.path, label, runs, world, model):
                report.checked += part.checked
                report.mismatches += part.mismatches
                if wrong := part.first_mismatch:
                    found[int(rows[wrong.run]), first + (wrong.frame or 0)] = wrong
                progress(report.checked, total)
        except BadInput:
            _start_in_order(recording.path, runs, world, model)
            raise
        if found and not report.first_mismatch:
            row, frame = min(found)
            report.first_mismatch = wrong = found[row, frame]
            wrong.run, wrong.frame = (
                runs.numbering()[row, :2] + [0, frame]
            ).tolist()  # the file's own numbers


def _compared(
    source: StrPath, label: str, runs: Runs, world: maps.World, model: Model
) -> Iterator[tuple[Array, int, Report]]:
    """For each piece of the set: its runs, its first frame and its report. Runs of one length go together."""
    lengths = runs.lengths()
    order = np.argsort(lengths, kind="stable")
    for length, first, count in zip(*np.unique(lengths[order], True, False, True), strict=True):
        step = max(FRAMES_AT_ONCE // (length + 1), _RUNS_AT_ONCE)
        for rows in np.split(order[first : first + count], range(step, count, step)):
            adjacent = rows[-1] - rows[0] < len(rows)  # then a slice takes them with no copy
            which = slice(rows[0], rows[-1] + 1) if adjacent else rows
            for some, frames, details in stretches(source, runs, which, int(length), world, model):
                got = fields(frames) | fields(details) | numbers(frames) | numbers(details)
                (part := Report()).add(label, runs.numbers_at((which, some)), got, frames.shape)
                yield rows, some.start, part


def _start_in_order(source: StrPath, runs: Runs, world: maps.World, model: Model) -> None:
    """Raise the error of the first run that cannot be played at all, since that counts the runs before it."""
    for some in spans(runs.shape[0]):
        firsts = Runs(runs.start_of(some), runs.commands_at((some, slice(1))), runs.settings_of(some), {})
        play(source, firsts, world, model)
