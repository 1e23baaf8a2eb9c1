"""The entities of any snapshot, rebuilt from the log of changes.

Each snapshot is a delta from an earlier one, its parent. A rebuild goes back through the parents to a
snapshot whose entities are at hand, and applies the changes from there. At hand are the latest results, so
that a pass in order takes one step for each snapshot, and keyframes, so that a leap takes few.
"""

import threading
from collections import OrderedDict

import numpy as np

from verimove.arguments import Array
from verimove.demos.deltas import Rebuild, apply_changes
from verimove.demos.messages import NONE
from verimove.demos.protocol import ENTITY_COUNT, ENTITY_FIELDS, ENTITY_STATE, MAX_AREA_BYTES, RAW_ENTITY
from verimove.lowlevel.bounds import address_of
from verimove.lowlevel.structs import as_ctype

_KEYFRAME_STEPS = 256
_KEYFRAME_BYTES = 32 << 20
_RECENT_BYTES = 4 << 20  # more than the MAX_PARSE_ENTITIES that a delta can reach back over
_BYTES_OF_AN_ARRAY = 256  # about what Python needs to keep an empty one
_NO_ENTITIES = np.empty(0, RAW_ENTITY)
_REBUILD = as_ctype(Rebuild.dtype)


class _FrameCache:
    """The entities of some snapshots, by index. The oldest go when there are too many bytes."""

    def __init__(self, limit: int) -> None:
        self.frames: OrderedDict[int, Array] = OrderedDict()
        self._free = limit

    def add(self, index: int, entities: Array) -> None:
        """Keep the entities of a snapshot that is not yet here."""
        self.frames[index] = entities
        self._free -= entities.nbytes + _BYTES_OF_AN_ARRAY
        while self._free < 0:
            _, oldest = self.frames.popitem(last=False)
            self._free += oldest.nbytes + _BYTES_OF_AN_ARRAY


class EntityHistory:
    """The entities, baselines and area masks of one demo. Threads may share it."""

    def __init__(self, log: Array, snapshots: Array, game_states: Array) -> None:
        self._log = log
        self._parents = snapshots["parent"]
        self._starts = snapshots["changes"]
        self._baseline_starts = game_states["baselines"]
        self._lock = threading.Lock()
        self._recent = _FrameCache(_RECENT_BYTES)
        self._keyframes = _FrameCache(_KEYFRAME_BYTES)
        self._game_state = NONE  # whose baselines are loaded
        self._baselines, self._by_number, self._result = np.zeros((3, ENTITY_COUNT), RAW_ENTITY)
        self._job = np.zeros(1, Rebuild.dtype)
        job = _REBUILD.from_buffer(self._job)
        job.log = address_of(log)
        job.fields = address_of(ENTITY_FIELDS)
        job.baselines = address_of(self._baselines)
        job.by_number = address_of(self._by_number)
        job.result = address_of(self._result)

    def entities(self, index: int, game_state: int) -> Array:
        """The entities of snapshot `index`, which belongs to `game_state`, as a new array."""
        with self._lock:
            if game_state != self._game_state:
                self._load_baselines(game_state)
            entities, chain = self._path_to(index)
            for begin in range(0, len(chain), _KEYFRAME_STEPS):
                steps = chain[begin : begin + _KEYFRAME_STEPS]
                entities = self._apply(entities, [self._changes_of(step) for step in steps])
                cache = self._recent if steps[-1] == index else self._keyframes
                cache.add(steps[-1], entities)
        return np.frombuffer(entities.copy(), ENTITY_STATE)

    def baselines(self, game_state: int) -> Array:
        """The baselines of a game state in order of number, as a new array."""
        with self._lock:
            return np.frombuffer(self._load_baselines(game_state), ENTITY_STATE)

    def area_mask(self, index: int) -> bytes:
        """The area mask of a snapshot, filled up with zeros as the client holds it."""
        start = self._starts.item(index)
        sent = self._log[start + 1 : start + 1 + self._log.item(start)]
        return bytes(sent.tolist()).ljust(MAX_AREA_BYTES, b"\0")

    def _changes_of(self, index: int) -> int:
        start: int = self._starts.item(index)
        area_bytes: int = self._log.item(start)
        return start + 1 + area_bytes

    def _path_to(self, index: int) -> tuple[Array, list[int]]:
        """Entities that are at hand, and the snapshots whose changes lead from them to snapshot `index`."""
        recent = self._recent.frames
        keyframes = self._keyframes.frames
        chain = []
        while index != NONE and index not in recent and index not in keyframes:
            chain.append(index)
            index = self._parents.item(index)
        return recent[index] if index in recent else keyframes.get(index, _NO_ENTITIES), chain[::-1]

    def _load_baselines(self, game_state: int) -> Array:
        self._game_state = NONE
        self._baselines.view(np.uint8).fill(0)
        baselines = self._apply(_NO_ENTITIES, [self._baseline_starts.item(game_state)])
        self._baselines[np.frombuffer(baselines, ENTITY_STATE)["number"]] = baselines
        self._game_state = game_state
        return baselines

    def _apply(self, old: Array, starts: list[int]) -> Array:
        count = apply_changes.call(self._job, old, len(old), np.array(starts, np.int64), len(starts))
        result: Array = self._result[:count].copy()
        return result
