"""Reading and writing recordings. docs/formats.md describes them."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from verimove import maps
from verimove.errors import BadInput, reading
from verimove.files import StrPath, replacing
from verimove.lowlevel.structs import Array
from verimove.movement import DETAILS, Model, Quake3
from verimove.movement.arguments import check_batch
from verimove.npz import Arrays
from verimove.verify.compare import fields
from verimove.verify.games import recording as games
from verimove.verify.recorded import (
    MAX_STATES,
    VERSION,
    WORDS,
    Recording,
    as_states,
    command_arrays,
    read_commands,
    read_world,
    take_fields,
    world_arrays,
)

TRACE_QUERY = ("start", "end", "mins", "maxs", "mask")
TRACE_RESULT = ("allsolid", "startsolid", "fraction", "endpos", "normal", "dist", "surface_flags", "contents")
_MAIN_SET = "long"  # the name of the set whose arrays have no prefix
_USUAL_SETTINGS = (*Quake3.default_settings, "physics")


@dataclass(frozen=True)
class Runs:
    """One set of a movement recording: R runs of F frames."""

    start: Array
    commands: Array
    settings: dict[str, Any]
    results: dict[str, Array]  # whichever fields of PLAYER_STATE and DETAILS the file has

    def part(self, runs: slice | Array) -> "Runs":
        settings, results = (
            {name: each[runs] for name, each in group.items()} for group in (self.settings, self.results)
        )
        return Runs(self.start[runs], self.commands[runs], settings, results)


@dataclass(frozen=True)
class MovementRecording(Recording):
    model: Quake3 | None  # None if it was made with a module
    qvm_sha256: str
    cvars: dict[str, float | str]
    sets: dict[str, Runs]

    def own_model(self) -> Quake3:
        if self.model is None:
            raise BadInput(
                f"{self.path}: it was recorded with a game module (SHA-256 {self.qvm_sha256[:12]}...), "
                "so give that module's file"
            )
        return self.model


@dataclass(frozen=True)
class TraceRecording(Recording):
    queries: list[Array]  # the arguments of World.trace
    results: dict[str, Array]
    points: Array
    point_contents: Array


AnyRecording = MovementRecording | TraceRecording | games.GameRecording


def load(path: StrPath) -> AnyRecording:
    with reading(path):
        arrays = Arrays.read(Path(path), "recording")
        if "format_version" in arrays and (version := arrays.take("format_version", np.int32)) > VERSION:
            raise BadInput(f"its format is version {version}, and this verimove reads up to {VERSION}")
        prefixes = sorted(name.removesuffix("ps0") for name in arrays if name.endswith("ps0"))
        if prefixes:
            sets = {prefix.rstrip("_") or _MAIN_SET: _read_runs(arrays, prefix) for prefix in prefixes}
            return MovementRecording(*read_world(Path(path), arrays), *_read_model(arrays), sets)
        if "start" in arrays:
            return TraceRecording(*read_world(Path(path), arrays), *_read_traces(arrays))
        if "calls" in arrays:
            return games.read(Path(path), arrays)
        raise BadInput("not a recording: it has none of ps0 (movement), start (traces) and calls (a game)")


def _read_model(arrays: Arrays) -> tuple[Quake3 | None, str, dict[str, float | str]]:
    keywords, cvars, module = (
        arrays.text("model", "{}"),
        arrays.text("cvars", "{}"),
        arrays.text("qvm_sha256", ""),
    )
    try:
        values = msgspec.json.decode(cvars, type=dict[str, float | str])
        return None if module else Quake3(**json.loads(keywords)), module.lower(), values
    except (TypeError, ValueError, RecursionError, OverflowError, msgspec.DecodeError) as error:
        raise BadInput(f"its model cannot be used: {error}") from None


def _check_length(runs: int, frames: int) -> None:
    if runs * (frames + 1) > MAX_STATES:
        raise BadInput(f"{runs:,} runs of {frames:,} frames are past the limit of {MAX_STATES:,} states")


def _read_runs(arrays: Arrays, prefix: str) -> Runs:
    start = as_states(arrays.take(f"{prefix}ps0", np.int32, None, WORDS))
    shape = arrays.take(f"{prefix}cmd_server_time", np.int32, len(start), None).shape
    _check_length(*shape)
    commands = read_commands(arrays, prefix, *shape)
    names = arrays.text("settings", " ".join(_USUAL_SETTINGS)).split()
    settings = {
        name: arrays.take(prefix + name, np.int32, len(start)) for name in names if prefix + name in arrays
    }
    results = {}
    if f"{prefix}ps" in arrays:
        results = fields(as_states(arrays.take(f"{prefix}ps", np.int32, *commands.shape, WORDS)))
    details = [name for name in DETAILS.names or () if prefix + name in arrays]
    return Runs(
        start, commands, settings, results | take_fields(arrays, prefix, DETAILS, details, *commands.shape)
    )


def _read_traces(arrays: Arrays) -> tuple[list[Array], dict[str, Array], Array, Array]:
    count = len(arrays.take("start", np.float32, None, 3))
    queries = [arrays.take(name, np.float32, count, 3) for name in TRACE_QUERY[:-1]]
    queries.append(arrays.take("mask", np.int32, count))
    points, contents = np.zeros((0, 3), np.float32), np.zeros(0, np.int32)
    if "point" in arrays:
        points = arrays.take("point", np.float32, None, 3)
        contents = arrays.take("point_contents", np.int32, len(points))
    return queries, take_fields(arrays, "", maps.TRACE, TRACE_RESULT, count), points, contents


def save(
    path: StrPath, model: Model, world: maps.World, states: Array, commands: Array, **settings: Any
) -> None:
    """Play the commands, and write them with their results as a movement recording."""
    check_batch(states, commands)
    with reading(path):
        _check_length(*commands.shape)
    frames, details = model.record(world, states, commands, details=True, **settings)
    columns = dict(zip(model.default_settings, model.setting_columns(settings, len(states)), strict=False))
    arrays: dict[str, Any] = {
        "format_version": VERSION,
        **model.describe(),
        **world_arrays(world),
        "ps0": np.ascontiguousarray(states).view(np.int32).reshape(len(states), WORDS),
        "label": np.full(len(states), "verimove"),
        **{name: np.resize(column, len(states)) for name, column in columns.items()},
        "settings": " ".join(columns),
        **command_arrays(commands),
        "ps": frames.view(np.int32).reshape(*frames.shape, WORDS),
        "viewheight": frames["viewheight"],
        **fields(details),
    }
    with replacing(path) as stream:
        np.savez_compressed(stream, **arrays)
