"""A loaded map, and the questions that it answers."""

import copy
import dataclasses
import functools
import hashlib
import operator
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from verimove.arguments import Array, flag
from verimove.errors import reading
from verimove.io import StrPath, replacing
from verimove.layouts import ENTITY_WORLD, MASK_PLAYERSOLID
from verimove.lowlevel.structs import T, allocate
from verimove.maps import bsp, entities, patches
from verimove.maps.arguments import broadcast, vectors, words
from verimove.maps.collision import batch, placed
from verimove.maps.collision.prepare import prepare
from verimove.maps.collision.tables import Placement

TRACE: np.dtype[np.void] = np.dtype((np.record, batch.Trace.dtype))
_NOWHERE = np.zeros(3, np.float32)
_IN_PLACE = allocate(Placement, 1).reshape(())  # the world model as it is


class Solid(NamedTuple):
    """An inline model that stands still in the world as an entity, such as a closed door."""

    entity: int
    model: int
    origin: ArrayLike = (0, 0, 0)
    angles: ArrayLike = (0, 0, 0)


class World:
    """A map's collision geometry and entities. It never changes, and any number of threads may share it."""

    def __init__(self, data: bytes, name: str, source: str | None = None) -> None:
        self.data = data
        self.name = name
        self.source = source or name
        self.solids: tuple[Solid, ...] = ()
        with reading(self.source):
            self.bsp = bsp.read(data)
            self.patches = patches.cut(self.bsp)
            self.tables = prepare(self.bsp, self.patches)
        self.placed_solids = allocate(Placement, 0)
        self._idle: dict[object, list[Any]] = defaultdict(list)

    def __repr__(self) -> str:
        return f"<World {self.name}: {len(self.bsp.brushes)} brushes, {len(self.patches.surface)} patches>"

    def __getstate__(self) -> dict[str, Any]:
        """Scratch space holds addresses, and a caller could change the two lists that are made on demand."""
        kept = {name: value for name, value in vars(self).items() if name not in ("entities", "spawn_points")}
        return kept | {"_idle": defaultdict(list)}

    @functools.cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.data).hexdigest()

    @property
    def entity_text(self) -> str:
        return self.bsp.entities.tobytes().partition(b"\0")[0].decode("latin-1")

    @functools.cached_property
    def entities(self) -> list[dict[str, str]]:
        with reading(self.source):
            return entities.parse(self.entity_text)

    @functools.cached_property
    def spawn_points(self) -> Array:
        """The `origin` and `angles` of each, in the map's order."""
        return entities.spawn_points(self.entities)

    @property
    def model_bounds(self) -> Array:
        """The mins and maxs of each model, as (n, 2, 3). Model 0 is the world."""
        return np.stack([self.bsp.models["mins"], self.bsp.models["maxs"]], 1)

    @property
    def added_surface_flags(self) -> Array:
        """For each shader, the flags that `with_surface_flags` gave it."""
        return np.asarray(self.bsp.shaders["surface_flags"] & ~bsp.read(self.data).shaders["surface_flags"])

    def save(self, path: StrPath) -> None:
        """Write the .bsp that this world was made from."""
        with replacing(path) as stream:
            stream.write(self.data)

    def with_surface_flags(self, shaders: ArrayLike, flags: ArrayLike) -> "World":
        """The same map with flags added to some shaders, such as SURF_SLICK. It keeps its hash."""
        numbers = words(shaders, "shaders")
        table = self.bsp.shaders.copy()
        if ((numbers < 0) | (numbers >= len(table))).any():
            raise ValueError(f"{self.name} has the shaders 0 to {len(table) - 1}, not {numbers}")
        np.bitwise_or.at(table["surface_flags"], numbers, words(flags, "flags"))
        changed = copy.copy(self)
        changed.bsp = dataclasses.replace(self.bsp, shaders=table)
        changed.tables = prepare(changed.bsp, self.patches)
        return changed

    def with_solids(self, solids: Iterable[Solid]) -> "World":
        """The same map with these inline models in it, for traces and movement to meet."""
        changed = copy.copy(self)
        changed.solids = tuple(solids)
        changed.placed_solids = allocate(Placement, len(changed.solids))
        for index, (entity, model, origin, angles) in enumerate(changed.solids):
            entity = operator.index(entity)
            model = operator.index(model)
            if not 0 <= entity < ENTITY_WORLD or entity in changed.placed_solids["entity"][:index]:
                raise ValueError(f"each solid needs its own entity, 0 to {ENTITY_WORLD - 1}; not {entity}")
            solid = self._place(model, vectors(origin, "origin"), vectors(angles, "angles"))
            if solid.ndim:
                raise ValueError("a solid has one model, one origin and one set of angles")
            solid["entity"] = entity
            placed.set_server_bounds(solid, self.model_bounds[model])
            changed.placed_solids[index] = solid
        return changed

    def trace(
        self,
        start: ArrayLike,
        end: ArrayLike,
        mins: ArrayLike = _NOWHERE,
        maxs: ArrayLike = _NOWHERE,
        mask: ArrayLike = MASK_PLAYERSOLID,
        *,
        capsule: bool = False,
        model: ArrayLike | None = None,
        origin: ArrayLike | None = None,
        angles: ArrayLike | None = None,
        nearby: bool = False,
    ) -> Any:
        """Move a box, or the capsule in it, from start to end, and report the first thing that it meets.

        The arguments broadcast. One query gives a record and many a record array, both of dtype TRACE.
        With `model`, only that inline model is traced, standing at `origin` and turned by `angles`.
        `nearby` changes no result: it is faster when each query is a short move close to the last.
        """
        if type(capsule) is not bool or type(nearby) is not bool:  # a lone query has no time to spare
            capsule = flag(capsule, "capsule")
            nearby = flag(nearby, "nearby")
        ends = [vectors(start, "start"), vectors(end, "end"), vectors(mins, "mins"), vectors(maxs, "maxs")]
        shape, rows, strides = broadcast(ends, [words(mask, "mask"), self._place(model, origin, angles)])
        results = np.zeros(shape, TRACE)
        scratch = self.borrow(Scratch)
        batch.trace_all.call(
            scratch.tracer, scratch.kept, results, results.size, *rows, strides, capsule, nearby
        )
        self.give_back(scratch)
        return results.view(np.recarray) if shape else results[()]

    def contents(
        self,
        points: ArrayLike,
        *,
        model: ArrayLike | None = None,
        origin: ArrayLike | None = None,
        angles: ArrayLike | None = None,
        nearby: bool = False,
    ) -> Any:
        """The content flags at each point, as int32. The keywords are those of `trace`."""
        nearby = nearby if type(nearby) is bool else flag(nearby, "nearby")
        places = vectors(points, "points")
        placements = self._place(model, origin, angles)
        shape, rows, strides = broadcast([places], [placements])
        results = np.empty(shape, np.int32)
        scratch = self.borrow(Scratch)
        batch.contents_all.call(scratch.tracer, scratch.kept, results, results.size, *rows, strides, nearby)
        self.give_back(scratch)
        return results[()]

    def borrow(self, kind: Callable[["World"], T], purpose: object = None) -> T:
        """Scratch space of this class for one call alone: some that was given back, or else new."""
        try:
            return self._idle[kind, purpose].pop()  # type: ignore[no-any-return]
        except IndexError:
            return kind(self)

    def give_back(self, scratch: object, purpose: object = None) -> None:
        self._idle[type(scratch), purpose].append(scratch)

    def _place(self, model: ArrayLike | None, origin: ArrayLike | None, angles: ArrayLike | None) -> Array:
        moved = origin is not None or angles is not None
        if model is None and not moved:
            return _IN_PLACE
        offsets = _NOWHERE if origin is None else vectors(origin, "origin")
        turns = _NOWHERE if angles is None else vectors(angles, "angles")
        shape, rows, strides = broadcast([offsets, turns], [words(0 if model is None else model, "model")])
        placements = np.empty(shape, Placement.dtype)
        roots = self.tables.roots
        if not placed.place_all.call(placements, placements.size, *rows, strides, roots, len(roots), moved):
            raise ValueError(f"{self.name} has the models 0 to {len(roots) - 1}, not {rows[-1]}")
        return placements


class Scratch:
    """What one thread needs to query a world."""

    def __init__(self, world: World) -> None:
        self.tracer, self._pointed_to = world.tables.tracer(world.placed_solids)
        self.kept = allocate(batch.Surroundings, 1)
