"""Saving the recovered commands as a movement recording."""

import numpy as np

from verimove.arguments import Array
from verimove.errors import BadInput
from verimove.io import StrPath
from verimove.movement import COMMAND
from verimove.recordings import MAX_STATES, movement_arrays, write_recording
from verimove.verify.demo.gaps import commands_of, same_movement
from verimove.verify.demo.level import Level

_GAPS_AT_ONCE = 64  # at first; each step that agrees doubles it
_MOST_PADDING = 8  # a run that is so many times as long as the mean is cut, since all are padded alike


def save_inputs(path: StrPath, level: Level) -> None:
    """Write a run for each stretch of gaps that the model replays exactly, from the state before it."""
    recovery = level.recovery
    stretches = _exact_stretches(level)
    if not stretches:
        raise BadInput(f"{level.demo.source}: movement alone explains no gap, so there are no inputs to save")
    longest = _MOST_PADDING * sum(map(len, stretches)) // len(stretches)
    pieces = [each[at : at + longest] for each in stretches for at in range(0, len(each), longest)]
    runs = [commands_of(recovery.gaps[each]) for each in pieces]
    lengths = np.array(list(map(len, runs)))
    if len(runs) * (lengths.max() + 1) > MAX_STATES:
        raise BadInput(f"{path}: the inputs are past a recording's limit of {MAX_STATES:,} states")
    commands = np.zeros((len(runs), lengths.max()), COMMAND)
    for row, run in zip(commands, runs, strict=True):
        row[:] = run[-1]  # a command that takes no time does nothing
        row[: len(run)] = run
    starts = _start_states(level, np.array([each[0] for each in pieces]))
    search = recovery.search
    arrays = movement_arrays(search.model, recovery.world, starts, commands, search.settings)
    extents = np.column_stack([np.arange(len(runs)), np.zeros(len(runs)), lengths]).astype(np.int32)
    write_recording(path, arrays | {"extents": extents})


def _start_states(level: Level, indexes: Array) -> Array:
    """The game sets the speed and the gravity before a command, so they are those after the gap."""
    starts = level.recovery.gaps["start"][indexes]
    states = level.states[starts]
    for name in ("speed", "gravity"):
        states[name] = level.states[name][starts + 1]
    return np.asarray(states)


def _exact_stretches(level: Level) -> list[Array]:
    """The indexes of the gaps, in the longest rows that replay from their first state with no reset."""
    recovery = level.recovery
    search = recovery.search
    explained = np.flatnonzero(level.is_explained)
    stretches = []
    at = 0
    while at < len(explained):
        state = _start_states(level, explained[at : at + 1])
        end = at
        count = _GAPS_AT_ONCE
        while end < len(explained):
            gaps = recovery.gaps[explained[end : end + count]]
            frames = search.model.record(recovery.world, state, commands_of(gaps)[None], **search.settings)
            reached = frames[0, gaps["best"]["count"].cumsum() - 1]
            is_same = same_movement(reached, level.states[gaps["start"] + 1], recovery.game_name)
            if not is_same.all():
                end += int(is_same.argmin())
                break
            state = reached[-1:]
            end += len(gaps)
            count *= 2
        if end > at:
            stretches.append(explained[at:end])
        at = max(end, at + 1)
    return stretches
