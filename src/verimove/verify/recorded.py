"""What several kinds of recording hold: a map, commands and states."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from verimove import maps
from verimove.errors import BadInput
from verimove.files import StrPath
from verimove.lowlevel.structs import Array
from verimove.movement import COMMAND, PLAYER_STATE
from verimove.npz import Arrays
from verimove.verify.compare import fields

VERSION = 1
MAX_STATES = 5_000_000  # in one set, with the starts; so many fit in the limit on bytes
WORDS = PLAYER_STATE.itemsize // 4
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

    def require_results(self, checked: int) -> None:
        if not checked:
            raise BadInput(f"{self.path}: it holds no results to compare")

    def _elsewhere(self, advice: str) -> BadInput:
        return BadInput(
            f"{self.path}: it was recorded on {self.map} (SHA-256 {self.sha256[:12]}...), {advice}"
        )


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
    return path, arrays.text("map", "a map"), arrays.text("bsp_sha256").lower(), shaders, flags, solids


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
