"""The tables of a map that the server needs besides its collision."""

import weakref

import numpy as np

from verimove.errors import BadInput, reading
from verimove.game.records import CUTS, MAX_AREAS, Leaf, Level, Model, Split
from verimove.lowlevel.structs import Array, allocate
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
    level, source = allocate(Level, 1), world.bsp
    models, splits = allocate(Model, len(source.models)), allocate(Split, len(source.nodes))
    models["mins"][:, :3], models["maxs"][:, :3] = source.models["mins"] - 1, source.models["maxs"] + 1
    models["root"] = world.tables.roots
    planes = source.planes[source.nodes["plane"]]
    splits["normal"], splits["dist"], splits["children"] = (
        planes["normal"],
        planes["dist"],
        source.nodes["children"],
    )
    splits["axis"] = np.where((planes["normal"] == 1).any(1), (planes["normal"] == 1).argmax(1), 3)
    leaves = allocate(Leaf, len(source.leaves))
    leaves["cluster"], leaves["area"] = source.leaves["cluster"], source.leaves["area"]
    if (areas := int(leaves["area"].max()) + 1) > MAX_AREAS:
        raise BadInput(f"it has {areas:,} areas, past the game's limit of {MAX_AREAS}")
    sight = bsp.visibility(world.data)
    words = (token.encode("latin-1")[:_TOKEN_BYTES] + b"\0" for token in entities.tokens(world.entity_text))
    tokens = np.frombuffer(b"".join(words) + b"\0", np.uint8)

    tables = {"models": models, "splits": splits, "leaves": leaves, "sight": sight, "tokens": tokens}
    for name, table in tables.items():
        level[name] = table.ctypes.data
    level["model_count"], level["areas"], level["token_bytes"] = len(models), areas, len(tokens) - 1
    level["clusters"], level["row_bytes"] = sight.shape
    boxes = [(models["mins"][0], models["maxs"][0])]
    with np.errstate(all="ignore"):
        for sector in range(CUTS):
            lo, hi = boxes[sector]
            axis = 0 if hi[0] - lo[0] > hi[1] - lo[1] else 1
            cut = np.float32(0.5) * (hi[axis] + lo[axis])
            level["axes"][0, sector], level["cuts"][0, sector] = axis, cut
            boxes += [
                (np.where(np.arange(4) == axis, cut, lo), hi),
                (lo, np.where(np.arange(4) == axis, cut, hi)),
            ]
    return level, tables
