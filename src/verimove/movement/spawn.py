"""Players as the game makes them at a spawn point."""

import numpy as np

from verimove.arguments import Array
from verimove.errors import BadInput
from verimove.layouts import ANGLES, ENTITY_NONE
from verimove.maps import World

_LIFT = 9  # the game puts a player this far above the spawn point


def _angle_steps(degrees: Array) -> Array:
    """Degrees as a command's angles, 0 to 65535, rounded as the game rounds them."""
    with np.errstate(all="ignore"):
        steps = np.asarray(degrees, np.float32) * np.float32(ANGLES) / np.float32(360)
        return steps.astype(np.int32) & ANGLES - 1


def newborn(template: Array, count: int, origins: Array, angles: Array, pitch_offset: int) -> Array:
    """A command's angles will count from the way that the player faces now."""
    states = template.reshape(1).repeat(count)
    states["origin"], states["viewangles"], states["delta_angles"] = origins, angles, _angle_steps(angles)
    states["delta_angles"][:, 0] -= pitch_offset
    return states


def places(world: World, count: int) -> tuple[Array, Array]:
    """The origins and angles of players at the spawn points in turn."""
    points = world.spawn_points
    if not len(points):
        raise BadInput(f"{world.source}: the map has no spawn point, so give the player an origin")
    turns = np.arange(count) % len(points)
    return (points["origin"] + np.array([0, 0, _LIFT], np.float32))[turns], points["angles"][turns]


def at_rest(states: Array) -> Array:
    """A new player is in the air and cannot jump yet, which nobody who types `jump` expects."""
    grounded = states["groundEntityNum"] != ENTITY_NONE
    return np.asarray(grounded & (states["pm_time"] == 0) & ~states["velocity"].any(-1))
