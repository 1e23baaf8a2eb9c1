"""Giving a child its macro-action: its parent's again, the guide's, one like those, or a new one at random.

The chances here decide how soon routes are found, and never whether a route is valid. Those that differ
between searches are in `parameters.py`.
"""

import math

from verimove.compiled import inline, kernel
from verimove.layouts import MASK_WATER
from verimove.lowlevel.pointers import copy, local
from verimove.lowlevel.structs import Vec
from verimove.lowlevel.vectors import f32, vec, with_z
from verimove.maps import length
from verimove.maps.collision import TraceHit, cached_contents
from verimove.movement.quake3 import codes
from verimove.recordings.to_game import WEAPON_LAG
from verimove.tasks.reach import actions
from verimove.tasks.reach.actions import NO_ROW, STEPS_PER_RADIAN, Action
from verimove.tasks.reach.beam import Beam, chance, uniform
from verimove.tasks.reach.grid import horizontal
from verimove.tasks.reach.nodes import BOOSTING_WEAPONS, Node, can_fire
from verimove.tasks.reach.sweeps import MIN_WALK_NORMAL, sweep

# Pairs are the least and the most of an angle, in radians.
_HEADING_NOISE = 0.02, 1.6
_MUTATION_NOISE = 0.01, 0.5
_SWIMMING_PITCH_NOISE = 0.05, 2.0
_SHOT_YAW_NOISE = 0.03, 1.5
_SHOT_YAW_MUTATION = 0.03, 0.6
_SHOT_PITCH_MUTATION = 0.01, 0.15
_WIDER_STRAFE = 0.02, 1.3  # past the best angle, a player turns more sharply and then brakes
_ROCKET_TILT = 0.03, 1.2  # from straight down
_PLASMA_TILT = 0.1, 0.55  # likewise; only so does the splash on a wall lift a player
_MAX_PITCH = 1.53  # just within the game's limit

_HEADING, _STANCE, _PUSH, _AIM = range(4)  # what a mutation changes, each as often as it is listed
_MUTATIONS = _HEADING, _HEADING, _STANCE, _PUSH, _AIM, _AIM
_UNAIMED_MUTATIONS = _MUTATIONS.index(_AIM)
_RESAMPLE_CHANCE = 0.08  # that a first child gets a new action too
_COURSE_CHANCE = 0.35  # that a heading is taken from the velocity, and not from the aim
_NO_DELAY_CHANCE = 0.55
_BEST_KEYS_CHANCE = 0.25  # otherwise any key set is as likely as another
_SNAP_CHANCE = 0.8  # of strafing at the best angle
_PUSH_SHARE = 0.35  # of sloppy actions; the rest strafe too widely, apart from those that
_IDLE_SHARE = 0.04  # press no key, as when waiting for a lift
_CROUCH_CHANCE = 0.04
_TAP_CHANCE = 0.5  # of jumping, in Urban Terror, which has wall jumps
_LADDER_CHANCE = 0.05  # of looking up or down, in that game
_SWITCH_CHANCE = 0.03  # to another weapon, if the one in hand will do
_TARGET_CHANCE = 0.05  # of shooting at a button or a door
_USE_CHANCE = 0.02
_WALL_REACH = f32(48)  # from the player's box, within which a blast on a wall pushes it
_FLOOR_REACH = f32(96)
_WALL_PROBES = 4
_WALL_SHOT_CHANCE = 0.6  # if there is a floor too
_KEEP_FIRING_CHANCE = 0.6  # that a player who is firing in the air only changes its action a little
_CLING_CHANCE = 0.6  # that a player who fires plasma at a wall also pushes against it


@inline
def _log_uniform(beam: Beam, limits: tuple[float, float]) -> float:
    """A number that is as likely to be in each octave between the limits."""
    least, most = limits
    return least * math.exp(math.log(most / least) * uniform(beam))


@inline
def _noise(beam: Beam, limits: tuple[float, float]) -> float:
    return math.copysign(_log_uniform(beam, limits), uniform(beam) - 0.5)


@inline
def _steps(radians: float) -> int:
    return int(radians * STEPS_PER_RADIAN)


@inline
def _yaw_of(direction: Vec) -> float:
    return math.atan2(direction.y, direction.x)


@inline
def _pitch_of(direction: Vec) -> float:
    return math.atan2(-direction.z, length(horizontal(direction)))


@inline
def _pitch_steps(pitch: float) -> int:
    return _steps(min(max(pitch, -_MAX_PITCH), _MAX_PITCH))


@inline
def _sample_heading(beam: Beam, parent: Node) -> float:
    """Any direction, or one near the parent's aim, or one near its velocity."""
    if chance(beam, beam.weights.exploration_rate):
        return uniform(beam) * math.tau
    keeps_course = chance(beam, _COURSE_CHANCE) and length(horizontal(parent.velocity)) > 1
    return _yaw_of(parent.velocity if keeps_course else parent.aim) + _noise(beam, _HEADING_NOISE)


@inline
def _sample_push(beam: Beam, action: Action) -> None:
    action.angle_offset = 0
    action.kind = actions.SNAP_STRAFE if chance(beam, _SNAP_CHANCE) else actions.STRAFE
    if chance(beam, beam.weights.sloppiness):
        draw = uniform(beam)
        action.kind = (
            actions.IDLE if draw < _IDLE_SHARE else actions.PUSH if draw < _PUSH_SHARE else actions.STRAFE
        )
        action.angle_offset = _steps(_log_uniform(beam, _WIDER_STRAFE))
    key_sets = beam.simulator.controller.key_set_count
    action.keys = 0 if chance(beam, _BEST_KEYS_CHANCE) else int(uniform(beam) * key_sets)


@inline
def _sample_stance(beam: Beam) -> int:
    if chance(beam, _CROUCH_CHANCE):
        return actions.CROUCH
    if not chance(beam, beam.weights.jump_rate):
        return actions.RUN
    return (
        actions.TAP_JUMP
        if beam.simulator.controller.is_urban_terror and chance(beam, _TAP_CHANCE)
        else actions.JUMP
    )


@inline
def _may_tilt(beam: Beam) -> bool:
    """Whether the view's pitch may steer the player: in water, in flight, or on a ladder."""
    simulator = beam.simulator
    if simulator.controller.is_urban_terror and chance(beam, _LADDER_CHANCE):
        return True
    flies = simulator.weapons_stat != 0 and simulator.ps.powerups[codes.PW_FLIGHT] != 0
    return flies or cached_contents(simulator.tracer, beam.contents, simulator.ps.origin) & MASK_WATER != 0


@inline
def _choose_weapon(beam: Beam, action: Action) -> None:
    """Take a weapon to jump with as soon as there is one, since changing takes almost half a second."""
    simulator = beam.simulator
    held = action.weapon if action.weapon else simulator.ps.weapon
    if (
        held in BOOSTING_WEAPONS
        and can_fire(simulator, simulator.ps, held)
        and not chance(beam, _SWITCH_CHANCE)
    ):
        return
    first = int(uniform(beam) * len(BOOSTING_WEAPONS))
    for index in range(len(BOOSTING_WEAPONS)):
        weapon = BOOSTING_WEAPONS[(first + index) % len(BOOSTING_WEAPONS)]
        if weapon != held and can_fire(simulator, simulator.ps, weapon):
            action.weapon = weapon
            return


@inline
def _is_loaded(beam: Beam) -> bool:
    """Whether the weapon in hand can fire within this step."""
    return beam.simulator.ps.weaponTime <= beam.step_frames * beam.simulator.controller.msec


@inline
def _fire(action: Action, yaw: float, pitch: float) -> None:
    action.aims = True
    action.buttons = codes.BUTTON_ATTACK
    action.yaw = _steps(yaw)
    action.pitch = _pitch_steps(pitch)


@inline
def _sample_boost(beam: Beam, parent: Node, action: Action) -> None:
    """Fire down at a wall that is near, or at the floor behind."""
    tracer = beam.simulator.tracer
    is_plasma = beam.simulator.ps.weapon == codes.WP_PLASMAGUN
    hit = local(TraceHit)
    sweep(tracer, hit, parent.origin, with_z(parent.origin, parent.origin.z - _FLOOR_REACH))
    has_floor = hit.fraction < 1
    pitch = math.pi / 2 - _log_uniform(beam, _PLASMA_TILT if is_plasma else _ROCKET_TILT)
    first = uniform(beam) * math.tau
    for probe in range(_WALL_PROBES if not has_floor or chance(beam, _WALL_SHOT_CHANCE) else 0):
        angle = first + probe * math.tau / _WALL_PROBES
        direction = vec(f32(math.cos(angle)), f32(math.sin(angle)), f32(0))
        sweep(tracer, hit, parent.origin, parent.origin + direction * _WALL_REACH)
        if hit.fraction < 1 and hit.normal.z < MIN_WALK_NORMAL:
            into_wall = _yaw_of(-hit.normal)
            _fire(action, into_wall + _noise(beam, _SHOT_YAW_NOISE), pitch)
            if is_plasma and chance(beam, _CLING_CHANCE):
                action.kind = actions.PUSH
                action.heading = _steps(into_wall + _noise(beam, _HEADING_NOISE))
            return
    if has_floor:
        _fire(action, action.heading / STEPS_PER_RADIAN + math.pi + _noise(beam, _SHOT_YAW_NOISE), pitch)


@inline
def _sample_buttons(beam: Beam, parent: Node, action: Action) -> None:
    simulator = beam.simulator
    ps = simulator.ps
    if simulator.weapons_stat:
        _choose_weapon(beam, action)
    if simulator.target_count and _is_loaded(beam) and chance(beam, _TARGET_CHANCE):
        eye = with_z(ps.origin, ps.origin.z + f32(ps.viewheight))
        line = simulator.targets[int(uniform(beam) * simulator.target_count)] - eye
        _fire(action, _yaw_of(line), _pitch_of(line))
    elif ps.weapon in BOOSTING_WEAPONS and can_fire(simulator, ps, ps.weapon):
        is_ready = _is_loaded(beam) or ps.weapon == codes.WP_PLASMAGUN
        if is_ready and not parent.fuse and chance(beam, beam.weights.fire_rate):
            _sample_boost(beam, parent, action)
    has_use = not simulator.weapons_stat or ps.stats[codes.STAT_HOLDABLE_ITEM] != 0
    if simulator.use_buttons and has_use and chance(beam, _USE_CHANCE):
        action.buttons |= simulator.use_buttons


@inline
def _sample_new(beam: Beam, parent: Node, action: Action) -> None:
    action.heading = _steps(_sample_heading(beam, parent))
    action.stance = _sample_stance(beam)
    action.aims = False
    action.buttons = 0
    action.pitch = 0
    action.forwardmove = 0
    action.rightmove = 0
    action.upmove = 0
    _sample_push(beam, action)
    if _may_tilt(beam):
        action.pitch = _pitch_steps(_pitch_of(parent.aim) + _noise(beam, _SWIMMING_PITCH_NOISE))
        if action.angle_offset:
            action.kind = actions.PUSH
    _sample_buttons(beam, parent, action)


@inline
def _mutate(beam: Beam, action: Action) -> None:
    """Change one thing: the heading, the stance, the push or the aim."""
    choice = _MUTATIONS[int(uniform(beam) * (len(_MUTATIONS) if action.aims else _UNAIMED_MUTATIONS))]
    if choice == _HEADING:
        action.heading += _steps(_noise(beam, _MUTATION_NOISE))
    elif choice == _STANCE:
        action.stance = actions.RUN if action.stance == actions.JUMP else actions.JUMP
    elif choice == _PUSH:
        _sample_push(beam, action)
    else:
        action.yaw += _steps(_noise(beam, _SHOT_YAW_MUTATION))
        action.pitch = _pitch_steps(action.pitch / STEPS_PER_RADIAN + _noise(beam, _SHOT_PITCH_MUTATION))


@kernel
def sample_step(beam: Beam, child: Node, is_first: bool) -> None:
    """Fill in the `step` of a child that is still a copy of its parent, whose state the simulator has."""
    weights = beam.weights
    step = child.step
    step.parent = child.row
    step.guide_frame = NO_ROW
    step.delay = 0
    copy(step.before, child.action)
    copy(step.after, child.action)
    child.is_elite = child.is_elite and is_first and child.frame < beam.guide_action_count
    follows_guide = beam.guide_count > 0 and child.estimate < actions.NEVER
    guide_frame = NO_ROW
    if follows_guide:  # a node that is a little ahead of its anchor may have to act a frame or two sooner
        guide_frame = min(
            beam.guide[child.anchor].frame + int(2 * uniform(beam) ** 2), beam.guide_action_count - 1
        )
    if child.is_elite or (follows_guide and is_first and chance(beam, weights.copy_rate)):
        step.guide_frame = child.frame if child.is_elite else guide_frame
        return
    action = step.after
    holds_fire = action.aims and not _is_loaded(beam) and beam.simulator.ps.weapon != codes.WP_PLASMAGUN
    if holds_fire and action.kind != actions.RAW:
        action.aims = False
        action.buttons = 0
        action.pitch = 0
    if is_first and action.kind != actions.RAW and not chance(beam, _RESAMPLE_CHANCE):
        return
    if not chance(beam, _NO_DELAY_CHANCE):
        step.delay = int(uniform(beam) * beam.step_frames)
    if follows_guide and chance(beam, weights.copy_rate):
        copy(action, beam.guide_actions[min(guide_frame + step.delay, beam.guide_action_count - 1)])
    rides_wall = action.aims and not child.on_ground and chance(beam, _KEEP_FIRING_CHANCE)
    if action.kind != actions.RAW and (rides_wall or chance(beam, weights.mutation_rate)):
        _mutate(beam, action)
    else:
        _sample_new(beam, child, action)
    if action.weapon != step.before.weapon and beam.simulator.controller.whole_keys:
        step.delay = max(step.delay, WEAPON_LAG)
