"""Building a map's `Level`: its brush models, PVS, entity tokens and sector tree."""

import weakref

import numpy as np

from verimove.arguments import Array
from verimove.errors import BadInput, reading
from verimove.game.constants import INNER_SECTORS, MAX_AREAS
from verimove.game.state import BrushModel, LeafVisibility, Level
from verimove.lowlevel.bounds import address_of
from verimove.lowlevel.structs import allocate
from verimove.maps import World, bsp, entities

_LONGEST_TOKEN = 1023
_MODEL_MARGIN = 1  # by which CMod_LoadSubmodels grows each model's bounds
_levels: weakref.WeakKeyDictionary[World, tuple[Array, dict[str, Array]]] = weakref.WeakKeyDictionary()


def level_of(world: World) -> Array:
    """An array of one `Level`. It and the tables that it points to live as long as the world."""
    if world not in _levels:
        with reading(world.source):
            _levels[world] = _build(world)
    return _levels[world][0]


def _build(world: World) -> tuple[Array, dict[str, Array]]:
    source = world.bsp
    models = allocate(BrushModel, len(source.models))
    models["mins"][:, :3] = source.models["mins"] - _MODEL_MARGIN
    models["maxs"][:, :3] = source.models["maxs"] + _MODEL_MARGIN
    models["root"] = world._clip_map.roots
    leaves = allocate(LeafVisibility, len(source.leaves))
    leaves["cluster"] = source.leaves["cluster"]
    leaves["area"] = source.leaves["area"]
    area_count = int(leaves["area"].max()) + 1
    if area_count > MAX_AREAS:
        raise BadInput(f"it has {area_count:,} areas, past the game's limit of {MAX_AREAS}")
    pvs = bsp.visibility(world.data)
    words = (token.encode("latin-1")[:_LONGEST_TOKEN] + b"\0" for token in entities.tokens(world.entity_text))
    tokens = np.frombuffer(b"".join(words) + b"\0", np.uint8)

    level = allocate(Level, 1)
    tables = {"models": models, "leaves": leaves, "pvs": pvs, "tokens": tokens}
    for name, table in tables.items():
        level[name] = address_of(table)
    level["model_count"] = len(models)
    level["area_count"] = area_count
    level["token_bytes"] = len(tokens) - 1
    level["first_leaf"] = len(source.nodes)
    level["cluster_count"], level["pvs_row_bytes"] = pvs.shape
    _build_sector_tree(level["sectors"][0], models["mins"][0], models["maxs"][0])
    return level, tables


@np.errstate(all="ignore")  # a map may hold any floats
def _build_sector_tree(sectors: Array, world_mins: Array, world_maxs: Array) -> None:
    """SV_CreateworldSector. It halves the world's bounds, but a sector at their edge holds all beyond too."""
    mins = np.tile(world_mins, (len(sectors), 1))
    maxs = np.tile(world_maxs, (len(sectors), 1))
    sectors["lo"] = -np.inf
    sectors["hi"] = np.inf
    for parent in range(INNER_SECTORS):
        size = maxs[parent] - mins[parent]
        axis = 0 if size[0] > size[1] else 1
        split = np.float32(0.5) * (maxs[parent, axis] + mins[parent, axis])
        sectors["axis"][parent] = axis
        sectors["split"][parent] = split
        upper = 2 * parent + 1
        lower = 2 * parent + 2
        for table in (mins, maxs, sectors["lo"], sectors["hi"]):
            table[[upper, lower]] = table[parent]
        mins[upper, axis] = split
        maxs[lower, axis] = split
        sectors["lo"][upper, axis] = np.maximum(sectors["lo"][parent, axis], split)
        sectors["hi"][lower, axis] = np.minimum(sectors["hi"][parent, axis], split)
