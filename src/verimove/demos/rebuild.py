"""Kernels that apply the log of changes which `deltas.py` describes, as CL_ParsePacketEntities does.

An entity that the old snapshot lacks starts from its baseline.
"""

from verimove.compiled import entry, inline
from verimove.demos.bits import Long
from verimove.demos.deltas import (
    FIELDS_SHIFT,
    HEADER_WORDS,
    REMOVED,
    SET_WORDS,
    EntitySet,
    EntityWords,
    clear,
    mark,
)
from verimove.demos.messages import NONE, SnapshotHeader
from verimove.demos.protocol import END_OF_ENTITIES, ENTITY_COUNT, PACKET_BACKUP, NetField
from verimove.lowlevel.pointers import copy, local, view
from verimove.lowlevel.structs import Int64, Ptr, Struct
from verimove.lowlevel.vectors import lowest_bit


class Rebuild(Struct):
    """A demo's stored entities, and the space in which they are rebuilt."""

    log: Ptr[int]
    snapshots: Ptr[SnapshotHeader]
    totals: Ptr[Int64]  # for each snapshot, how many entities those before it have
    fields: Ptr[NetField]
    baselines: Ptr[EntityWords]  # by number
    by_number: Ptr[EntityWords]  # scratch space for ENTITY_COUNT
    result: Ptr[EntityWords]  # room for ENTITY_COUNT
    kept: Ptr[EntityWords]  # the entities of the parents from before a batch, end to end
    kept_starts: Ptr[Int64]  # where each is there, by its place among a client's PACKET_BACKUP snapshots


@entry("the entities of demos")
def fill_batch(job: Rebuild, start: int, stop: int, batch: Ptr[EntityWords]) -> None:
    """Put the entities of a range of snapshots end to end. Any parents from before it are in `job.kept`."""
    for index in range(start, stop):
        parent = job.snapshots[index].parent
        old = job.kept
        old_count = 0 if parent == NONE else job.snapshots[parent].entity_count
        if parent >= start:
            old = batch + (job.totals[parent] - job.totals[start])
        elif parent != NONE:
            old = job.kept + job.kept_starts[job.snapshots[parent].message_number & (PACKET_BACKUP - 1)]
        new = batch + (job.totals[index] - job.totals[start])
        _merge(job, old, old_count, job.log + job.snapshots[index].changes, new)


@inline
def _merge(job: Rebuild, old: Ptr[EntityWords], old_count: int, log: Ptr[int], new: Ptr[EntityWords]) -> None:
    """Go through the old entities and one snapshot's changes together, since both are in order of number."""
    taken = 0
    made = 0
    while True:
        header = view(Long, log).value
        log = log + HEADER_WORDS
        number = header & (ENTITY_COUNT - 1)
        while taken < old_count and old[taken].words[0] < number:
            copy(new[made], old[taken])
            taken += 1
            made += 1
        if number == END_OF_ENTITIES:
            return
        source = job.baselines + number
        if taken < old_count and old[taken].words[0] == number:
            source = old + taken
            taken += 1
        if not header & REMOVED:
            copy(new[made], source[0])
            log = log + _change(job, new[made], header, log)
            made += 1


@entry("leaps among the entities of demos")
def apply_changes(job: Rebuild, old: Ptr[EntityWords], old_count: int, starts: Ptr[Int64], steps: int) -> int:
    """Apply to `old` the changes at each of `starts` in the log. Return how many entities the result has.

    The snapshots on the way are not made, so an entity that does not change costs nothing.
    """
    present = local(EntitySet)
    clear(present)
    for index in range(old_count):
        number = old[index].words[0]
        mark(present, number, 1)
        copy(job.by_number[number], old[index])
    for step in range(steps):
        _apply_in_place(job, present, job.log + starts[step])
    count = 0
    for word in range(SET_WORDS):
        bits = present.bits[word]
        while bits:
            copy(job.result[count], job.by_number[64 * word + lowest_bit(bits)])
            count += 1
            bits &= bits - 1
    return count


@inline
def _apply_in_place(job: Rebuild, present: EntitySet, log: Ptr[int]) -> None:
    while view(Long, log).value != END_OF_ENTITIES:
        header = view(Long, log).value
        log = log + HEADER_WORDS
        number = header & (ENTITY_COUNT - 1)
        if header & REMOVED:
            mark(present, number, 0)
            continue
        if not mark(present, number, 1):
            copy(job.by_number[number], job.baselines[number])
        log = log + _change(job, job.by_number[number], header, log)


@inline
def _change(job: Rebuild, entity: EntityWords, header: int, values: Ptr[int]) -> int:
    """Give an entity its number and the values of one change, and return how many values that has."""
    entity.words[0] = header & (ENTITY_COUNT - 1)
    changed = header >> FIELDS_SHIFT
    count = 0
    while changed:
        entity.words[job.fields[lowest_bit(changed)].word] = values[count]
        count += 1
        changed &= changed - 1
    return count
