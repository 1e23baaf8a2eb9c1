"""Scenes for the event engine, as plain validated data."""

from verimove.scene.bodies import BodyTable
from verimove.scene.items import ALL_LAYERS, Body, Box, Plane, Tether
from verimove.scene.scene import Scene, from_arrays
from verimove.scene.toml import dumps, load, loads, save

__all__ = [
    "ALL_LAYERS",
    "Body",
    "BodyTable",
    "Box",
    "Plane",
    "Scene",
    "Tether",
    "dumps",
    "from_arrays",
    "load",
    "loads",
    "save",
]
