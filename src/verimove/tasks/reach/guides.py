"""The guides of sweeps: straight at the goal, along the atlas's shortest ways, or beside a known route."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from verimove.arguments import Array
from verimove.tasks.places import GOAL_RADIUS
from verimove.tasks.reach.atlas import INSTANT, Atlas
from verimove.tasks.reach.records import NEVER, Footprint, Guide, Signpost


class Field:
    """The time from each cell to the goal, over the strides that have been made so far."""

    def __init__(self, atlas: Atlas, goal: Array, ends: list[int]) -> None:
        """`ends` are cells from which the goal was reached, beside those that lie in it."""
        links = atlas.links
        count = len(atlas.cells)
        self._points = np.vstack([atlas.cells["point"], goal])
        self._pace = atlas.pace
        gaps = np.linalg.norm(self._points[:-1] - goal, axis=1)
        last = np.union1d(np.flatnonzero(gaps <= GOAL_RADIUS), np.array(ends, int))
        sources = links["key"] >> 32
        targets = links["key"] & 0xFFFFFFFF
        seconds = np.concatenate([links["seconds"], gaps[last] / atlas.pace + INSTANT])
        pairs = np.concatenate([targets, np.full(len(last), count)]), np.concatenate([sources, last])
        backwards = csr_array((seconds, np.array(pairs, np.int32)), (count + 1, count + 1))
        self._seconds, following = dijkstra(backwards, indices=count, return_predecessors=True)
        self._next = np.where(following < 0, np.arange(count + 1), following)
        leaps = sources[links["leaps"] & (self._next[sources] == targets)]
        self._next[leaps] = leaps  # nobody should head for the far side of a teleporter

    def signposts(self, doublings: int) -> Array:
        """Each points 2 ** doublings strides down the shortest way."""
        ahead = self._next
        for _ in range(doublings):
            ahead = ahead[ahead]
        posts = np.zeros(len(ahead) - 1, Signpost.dtype)
        posts["target"] = self._points[ahead[:-1]]
        way = np.linalg.norm((posts["target"] - self._points[:-1]) * (1, 1, 0.5), axis=1)
        posts["rest"] = np.minimum(self._seconds[:-1] - way / self._pace, NEVER)
        return posts


class Guiding:
    """A `Guide`, and the arrays that it points to. The keywords are its weights."""

    def __init__(
        self,
        target: Array,
        signposts: Array | None = None,
        track: tuple[Array, Array] | None = None,
        **weights: Any,
    ) -> None:
        self.guide = guide = np.zeros(1, Guide.dtype)
        self._posts = np.array([(target, 0)], Signpost.dtype)
        if signposts is not None:
            self._posts = np.concatenate([self._posts, signposts])
        guide["signpost_count"] = len(self._posts) - 1
        guide["signposts"] = self._posts.ctypes.data + Signpost.dtype.itemsize
        self.on_track = track is not None
        if track is not None:
            states, actions = track
            self._steps = np.zeros(len(states), Footprint.dtype)
            self._steps["origin"], self._steps["velocity"] = states["origin"], states["velocity"]
            last = actions[-1:]  # a mark may be the last frame
            self._actions = np.concatenate([actions, last, last])
            guide["footprints"] = self._steps.ctypes.data
            guide["footprint_count"] = len(states)
            guide["actions"] = self._actions.ctypes.data
        for name, weight in weights.items():
            guide[name] = weight
