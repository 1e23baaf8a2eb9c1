"""Players as the game makes them at a spawn point."""

import numpy as np

from verimove.errors import BadInput
from verimove.layouts import ENTITY_NONE
from verimove.lowlevel.structs import Array
from verimove.maps.world import World
from verimove.movement.arguments import PLAYER_STATE
from verimove.movement.quake3 import codes
from verimove.movement.quake3.arithmetic import ANGLES
from verimove.movement.quake3.stance import STANDING_EYES

_LIFT = 9  # the game puts a player this far above the spawn point


def _angle_steps(degrees: Array) -> Array:
    """Degrees as a command's angles, 0 to 65535, rounded as the game rounds them."""
    with np.errstate(all="ignore"):
        steps = np.asarray(degrees, np.float32) * np.float32(ANGLES) / np.float32(360)
        return steps.astype(np.int32) & ANGLES - 1


def _template() -> Array:
    state = np.zeros((), PLAYER_STATE)
    state["pm_flags"], state["pm_time"] = codes.PMF_RESPAWNED | codes.PMF_TIME_KNOCKBACK, 100
    state["gravity"], state["speed"], state["viewheight"] = 800, 320, STANDING_EYES
    state["groundEntityNum"], state["legsAnim"], state["torsoAnim"] = (
        ENTITY_NONE,
        codes.LEGS_IDLE,
        codes.TORSO_STAND,
    )
    state["stats"][[codes.STAT_HEALTH, codes.STAT_MAX_HEALTH]] = 125, 100
    state["stats"][codes.STAT_WEAPONS] = 1 << codes.WP_GAUNTLET | 1 << codes.WP_MACHINEGUN
    state["ammo"][[codes.WP_GAUNTLET, codes.WP_MACHINEGUN, codes.WP_GRAPPLING_HOOK]] = -1, 100, -1
    state["weapon"] = codes.WP_MACHINEGUN
    return state


def newborn(count: int, origins: Array, angles: Array) -> Array:
    """A command's angles will count from the way that the player faces now."""
    states = _template().reshape(1).repeat(count)
    states["origin"], states["viewangles"], states["delta_angles"] = origins, angles, _angle_steps(angles)
    return states


def places(world: World, count: int) -> tuple[Array, Array]:
    """The origins and angles of players at the spawn points in turn."""
    points = world.spawn_points
    if not len(points):
        raise BadInput(f"{world.source}: the map has no spawn point, so give the player an origin")
    turns = np.arange(count) % len(points)
    return (points["origin"] + np.array([0, 0, _LIFT], np.float32))[turns], points["angles"][turns]
