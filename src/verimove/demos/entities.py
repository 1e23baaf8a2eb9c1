"""The entities of any snapshot, rebuilt from the log of changes.

Each snapshot is a delta from an earlier one, its parent. Snapshots are rebuilt a batch at a time. In a pass
in order, the parents from before a batch are in the batch before. After a leap, each is found by going back
through its own parents to a keyframe, and applying the changes from there.
"""

import bisect
import threading
from collections import OrderedDict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.demos.messages import NONE
from verimove.demos.protocol import (
    ENTITY_COUNT,
    ENTITY_FIELDS,
    ENTITY_STATE,
    MAX_AREA_BYTES,
    MAX_PARSE_ENTITIES,
    PACKET_BACKUP,
    RAW_ENTITY,
)
from verimove.demos.rebuild import Rebuild, apply_changes, fill_batch
from verimove.lowlevel.bounds import address_of
from verimove.lowlevel.structs import as_ctype

_BATCH_ENTITIES = 8192  # so that two batches stay in the processor's cache
_BATCH_SNAPSHOTS = 1024
_KEYFRAME_STEPS = 256
_KEYFRAME_BYTES = 32 << 20
_BYTES_OF_AN_ARRAY = 256  # about what Python needs to keep an empty one
_NO_ENTITIES = np.empty(0, RAW_ENTITY)
_REBUILD = as_ctype(Rebuild.dtype)


class Batch(NamedTuple):
    """The entities of the snapshots from `start` to just before `stop`, which share a game state."""

    start: int
    stop: int
    data: Array  # read-only
    bounds: list[int]  # of each snapshot's part of the data

    def part(self, start: int, stop: int) -> Array:
        """The entities of a range of its snapshots."""
        return self.data[self.bounds[start - self.start] : self.bounds[stop - self.start]]


class EntityHistory:
    """The entities, baselines and area masks of one demo. Threads may share it."""

    def __init__(self, log: Array, snapshots: Array, game_states: Array) -> None:
        self._log = log
        self._snapshots = snapshots
        self._parents = snapshots["parent"]
        self._game_states = game_states
        self._first_snapshots = game_states["first_snapshot"].tolist()
        self._totals = np.append(0, snapshots["entity_count"].cumsum(dtype=np.int64))
        when_full = self._totals.searchsorted(np.arange(0, self._totals[-1], _BATCH_ENTITIES)).tolist()
        when_long = range(0, len(snapshots), _BATCH_SNAPSHOTS)
        self._batch_bounds = sorted({*when_full, *when_long, *self._first_snapshots, len(snapshots)})
        self._lock = threading.Lock()
        self._latest = Batch(0, 0, _NO_ENTITIES, [0])
        self._keyframes: OrderedDict[int, Array] = OrderedDict()
        self._keyframe_bytes = 0
        self._game_state = NONE  # whose baselines are loaded
        self._baselines, self._by_number, self._result = np.empty((3, ENTITY_COUNT), RAW_ENTITY)
        self._kept = np.empty(MAX_PARSE_ENTITIES, RAW_ENTITY)
        self._kept_starts = np.zeros(PACKET_BACKUP, np.int64)
        self._job = np.zeros(1, Rebuild.dtype)
        job = _REBUILD.from_buffer(self._job)
        job.log = address_of(log)
        job.snapshots = address_of(snapshots)
        job.totals = address_of(self._totals)
        job.fields = address_of(ENTITY_FIELDS)
        job.baselines = address_of(self._baselines)
        job.by_number = address_of(self._by_number)
        job.result = address_of(self._result)
        job.kept = address_of(self._kept)
        job.kept_starts = address_of(self._kept_starts)

    def entities(self, index: int) -> Array:
        """The entities of snapshot `index`, as a new array."""
        start, stop, data, bounds = self._latest
        if not start <= index < stop:
            start, stop, data, bounds = self._batch_with(index)
        return np.frombuffer(data[bounds[index - start] : bounds[index - start + 1]].copy(), ENTITY_STATE)

    def batches(self, wanted: range) -> Iterator[tuple[Array, Array]]:
        """For the part of each batch that is `wanted`: the snapshot of each entity, and the entities."""
        start = wanted.start
        while start < wanted.stop:
            batch = self._batch_with(start)
            stop = min(batch.stop, wanted.stop)
            indexes = np.arange(start, stop).repeat(self._snapshots["entity_count"][start:stop])
            yield indexes, np.frombuffer(batch.part(start, stop), ENTITY_STATE)
            start = stop

    def baselines(self, game_state: int) -> Array:
        """The baselines of a game state in order of number, as a new array."""
        with self._lock:
            return np.frombuffer(self._load_baselines(game_state), ENTITY_STATE)

    def area_mask(self, index: int) -> bytes:
        """The area mask of a snapshot, filled up with zeros as the client holds it."""
        end = self._snapshots["changes"].item(index)
        sent = self._log[end - self._snapshots["area_bytes"].item(index) : end]
        return bytes(sent.tolist()).ljust(MAX_AREA_BYTES, b"\0")

    def _batch_with(self, index: int) -> Batch:
        number = bisect.bisect_right(self._batch_bounds, index)
        start, stop = self._batch_bounds[number - 1 : number + 1]
        game_state = bisect.bisect_right(self._first_snapshots, start) - 1
        parents = self._parents[start:stop]
        bounds = (self._totals[start : stop + 1] - self._totals[start]).tolist()
        data = np.empty(bounds[-1], RAW_ENTITY)
        with self._lock:
            if game_state != self._game_state:
                self._load_baselines(game_state)
            self._keep(set(parents[parents < start].tolist()) - {NONE})
            fill_batch.call(self._job, start, stop, data)
            data.flags.writeable = False
            self._latest = batch = Batch(start, stop, data, bounds)
        return batch

    def _keep(self, parents: set[int]) -> None:
        """The client held all these at once, so each has a place of its own, and their entities fit."""
        used = 0
        for parent in parents:
            entities = self._leap_to(parent)
            self._kept_starts[self._snapshots["message_number"].item(parent) % PACKET_BACKUP] = used
            self._kept[used : used + len(entities)] = entities
            used += len(entities)

    def _leap_to(self, index: int) -> Array:
        entities, chain = self._path_to(index)
        for begin in range(0, len(chain), _KEYFRAME_STEPS):
            steps = chain[begin : begin + _KEYFRAME_STEPS]
            entities = self._apply(entities, self._snapshots["changes"][steps])
            if len(steps) == _KEYFRAME_STEPS:
                self._add_keyframe(steps[-1], entities)
        return entities

    def _path_to(self, index: int) -> tuple[Array, list[int]]:
        """Entities that are at hand, and the snapshots whose changes lead from them to snapshot `index`."""
        start, stop, _, _ = self._latest
        chain: list[int] = []
        while index != NONE and index not in self._keyframes:
            if start <= index < stop:
                return self._latest.part(index, index + 1), chain[::-1]
            chain.append(index)
            index = self._parents.item(index)
        return self._keyframes.get(index, _NO_ENTITIES), chain[::-1]

    def _add_keyframe(self, index: int, entities: Array) -> None:
        """The oldest go when there are too many bytes."""
        self._keyframes[index] = entities
        self._keyframe_bytes += entities.nbytes + _BYTES_OF_AN_ARRAY
        while self._keyframe_bytes > _KEYFRAME_BYTES:
            _, oldest = self._keyframes.popitem(last=False)
            self._keyframe_bytes -= oldest.nbytes + _BYTES_OF_AN_ARRAY

    def _load_baselines(self, game_state: int) -> Array:
        self._game_state = NONE
        self._baselines.view(np.uint8).fill(0)
        baselines = self._apply(_NO_ENTITIES, self._game_states["baselines"][[game_state]])
        self._baselines[np.frombuffer(baselines, ENTITY_STATE)["number"]] = baselines
        self._game_state = game_state
        return baselines

    def _apply(self, old: Array, starts: Array) -> Array:
        count = apply_changes.call(self._job, old, len(old), starts, len(starts))
        result: Array = self._result[:count].copy()
        return result
