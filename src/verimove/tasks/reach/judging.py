"""Kernels that say how promising each player is, and which go on."""

import math

from verimove.compiled import entry, inline
from verimove.layouts import ENTITY_NONE, PlayerState
from verimove.lowlevel.structs import Int64, Ptr, Vec
from verimove.lowlevel.vectors import dot, f32, sqrt, vec, with_z
from verimove.maps import length
from verimove.movement.quake3 import PM_NORMAL, PMF_DUCKED
from verimove.tasks.reach.atlas import cell_key, known_cell, packed, scattered
from verimove.tasks.reach.piloting import level
from verimove.tasks.reach.records import NEVER, NO_CELL, Chart, Crowding, Guide, Node, Pilot

_LOST = 0.01  # seconds, for being in a cell with no known way on
_WILD = 1e7  # a place or a speed that only a broken module gives
KEYS = 3  # for each node: of its cell, its motion and its flock
_FLOCK_GRAIN = f32(6)  # times as coarse
_AIM_FRAMES = 24  # ahead on a track


@inline
def _drift(ps: PlayerState, rise: float) -> Vec:
    """How far a player flies until it falls past a height, if it comes so high."""
    climb = ps.velocity.z
    gravity = f32(ps.gravity)
    square = climb * climb - f32(2) * gravity * rise
    flies = ps.groundEntityNum == ENTITY_NONE and square > 0 and gravity > 0
    return level(ps.velocity) * (max(climb + sqrt(square), f32(0)) / gravity if flies else f32(0))


@inline
def _by_signposts(guide: Guide, chart: Chart, node: Node, ps: PlayerState, cell: int) -> float:
    """A player in a cell with no signpost follows the last that it passed."""
    known = 0 <= cell < guide.signpost_count and guide.signposts[cell].rest < NEVER
    node.mark = cell if known else node.mark
    post = guide.signposts[node.mark]
    aim = post.target - ps.origin
    node.aim = aim = aim - _drift(ps, aim.z) if guide.ballistics else aim
    left = length(with_z(aim, aim.z * f32(0.5))) / chart.pace + post.rest
    towards = dot(level(ps.velocity), aim) / max(length(level(aim)), f32(8))
    soon = max(left, 0.0)  # speed is worth no more than the time in which to use it
    bonus = min(guide.foresight, 0.8 * soon) * towards
    bonus += min(guide.haste, 0.3 * soon) * length(level(ps.velocity))
    return left - bonus / chart.pace + (0.0 if known else _LOST)


@inline
def _by_footprints(guide: Guide, chart: Chart, pilot: Pilot, node: Node, ps: PlayerState) -> float:
    """How long the track's own player still needed from the nearest footprint, and how this one differs."""
    squash = vec(f32(1), f32(1), f32(0.4))
    last = guide.footprint_count - 1
    least = f32(NEVER)
    for frame in range(node.mark, min(node.mark + 3 * pilot.stride, last) + 1):
        step = guide.footprints[frame]
        apart = length((ps.origin - step.origin) * squash)
        apart += length(level(ps.velocity - step.velocity)) * f32(0.02)
        if apart <= least:
            least = apart
            node.mark = frame
    step = guide.footprints[node.mark]
    node.aim = guide.footprints[min(node.mark + _AIM_FRAMES, last)].origin - ps.origin
    speed = max(length(level(step.velocity)), f32(100))
    off = ps.origin - step.origin
    way = level(step.velocity) / speed
    change = ps.velocity - step.velocity
    ahead = dot(off, way)
    faster = dot(change, way)
    left = (last - node.mark) * pilot.msec / 1000 - ahead / speed
    astray = guide.loyalty * length((off - way * ahead) * squash)
    astray += guide.mimicry * length((change - way * faster) * squash * squash)
    bonus = min(guide.foresight, 0.8 * max(left, 0.0)) * faster
    return left + (astray - bonus) / chart.pace


@entry("the search's guides")
def judge(
    pilot: Pilot,
    guide: Guide,
    chart: Chart,
    nodes: Ptr[Node],
    states: Ptr[PlayerState],
    count: int,
    msec: int,
) -> None:
    for row in range(count):
        node = nodes[row]
        ps = states[row]
        in_play = ps.pm_type == PM_NORMAL and ps.origin.z > guide.floor
        if not (in_play and length(ps.origin + ps.velocity) < _WILD):
            node.cost = f32(NEVER)
            continue
        if guide.footprint_count:
            node.cost = f32(_by_footprints(guide, chart, pilot, node, ps))
            continue
        number = known_cell(chart, ps)
        if guide.pull:
            cost = guide.pull * _by_signposts(guide, chart, node, ps, number)
        else:
            node.aim = ps.velocity
            cost = -guide.haste * length(level(ps.velocity)) / chart.pace
        if number != NO_CELL:
            cell = chart.cells[number]
            cost += guide.weariness * math.log1p(cell.visits) + guide.punctuality * (msec - cell.msec) / 1000
        node.cost = f32(cost - guide.ambition * min(ps.origin.z, pilot.goal.z) / chart.pace)


@inline
def _motion_key(ps: PlayerState, reach: float, pace: float) -> int:
    place = packed(ps.origin * vec(f32(1), f32(1), f32(1.5)) / reach)
    motion = packed(ps.velocity * vec(f32(1), f32(1), f32(0.5)) / pace + f32(0.5))
    return (
        scattered(place) + 4 * motion + 2 * (ps.groundEntityNum != ENTITY_NONE) + (ps.pm_flags & PMF_DUCKED)
    )


@inline
def _toll(visits: Ptr[int], key: int) -> float:
    visits[key] += 1
    return math.log(f32(visits[key]))


@entry("the search's crowding")
def crowd(
    crowding: Crowding,
    nodes: Ptr[Node],
    states: Ptr[PlayerState],
    order: Ptr[Int64],
    count: int,
    visits: Ptr[int],
    mask: int,
    keys: Ptr[int],
    scores: Ptr[float],
) -> None:
    """Each pays for those like it that came earlier, or that cost less, which `order` tells.

    `visits` counts them by hash, and is left as it was. `keys` (count, KEYS) gets each node's places in it.
    """
    grain = crowding.grain
    for row in range(count):
        ps = states[row]
        own = keys + KEYS * row
        own[0] = scattered(cell_key(ps)) & mask
        own[1] = scattered(_motion_key(ps, grain, f32(4) * grain)) & mask
        own[2] = scattered(~_motion_key(ps, _FLOCK_GRAIN * grain, _FLOCK_GRAIN * grain)) & mask
    for rank in range(count):
        row = order[rank]
        own = keys + KEYS * row
        tolls = crowding.by_place * _toll(visits, own[0]) + crowding.by_motion * _toll(visits, own[1])
        scores[row] = nodes[row].cost + tolls + crowding.by_flock * _toll(visits, own[2])
    for index in range(KEYS * count):
        visits[keys[index]] -= 1
