"""Replaying a recording, and comparing every bit with what it recorded."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from verimove import maps
from verimove.arguments import Array, Progress
from verimove.errors import BadInput
from verimove.io import StrPath
from verimove.movement import Model
from verimove.recordings import games
from verimove.recordings.compare import Mismatch, Report, fields, flat_fields
from verimove.recordings.formats import AnyRecording, load
from verimove.recordings.recording import MovementRecording, Recording, TabularRecording, TraceRecording
from verimove.recordings.runs import CHUNK_FRAMES, Runs, chunk_slices

if TYPE_CHECKING:
    from verimove.qvm import Module

_MIN_BATCH_RUNS = 16  # so that the threads have runs to share


def check(
    recording: StrPath | AnyRecording,
    where: StrPath | maps.World | None = None,
    *,
    model: Model | None = None,
    module: "StrPath | Module | None" = None,
    progress: Progress = lambda done, total: None,
    **game: Any,
) -> Report:
    """Replay a recording, and compare every bit that it holds.

    `recording` is a file, or what `load` returned. `where` is its map, or a file or folder in which to find
    that by its hash; a built-in map needs none. `model` replaces a movement recording's own. A game needs its
    `module`, and takes the keywords of `GameRecording.setup`: `files`, `cvars`, `engine` and `any_module`.
    `progress` is called with the count of frames or calls that are done, and their total.

    Returns a `Report`. Raises BadInput if the recording cannot be read or played, holds no results, or its
    map or module is not found, and TypeError if a keyword is for another kind of recording.
    """
    if not isinstance(recording, Recording):
        recording = load(recording)
    misplaced = (module or game) if isinstance(recording, TabularRecording) else model
    if misplaced:
        raise TypeError(
            "a game's recording takes a module and its keywords, and a movement recording a model"
        )
    world = recording.world(where if isinstance(where, maps.World) else recording.find_map(where))
    if not isinstance(recording, TabularRecording):
        return games.check_game(recording, recording.setup(world, module, **game), progress)
    if isinstance(recording, TraceRecording):
        report = _check_traces(recording, world)
    else:
        model = model or recording.own_model()
        report = _check_runs(recording._played_by(model), world, model, progress)
    recording._require_results(report.checked)
    return report


def frames_to_replay(sets: Iterable[Runs]) -> int:
    """How many frames a replay of these sets computes."""
    return sum(int(runs.lengths().sum()) for runs in sets)


def replay_runs(source: StrPath, runs: Runs, world: maps.World, model: Model) -> tuple[Array, Array]:
    """Play whole runs, and return each frame's state and details. An error names the file `source`."""
    try:
        if runs.settings.keys() - model.default_settings.keys():
            from verimove.recordings.switches import with_switches  # it imports the bytecode's tools

            model = with_switches(model, runs.settings)
            if lacked := [name for name in runs.settings if name not in model.default_settings]:
                raise BadInput(
                    f"its runs set {', '.join(lacked)}, which the chosen movement lacks: "
                    f"that has only {', '.join(model.default_settings)}"
                )
        return model.record(world, runs.start, runs.commands, details=True, overflow=True, **runs.settings)
    except (TypeError, ValueError) as error:
        from verimove.qvm import Fault  # here, so that replaying the built-in movement imports no bytecode

        if isinstance(error, Fault):  # it names the module
            raise
        raise BadInput(f"{source}: {error}") from None


def replay_in_chunks(
    source: StrPath, runs: Runs, rows: slice | Array, length: int, world: maps.World, model: Model
) -> Iterator[tuple[slice, Array, Array]]:
    """Play the first `length` frames of some runs. Yields each chunk of frames, its states and details."""
    start = runs.start_of(rows)
    settings = runs.settings_of(rows)
    for chunk in chunk_slices(length, len(start)):
        commands = runs.commands_at((rows, chunk))
        states, details = replay_runs(source, Runs(start, commands, settings, {}), world, model)
        yield chunk, states, details
        if chunk.stop < length:
            start = states[:, -1].copy()


def _check_traces(recording: TraceRecording, world: maps.World) -> Report:
    report = Report()
    hits = world.trace(*recording.queries)
    report.add("traces", recording.results, fields(np.asarray(hits)), hits.shape)
    found = world.contents(recording.points)
    report.add("points", {"point_contents": recording.point_contents}, {"point_contents": found}, found.shape)
    return report


def _check_runs(recording: MovementRecording, world: maps.World, model: Model, progress: Progress) -> Report:
    report = Report()
    sets = {label: runs for label, runs in recording.sets.items() if runs.result_names()}
    total = frames_to_replay(sets.values())
    for label, runs in sets.items():
        firsts: dict[tuple[int, int], Mismatch] = {}  # each chunk's first mismatch, by its row and frame
        try:
            for rows, first_frame, part in _chunk_reports(recording.path, label, runs, world, model):
                report.checked += part.checked
                report.mismatches += part.mismatches
                if wrong := part.first_mismatch:
                    firsts[int(rows[wrong.run]), first_frame + (wrong.frame or 0)] = wrong
                progress(report.checked, total)
        except BadInput:
            _raise_for_first_bad_start(recording.path, runs, world, model)
            raise
        if firsts and not report.first_mismatch:
            row, frame = min(firsts)
            run_number, first_frame_number, _ = runs.numbering()[row].tolist()
            report.first_mismatch = firsts[row, frame]
            report.first_mismatch.run = run_number
            report.first_mismatch.frame = first_frame_number + frame
    return report


def _chunk_reports(
    source: StrPath, label: str, runs: Runs, world: maps.World, model: Model
) -> Iterator[tuple[Array, int, Report]]:
    """For each chunk of a set: its rows, its first frame and its report. Runs of one length go together."""
    lengths = runs.lengths()
    order = np.argsort(lengths, kind="stable")
    groups = np.unique(lengths[order], return_index=True, return_counts=True)
    for length, first, count in zip(*groups, strict=True):
        step = max(CHUNK_FRAMES // (length + 1), _MIN_BATCH_RUNS)
        for rows in np.split(order[first : first + count], range(step, count, step)):
            adjacent = rows[-1] - rows[0] < len(rows)  # then a slice takes them with no copy
            index = slice(rows[0], rows[-1] + 1) if adjacent else rows
            for chunk, states, details in replay_in_chunks(source, runs, index, int(length), world, model):
                got = fields(states) | fields(details) | flat_fields(states) | flat_fields(details)
                report = Report()
                report.add(label, runs.expected_at((index, chunk)), got, states.shape)
                yield rows, chunk.start, report


def _raise_for_first_bad_start(source: StrPath, runs: Runs, world: maps.World, model: Model) -> None:
    """Play each run's first frame in the file's order, so that an error counts the runs as the file does."""
    for rows in chunk_slices(runs.shape[0]):
        commands = runs.commands_at((rows, slice(1)))
        replay_runs(source, Runs(runs.start_of(rows), commands, runs.settings_of(rows), {}), world, model)
