"""Quake 3 maps: loading and building them, and tracing through them."""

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
from verimove.maps.builder import Builder
from verimove.maps.playground import arena
from verimove.maps.sources import find, load, names
from verimove.maps.world import TRACE, Solid, World

PLAYER_MINS, PLAYER_MAXS = (-15.0, -15.0, -24.0), (15.0, 15.0, 32.0)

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
