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
from verimove.movement import COMMAND, DETAILS, PLAYER_STATE, Model, Quake3
from verimove.movement.arguments import check_batch, per_player
from verimove.npz import Arrays
from verimove.verify.compare import fields

VERSION = 1
MAX_STATES = 5_000_000  # in one set, with the starts; so many fit in the limit on bytes
WORDS = PLAYER_STATE.itemsize // 4
TRACE_QUERY = ("start", "end", "mins", "maxs", "mask")
TRACE_RESULT = ("allsolid", "startsolid", "fraction", "endpos", "normal", "dist", "surface_flags", "contents")
_MAIN_SET = "long"  # the name of the set whose arrays have no prefix
_USUAL_SETTINGS = (*Quake3.default_settings, "physics")
_SHADER_LISTS = {"slick_shaders": maps.SURF_SLICK, "ladder_shaders": maps.SURF_LADDER}


@dataclass(frozen=True)
class Recording:
    path: Path
    map: str
    sha256: str
    flagged_shaders: Array
    shader_flags: Array
    solids: list[maps.Solid]

    def find_map(self, where: StrPath | None, name: str | None = None) -> maps.World:
        """The recording's map, found by its hash in a file or folder. With none, it may be the arena."""
        if where is None:
            found = maps.arena() if maps.arena().sha256 == self.sha256 else None
        else:
            found = maps.load(where, name) if name else maps.find(where, self.sha256, self.map)
        if found is None:
            raise self._elsewhere(
                f"and {where} has no map with that hash" if where else "so give that map's file"
            )
        return found

    def world(self, found: maps.World) -> maps.World:
        """The recording's map, with the surface flags and solids that it was recorded with."""
        if found.sha256 != self.sha256:
            raise self._elsewhere(f"and {found.source} is another map")
        try:
            world = (
                found.with_surface_flags(self.flagged_shaders, self.shader_flags)
                if len(self.shader_flags)
                else found
            )
            return world.with_solids(self.solids) if self.solids else world
        except ValueError as error:
            raise BadInput(f"{self.path}: {error}") from None

    def _elsewhere(self, advice: str) -> BadInput:
        return BadInput(
            f"{self.path}: it was recorded on {self.map} (SHA-256 {self.sha256[:12]}...), {advice}"
        )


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
    cvars: dict[str, float]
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


def load(path: StrPath) -> MovementRecording | TraceRecording:
    with reading(path):
        arrays = Arrays.read(Path(path), "recording")
        if "format_version" in arrays and (version := arrays.take("format_version", np.int32)) > VERSION:
            raise BadInput(f"its format is version {version}, and this verimove reads up to {VERSION}")
        prefixes = sorted(name.removesuffix("ps0") for name in arrays if name.endswith("ps0"))
        if prefixes:
            sets = {prefix.rstrip("_") or _MAIN_SET: _read_runs(arrays, prefix) for prefix in prefixes}
            return MovementRecording(*_read_world(Path(path), arrays), *_read_model(arrays), sets)
        if "start" in arrays:
            return TraceRecording(*_read_world(Path(path), arrays), *_read_traces(arrays))
        raise BadInput("not a recording: it has neither ps0, as movement has, nor start, as traces have")


def _read_world(path: Path, arrays: Arrays) -> tuple[Path, str, str, Array, Array, list[maps.Solid]]:
    pairs = [np.zeros((0, 2), np.int32)]
    for name, flag in _SHADER_LISTS.items():
        if name in arrays:
            shaders = arrays.take(name, np.int32, None)
            pairs.append(np.column_stack([shaders, np.full_like(shaders, flag)]))
    if "shader_flags" in arrays:
        pairs.append(arrays.take("shader_flags", np.int32, None, 2))
    solids = []
    if "solids" in arrays:
        numbers = arrays.take("solids", np.int32, None, 2).tolist()
        places = arrays.take("solid_places", np.float32, len(numbers), 2, 3)
        solids = [maps.Solid(*pair, *place) for pair, place in zip(numbers, places, strict=True)]
    shaders, flags = np.concatenate(pairs).T
    return path, arrays.text("map", "a map"), arrays.text("bsp_sha256").lower(), shaders, flags, solids


def _read_model(arrays: Arrays) -> tuple[Quake3 | None, str, dict[str, float]]:
    keywords, cvars, module = (
        arrays.text("model", "{}"),
        arrays.text("cvars", "{}"),
        arrays.text("qvm_sha256", ""),
    )
    try:
        values = msgspec.json.decode(cvars, type=dict[str, float])
        return None if module else Quake3(**json.loads(keywords)), module.lower(), values
    except (TypeError, ValueError, RecursionError, OverflowError, msgspec.DecodeError) as error:
        raise BadInput(f"its model cannot be used: {error}") from None


def _take_fields(
    arrays: Arrays, prefix: str, record: np.dtype[Any], names: Any, *shape: int
) -> dict[str, Array]:
    return {
        name: arrays.take(prefix + name, record[name].base, *shape, *record[name].shape) for name in names
    }


def _as_states(words: Array) -> Array:
    return np.ascontiguousarray(words).view(PLAYER_STATE)[..., 0]


def _check_length(runs: int, frames: int) -> None:
    if runs * (frames + 1) > MAX_STATES:
        raise BadInput(f"{runs:,} runs of {frames:,} frames are past the limit of {MAX_STATES:,} states")


def _read_runs(arrays: Arrays, prefix: str) -> Runs:
    start = _as_states(arrays.take(f"{prefix}ps0", np.int32, None, WORDS))
    shape = arrays.take(f"{prefix}cmd_server_time", np.int32, len(start), None).shape
    _check_length(*shape)
    commands = np.zeros(shape, COMMAND)
    for name, values in _take_fields(
        arrays, f"{prefix}cmd_", COMMAND, COMMAND.names, *commands.shape
    ).items():
        commands[name] = values
    names = arrays.text("settings", " ".join(_USUAL_SETTINGS)).split()
    settings = {
        name: arrays.take(prefix + name, np.int32, len(start)) for name in names if prefix + name in arrays
    }
    results = {}
    if f"{prefix}ps" in arrays:
        results = fields(_as_states(arrays.take(f"{prefix}ps", np.int32, *commands.shape, WORDS)))
    details = [name for name in DETAILS.names or () if prefix + name in arrays]
    return Runs(
        start, commands, settings, results | _take_fields(arrays, prefix, DETAILS, details, *commands.shape)
    )


def _read_traces(arrays: Arrays) -> tuple[list[Array], dict[str, Array], Array, Array]:
    count = len(arrays.take("start", np.float32, None, 3))
    queries = [arrays.take(name, np.float32, count, 3) for name in TRACE_QUERY[:-1]]
    queries.append(arrays.take("mask", np.int32, count))
    points, contents = np.zeros((0, 3), np.float32), np.zeros(0, np.int32)
    if "point" in arrays:
        points = arrays.take("point", np.float32, None, 3)
        contents = arrays.take("point_contents", np.int32, len(points))
    return queries, _take_fields(arrays, "", maps.TRACE, TRACE_RESULT, count), points, contents


def save(
    path: StrPath, model: Model, world: maps.World, states: Array, commands: Array, **settings: Any
) -> None:
    """Play the commands, and write them with their results as a movement recording."""
    check_batch(states, commands)
    with reading(path):
        _check_length(*commands.shape)
    frames, details = model.record(world, states, commands, details=True, **settings)
    columns = dict(
        zip(model.default_settings, per_player(model.default_settings, settings, len(states)), strict=False)
    )
    arrays: dict[str, Any] = {
        "format_version": VERSION,
        **model.describe(),
        **_world_arrays(world),
        "ps0": np.ascontiguousarray(states).view(np.int32).reshape(len(states), WORDS),
        "label": np.full(len(states), "verimove"),
        **{name: np.resize(column, len(states)) for name, column in columns.items()},
        "settings": " ".join(columns),
        **{f"cmd_{name}": values for name, values in fields(commands).items()},
        "ps": frames.view(np.int32).reshape(*frames.shape, WORDS),
        "viewheight": frames["viewheight"],
        **fields(details),
    }
    with replacing(path) as stream:
        np.savez_compressed(stream, **arrays)


def _world_arrays(world: maps.World) -> dict[str, Any]:
    added = world.added_surface_flags
    others = np.flatnonzero(added & ~maps.SURF_SLICK)
    return {
        "map": world.name,
        "pk3": "",
        "bsp_sha256": world.sha256,
        "slick_shaders": np.flatnonzero(added & maps.SURF_SLICK).astype(np.int32),
        "shader_flags": np.column_stack([others, added[others]]).astype(np.int32),
        "solids": np.array([solid[:2] for solid in world.solids], np.int32).reshape(-1, 2),
        "solid_places": np.array([solid[2:] for solid in world.solids], np.float32).reshape(-1, 2, 3),
    }
