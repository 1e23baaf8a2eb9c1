"""Choosing the next beam from the children, by their cost plus a *diversity penalty*.

Without that penalty the beam would fill with near copies of its best node, and all of them would run into the
same dead end. `Weights` describes the three buckets in which a node pays for its rank.

Along a guide, the beam is filled in *tiers*. The first takes the leaders, and each later one cares more for
being like the guide. So when the leaders miss a hard jump, others are still on their way to it.
"""

import math

from verimove.compiled import inline, kernel
from verimove.lowlevel.pointers import copy
from verimove.lowlevel.structs import Int64, Ptr
from verimove.lowlevel.vectors import f32, to_bits, vec
from verimove.tasks.reach.actions import NEVER
from verimove.tasks.reach.archive import CELL_SIZE
from verimove.tasks.reach.beam import Beam
from verimove.tasks.reach.grid import grid_key, hash_key
from verimove.tasks.reach.nodes import Node

BUCKETS = 3
_CELL, _MOTION, _CLUSTER = range(BUCKETS)
_MOTION_VELOCITY_SCALE = f32(4)  # a motion bucket's extent in velocity, over its extent in space
_CLUSTER_SCALE = f32(6)  # a cluster's extent in both, over a motion bucket's extent in space
_CAREFUL_TIERS = 3
_CAUTION_FACTOR = 4  # from one of those to the next
_ROW_MASK = 0xFFFFFFFF
_FUSE_STEP_MSEC = 500
UNPLANTED = -2  # the `row` of a child whose step is not yet in the tree


@inline
def waits(beam: Beam, node: Node) -> bool:
    """Whether a node has started the timer, and is held until the others have had their run-up."""
    return beam.steps < beam.run_up_steps and node.stage > 0


@inline
def _motion_key(node: Node, position_step: float, velocity_step: float) -> int:
    """A number for a player's rounded position and velocity, and its footing.

    Height is rounded more finely than the other coordinates, and vertical speed more coarsely.
    """
    position = grid_key(node.origin * vec(f32(1), f32(1), f32(1.5)) / position_step)
    velocity = grid_key(node.velocity * vec(f32(1), f32(1), f32(0.5)) / velocity_step + f32(0.5))
    return hash_key(position) ^ 4 * velocity + 2 * node.on_ground + node.crouched


@inline
def _write_buckets(beam: Beam, node: Node, buckets: Ptr[int]) -> None:
    size = beam.weights.bucket_size
    cell = grid_key(node.origin * vec(f32(1 / CELL_SIZE[0]), f32(1 / CELL_SIZE[1]), f32(1 / CELL_SIZE[2])))
    shot = 2 * ((node.fuse + _FUSE_STEP_MSEC - 1) // _FUSE_STEP_MSEC) + node.action.aims
    salt = hash_key(node.situation << 32 | node.stage << 24 | shot)
    buckets[_CELL] = hash_key(salt ^ 2 * cell + node.on_ground) & beam.count_mask
    buckets[_MOTION] = (
        hash_key(salt ^ _motion_key(node, size, _MOTION_VELOCITY_SCALE * size)) & beam.count_mask
    )
    size *= _CLUSTER_SCALE
    buckets[_CLUSTER] = hash_key(~salt ^ _motion_key(node, size, size)) & beam.count_mask


@inline
def _log_rank(counts: Ptr[int], bucket: int) -> float:
    """Count one more node in a bucket, and return the logarithm of its place there: 0 for the first."""
    counts[bucket] += 1
    return math.log(f32(counts[bucket])) if counts[bucket] > 1 else f32(0)


@inline
def _sort_key(value: float, row: int) -> int:
    """An integer that sorts as the value does, with the row in its low half."""
    bits = to_bits(f32(value))
    return (bits ^ 0x7FFFFFFF if bits < 0 else bits) << 32 | row


@kernel
def _sort(keys: Ptr[Int64], count: int) -> None:
    """Heapsort, since a kernel cannot allocate."""
    start = count // 2
    while count > 1:
        if start:
            start -= 1
            key = keys[start]
        else:
            count -= 1
            key = keys[count]
            keys[count] = keys[0]
        hole = start
        while 2 * hole + 1 < count:
            child = 2 * hole + 1
            child += child + 1 < count and keys[child + 1] > keys[child]
            if keys[child] <= key:
                break
            keys[hole] = keys[child]
            hole = child
        keys[hole] = key


@inline
def _rank(beam: Beam, caution: float) -> int:
    """Put the children who can go on and are not yet taken in `order` of cost plus penalties, and count them.

    Each pays for the cheaper ones in its buckets, and for those that `counts` holds from earlier steps.
    """
    weights = beam.weights
    count = 0
    for row in range(beam.child_count):
        child = beam.children[row]
        if child.cost < NEVER and not child.is_selected:
            beam.order[count] = _sort_key(child.cost + caution * child.mismatch, row)
            count += 1
    _sort(beam.order, count)
    for rank in range(count):
        row = beam.order[rank] & _ROW_MASK
        child = beam.children[row]
        own = beam.buckets + BUCKETS * row
        score = child.cost + caution * child.mismatch
        score += weights.cell_penalty * _log_rank(beam.counts, own[_CELL])
        score += weights.motion_penalty * _log_rank(beam.counts, own[_MOTION])
        score += weights.cluster_penalty * _log_rank(beam.counts, own[_CLUSTER])
        beam.order[rank] = _sort_key(-NEVER if child.is_elite else score, row)
    for rank in range(count):
        for bucket in range(BUCKETS):
            beam.counts[beam.buckets[BUCKETS * (beam.order[rank] & _ROW_MASK) + bucket]] -= 1
    _sort(beam.order, count)
    return count


@inline
def _take_tier(beam: Beam, caution: float, room: int) -> None:
    """During a run-up, those who wait and those who do not each have that much room."""
    room_before_start = room if beam.steps < beam.run_up_steps else 0
    for rank in range(_rank(beam, caution)):
        child = beam.children[beam.order[rank] & _ROW_MASK]
        if beam.run_up_steps and child.stage == 0:
            room_before_start -= 1
            child.is_selected = room_before_start >= 0
        else:
            room -= 1
            child.is_selected = room >= 0


@kernel
def select(beam: Beam) -> None:
    """Make the best children the beam's nodes, and add their steps to its tree.

    They keep the order of the children, so that players who are played one after the other are near each
    other.
    """
    for row in range(beam.child_count):
        beam.children[row].is_selected = False
        if beam.children[row].cost < NEVER:
            _write_buckets(beam, beam.children[row], beam.buckets + BUCKETS * row)
    careful_room = int(beam.width * beam.weights.careful_share / _CAREFUL_TIERS)
    caution = 0.0
    for tier in range(1 + _CAREFUL_TIERS if careful_room else 1):
        _take_tier(beam, caution, careful_room if tier else beam.width - _CAREFUL_TIERS * careful_room)
        caution = caution * _CAUTION_FACTOR if tier else beam.weights.caution
    beam.node_count = 0
    for row in range(beam.child_count):
        if not beam.children[row].is_selected:
            continue
        node = beam.nodes[beam.node_count]
        beam.node_count += 1
        copy(node, beam.children[row])
        if beam.steps > beam.run_up_steps:
            beam.counts[beam.buckets[BUCKETS * row + _CELL]] += 1
            beam.counts[beam.buckets[BUCKETS * row + _MOTION]] += 1
        if node.row == UNPLANTED:
            node.row = beam.tree_rows
            copy(beam.tree[node.row], node.step)
            beam.tree_rows += 1
