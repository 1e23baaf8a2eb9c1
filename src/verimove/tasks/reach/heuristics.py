"""Heuristics: how promising a node is, as a cost in seconds, and in which direction it should go on.

The cost starts from an estimate of the time that is left, by a guide or by a distance field. Speed lowers it.
A flight that is going to end badly raises it, and so does a niche that earlier searches have often seen.
`parameters.py` explains each weight.
"""

import math
from typing import Annotated

from verimove.compiled import inline, kernel
from verimove.lowlevel.pointers import local
from verimove.lowlevel.structs import Inline, Ptr, Struct, Vec, Vec3
from verimove.lowlevel.vectors import dot, f32, sqrt, vec, with_z
from verimove.maps import length
from verimove.maps.collision import TraceHit
from verimove.tasks.reach.actions import NEVER, NO_ROW
from verimove.tasks.reach.archive import MEMO_FRAMES
from verimove.tasks.reach.beam import Beam
from verimove.tasks.reach.distance_field import (
    FieldData,
    cell_with_way,
    flattened_length,
    seconds_by,
    seconds_from,
)
from verimove.tasks.reach.goals import nearest_in, nearest_shape
from verimove.tasks.reach.grid import hash_key, horizontal
from verimove.tasks.reach.nodes import WEAPON_BITS, Node
from verimove.tasks.reach.sweeps import MIN_WALK_NORMAL, STEP_HEIGHT, sweep

_OFF_ROADMAP_PENALTY = 0.02  # seconds
_MIN_AIM_LENGTH = f32(8)  # map units
# Speed is worth no more than the time in which to use it, so its weights are capped at shares of that time.
_APPROACH_CAP = 0.6
_SPEED_CAP = 0.3
_GUIDE_HEIGHT_SCALE = f32(0.4)  # how much height counts in the distance from the guide
_MATCH_MSEC = 400  # of the guide, in which a node's nearest point is looked for
_MATCH_VELOCITY_SECONDS = f32(0.02)  # turns a difference of velocity into a distance, in that search
_MISMATCH_VELOCITY_SECONDS = f32(0.25)  # the same in a node's `mismatch`
_MISMATCH_MEMORY = f32(0.7)  # the share of that which is left a step later
_FLIGHT_SEGMENTS = 5
_SEGMENT_SECONDS = f32(0.2)
_AIR_ACCELERATION = f32(150)  # that strafing is taken to add along a flight
_JUMP_SPEED = f32(270)
_JUMP_HEIGHT = f32(48)
_CLIMB_COST = f32(2)  # units of distance for each by which a goal is higher than that, with no field
_SHORTFALL_COST = f32(4)  # units of distance for each by which a flight is too low for its landing
_LANDING_NEARNESS = f32(0.25)  # the share that counts of the present distance to that
_HARMLESS_DROP = 24  # below the guide's floor
_FATAL_DROP = 64  # more than that, at which the whole penalty is due
_FATAL_SETBACK = 1.0  # likewise in seconds, by a distance field
_LEAST_RUN_UP_SPEED = f32(400)  # that a circle jump gives
_SPEED_CUBED_PER_UNIT = 3e5  # that strafing in the air gains over a distance
_GRENADE_RADIUS = 150
_GRENADE_JUMP_MSEC = 300  # before it goes off, from when a player no longer heads for it
_GUIDE_LEAD_SPEED = f32(100)


class _Flight(Struct):
    """Where a player in the air will be if it only strafes on."""

    points: Annotated[Ptr[Vec3], Inline(_FLIGHT_SEGMENTS)]
    count: int
    lands: bool


@kernel
def _predict_flight(beam: Beam, node: Node, flight: _Flight) -> None:
    hit = local(TraceHit)
    origin = node.origin
    velocity = node.velocity
    push = horizontal(velocity) * (_AIR_ACCELERATION / max(length(horizontal(velocity)), f32(1)))
    change = with_z(push, f32(-beam.simulator.ps.gravity)) * _SEGMENT_SECONDS
    flight.count = 0
    flight.lands = False
    while flight.count < _FLIGHT_SEGMENTS and not flight.lands:
        sweep(beam.simulator.tracer, hit, origin, origin + (velocity + change * f32(0.5)) * _SEGMENT_SECONDS)
        origin = hit.endpos
        velocity = velocity + change * hit.fraction
        if hit.fraction < 1:
            flight.lands = hit.normal.z >= MIN_WALK_NORMAL
            velocity = velocity - hit.normal * (dot(velocity, hit.normal) * f32(1.001))
        flight.points[flight.count] = origin
        flight.count += 1


@inline
def _speed_credit(beam: Beam, node: Node, approach_speed: float) -> float:
    weights = beam.weights
    horizon = max(node.estimate, f32(0))
    credit = min(weights.approach_weight, _APPROACH_CAP * horizon) * approach_speed
    credit += min(weights.speed_weight, _SPEED_CAP * horizon) * length(horizontal(node.velocity))
    return credit / beam.simulator.nominal_speed


@inline
def _approach_speed(node: Node) -> float:
    """Rising counts as far as the aim is steep. A level aim is not left by jumping."""
    steepness = max(node.aim.z / max(length(node.aim), _MIN_AIM_LENGTH), f32(0))
    direction = with_z(node.aim, node.aim.z * steepness)
    return dot(node.velocity, direction) / max(length(direction), _MIN_AIM_LENGTH)


@inline
def _flight_cost(beam: Beam, node: Node, field: FieldData, seconds_now: float) -> float:
    """Less for the progress that a flight will make, and more if it ends further from the goal than that."""
    flight = local(_Flight)
    _predict_flight(beam, node, flight)
    least = seconds_now
    seconds = seconds_now
    for index in range(flight.count):
        seconds = seconds_from(field, flight.points[index], flight.lands and index == flight.count - 1)
        least = min(least, seconds + f32(index + 1) * _SEGMENT_SECONDS * f32(0.5))
    setback = min(max(seconds - seconds_now, f32(0)) / _FATAL_SETBACK, 1.0)
    progress = beam.weights.distance_weight * (seconds_now - least)
    return beam.weights.fall_penalty * setback - beam.weights.flight_weight * progress


@inline
def _field_cost(beam: Beam, node: Node) -> float:
    """By the waypoint of the node's cell; failing that, by the last that it passed, or in a straight line."""
    weights = beam.weights
    goals = beam.simulator.goals
    field = beam.fields[node.stage]
    cell = cell_with_way(field, node.origin, node.on_ground) if beam.has_fields else NO_ROW
    cost = 0.0 if cell != NO_ROW else _OFF_ROADMAP_PENALTY
    if cell != NO_ROW:
        node.anchor = cell
    if node.anchor != NO_ROW and field.waypoints[node.anchor].seconds < NEVER:
        node.aim = field.waypoints[node.anchor].point - node.origin
        seconds = seconds_by(field.waypoints[node.anchor], node.origin)
        if not node.on_ground and (weights.flight_weight or weights.fall_penalty):
            cost += _flight_cost(beam, node, field, seconds)
    else:
        shape = goals.shapes[nearest_shape(goals, node.stage, node.origin)[0]]
        node.aim = nearest_in(shape, node.origin) - node.origin
        distance = flattened_length(node.aim) + _CLIMB_COST * max(node.aim.z - _JUMP_HEIGHT, f32(0))
        seconds = field.most_seconds + distance / beam.simulator.nominal_speed
    node.estimate = seconds + beam.later_seconds[node.stage]
    return cost + weights.distance_weight * (node.estimate - _speed_credit(beam, node, _approach_speed(node)))


@inline
def _landing_cost(beam: Beam, node: Node) -> float:
    """By how far the node would miss the landing if it flew on, or if it jumped now."""
    aim = beam.landing - node.origin
    gravity = f32(max(beam.simulator.ps.gravity, 1))
    climb = max(node.velocity.z, f32(0)) + _JUMP_SPEED if node.on_ground else node.velocity.z
    spare = max(climb, f32(0)) * max(climb, f32(0)) / (f32(2) * gravity) + STEP_HEIGHT - aim.z
    seconds = max(climb + sqrt(max(climb * climb - f32(2) * gravity * aim.z, f32(0))), f32(0)) / gravity
    node.aim = aim - horizontal(node.velocity) * (seconds * beam.weights.flight_weight)
    miss = max(length(horizontal(node.aim)) - _AIR_ACCELERATION * seconds * seconds / f32(2), f32(0))
    miss += _SHORTFALL_COST * max(-spare, f32(0)) + _LANDING_NEARNESS * length(aim)
    node.estimate = miss / beam.simulator.nominal_speed
    return (
        node.estimate
        - beam.weights.speed_weight * length(horizontal(node.velocity)) / beam.simulator.nominal_speed
    )


@inline
def _flattened(v: Vec) -> Vec:
    return v * vec(f32(1), f32(1), _GUIDE_HEIGHT_SCALE)


@inline
def match_guide(beam: Beam, node: Node, window: int) -> None:
    """Move the node's anchor on to the point of the guide, within a window, that is most like it.

    It stops at a point where the guide has reached a goal or gained something, and the node has not.
    """
    while node.anchor + 1 < beam.guide_count and beam.guide[node.anchor].stage < node.stage:
        node.anchor += 1
    least = f32(NEVER)
    for index in range(node.anchor, min(node.anchor + window + 1, beam.guide_count)):
        point = beam.guide[index]
        if point.stage > node.stage or point.gained & ~node.gained:
            break
        difference = length(_flattened(node.origin - point.origin))
        difference += length(_flattened(node.velocity - point.velocity)) * _MATCH_VELOCITY_SECONDS
        if difference <= least:
            least = difference
            node.anchor = index


@kernel
def _fall(beam: Beam, node: Node, floor: float) -> float:
    """From 0 to 1, how surely a node has fallen below a height, or is going to."""
    lowest = node.origin.z
    if not node.on_ground:
        flight = local(_Flight)
        _predict_flight(beam, node, flight)
        lowest = flight.points[flight.count - 1].z
    return min(max(floor - _HARMLESS_DROP - lowest, 0.0) / _FATAL_DROP, 1.0)


@inline
def _guide_cost(beam: Beam, node: Node) -> float:
    """Being ahead or faster in the guide's direction lowers the cost. Any other difference raises it."""
    weights = beam.weights
    nominal_speed = beam.simulator.nominal_speed
    match_guide(beam, node, _MATCH_MSEC // beam.simulator.controller.msec)
    point = beam.guide[node.anchor]
    node.aim = beam.guide[point.ahead].origin - node.origin
    position_error = node.origin - point.origin
    velocity_error = node.velocity - point.velocity
    mismatch = (length(position_error) + _MISMATCH_VELOCITY_SECONDS * length(velocity_error)) / nominal_speed
    node.mismatch = f32(0) if node.is_elite else max(mismatch, _MISMATCH_MEMORY * node.mismatch)
    ahead = dot(position_error, point.direction)
    faster = dot(velocity_error, point.direction)
    if weights.by_distance:
        node.estimate = (beam.guide[point.ahead].distance_left + length(node.aim)) / nominal_speed
        credit = _speed_credit(beam, node, _approach_speed(node))
    else:
        most_ahead = (point.pace + _GUIDE_LEAD_SPEED) * f32(beam.simulator.controller.msec / 1000)
        node.estimate = point.seconds_left - min(ahead, most_ahead) / point.pace
        credit = _speed_credit(beam, node, faster)
        ahead = min(ahead, most_ahead)
    penalty = weights.tracking_weight * length(_flattened(position_error - point.direction * ahead))
    across = _flattened(_flattened(velocity_error - point.direction * faster))
    penalty += weights.velocity_tracking_weight * length(across)
    fall = weights.fall_penalty * _fall(beam, node, point.floor) if weights.fall_penalty else 0.0
    return node.estimate - credit + penalty / nominal_speed + fall


@inline
def _run_up_cost(beam: Beam, node: Node) -> float:
    """Time is free until the timer starts, so what counts is the speed that a player could have by then.

    Room to strafe in adds to that, as far as it can be used before the run-up ends.
    """
    weights = beam.weights
    goals = beam.simulator.goals
    shape, distance = nearest_shape(goals, 0, node.origin)
    node.aim = nearest_in(goals.shapes[shape], node.origin) - node.origin
    node.estimate = f32(NEVER)
    speed = length(horizontal(node.velocity))
    seconds_left = (beam.run_up_steps - beam.steps) * beam.step_frames * beam.simulator.controller.msec / 1000
    usable = max(speed, _LEAST_RUN_UP_SPEED) * seconds_left
    cosine = dot(horizontal(node.velocity), node.aim) / max(speed * distance, f32(1))
    kept = speed * (1 - weights.run_up_turn_loss * (1 - cosine) / 2)
    room = weights.run_up_room * min(distance, usable)
    potential = math.pow(kept * kept * kept + _SPEED_CUBED_PER_UNIT * room, 1 / 3)
    if weights.run_up_room and 2 * distance < usable and not (cosine > 0 and speed > _LEAST_RUN_UP_SPEED):
        node.aim = -node.aim
    cost = max(distance - usable, 0.0) + weights.run_up_pull * distance
    cost -= weights.run_up_speed_weight * potential
    floor = min(beam.root_height, goals.shapes[shape].low.z)
    return cost / beam.simulator.nominal_speed + _fall(beam, node, floor)


@kernel
def evaluate(beam: Beam, node: Node) -> None:
    """Set the `estimate`, `cost`, `aim` and `anchor` of a node whose state the simulator has."""
    weights = beam.weights
    nominal_speed = beam.simulator.nominal_speed
    if beam.run_up_steps and node.stage == 0 and weights.run_up_speed_weight:
        cost = _run_up_cost(beam, node)
    elif beam.guide_count:
        cost = _guide_cost(beam, node)
    elif beam.has_landing:
        cost = _landing_cost(beam, node)
    elif beam.is_survey:
        node.aim = node.velocity
        cost = -weights.speed_weight * length(horizontal(node.velocity)) / nominal_speed
    else:
        cost = _field_cost(beam, node)
        if beam.explores:  # speed counts in full, however little the distance does
            speed = length(horizontal(node.velocity))
            cost -= (1 - weights.distance_weight) * weights.speed_weight * speed / nominal_speed
    if not beam.explores:
        cost += node.clock * beam.simulator.controller.msec / 1000
    if node.situation & WEAPON_BITS:
        climb = _JUMP_SPEED if node.on_ground else node.velocity.z
        apex = node.origin.z + climb * abs(climb) / f32(2 * max(beam.simulator.ps.gravity, 1))
        cost -= weights.lift_weight * (apex - beam.root_height) / nominal_speed
    if node.fuse:
        if node.fuse > _GRENADE_JUMP_MSEC and weights.grenade_reward:
            node.aim = node.grenade - node.origin
        cost -= weights.grenade_reward * max(1 - length(node.origin - node.grenade) / _GRENADE_RADIUS, 0.0)
    cost += weights.turn_penalty * node.turning - weights.supplies_weight * node.supplies
    node.cost = f32(cost - weights.height_weight * node.origin.z / nominal_speed)


@inline
def add_familiarity(beam: Beam, node: Node, niche: int) -> bool:
    """Add the cost of what earlier searches know of a node's niche. Returns whether the node is news."""
    memo = beam.memos[hash_key(niche) & beam.memo_mask]
    if not memo.sightings:
        return True
    lateness = (node.frame // MEMO_FRAMES - memo.time) * MEMO_FRAMES * beam.simulator.controller.msec / 1000
    weights = beam.weights
    node.cost += f32(
        weights.visit_penalty * math.log1p(memo.sightings) + weights.lateness_penalty * max(lateness, 0.0)
    )
    return weights.lateness_penalty > 0 and lateness <= 0
