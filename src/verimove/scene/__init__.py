"""Scenes for the event engine, as plain validated data."""

from verimove.scene.bodies import BodyTable
from verimove.scene.facets import Facets
from verimove.scene.items import (
    ALL_LAYERS,
    MATERIAL,
    Block,
    Body,
    Box,
    Capsule,
    Convex,
    Map,
    Mesh,
    Obstacle,
    Plane,
    Tether,
)
from verimove.scene.scene import Scene, from_arrays
from verimove.scene.toml import dumps, load, loads, save

__all__ = [
    "ALL_LAYERS",
    "MATERIAL",
    "Block",
    "Body",
    "BodyTable",
    "Box",
    "Capsule",
    "Convex",
    "Facets",
    "Map",
    "Mesh",
    "Obstacle",
    "Plane",
    "Scene",
    "Tether",
    "dumps",
    "from_arrays",
    "load",
    "loads",
    "save",
]
