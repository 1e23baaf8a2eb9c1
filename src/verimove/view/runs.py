"""A movement recording: its runs, and where a port's or a log's part from verimove's."""

import contextlib
from collections.abc import Iterator, Mapping

import numpy as np

from verimove import maps
from verimove.errors import BadInput
from verimove.lowlevel.structs import Array
from verimove.movement import COMMAND, DETAILS, PLAYER_STATE, Model
from verimove.verify.compare import fields
from verimove.verify.recorded import MAIN_SET, Runs
from verimove.verify.recordings import MovementRecording
from verimove.verify.replay import play
from verimove.view import disputes, level, players
from verimove.view.disputes import MOST_TAKES
from verimove.view.stage import RIGHT, WRONG, Stage, Take, Track

MOST_FRAMES = 500_000
_CARRIED, _MSEC = 125, 8  # frames that follow a saved case, and their length
_CARRIED_ON = "After the case: verimove carries both on, with the keys held."


def stage(
    recorded: MovementRecording, world: maps.World, model: Model | None, run: str | None = None
) -> Stage:
    """Without a model, the file's results are shown as they are."""
    chosen, tracks, takes, left = list(_chosen(recorded, run)), list[Track](), list[Take](), MOST_FRAMES
    notices = []
    for name, runs, row in chosen[:MOST_TAKES]:
        length = int(runs.numbering()[row, 2].clip(0, runs.commands.shape[1]))
        if length > left and takes:
            break
        if length > left:
            notices.append(f"only the first {left:,} of the {length:,} frames of {name} are shown")
        one = _trimmed(runs.part(slice(row, row + 1)), min(length, left))
        take, own = _take(name, one, recorded, world, model, len(tracks))
        takes.append(take)
        tracks += own
        left -= one.commands.size
    if len(takes) < len(chosen):
        notices.append(f"only the first {len(takes):,} of {len(chosen):,} runs are shown; --run picks any")
    title = f"{recorded.path.name} on {world.name}"
    return Stage(title, level.layers(world), takes, tracks, players.scale(tracks), notices=notices)


def _chosen(recorded: MovementRecording, wanted: str | None) -> Iterator[tuple[str, Runs, int]]:
    """Runs are numbered as `check` numbers them."""
    found = False
    for label, runs in recorded.sets.items():
        for row, number in enumerate(runs.numbering()[:, 0].tolist()):
            name = str(number) if label == MAIN_SET else f"{label}:{number}"
            if wanted is None or wanted.strip().lower() in (name, f"{label}:{number}"):
                found = True
                yield f"run {name}", runs, row
    if not found:
        held = ", ".join(f"{len(runs.start):,} in the set {label}" for label, runs in recorded.sets.items())
        raise BadInput(f"{recorded.path}: it has no run{f' {wanted}' if wanted else 's'}, but {held}")


def _trimmed(run: Runs, length: int) -> Runs:
    results = {name: each[:, :length] for name, each in run.results.items()}
    return Runs(run.start, run.commands[:, :length].copy(), run.settings, results, run.extents)


def _take(
    name: str, run: Runs, recorded: MovementRecording, world: maps.World, model: Model | None, first: int
) -> tuple[Take, list[Track]]:
    ours, theirs = _sides(run, recorded, world, model)
    at, differences = disputes.first(ours, theirs)
    states = [
        np.concatenate([run.start, _states(each)]) for each in ([ours] if at is None else [ours, theirs])
    ]
    commands, captions = np.concatenate([np.zeros(1, COMMAND), run.commands[0]]), {}
    commands["server_time"][0] = run.start["commandTime"][0]
    if recorded.port_answer and at is not None and model:
        with contextlib.suppress(BadInput):  # a port's state may be one that a module faults on
            more, states = _carried_on(recorded, run, states, world, model)
            captions, commands = {len(commands): _CARRIED_ON}, np.concatenate([commands, more])
    times, number = players.seconds(commands["server_time"]), int(run.numbering()[0, 1])
    other = "the port" if recorded.port_answer else "the file"
    looks = [(name, None)] if at is None else [("verimove", RIGHT), (other, WRONG)]
    tracks = [
        players.track(label, world, {key: each[key].copy() for key in players.SHOWN}, commands, times, colour)
        for (label, colour), each in zip(looks, states, strict=True)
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


def _sides(
    run: Runs, recorded: MovementRecording, world: maps.World, model: Model | None
) -> tuple[dict[str, Array], dict[str, Array]]:
    """The right results, and the port's or the file's."""
    held = {field: each[0] for field, each in run.results.items()}
    if recorded.port_answer or model is None:
        return _as_recorded(recorded, held), disputes.answered(recorded, held)
    frames, details = play(recorded.path, run, world, model)
    ours = fields(frames[0]) | fields(details[0])
    return ours, disputes.filled(held, ours)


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
    recorded: MovementRecording, run: Runs, states: list[Array], world: maps.World, model: Model
) -> tuple[Array, list[Array]]:
    """More commands, and the longer runs. One frame alone would show nothing of what a mistake leads to."""
    commands = run.commands[:, -1:].repeat(_CARRIED, 1)
    commands["server_time"] += _MSEC * np.arange(1, _CARRIED + 1, dtype=np.int32)
    more = (
        play(recorded.path, Runs(each[-1:], commands, run.settings, {}), world, model)[0] for each in states
    )
    return commands[0], [np.concatenate([each, frames[0]]) for each, frames in zip(states, more, strict=True)]
