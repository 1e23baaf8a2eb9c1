"""`World`, a loaded map that answers traces and point contents, and the functions that load one."""

import copy
import dataclasses
import functools
import hashlib
import operator
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from verimove.arguments import Array, flag
from verimove.errors import BadInput, reading
from verimove.io import Finder, Found, StrPath, replacing
from verimove.layouts import ENTITY_WORLD, MASK_PLAYERSOLID
from verimove.lowlevel.structs import T, allocate
from verimove.maps import bsp, entities
from verimove.maps.checksum import block_checksum
from verimove.maps.collision.clip_map import ModelInstance
from verimove.maps.collision.entity_clip import link_solid
from verimove.maps.collision.entry_points import TRACE, BatchCache, contents_all, instantiate_all, trace_all
from verimove.maps.collision.prepare import build_clip_map
from verimove.maps.engines import DEFAULT_COLLISION, Collision, variant_of
from verimove.maps.patches.generate import load_patches
from verimove.maps.query_arguments import as_int32, as_vectors, broadcast

MAX_MAP_BYTES = 256 << 20
_ZERO = np.zeros(3, np.float32)
_WHOLE_WORLD = allocate(ModelInstance, 1).reshape(())  # model 0, where it is
_FINDER = Finder("map", "maps", ".bsp", MAX_MAP_BYTES, source_suffix=".map", source_cure=bsp.COMPILE_FIRST)


class TraceResult(Protocol):
    """The type of what `World.trace` returns: a NumPy record for one query, or a record array for a batch.

    Its dtype is TRACE, and `hit.fraction` and `hit["fraction"]` both work. Each field has the shape of the
    batch, and a vector has a last axis of 3. For one query, the other fields are NumPy scalars.

    - `fraction` is how far the move got, from 0 to 1, and `endpos` is where it stopped.
    - `normal` and `dist` give the plane that was hit.
    - `surface_flags` and `contents` are the SURF_* and CONTENTS_* flags of what was hit.
    - `startsolid` says that the move starts inside a brush, and `allsolid` that it also ends there.
    - `entity` is ENTITY_WORLD, the number of a `Solid`, or ENTITY_NONE if nothing was hit.
    """

    allsolid: NDArray[np.bool_]
    startsolid: NDArray[np.bool_]
    fraction: NDArray[np.float32]
    endpos: NDArray[np.float32]
    normal: NDArray[np.float32]
    dist: NDArray[np.float32]
    surface_flags: NDArray[np.int32]
    contents: NDArray[np.int32]
    entity: NDArray[np.int32]

    def __init__(self) -> None: ...  # it is only for annotations, so its reference shows no parameters
    def __getitem__(self, key: Any) -> Any: ...
    def __array__(self) -> NDArray[np.void]: ...
    def __getattr__(self, name: str) -> Any: ...  # all else that NumPy gives it


class Solid(NamedTuple):
    """An inline model that stands still in the world as an entity, such as a closed door.

    `entity` is the number that traces report, from 0 to 1,021, and `model` is k for the model `*k`. It stands
    at `origin`, rotated by `angles`: pitch, yaw and roll in degrees.
    """

    entity: int
    model: int
    origin: ArrayLike = (0, 0, 0)
    angles: ArrayLike = (0, 0, 0)


class World:
    """A map's collision geometry and entities. It never changes, and any number of threads may share it.

    `load`, `arena` and `Builder.build` make one. `data` is the bytes of a .bsp, `name` is the map's name, and
    `source` says where it came from in messages. `collision` is the engine whose bits every trace gives:
    "ioquake3" or "quake3e". BadInput is raised for another, or if the bytes are not a usable map.
    All four are kept as attributes. `bsp` has the map's lumps as arrays, and `solids` its `Solid`s.
    """

    def __init__(
        self, data: bytes, name: str, source: str | None = None, *, collision: Collision = DEFAULT_COLLISION
    ) -> None:
        self.data = data
        self.name = name
        self.source = source or name
        self.solids: tuple[Solid, ...] = ()
        with reading(self.source):
            self.bsp = bsp.read(data)
        self._prepare(collision)
        self._solid_instances = allocate(ModelInstance, 0)
        self._idle: dict[object, list[Any]] = defaultdict(list)  # scratch space that no call is using
        self._with_collision: dict[str, World] = {}

    def _prepare(self, collision: Collision) -> None:
        self.collision = collision
        self._variant = variant_of(collision)  # for which every kernel that traces here must be compiled
        with reading(self.source):
            self._patches = load_patches(self.bsp, self._variant)
            self._clip_map = build_clip_map(self.bsp, self._patches, self._variant)

    def __repr__(self) -> str:
        engine = "" if self.collision == DEFAULT_COLLISION else f", collision of {self.collision}"
        shapes = f"{len(self.bsp.brushes)} brushes, {len(self._patches.surface)} patches"
        return f"<World {self.name}: {shapes}{engine}>"

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the scratch space, which holds addresses, and the cached worlds and mutable lists."""
        kept = {name: value for name, value in vars(self).items() if name not in ("entities", "spawn_points")}
        return kept | {"_idle": defaultdict(list), "_with_collision": {}}

    @functools.cached_property
    def sha256(self) -> str:
        """The SHA-256 of `data` in hexadecimal, by which recordings name their map."""
        return hashlib.sha256(self.data).hexdigest()

    @functools.cached_property
    def checksum(self) -> int:
        """The engine's checksum of `data`, by which demos name their map, as a signed 32-bit integer.

        It is `Com_BlockChecksum`, which a server gives as `sv_mapChecksum`.
        """
        return block_checksum(self.data)

    @property
    def entity_text(self) -> str:
        """The map's entity lump, decoded as Latin-1."""
        return self.bsp.entities.tobytes().partition(b"\0")[0].decode("latin-1")

    @functools.cached_property
    def entities(self) -> list[dict[str, str]]:
        """A dict for each entity, with its keys in lower case. Raises BadInput if the text is malformed."""
        with reading(self.source):
            return entities.parse(self.entity_text)

    @functools.cached_property
    def spawn_points(self) -> Array:
        """The `origin` and `angles` (in degrees) of each deathmatch spawn point, in the map's order.

        A map that has none gives its team spawn points instead.
        """
        return entities.spawn_points(self.entities)

    @property
    def model_bounds(self) -> Array:
        """The mins and maxs of each model, as (n, 2, 3). Model 0 is the world."""
        return np.stack([self.bsp.models["mins"], self.bsp.models["maxs"]], 1)

    def save(self, path: StrPath) -> None:
        """Write the .bsp that this world was made from to `path`, replacing any file there."""
        with replacing(path) as stream:
            stream.write(self.data)

    def with_collision(self, collision: Collision) -> "World":
        """This world with the `collision` of "ioquake3" or "quake3e". It keeps its hash, flags and solids.

        The result is kept, so a second call costs nothing. Another name raises BadInput.
        """
        if variant_of(collision) == self._variant:
            return self
        if collision not in self._with_collision:
            changed = copy.copy(self)
            changed._prepare(collision)
            self._with_collision[collision] = changed
        return self._with_collision[collision]

    def with_surface_flags(self, shaders: ArrayLike, flags: ArrayLike) -> "World":
        """A copy of this world in which some shaders have more surface flags. It keeps the map's hash.

        `shaders` are indices into `bsp.shaders`, and `flags`, such as SURF_SLICK, is one value or one for
        each. An index out of range raises BadInput.
        """
        numbers = as_int32(shaders, "shaders")
        table = self.bsp.shaders.copy()
        if ((numbers < 0) | (numbers >= len(table))).any():
            raise BadInput(f"{self.name} has the shaders 0 to {len(table) - 1}, not {numbers}")
        np.bitwise_or.at(table["surface_flags"], numbers, as_int32(flags, "flags"))
        changed = copy.copy(self)
        changed.bsp = dataclasses.replace(self.bsp, shaders=table)
        changed._clip_map = build_clip_map(changed.bsp, self._patches, self._variant)
        return changed

    def with_solids(self, solids: Iterable[Solid]) -> "World":
        """A copy of this world with these `solids` in place of any that it has. It keeps the map's hash.

        Traces, contents and movement meet them in the order given, as they would on a server. A model out of
        range, or an entity number that is out of range or used twice, raises BadInput.
        """
        changed = copy.copy(self)
        changed.solids = tuple(solids)
        instances = allocate(ModelInstance, len(changed.solids))
        for index, (entity, model, origin, angles) in enumerate(changed.solids):
            entity = operator.index(entity)
            model = operator.index(model)
            if not 0 <= entity < ENTITY_WORLD or entity in instances["entity"][:index]:
                raise BadInput(f"each solid needs its own entity, 0 to {ENTITY_WORLD - 1}; not {entity}")
            solid = self._instances(model, as_vectors(origin, "origin"), as_vectors(angles, "angles"))
            if solid.ndim:
                raise BadInput("a solid has one model, one origin and one set of angles")
            solid["entity"] = entity
            link_solid(solid, self.model_bounds[model])
            instances[index] = solid
        changed._solid_instances = instances
        return changed

    def trace(
        self,
        start: ArrayLike,
        end: ArrayLike,
        mins: ArrayLike = _ZERO,
        maxs: ArrayLike = _ZERO,
        mask: ArrayLike = MASK_PLAYERSOLID,
        *,
        capsule: bool = False,
        model: ArrayLike | None = None,
        origin: ArrayLike | None = None,
        angles: ArrayLike | None = None,
        nearby: bool = False,
    ) -> TraceResult:
        """Move a box from `start` to `end`, and report the first thing that it meets, as `SV_Trace` does.

        `mins` and `maxs` are the box's corners relative to the moving point, in the map's units. Only shapes
        whose contents share a bit with `mask` stop it. With `capsule`, the upright capsule in the box moves
        instead. With `model`, only that inline model is traced, standing at `origin` and rotated by `angles`
        (pitch, yaw and roll in degrees). `nearby` changes no result, and is faster when each query is a short
        move close to the last.

        The arrays broadcast, and are rounded to binary32. One query gives a record, and a batch gives a
        record array. A wrong shape or an unknown model raises BadInput, and a wrong dtype raises TypeError.
        """
        if type(capsule) is not bool or type(nearby) is not bool:  # a single query has no time to spare
            capsule = flag(capsule, "capsule")
            nearby = flag(nearby, "nearby")
        ends = [as_vectors(start, "start"), as_vectors(end, "end")]
        corners = [as_vectors(mins, "mins"), as_vectors(maxs, "maxs")]
        scalars = [as_int32(mask, "mask"), self._instances(model, origin, angles)]
        shape, rows, strides = broadcast(ends + corners, scalars)
        results: Any = np.zeros(shape, TRACE)
        scratch = self._borrow(TraceScratch)
        run = (trace_all.compiled_for(self._variant) if self._variant else trace_all).call
        run(scratch.tracer, scratch.cache, results, results.size, *rows, strides, capsule, nearby)
        self._give_back(scratch)
        hits: TraceResult = results.view(np.recarray) if shape else results[()]
        return hits

    def contents(
        self,
        points: ArrayLike,
        *,
        model: ArrayLike | None = None,
        origin: ArrayLike | None = None,
        angles: ArrayLike | None = None,
        nearby: bool = False,
    ) -> NDArray[np.int32]:
        """The CONTENTS_* flags at `points`, as `SV_PointContents` gives them.

        `points` has the shape (..., 3), and one point gives a NumPy scalar. `model`, `origin`, `angles`,
        `nearby` and the errors are as for `trace`.
        """
        nearby = nearby if type(nearby) is bool else flag(nearby, "nearby")
        points = as_vectors(points, "points")
        shape, rows, strides = broadcast([points], [self._instances(model, origin, angles)])
        results = np.empty(shape, np.int32)
        scratch = self._borrow(TraceScratch)
        contents_all.call(scratch.tracer, scratch.cache, results, results.size, *rows, strides, nearby)
        self._give_back(scratch)
        return results[()]

    @property
    def _added_surface_flags(self) -> Array:
        """For each shader, the flags that `with_surface_flags` gave it."""
        return np.asarray(self.bsp.shaders["surface_flags"] & ~bsp.read(self.data).shaders["surface_flags"])

    def _borrow(self, kind: Callable[["World"], T], purpose: object = None) -> T:
        """Scratch space of this class, for one call alone: some that was given back, or else new."""
        try:
            return self._idle[kind, purpose].pop()  # type: ignore[no-any-return]
        except IndexError:
            return kind(self)

    def _give_back(self, scratch: object, purpose: object = None) -> None:
        self._idle[type(scratch), purpose].append(scratch)

    def _instances(
        self, model: ArrayLike | None, origin: ArrayLike | None, angles: ArrayLike | None
    ) -> Array:
        """The `ModelInstance`s that these arguments of a query describe."""
        transformed = origin is not None or angles is not None
        if model is None and not transformed:
            return _WHOLE_WORLD
        origins = _ZERO if origin is None else as_vectors(origin, "origin")
        rotations = _ZERO if angles is None else as_vectors(angles, "angles")
        models = as_int32(0 if model is None else model, "model")
        shape, rows, strides = broadcast([origins, rotations], [models])
        result = np.empty(shape, ModelInstance.dtype)
        roots = self._clip_map.roots
        if not instantiate_all.call(result, result.size, *rows, strides, roots, len(roots), transformed):
            raise BadInput(f"{self.name} has the models 0 to {len(roots) - 1}, not {rows[-1]}")
        return result


class TraceScratch:
    """What a thread needs to query a world: a `Tracer`, the arrays that it points to, and a `BatchCache`."""

    def __init__(self, world: World) -> None:
        self.tracer, self.arrays = world._clip_map.new_tracer(world._solid_instances)
        self.cache = allocate(BatchCache, 1)


class FoundMap(Found):
    """A map that has been found, but not yet read."""

    def load(self, collision: Collision = DEFAULT_COLLISION) -> World:
        """Read and check the map."""
        return World(self.read(), self.name, self.source, collision=collision)


def load(path: StrPath | bytes, name: str | None = None, collision: Collision = DEFAULT_COLLISION) -> World:
    """Load a map from `path`: a .bsp, a .pk3, a folder of them, or the bytes of a .bsp or a .pk3.

    `name` chooses among several maps. It ignores letter case, the direction of slashes, "maps/" and ".bsp".
    `collision` is the engine whose bits every trace gives: "ioquake3" or "quake3e".
    If there is no such map, or it cannot be used, BadInput names the file and the cause.
    """
    return FoundMap(*_FINDER.one(path, name)).load(collision)


def names(path: StrPath) -> list[str]:
    """The sorted names of the maps that `load` can find at `path`. Raises BadInput if it cannot be read."""
    return sorted({found.name for found in all_maps(path)})


def find(path: StrPath, sha256: str, hint: str = "") -> World | None:
    """The map at `path` whose hash is `sha256`, even if another of its name hides it; or None.

    Maps named `hint` are tried first. Raises BadInput if `path` cannot be read.
    """
    if not (match := _FINDER.with_hash(path, sha256, hint)):
        return None
    found, data = match
    return World(data, found.name, found.source)


def with_checksum(path: StrPath, checksum: int, hint: str, collision: Collision) -> World | None:
    """As `find`, by the engine's checksum."""
    if not (match := _FINDER.with_hash(path, checksum, hint, block_checksum)):
        return None
    found, data = match
    return World(data, found.name, found.source, collision=collision)


def all_maps(path: StrPath) -> list[FoundMap]:
    """Every map at `path`, even one that another of its name hides."""
    return [FoundMap(*found) for found in _FINDER.everything(path)]
