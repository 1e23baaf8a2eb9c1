"""How much of a scene to show."""

from typing import TYPE_CHECKING

import numpy as np

from verimove.arguments import Array
from verimove.scene import Facets

if TYPE_CHECKING:
    from verimove.space import Space

_ROOMY = 3  # an obstacle is shown whole if it is at most this many times as wide as all the rest


def extents(facets: Facets) -> tuple[Array, Array]:
    """The least and greatest corner of each facet."""
    firsts = facets.starts[:-1]
    reach = facets.radius[:, None]
    low, high = (each.reduceat(facets.vertices, firsts) for each in (np.minimum, np.maximum))
    return low - reach, high + reach


def in_view(space: "Space", points: Array) -> tuple[Array, Array]:
    """The corners of a box round these points, the scene's own box, and the obstacles that are near."""
    box = space.box
    every = np.vstack([points, *([box.min, box.max] if box else [])])
    if len(facets := space.facets):
        firsts = np.flatnonzero(np.diff(facets.owner, prepend=-1))
        lows, highs = extents(facets)
        low = np.minimum.reduceat(lows, firsts)
        high = np.maximum.reduceat(highs, firsts)
        room = _ROOMY * (np.nanmax(every, 0) - np.nanmin(every, 0)).max() if len(every) else np.inf
        middle = np.nanmean(every, 0) if len(every) else 0
        near = ((high - low).max(1) <= room) & (abs((low + high) / 2 - middle).max(1) <= room)
        every = np.vstack([every, low[near], high[near]])
    return (np.nanmin(every, 0), np.nanmax(every, 0)) if len(every) else (np.zeros(3), np.zeros(3))
