"""What several kinds of recording hold: a map, commands and states."""

import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from verimove import maps
from verimove.arguments import Array
from verimove.errors import BadInput
from verimove.io import Arrays, StrPath
from verimove.maps import course
from verimove.movement import COMMAND, PLAYER_STATE, Model, Quake3
from verimove.recordings.compare import fields, held

VERSION = 1
MAX_STATES = 5_000_000  # in one set, with the starts; so many fit in the limit on bytes
FRAMES_AT_ONCE = 1 << 14  # that are held as whole states
WORDS = PLAYER_STATE.itemsize // 4
MAIN_SET = "long"  # the name of the set whose arrays have no prefix
USUAL_SETTINGS = (*Quake3.default_settings, "physics")
QUERY = np.dtype([*((name, "<f4", 3) for name in ("start", "end", "mins", "maxs")), ("mask", "<i4")])
TRACE_RESULT = ("allsolid", "startsolid", "fraction", "endpos", "normal", "dist", "surface_flags", "contents")
BUILT_IN = ("arena", "course")  # the maps that need no file
_UNNAMED = "a map"
_SHADER_LISTS = {"slick_shaders": maps.SURF_SLICK, "ladder_shaders": maps.SURF_LADDER}


ALL = slice(None)
Frames = tuple[slice | Array, slice | Array]  # an index of runs and frames, as NumPy reads it


@dataclass(repr=False, eq=False)
class Runs:
    """One set of a movement recording: R runs of F frames.

    A table makes these arrays only when they are asked for. The methods make only what they return.
    """

    start: Array
    commands: Array
    settings: dict[str, Any]
    results: dict[str, Array]  # whichever fields of PLAYER_STATE and DETAILS the file has, masked in any gaps
    extents: Array | None = None

    __copy__ = copy.deepcopy

    def __repr__(self) -> str:
        return "<{:,} runs of {:,} frames>".format(*self.shape)

    @property
    def shape(self) -> tuple[int, int]:
        """R and F."""
        runs, frames = self.commands.shape
        return runs, frames

    def numbering(self) -> Array:
        """For each run its number, that of its first frame, and how many frames are its own."""
        if self.extents is not None:
            return self.extents
        runs, frames = self.shape
        return np.column_stack([np.arange(runs), np.zeros(runs, int), np.full(runs, frames)])

    def lengths(self) -> Array:
        """For each run, the count of frames past which it has no results."""
        return np.full(*self.shape)

    def held(self) -> list[str]:
        """The results that it holds: whole fields, or the parts that it has of one."""
        return list(held(self.results, 2))

    def has_gaps(self) -> bool:
        """Whether any result is masked."""
        return any(map(np.ma.isMaskedArray, self.results.values()))

    def part(self, runs: slice | Array) -> "Runs":
        """Only those runs."""
        at = runs, ALL
        return Runs(
            self.start_of(runs),
            self.commands_at(at),
            self.settings_of(runs),
            self.results_at(at),
            self.numbering()[runs],
        )

    def start_of(self, runs: slice | Array) -> Array:
        """`start[runs]`."""
        return self.start[runs]

    def settings_of(self, runs: slice | Array) -> dict[str, Any]:
        """Each of the `settings`, for those runs."""
        return {name: each[runs] for name, each in self.settings.items()}

    def commands_at(self, at: Frames) -> Array:
        """`commands[at]`."""
        return self.commands[at]

    def results_at(self, at: Frames) -> dict[str, Array]:
        """Each of the `results`, at those frames."""
        return {name: each[at] for name, each in self.results.items()}

    def numbers_at(self, at: Frames) -> dict[str, Array]:
        """The same for comparing: a field may come as its numbers, by their flat names."""
        return self.results_at(at)


@dataclass(frozen=True)
class Recording:
    path: Path
    map: str
    sha256: str
    flagged_shaders: Array
    shader_flags: Array
    solids: list[maps.Solid]

    __copy__ = copy.deepcopy

    def find_map(self, where: StrPath | None, name: str | None = None) -> maps.World:
        """The recording's map, found by its hash in a file or folder. With none, it may be built in.

        A log that gives no hash is taken to be of the map there, or of the one that it names.
        """
        if where is None:
            found = next(filter(self._may_be, map(built_in_map, BUILT_IN)), None)
        elif name or self.sha256:
            found = maps.load(where, name) if name else maps.find(where, self.sha256, self.map)
        else:
            found = maps.load(
                where, self.map if self.map != _UNNAMED and len(maps.names(where)) > 1 else None
            )
        if found is None:
            raise self._elsewhere(
                f"and {where} has no map with that hash" if where else "so give that map's file"
            )
        return found

    def world(self, found: maps.World) -> maps.World:
        """The recording's map, with the surface flags and solids that it was recorded with."""
        if self.sha256 not in ("", found.sha256):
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

    def require_results(self, checked: int) -> None:
        if not checked:
            raise BadInput(f"{self.path}: it holds no results to compare")

    def _may_be(self, world: maps.World) -> bool:
        return world.sha256 == self.sha256 if self.sha256 else self.map in (world.name, _UNNAMED)

    def _elsewhere(self, advice: str) -> BadInput:
        known_as = f" (SHA-256 {self.sha256[:12]}...)" if self.sha256 else ""
        return BadInput(f"{self.path}: it was recorded on {self.map}{known_as}, {advice}")


def built_in_map(name: str) -> maps.World:
    """The map of that name in BUILT_IN."""
    return {"arena": maps.arena, "course": course}[name]()


def spans(count: int, each: int = 1) -> list[slice]:
    """Cut so many things, of `each` frames, into pieces of about FRAMES_AT_ONCE. There is at least one."""
    step = max(FRAMES_AT_ONCE // max(each, 1), 1)
    return [slice(first, min(first + step, count)) for first in range(0, count or 1, step)]


def check_length(runs: int, frames: int) -> None:
    if max(runs, 1) * (frames + 1) > MAX_STATES:
        raise BadInput(f"{runs:,} runs of {frames:,} frames are past the limit of {MAX_STATES:,} states")


def at_rest(model: Model) -> Array:
    """One new player at the origin, without the flags and the timer of its first moments."""
    state = model.spawn(maps.arena(), origin=(0, 0, 0))
    state["pm_flags"] = state["pm_time"] = 0
    return state


def read_world(path: Path, arrays: Arrays) -> tuple[Path, str, str, Array, Array, list[maps.Solid]]:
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
    return path, arrays.text("map", _UNNAMED), arrays.text("bsp_sha256", "").lower(), shaders, flags, solids


def world_arrays(world: maps.World) -> dict[str, Any]:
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


def take_fields(
    arrays: Arrays, prefix: str, record: np.dtype[Any], names: Any, *shape: int
) -> dict[str, Array]:
    return {
        name: arrays.take(prefix + name, record[name].base, *shape, *record[name].shape) for name in names
    }


def as_states(words: Array) -> Array:
    return np.ascontiguousarray(words).view(PLAYER_STATE)[..., 0]


def read_commands(arrays: Arrays, prefix: str, *shape: int) -> Array:
    commands = np.zeros(shape, COMMAND)
    for name, values in take_fields(arrays, f"{prefix}cmd_", COMMAND, COMMAND.names, *shape).items():
        commands[name] = values
    return commands


def command_arrays(commands: Array) -> dict[str, Array]:
    return {f"cmd_{name}": values for name, values in fields(commands).items()}
