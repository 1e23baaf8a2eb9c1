"""Many convex polygons as two arrays, to be cut all at once."""

from typing import NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.geometry.facets import dots


class Polygons(NamedTuple):
    """A row for each corner, in order round each polygon. `side` is the number of its polygon."""

    side: Array
    point: Array

    def only(self, chosen: Array) -> "Polygons":
        return Polygons(self.side[chosen], self.point[chosen])

    def starts(self) -> Array:
        return np.flatnonzero(np.diff(self.side, prepend=-1))

    def following(self) -> Array:
        following = np.arange(1, len(self.side) + 1)
        starts = self.starts()
        following[starts - 1] = np.roll(starts, 1)
        return following

    def clipped(self, normal: Array, dist: Array, slack: Array | float) -> "Polygons":
        """What lies behind a plane, which is given for each corner. A cut square to an axis is exact."""
        height = dots(self.point, normal) - dist
        height[abs(height) <= slack] = 0
        following = self.following()
        crosses = height * height[following] < 0
        a = np.flatnonzero(crosses)
        b = following[crosses]
        share = height[a] / (height[a] - height[b])
        cuts = self.point[a] + share[:, None] * (self.point[b] - self.point[a])
        axial = (normal[a] != 0) & (np.count_nonzero(normal[a], 1) == 1)[:, None]
        copies = (height <= 0).astype(int) + crosses
        result = Polygons(self.side.repeat(copies), self.point.repeat(copies, 0))
        result.point[copies.cumsum()[a] - 1] = np.where(axial, normal[a] * dist[a, None], cuts)
        return result
