"""What a player sees of the collision geometry, found by tracing a ray for each pixel."""

import numpy as np

from verimove import maps
from verimove.arguments import Array
from verimove.tasks.environments.options import directions
from verimove.tasks.environments.records import GOAL_RADIUS

_WIDTH = 320
_HEIGHT = 240
_FAR = 16384
_HAZE = 2500
_TILE = 64
_LIGHT = np.array([0.25, 0.45, 0.86])
_STONE, _LIQUID, _ICE = np.array([(225, 220, 210), (125, 184, 232), (190, 245, 240)])
_SKY, _GOAL = np.array([(30, 34, 44), (255, 130, 30)])


def _pixel_rays(pitch: float, yaw: float) -> Array:
    """The view is 90 degrees wide."""
    ahead, up, left = directions(np.radians([yaw, yaw, yaw + 90]), np.radians([pitch, pitch - 90, 0]))
    across, down = np.meshgrid(np.linspace(1, -1, _WIDTH), np.linspace(1, -1, _HEIGHT) * _HEIGHT / _WIDTH)
    rays = ahead + across[..., None] * left + down[..., None] * up
    return np.asarray(rays / np.linalg.norm(rays, axis=-1, keepdims=True))


def look(world: maps.World, state: Array, goal: Array | None) -> Array:
    """An RGB image of bytes. Surfaces are chequered so that motion shows, and the goal is a ball."""
    eye = state["origin"] + np.array([0, 0, state["viewheight"]])
    rays = _pixel_rays(*state["viewangles"][:2])
    submerged = world.contents(eye) & maps.MASK_WATER
    hits = world.trace(
        eye, eye + rays * _FAR, mask=maps.MASK_PLAYERSOLID | (0 if submerged else maps.MASK_WATER)
    )
    depth = hits.fraction * _FAR
    colours = np.tile(_STONE, (_HEIGHT, _WIDTH, 1))
    colours[hits.surface_flags & maps.SURF_SLICK != 0] = _ICE
    colours[(hits.contents | submerged) & maps.MASK_WATER != 0] = _LIQUID
    tiles = ((hits.endpos + 0.5) // _TILE).sum(-1) % 2
    shade = (0.68 + 0.32 * hits.normal @ _LIGHT) * (1 - 0.1 * tiles)
    image = _SKY + (colours * shade[..., None] - _SKY) * np.exp(-depth / _HAZE)[..., None]
    if goal is not None:
        along = rays @ (goal - eye)
        inside = GOAL_RADIUS**2 - (np.sum((goal - eye) ** 2) - along**2)
        seen = (inside > 0) & (along > 0) & (along - np.sqrt(abs(inside)) < depth)
        image[seen] = _GOAL * (0.6 + 0.4 * np.sqrt(inside[seen])[:, None] / GOAL_RADIUS)
    return np.asarray(image, np.uint8)
