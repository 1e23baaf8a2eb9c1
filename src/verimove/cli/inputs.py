"""What `move` is given to play, typed steps or a recording's runs, and what comes of it."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from verimove import maps, movement, verify
from verimove.arguments import Array
from verimove.errors import BadInput, reading
from verimove.io import check_writable, read_text
from verimove.recordings import AnyRecording, Runs, is_recording

_MAX_TEXT_BYTES = 16 << 20
_FILE_NAME = re.compile(r"\S*[^\d\s]\d*\.[a-zA-Z]{3,4}")


class Played(NamedTuple):
    """The states that a movement or a game passed through, and the function that saves its recording."""

    world: maps.World
    start: Array
    frames: Array
    details: Array | None
    save: Callable[[Path], object]


def movement_in(recorded: AnyRecording) -> verify.MovementRecording:
    """The recording, if it is of movement. Any other kind is refused with the cure."""
    if isinstance(recorded, verify.GameRecording):
        raise BadInput(f"{recorded.path}: it holds a whole game, so give --game")
    if isinstance(recorded, verify.TraceRecording):
        raise BadInput(f"{recorded.path}: it holds traces, not movement")
    return recorded


def recorded_runs(recorded: verify.MovementRecording, run: int | None) -> Runs:
    """The runs of the recording's first set that `--run` chooses."""
    runs = next(iter(recorded.sets.values()))
    if not all(runs.shape):
        raise BadInput(f"{recorded.path}: it holds no frames")
    return runs.part(chosen_runs(recorded, runs.shape[0], run))


def chosen_runs(recorded: AnyRecording, count: int, run: int | None) -> slice:
    """Run number `run` of the recording's `count`, or all of them."""
    if run is not None and run >= count:
        raise BadInput(f"{recorded.path}: it has the runs 0 to {count - 1}, not {run}")
    return slice(None) if run is None else slice(run, run + 1)


def typed_commands(inputs: str, model: movement.Model | None, start: Array, msec: int) -> Array:
    """The commands for `inputs`, which is typed steps or the name of a file of them."""
    if not (os.path.isfile(inputs) or _FILE_NAME.fullmatch(inputs)):  # noqa: PTH113 (Path raises on long text)
        with reading("the inputs"):
            return movement.script(inputs, start, msec, model=model)
    with reading(inputs):
        return movement.script(read_text(inputs, _MAX_TEXT_BYTES, "replace"), start, msec, model=model)


def check_recording_name(out: Path) -> None:
    """Refuses, before any work is done, an `--out` to which no recording could be saved."""
    if not is_recording(out):
        raise BadInput(f"{out}: a recording's name ends in .npz, .csv, .jsonl or .parquet")
    check_writable(out)
