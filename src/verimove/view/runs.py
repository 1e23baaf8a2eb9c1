"""A movement recording: its runs, and where a port's or a log's part from verimove's."""

import contextlib
import itertools
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from verimove import maps
from verimove.arguments import Array
from verimove.errors import BadInput
from verimove.movement import COMMAND, DETAILS, PLAYER_STATE, Model
from verimove.recordings import MAIN_SET, MovementRecording, Runs, fields, play, spans, stretches
from verimove.view import disputes, level, players
from verimove.view.disputes import MOST_TAKES
from verimove.view.stage import RIGHT, WRONG, Stage, Take, Track

MOST_FRAMES = 500_000
# frames that follow a saved case, and their length
_CARRIED = 125
_MSEC = 8
_CARRIED_ON = "After the case: verimove carries both on, with the keys held."


class _Run(NamedTuple):
    """The first frames of one run of a set."""

    runs: Runs
    row: slice
    length: int


def stage(
    recorded: MovementRecording, world: maps.World, model: Model | None, run: str | None = None
) -> Stage:
    """Without a model, the file's results are shown as they are."""
    tracks = list[Track]()
    takes = list[Take]()
    left = MOST_FRAMES
    notices = []
    chosen = _chosen(recorded, run)
    each_run = ((label, recorded.sets[label], int(row)) for label, rows in chosen.items() for row in rows)
    for label, runs, row in itertools.islice(each_run, MOST_TAKES):
        number, _, length = runs.numbering()[row].tolist()
        name = f"run {number}" if label == MAIN_SET else f"run {label}:{number}"
        length = min(max(length, 0), runs.shape[1])
        if length > left and takes:
            break
        if length > left:
            notices.append(f"only the first {left:,} of the {length:,} frames of {name} are shown")
        take, own = _take(
            name, _Run(runs, slice(row, row + 1), min(length, left)), recorded, world, model, len(tracks)
        )
        takes.append(take)
        tracks += own
        left -= min(length, left)
    if len(takes) < (count := sum(map(len, chosen.values()))):
        notices.append(f"only the first {len(takes):,} of {count:,} runs are shown; --run picks any")
    title = f"{recorded.path.name} on {world.name}"
    return Stage(title, level.layers(world), takes, tracks, players.scale(tracks), notices=notices)


def _chosen(recorded: MovementRecording, wanted: str | None) -> dict[str, Array]:
    """The rows to show of each set. Runs are numbered as `check` numbers them."""
    chosen = {label: np.arange(runs.shape[0]) for label, runs in recorded.sets.items()}
    if wanted is not None:
        text = wanted.strip().lower()
        label, colon, number = text.rpartition(":")
        runs = recorded.sets.get(label := label if colon else MAIN_SET)
        chosen = {label: np.flatnonzero(runs.numbering()[:, 0].astype("U11") == number)} if runs else {}
    if not any(map(len, chosen.values())):
        held = ", ".join(f"{runs.shape[0]:,} in the set {label}" for label, runs in recorded.sets.items())
        raise BadInput(f"{recorded.path}: it has no run{f' {wanted}' if wanted else 's'}, but {held}")
    return chosen


def _take(
    name: str, run: _Run, recorded: MovementRecording, world: maps.World, model: Model | None, first: int
) -> tuple[Take, list[Track]]:
    start = run.runs.start_of(run.row)
    shown = [[_shown(start)], [_shown(start)]]
    ends = []
    at = None
    differences = disputes.Differences()
    for some, *sides in _sides(run, recorded, world, model):
        if at is None:
            at, differences = disputes.first(*sides)
            at = None if at is None else some.start + at
        for pieces, side in zip(shown, sides, strict=True):
            pieces.append(shown[0][-1] if at is None and pieces is shown[1] else _shown(side))
        ends = [_states({field: each[-1:] for field, each in side.items()}) for side in sides]
    commands = np.concatenate([np.zeros(1, COMMAND), run.runs.commands_at((run.row, slice(run.length)))[0]])
    commands["server_time"][0] = start["commandTime"][0]
    captions = {}
    if recorded.port_answer and at is not None and model:
        with contextlib.suppress(BadInput):  # a port's state may be one that a module faults on
            more, later = _carried_on(recorded, run, commands[-1:], ends, world, model)
            captions = {len(commands): _CARRIED_ON}
            commands = np.concatenate([commands, more])
            shown = [[*pieces, _shown(frames)] for pieces, frames in zip(shown, later, strict=True)]
    times = players.seconds(commands["server_time"])
    number = int(run.runs.numbering()[run.row][0, 1])
    other = "the port" if recorded.port_answer else "the file"
    looks = [(name, None)] if at is None else [("verimove", RIGHT), (other, WRONG)]
    tracks = [
        players.track(label, world, _joined(shown.pop(0)), commands, times, colour) for label, colour in looks
    ]
    take = Take(
        name,
        players.sight(np.vstack([each.places for each in tracks])),
        times,
        list(range(first, first + len(tracks))),
        np.append(-1, number + np.arange(len(times) - 1)),
        captions,
        [] if at is None else [f"They part in frame {number + at}.", *disputes.told(differences, other)],
        None if at is None else at + 1,
    )
    return take, tracks


def _shown(states: Array | Mapping[str, Array]) -> dict[str, Array]:
    return {field: states[field].copy() for field in players.SHOWN}


def _joined(pieces: list[dict[str, Array]]) -> dict[str, Array]:
    return {field: np.concatenate([each[field] for each in pieces]) for field in players.SHOWN}


def _sides(
    run: _Run, recorded: MovementRecording, world: maps.World, model: Model | None
) -> Iterator[tuple[slice, dict[str, Array], dict[str, Array]]]:
    """A few frames at a time: which they are, the right results, and the port's or the file's."""

    def held(frames: slice) -> dict[str, Array]:
        return {field: each[0] for field, each in run.runs.results_at((run.row, frames)).items()}

    if recorded.port_answer or model is None:
        for some in spans(run.length):
            right = _as_recorded(recorded, held(some))
            yield some, right, disputes.answered(recorded, right) if some.stop == run.length else right
        return
    for some, frames, details in stretches(recorded.path, run.runs, run.row, run.length, world, model):
        ours = fields(frames[0]) | fields(details[0])
        yield some, ours, disputes.filled(held(some), ours)


def _as_recorded(recorded: MovementRecording, held: dict[str, Array]) -> dict[str, Array]:
    if any(field not in held or np.ma.is_masked(held[field]) for field in players.SHOWN):
        if recorded.port_answer:
            raise BadInput(f"{recorded.path}: it has a port's answer, but not the right result")
        recorded.own_model()  # which says what is missing
    return {field: np.asarray(each) for field, each in held.items()}


def _states(results: Mapping[str, Array]) -> Array:
    states = np.zeros(len(results["origin"]), PLAYER_STATE)
    for field in results.keys() - set(DETAILS.names or ()):
        states[field] = results[field]
    return states


def _carried_on(
    recorded: MovementRecording, run: _Run, last: Array, states: list[Array], world: maps.World, model: Model
) -> tuple[Array, list[Array]]:
    """More commands, and the frames of each side. One frame would show nothing of what a mistake leads to."""
    commands = last.repeat(_CARRIED)[None]
    settings = run.runs.settings_of(run.row)
    commands["server_time"] += _MSEC * np.arange(1, _CARRIED + 1, dtype=np.int32)
    return commands[0], [
        play(recorded.path, Runs(each, commands, settings, {}), world, model)[0][0] for each in states
    ]
