"""The tables of a map that the server needs besides its collision."""

import weakref

import numpy as np

from verimove.arguments import Array
from verimove.errors import BadInput, reading
from verimove.game.records import CUTS, MAX_AREAS, Leaf, Level, Model
from verimove.lowlevel.structs import allocate
from verimove.maps import World, bsp, entities

_TOKEN_BYTES = 1023
_levels: weakref.WeakKeyDictionary[World, tuple[Array, dict[str, Array]]] = weakref.WeakKeyDictionary()


def level_of(world: World) -> Array:
    """A `Level`, whose tables live as long as the world."""
    if world not in _levels:
        with reading(world.source):
            _levels[world] = _build(world)
    return _levels[world][0]


def _build(world: World) -> tuple[Array, dict[str, Array]]:
    level = allocate(Level, 1)
    source = world.bsp
    models = allocate(Model, len(source.models))
    models["mins"][:, :3], models["maxs"][:, :3] = source.models["mins"] - 1, source.models["maxs"] + 1
    models["root"] = world.tables.roots
    leaves = allocate(Leaf, len(source.leaves))
    leaves["cluster"], leaves["area"] = source.leaves["cluster"], source.leaves["area"]
    if (areas := int(leaves["area"].max()) + 1) > MAX_AREAS:
        raise BadInput(f"it has {areas:,} areas, past the game's limit of {MAX_AREAS}")
    sight = bsp.visibility(world.data)
    words = (token.encode("latin-1")[:_TOKEN_BYTES] + b"\0" for token in entities.tokens(world.entity_text))
    tokens = np.frombuffer(b"".join(words) + b"\0", np.uint8)

    tables = {"models": models, "leaves": leaves, "sight": sight, "tokens": tokens}
    for name, table in tables.items():
        level[name] = table.ctypes.data
    level["model_count"] = len(models)
    level["areas"] = areas
    level["token_bytes"] = len(tokens) - 1
    level["first_leaf"] = len(source.nodes)
    level["clusters"], level["row_bytes"] = sight.shape
    _cut_sectors(level["sectors"][0], models["mins"][0], models["maxs"][0])
    return level, tables


@np.errstate(all="ignore")  # a map may hold any floats
def _cut_sectors(sectors: Array, mins: Array, maxs: Array) -> None:
    """The engine halves the world's bounds, but a sector at their edge also holds all beyond it."""
    boxes = np.tile([mins, maxs], (len(sectors), 1, 1))
    sectors["lo"] = -np.inf
    sectors["hi"] = np.inf
    for number, (sector, (lo, hi)) in enumerate(zip(sectors[:CUTS], boxes, strict=False)):
        axis = sector["axis"] = 0 if hi[0] - lo[0] > hi[1] - lo[1] else 1
        cut = sector["cut"] = np.float32(0.5) * (hi[axis] + lo[axis])
        upper, lower = halves = [2 * number + 1, 2 * number + 2]
        boxes[halves], sectors["lo"][halves], sectors["hi"][halves] = (lo, hi), sector["lo"], sector["hi"]
        boxes[upper, 0, axis] = boxes[lower, 1, axis] = cut
        sectors["lo"][upper, axis] = np.maximum(sector["lo"][axis], cut)
        sectors["hi"][lower, axis] = np.minimum(sector["hi"][axis], cut)
