"""Scenes for the event engine, as plain validated data."""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove.geometry import Facets
    from verimove.scene.bodies import BodyTable
    from verimove.scene.items import (
        ALL_LAYERS,
        MATERIAL,
        ZERO,
        Block,
        Body,
        Box,
        Capsule,
        Convex,
        Map,
        Material,
        Mesh,
        Obstacle,
        Plane,
        Surface,
        Tether,
        Vector,
        plain,
    )
    from verimove.scene.levels import patch_triangles, sides_and_bounds
    from verimove.scene.numbers import LARGEST, checked, column
    from verimove.scene.scene import (
        DEEPEST_TREE,
        WALLS,
        Scene,
        check_fit,
        check_name,
        check_tree,
        checked_tether,
        from_arrays,
        number_in,
        tether_label,
    )
    from verimove.scene.toml import dumps, load, loads, save
else:
    __getattr__, __dir__ = on_first_use(__name__)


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
