"""`ReachMap`: all the places that a search reached, and how soon, in memory and in a file."""

import copy
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from verimove.arguments import Array
from verimove.errors import BadInput, reading
from verimove.io import Arrays, StrPath, replacing
from verimove.layouts import ENTITY_NONE

if TYPE_CHECKING:
    from verimove.tasks.reach.problem import Problem

FORMAT_VERSION = 1
MAX_PLACES = 1 << 22


@dataclass(frozen=True, eq=False)
class ReachMap:
    """The result of `survey`: a row for each cell that a player stood in, and each that it passed through.

    `map` and `bsp_sha256` name the map. `start` (3,) is the player's first origin, and `cell` (3,) the size
    of a cell, in map units. For each cell, `msec` (N,) is the soonest time at which a player was there,
    `points` (N, 3) is its origin then, and `on_ground` (N,) says whether it stood.
    """

    map: str
    bsp_sha256: str
    start: Array
    cell: Array
    points: Array
    msec: Array
    on_ground: Array

    __copy__ = copy.deepcopy

    @classmethod
    def _of_cells(cls, problem: "Problem", niches: Array, cell: tuple[int, int, int]) -> "ReachMap":
        """From the niches of a survey, and its start, which is in none until a player stays there."""
        start = problem.start
        is_grounded = start["groundEntityNum"] != ENTITY_NONE
        in_first = (niches["origin"] // cell == start["origin"] // cell).all(1) & (
            niches["on_ground"] == is_grounded
        )
        order = np.flatnonzero(~in_first)[niches["frame"][~in_first].argsort(kind="stable")]
        return cls(
            problem.world.name,
            problem.world.sha256,
            start["origin"][0],
            np.array(cell, np.float32),
            np.concatenate([start["origin"], niches["origin"][order]]),
            np.append(0, niches["frame"][order] * problem.msec).astype(np.int32),
            np.append(is_grounded, niches["on_ground"][order]),
        )

    def _summary(self) -> dict[str, Any]:
        """What `verimove reach` reports, under the keys of its JSON."""
        furthest = np.where(self.on_ground, self.msec, -1).argmax()
        return {
            "start": self.start.tolist(),
            "cells": len(self.points),
            "cells_on_ground": int(self.on_ground.sum()),
            "furthest": self.points[furthest].tolist(),
            "furthest_msec": int(self.msec[furthest]),
        }

    def save(self, path: StrPath) -> None:
        """Write it to `path` as an .npz file. Raises `OSError` if that cannot be written."""
        with replacing(path) as stream:
            np.savez_compressed(stream, reach_version=FORMAT_VERSION, **vars(self))

    @classmethod
    def load(cls, path: StrPath) -> "ReachMap":
        """Read the file at `path`. Raises `BadInput` if it is missing, damaged, or of another kind."""
        with reading(path):
            arrays = Arrays.read(Path(path), "reach map")
            if (version := arrays.take("reach_version", int)) != FORMAT_VERSION:
                raise BadInput(f"its format's version is {version}, and this release reads {FORMAT_VERSION}")
            start = arrays.take("start", np.float32, 3)
            cell = arrays.take("cell", np.float32, 3)
            points = arrays.take("points", np.float32, None, 3)
            if not 0 < len(points) <= MAX_PLACES:
                raise BadInput(f"it has {len(points):,} places, not 1 to {MAX_PLACES:,}")
            msec = arrays.take("msec", np.int32, len(points))
            on_ground = arrays.take("on_ground", bool, len(points))
            finite = all(np.isfinite(each).all() for each in (start, cell, points))
            if not (finite and (cell > 0).all() and (msec >= 0).all()):
                raise BadInput("it is damaged: a place is not finite, or a size or a time is below zero")
            return cls(arrays.text("map"), arrays.text("bsp_sha256"), start, cell, points, msec, on_ground)
