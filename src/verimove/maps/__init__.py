"""Quake 3 maps: loading and building them, and tracing through them."""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove.layouts import (
        CONTENTS_BODY,
        CONTENTS_LAVA,
        CONTENTS_PLAYERCLIP,
        CONTENTS_SLIME,
        CONTENTS_SOLID,
        CONTENTS_WATER,
        ENTITY_NONE,
        ENTITY_WORLD,
        MASK_PLAYERSOLID,
        MASK_WATER,
        SURF_LADDER,
        SURF_METALSTEPS,
        SURF_NODAMAGE,
        SURF_NOSTEPS,
        SURF_SLICK,
    )
    from verimove.maps import bsp, entities, exporting, geometry, obstacle_course
    from verimove.maps.arguments import vectors, words
    from verimove.maps.bsp import MAX_DEPTH, PATCH, Bsp
    from verimove.maps.builder import Builder
    from verimove.maps.convex import WORLD_EDGE
    from verimove.maps.geometry import length, normalize, sine_and_cosine, view_axes
    from verimove.maps.obstacle_course import course
    from verimove.maps.playground import arena
    from verimove.maps.sources import everything, find, load, names
    from verimove.maps.world import TRACE, Scratch, Solid, World
else:
    __getattr__, __dir__ = on_first_use(__name__)


PLAYER_MINS = (-15.0, -15.0, -24.0)
PLAYER_MAXS = (15.0, 15.0, 32.0)

__all__ = [
    "CONTENTS_BODY",
    "CONTENTS_LAVA",
    "CONTENTS_PLAYERCLIP",
    "CONTENTS_SLIME",
    "CONTENTS_SOLID",
    "CONTENTS_WATER",
    "ENTITY_NONE",
    "ENTITY_WORLD",
    "MASK_PLAYERSOLID",
    "MASK_WATER",
    "PLAYER_MAXS",
    "PLAYER_MINS",
    "SURF_LADDER",
    "SURF_METALSTEPS",
    "SURF_NODAMAGE",
    "SURF_NOSTEPS",
    "SURF_SLICK",
    "TRACE",
    "Builder",
    "Solid",
    "World",
    "arena",
    "find",
    "load",
    "names",
]
