"""`Node`: what the search knows of one player, and the kernels that play its frames."""

from verimove.compiled import inline, kernel
from verimove.layouts import ENTITY_NONE, SURF_SLICK, PlayerState
from verimove.lowlevel.pointers import call_address, copy, local
from verimove.lowlevel.structs import Double, Struct, Vec, Vec3
from verimove.lowlevel.vectors import f32, vec
from verimove.maps import length
from verimove.maps.collision import TraceHit
from verimove.movement.quake3 import codes
from verimove.tasks.reach.actions import NEVER, Action, MacroAction
from verimove.tasks.reach.controller import write_command
from verimove.tasks.reach.goals import POINT, is_reached, nearest_in, nearest_shape
from verimove.tasks.reach.simulator import ENDED, SimulatorData
from verimove.tasks.reach.sweeps import sweep
from verimove.tasks.timers import CANCELLED, FINISHED, STARTED

# A *situation* has a bit for each of these weapons that the player can fire, for each of these powerups, and
# for each mover that is out of its place. One place in two situations counts as two.
BOOSTING_WEAPONS = codes.WP_ROCKET_LAUNCHER, codes.WP_PLASMAGUN, codes.WP_BFG, codes.WP_GRENADE_LAUNCHER
_POWERUPS = codes.PW_QUAD, codes.PW_BATTLESUIT, codes.PW_HASTE, codes.PW_FLIGHT
_FIRST_POWERUP_BIT = len(BOOSTING_WEAPONS)
WEAPON_BITS = (1 << _FIRST_POWERUP_BIT) - 1
_FIRST_MOVER_BIT = _FIRST_POWERUP_BIT + len(_POWERUPS)
MOVER_BITS = 31 - _FIRST_MOVER_BIT
_SHOT_WORTH = 1.0  # the seconds that a route may lose to save one shot
_PLASMA_SHOT_WORTH = 0.15
_HEALTH_WORTH = 0.02  # likewise for a point of health, if the player has a weapon to jump with
_ENOUGH_SHOTS = 200
_FUSE_MSEC = 2600  # of a grenade
_COARSEST_TIMER = 16  # frames that the fraction of a timed arrival spans
_TELEPORT_SLACK = 2  # map units by which a frame's push may carry a player further than its velocity
_GROUND_PROBE = f32(0.25)
_ABSURD = 1e7  # a coordinate or a speed that only a broken module gives


class Node(Struct):
    """A player at the end of a macro-action. A child starts as a copy of its parent."""

    step: MacroAction  # that led here
    action: Action  # of the last frame
    origin: Vec3
    velocity: Vec3
    aim: Vec3  # the direction in which the heuristic would have it go on
    grenade: Vec3  # where its last one is
    row: int  # of its step in the search's tree, once it is selected
    state_offset: int  # this and the next say where the simulator has saved it
    state_bytes: int
    frame: int  # since the start
    clock: int  # the frames that count: those since the timer started, or else all
    stage: int  # how many goals it has reached
    situation: int
    gained: int  # each bit that its situation has ever had
    anchor: int  # for the heuristic: its point on the guide, or its last cell of the roadmap
    fuse: int  # milliseconds until its grenade goes off
    distance: float  # to the present goal
    least_distance: float  # to that, in any frame of this step
    arrival: Double  # the clock, with a fraction, when it reached the last goal; or NEVER
    turning: float  # the sum of the squares of its view's turns, in radians
    supplies: float  # what its ammunition and health are worth, in seconds
    estimate: float  # of the seconds that it still needs
    mismatch: float  # how unlike the guide it has lately been, in seconds at the nominal speed
    cost: float  # that, with the heuristic's rewards and penalties; NEVER if it cannot go on
    on_ground: bool
    crouched: bool
    is_selected: bool
    is_elite: bool  # it has done just what the guide does


@inline
def _is_on_slick(simulator: SimulatorData) -> bool:
    ps = simulator.ps
    if not simulator.has_slick or ps.groundEntityNum == ENTITY_NONE:
        return False
    hit = local(TraceHit)
    sweep(simulator.tracer, hit, ps.origin, ps.origin - vec(f32(0), f32(0), _GROUND_PROBE))
    return hit.surface_flags & SURF_SLICK != 0


@inline
def _reaches_shape(simulator: SimulatorData, stage: int, origin: Vec, teleported: bool) -> bool:
    goals = simulator.goals
    for index in range(goals.first_shapes[stage], goals.first_shapes[stage + 1]):
        shape = goals.shapes[index]
        if teleported and not shape.teleports:
            continue
        if teleported and length(nearest_in(shape, origin) - origin) <= _TELEPORT_SLACK:
            return True
        if is_reached(simulator.tracer, shape, origin, simulator.ps):
            if shape.kind != POINT or not simulator.is_blocked:
                return True
            simulator.sweep_end = shape.point
            if not call_address(simulator.is_blocked, simulator, int(shape.only_crouched), 0):
                return True
    return False


@inline
def _passes_stage(simulator: SimulatorData, node: Node, events: int, teleported: bool) -> bool:
    """A teleporter has already moved a player who touched it, so that touch is sought where it was going."""
    goals = simulator.goals
    if goals.timed and node.stage in (0, goals.stages - 1):
        return events & (FINISHED if node.stage else STARTED) != 0
    if teleported:
        hit = local(TraceHit)
        sweep(
            simulator.tracer,
            hit,
            node.origin,
            node.origin + node.velocity * f32(simulator.controller.msec / 1000),
        )
        if _reaches_shape(simulator, node.stage, hit.endpos, True):
            return True
    return _reaches_shape(simulator, node.stage, simulator.ps.origin, False)


@inline
def _arrival(simulator: SimulatorData, node: Node) -> float:
    """The clock, with the share of its last frame that the player needed.

    So a route can improve by less than a frame at a time. In a timed run the whole frames are the game's own,
    and if its timer is coarser than a frame, the fraction stands for several.
    """
    goals = simulator.goals
    origin = simulator.ps.origin
    shape = goals.shapes[nearest_shape(goals, node.stage - 1, origin)[0]]
    share = min(max((node.distance - shape.radius) / max(length(origin - node.origin), f32(0.01)), 0.0), 1.0)
    frames = node.clock
    if goals.timed:
        frames = -(-simulator.timer_msec // simulator.controller.msec)
        share = 0.5 + (node.clock - frames + share - 0.5) / _COARSEST_TIMER
    return frames - 1 + min(max(share, 0.01), 0.99)


@kernel
def play_frame(simulator: SimulatorData, node: Node, action: Action) -> bool:
    """Play one frame from the simulator's state, and follow it in the node. Returns whether it can go on."""
    ps = simulator.ps
    goals = simulator.goals
    flags = ps.eFlags
    grenades = ps.ammo[codes.WP_GRENADE_LAUNCHER]
    node.turning += f32(
        write_command(simulator.controller, action, ps, _is_on_slick(simulator), simulator.command)
    )
    events = call_address(simulator.step, simulator, 0, 0)
    if events == ENDED:
        return False
    copy(node.action, action)
    node.frame += 1
    node.clock += 1
    node.fuse = max(node.fuse - simulator.controller.msec, 0)
    if ps.ammo[codes.WP_GRENADE_LAUNCHER] < grenades and simulator.weapons_stat and not node.fuse:
        node.fuse = _FUSE_MSEC
        node.grenade = ps.origin
    if goals.timed and (events & STARTED or node.stage == 0):
        node.clock = 0
        node.stage = 0
    if node.stage and events & (CANCELLED if node.stage == goals.stages - 1 else CANCELLED | FINISHED):
        return False
    teleported = (flags ^ ps.eFlags) & simulator.controller.teleport_bit != 0
    if node.stage < goals.stages and _passes_stage(simulator, node, events, teleported):
        node.stage += 1
        node.least_distance = f32(NEVER)
    if node.stage == goals.stages > 0:
        node.arrival = _arrival(simulator, node)
    elif goals.stages and ps.pm_type == codes.PM_NORMAL:
        node.distance = nearest_shape(goals, node.stage, ps.origin)[1]
        node.least_distance = min(node.least_distance, node.distance)
    node.origin = ps.origin
    node.velocity = ps.velocity
    in_play = ps.pm_type == codes.PM_NORMAL and ps.origin.z > simulator.min_height
    return in_play and length(abs(ps.origin) + abs(ps.velocity)) < _ABSURD and node.arrival == NEVER


@inline
def can_fire(simulator: SimulatorData, ps: PlayerState, weapon: int) -> bool:
    """Whether the player has one of Quake 3's weapons, with ammunition."""
    return (
        simulator.weapons_stat != 0
        and ps.stats[simulator.weapons_stat] >> weapon & 1 != 0
        and ps.ammo[weapon] != 0
    )


@inline
def describe(simulator: SimulatorData, node: Node) -> None:
    """Fill in what the node keeps of the simulator's state, apart from the movers."""
    ps = simulator.ps
    node.origin = ps.origin
    node.velocity = ps.velocity
    node.on_ground = ps.groundEntityNum != ENTITY_NONE
    node.crouched = ps.pm_flags & codes.PMF_DUCKED != 0
    situation = 0
    supplies = 0.0
    if simulator.weapons_stat:
        for bit, weapon in enumerate(BOOSTING_WEAPONS):
            if can_fire(simulator, ps, weapon):
                situation |= 1 << bit
                shots = min(ps.ammo[weapon], _ENOUGH_SHOTS) if ps.ammo[weapon] > 0 else _ENOUGH_SHOTS
                supplies += shots * (_PLASMA_SHOT_WORTH if weapon == codes.WP_PLASMAGUN else _SHOT_WORTH)
        if situation:
            supplies += _HEALTH_WORTH * (ps.stats[codes.STAT_HEALTH] + ps.stats[simulator.weapons_stat + 1])
        for bit, powerup in enumerate(_POWERUPS):
            if ps.powerups[powerup]:
                situation |= 1 << _FIRST_POWERUP_BIT + bit
    node.situation = situation
    node.supplies = f32(supplies)


@inline
def save(simulator: SimulatorData, node: Node, offset: int, room: int) -> bool:
    """Save the simulator's state for a node that `describe` has filled in. False if there is no room."""
    node.state_offset = offset
    simulator.seeks_grenade = node.fuse > 0
    simulator.grenade = node.grenade
    node.state_bytes = call_address(simulator.save, simulator, offset, room)
    node.grenade = simulator.grenade
    node.situation |= simulator.moved << _FIRST_MOVER_BIT
    node.gained |= node.situation
    return node.state_bytes <= room


@inline
def load(simulator: SimulatorData, node: Node) -> None:
    """Give the simulator a node's saved state. It must have been reset, or have saved, just before."""
    call_address(simulator.load, simulator, node.state_offset, node.state_bytes)
