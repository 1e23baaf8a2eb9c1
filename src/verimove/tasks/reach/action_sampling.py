"""Expanding a beam: giving each node children, and each child a macro-action drawn at random.

The probabilities here were tuned by trial. They decide how soon routes are found, and never whether a route
is valid.
"""

import math

import numpy as np

from verimove import maps
from verimove.arguments import Array
from verimove.compiled import entry, inline
from verimove.layouts import PlayerState
from verimove.lowlevel.pointers import copy
from verimove.lowlevel.structs import Ptr, Struct, UInt8
from verimove.lowlevel.vectors import f32
from verimove.maps import length
from verimove.tasks.reach.beam import CROUCH, JUMP, RUN, TAP_JUMP, Beam, BeamData, BeamNode, MacroAction
from verimove.tasks.reach.cell_graph import horizontal
from verimove.tasks.reach.controller import Controller
from verimove.tasks.reach.heuristics import Heuristic, HeuristicData
from verimove.tasks.reach.simulator import Simulator

_RESAMPLE_CHANCE = 0.1  # that a first child gets a new action too
_AIM_CHANCE = 0.6  # that a heading is not taken from the velocity; this includes the exploration rate
_HEADING_NOISE = 0.03, 1.6  # the least and the most, in radians
_PITCH_NOISE = 0.05, 2.0
_MAX_PITCH = 1.5
_NO_STRAFING = -math.pi  # as an `angle_offset`
# A draw below the first crouches, below the second runs, and otherwise jumps; above the third, it may tap.
_CROUCH_BELOW = 0.04
_RUN_BELOW = 0.5
_TAP_ABOVE = 0.75
_NO_DELAY_CHANCE = 0.6
_BEST_KEYS_CHANCE = 0.4  # otherwise any key set is as likely as another


class _Draws(Struct):
    """One child's random numbers, each uniform from 0 to 1."""

    source: float  # what a new heading is based on, or where on the reference a copied action is from
    heading: float
    angle_offset: float
    stance: float
    jump_delay: float
    keys: float
    pitch: float
    resample: float


@inline
def _signed_log_uniform(draw: float, limits: tuple[float, float]) -> float:
    """A number of either sign, whose size is as likely to be in each octave between the limits."""
    least, most = limits
    return math.copysign(least * (most / least) ** abs(2 * draw - 1), draw - 0.5)


@inline
def _index_or_zero(draw: float, zero_chance: float, count: int) -> int:
    """0 with this chance, and otherwise any number below `count`."""
    return int(max(draw - zero_chance, 0) / (1 - zero_chance) * count)


@inline
def _sample_heading(heuristic: HeuristicData, parent: BeamNode, ps: PlayerState, draws: _Draws) -> float:
    """Any direction, or one near the parent's aim, or one near its velocity."""
    if draws.source < heuristic.exploration_rate:
        return draws.heading * math.tau
    keeps_course = draws.source > _AIM_CHANCE and length(horizontal(ps.velocity)) > 1
    direction = ps.velocity if keeps_course else parent.aim
    return math.atan2(direction.y, direction.x) + _signed_log_uniform(draws.heading, _HEADING_NOISE)


@inline
def _sample_angle_offset(draw: float) -> float:
    if draw < 0.5:  # the best strafe angle
        return 0.0
    if draw < 0.7:  # nearly that: -0.02 to 0.1 radians more
        return (draw - 0.53) * 0.6
    if draw < 0.88:  # up to 1.26 radians more, which turns sharply and brakes
        return (draw - 0.7) * 7
    return _NO_STRAFING


@inline
def _sample_stance(draw: float, may_tap: bool) -> int:
    if draw < _CROUCH_BELOW:
        return CROUCH
    if may_tap and draw > _TAP_ABOVE:
        return TAP_JUMP
    return RUN if draw < _RUN_BELOW else JUMP


@inline
def _adapt_to_water(action: MacroAction, parent: BeamNode, draw: float) -> None:
    """Swim up or down towards the aim, either at the best strafe angle or straight ahead."""
    noise = _signed_log_uniform(draw, _PITCH_NOISE)
    pitch = math.atan2(-parent.aim.z, length(horizontal(parent.aim))) + noise
    action.pitch = f32(min(max(pitch, -_MAX_PITCH), _MAX_PITCH))
    if action.angle_offset != 0:
        action.angle_offset = f32(_NO_STRAFING)


@entry("the search's actions")
def _sample_children(
    heuristic: HeuristicData,
    controller: Controller,
    parents: BeamData,
    in_water: Ptr[UInt8],
    all_draws: Ptr[_Draws],
    children: Ptr[BeamNode],
    branching: int,
) -> None:
    action_frames = controller.action_frames
    key_sets = controller.key_set_count
    for row in range(parents.count * branching):
        parent_row = row // branching
        parent = parents.nodes[parent_row]
        child = children[row]
        copy(child, parent)
        child.parent = parent_row
        action = child.action
        draws = all_draws[row]
        is_first_child = row % branching == 0
        if not is_first_child or draws.resample < _RESAMPLE_CHANCE:
            action.heading = f32(_sample_heading(heuristic, parent, parents.states[parent_row], draws))
            action.angle_offset = f32(_sample_angle_offset(draws.angle_offset))
            action.pitch = f32(0)
            action.stance = _sample_stance(draws.stance, controller.may_tap)
            action.jump_delay = _index_or_zero(draws.jump_delay, _NO_DELAY_CHANCE, action_frames)
            action.keys = _index_or_zero(draws.keys, _BEST_KEYS_CHANCE, key_sets) % key_sets
            if in_water[parent_row]:
                _adapt_to_water(action, parent, draws.pitch)
        elif heuristic.reference_frames:
            frame = parent.anchor + int(draws.source * action_frames)
            copy(action, heuristic.reference_actions[frame // action_frames])
        else:
            action.jump_delay = 0


def expand(
    simulator: Simulator, beam: Beam, heuristic: Heuristic, branching: int, rng: np.random.Generator
) -> Array:
    """Return `branching` child nodes for each node of the beam, with actions that are yet to be played.

    A node's first child usually repeats its action, or does what the reference route did at that place.
    """
    children = np.empty(branching * len(beam.nodes), BeamNode.dtype)
    in_water = simulator.world.contents(beam.states["origin"]) & maps.MASK_WATER != 0
    draws = rng.random((len(children), len(_Draws.__annotations__)), np.float32)
    controller = simulator.controller
    _sample_children.call(heuristic.data, controller, beam.data, in_water, draws, children, branching)
    return children
