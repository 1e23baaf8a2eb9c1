"""What a player sees of the collision geometry, found by tracing a ray for each pixel."""

import numpy as np

from verimove import maps
from verimove.arguments import Array
from verimove.tasks import places
from verimove.tasks.environments.options import directions

_WIDTH = 320
_HEIGHT = 240
_VIEW_DISTANCE = 16384
_FOG_DISTANCE = 2500
_TILE_SIZE = 64
_GOAL_RADIUS = np.float32(places.GOAL_RADIUS)
_LIGHT_DIRECTION = np.array([0.25, 0.45, 0.86])
_SOLID_RGB = np.array([225, 220, 210])
_LIQUID_RGB = np.array([125, 184, 232])
_SLICK_RGB = np.array([190, 245, 240])
_FOG_RGB = np.array([30, 34, 44])
_GOAL_RGB = np.array([255, 130, 30])


def _pixel_rays(pitch: float, yaw: float) -> Array:
    """A unit vector for each pixel, of a view that is 90 degrees wide."""
    ahead, up, left = directions(np.radians([yaw, yaw, yaw + 90]), np.radians([pitch, pitch - 90, 0]))
    across, down = np.meshgrid(np.linspace(1, -1, _WIDTH), np.linspace(1, -1, _HEIGHT) * _HEIGHT / _WIDTH)
    rays = ahead + across[..., None] * left + down[..., None] * up
    return np.asarray(rays / np.linalg.norm(rays, axis=-1, keepdims=True))


def render_view(world: maps.World, state: Array, goal: Array | None) -> Array:
    """An RGB image of bytes. Surfaces are chequered so that motion shows, and the goal is a ball."""
    eye = state["origin"] + np.array([0, 0, state["viewheight"]])
    rays = _pixel_rays(*state["viewangles"][:2])
    submerged = world.contents(eye) & maps.MASK_WATER
    opaque = maps.MASK_PLAYERSOLID if submerged else maps.MASK_PLAYERSOLID | maps.MASK_WATER
    hits = world.trace(eye, eye + rays * _VIEW_DISTANCE, mask=opaque)
    depth = hits.fraction * _VIEW_DISTANCE
    colours = np.tile(_SOLID_RGB, (_HEIGHT, _WIDTH, 1))
    colours[hits.surface_flags & maps.SURF_SLICK != 0] = _SLICK_RGB
    colours[(hits.contents | submerged) & maps.MASK_WATER != 0] = _LIQUID_RGB
    tiles = ((hits.endpos + 0.5) // _TILE_SIZE).sum(-1) % 2
    shade = (0.68 + 0.32 * hits.normal @ _LIGHT_DIRECTION) * (1 - 0.1 * tiles)
    image = _FOG_RGB + (colours * shade[..., None] - _FOG_RGB) * np.exp(-depth / _FOG_DISTANCE)[..., None]
    if goal is not None:
        along = rays @ (goal - eye)
        discriminant = _GOAL_RADIUS**2 - (np.sum((goal - eye) ** 2) - along**2)
        seen = (discriminant > 0) & (along > 0) & (along - np.sqrt(abs(discriminant)) < depth)
        image[seen] = _GOAL_RGB * (0.6 + 0.4 * np.sqrt(discriminant[seen])[:, None] / _GOAL_RADIUS)
    return np.asarray(image, np.uint8)
