"""A map's floor plan, found by tracing down. It shows what collision sees, not what the game draws."""

import numpy as np
from matplotlib.colors import to_rgb

from verimove import maps
from verimove.arguments import Array

COLOURS = {"wall": "#3b3f45", "void": "#17181b", "liquid": "#7db8e8", "ice": "#c9f2ee"}
_PIXELS = 320
# greys
_LOWEST = 0.62
_HIGHEST = 0.97
_DEEP = 8192


def floor_plan(world: maps.World, lo: Array, hi: Array, height: float) -> tuple[Array, list[str]]:
    """An RGB image of the first surface below `height`, lighter where it is higher, and the COLOURS in it."""
    size = np.ceil(_PIXELS * (hi - lo) / (hi - lo).max()).astype(int)
    x, y = np.meshgrid(
        *(lo[axis] + (np.arange(size[axis]) + 0.5) * (hi - lo)[axis] / size[axis] for axis in (0, 1))
    )
    tops = np.stack([x, y, np.full_like(x, height)], -1)
    hits = world.trace(tops, tops - (0, 0, _DEEP), mask=maps.MASK_PLAYERSOLID | maps.MASK_WATER)
    pixel = np.full(3, (hi - lo).max() / _PIXELS / 2)  # a box finds curved walls, which have no inside
    walls = world.trace(tops, tops, -pixel, pixel).allsolid
    submerged = world.trace(tops, tops, mask=maps.MASK_WATER).allsolid
    kinds = {
        "void": hits.fraction == 1,
        "ice": hits.surface_flags & maps.SURF_SLICK != 0,
        "liquid": (hits.contents & maps.MASK_WATER != 0) | submerged,
        "wall": walls,
    }
    floors = hits.endpos[..., 2]
    seen = floors[~(kinds["void"] | kinds["wall"])]
    low, high = np.percentile(seen, [1, 99]) if len(seen) else (0, 0)
    grey = np.interp(floors, [min(low, high - 64), high], [_LOWEST, _HIGHEST])
    image = np.repeat(grey[..., None], 3, -1)
    for kind, where in kinds.items():
        image[where] = to_rgb(COLOURS[kind])
    return image, [kind for kind, where in kinds.items() if where.any()]
