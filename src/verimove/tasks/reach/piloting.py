"""Kernels that choose actions at random, turn them into commands, and notice the goal."""

import math

from verimove.compiled import entry, inline
from verimove.layouts import ANGLES, ENTITY_NONE, Command, PlayerState
from verimove.lowlevel.pointers import copy
from verimove.lowlevel.structs import Ptr, UInt8, Vec
from verimove.lowlevel.vectors import f32, with_z
from verimove.maps import length
from verimove.movement.quake3 import JUMP_KEY, PM_NORMAL
from verimove.tasks.reach.records import (
    AIR,
    CROUCH,
    GROUND,
    INSIDE,
    JUMP,
    NEVER,
    RUN,
    SPEEDS,
    TAP,
    Action,
    Guide,
    Node,
    Pilot,
)

DICE = 8  # random numbers for each action
_STEPS_A_RADIAN = ANGLES / math.tau
_LIGHT_KEY = 2 * JUMP_KEY  # a key that is pressed harder takes strength from the others


@inline
def level(v: Vec) -> Vec:
    return with_z(v, f32(0))


@inline
def _spread(die: float, least: float, most: float) -> float:
    """Of either sign, and as likely in each octave."""
    return math.copysign(least * (most / least) ** abs(2 * die - 1), die - 0.5)


@inline
def _pick_heading(guide: Guide, parent: Node, ps: PlayerState, dice: Ptr[float]) -> float:
    if dice[0] < guide.whimsy:
        return dice[1] * math.tau
    way = ps.velocity if dice[0] > 0.6 and length(level(ps.velocity)) > 1 else parent.aim
    return math.atan2(way.y, way.x) + _spread(dice[1], 0.03, 1.6)


@inline
def _pick_slack(die: float) -> float:
    if die < 0.5:
        return 0.0
    if die < 0.7:
        return (die - 0.53) * 0.6
    return (die - 0.7) * 7 if die < 0.88 else -math.pi


@inline
def _pick_legs(pilot: Pilot, die: float) -> int:
    if die < 0.04:
        return CROUCH
    if pilot.taps and die > 0.75:
        return TAP
    return RUN if die < 0.5 else JUMP


@inline
def _invent(
    action: Action, pilot: Pilot, guide: Guide, parent: Node, ps: PlayerState, dice: Ptr[float]
) -> None:
    action.heading = f32(_pick_heading(guide, parent, ps, dice))
    action.slack = f32(_pick_slack(dice[2]))
    action.pitch = f32(0)
    action.legs = _pick_legs(pilot, dice[3])
    action.delay = int(max(dice[4] - 0.6, 0) / 0.4 * pilot.stride)
    action.grip = int(max(dice[5] - 0.4, 0) / 0.6 * pilot.grip_count) % pilot.grip_count


@inline
def _dive(action: Action, parent: Node, die: float) -> None:
    """The pitch matters only in water."""
    pitch = math.atan2(-parent.aim.z, length(level(parent.aim))) + _spread(die, 0.05, 2.0)
    action.pitch = f32(min(max(pitch, -1.5), 1.5))
    if action.slack != 0:
        action.slack = f32(-math.pi)


@entry("the search's actions")
def propose(
    pilot: Pilot,
    guide: Guide,
    parents: Ptr[Node],
    states: Ptr[PlayerState],
    wet: Ptr[UInt8],
    dice: Ptr[float],
    nodes: Ptr[Node],
    count: int,
    branches: int,
) -> None:
    """A parent's first child goes on as it did, or does as the guide's route did there."""
    for row in range(count):
        node = nodes[row]
        number = row // branches
        own = dice + DICE * row
        parent = parents[number]
        copy(node, parent)
        node.parent = number
        node.nearest = f32(NEVER)
        node.arrival = f32(NEVER)
        if row % branches or own[7] < 0.1:
            _invent(node.action, pilot, guide, parent, states[number], own)
            if wet[number]:
                _dive(node.action, parent, own[6])
        elif guide.footprint_count:
            copy(node.action, guide.actions[(parent.mark + int(own[0] * pilot.stride)) // pilot.stride])
        else:
            node.action.delay = 0


@inline
def _push(pilot: Pilot, action: Action, ps: PlayerState, medium: int) -> float:
    """At the angle that gains most, on the side that turns the velocity towards the heading."""
    v = ps.velocity
    speed = length(level(v))
    if not speed >= 1:
        return action.heading
    course = math.atan2(v.y, v.x)
    error = action.heading - course
    error -= math.tau * round(error / math.tau)
    best = pilot.angles[(2 * action.grip + medium) * SPEEDS + int(min(speed, SPEEDS - 1))]
    return course + math.copysign(max(best + action.slack, abs(error)), error)


@inline
def _upmove(action: Action, frame: int, grounded: bool) -> int:
    if action.legs == CROUCH:
        return -_LIGHT_KEY
    if action.legs == RUN or frame < action.delay:
        return 0
    return _LIGHT_KEY if grounded or (action.legs == TAP and (frame + action.delay) & 1) else 0


@entry("the search's steering")
def steer(
    pilot: Pilot, nodes: Ptr[Node], states: Ptr[PlayerState], commands: Ptr[Command], count: int, frame: int
) -> None:
    """Write column `frame` of commands (count, stride)."""
    for row in range(count):
        action = nodes[row].action
        ps = states[row]
        command = commands[row * pilot.stride + frame]
        grip = pilot.grips[action.grip]
        grounded = ps.groundEntityNum != ENTITY_NONE
        command.upmove = up = _upmove(action, frame, grounded)
        yaw = _push(pilot, action, ps, GROUND if grounded and up <= 0 else AIR) + grip.turn
        pitch = round(action.pitch * _STEPS_A_RADIAN) - pilot.pitch_offset
        command.angles[0] = pitch - ps.delta_angles[0] & ANGLES - 1
        command.angles[1] = round(yaw * _STEPS_A_RADIAN) - ps.delta_angles[1] & ANGLES - 1
        command.angles[2] = -ps.delta_angles[2] & ANGLES - 1
        command.server_time = ps.commandTime + pilot.msec
        command.weapon = ps.weapon
        command.forwardmove = grip.forward
        command.rightmove = grip.right
        command.buttons = grip.buttons


@entry("the search's goal")
def watch(
    pilot: Pilot, nodes: Ptr[Node], states: Ptr[PlayerState], count: int, first: int, frames: int
) -> None:
    """Take in states (count, frames), which are those after the stride's frames from `first` on."""
    for row in range(count):
        node = nodes[row]
        for frame in range(frames):
            ps = states[row * frames + frame]
            gap = length(ps.origin - pilot.goal) if ps.pm_type == PM_NORMAL else f32(NEVER)
            if gap <= INSIDE and node.arrival == NEVER:  # the fraction lets a route improve within a frame
                share = (node.gap - INSIDE) / (node.gap - gap) if node.gap > INSIDE else 0.0
                node.arrival = f32(first + frame + min(max(share, 0.01), 0.99))
            node.gap = gap
            node.nearest = min(node.nearest, gap)
