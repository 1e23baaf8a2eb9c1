"""Traces and point contents with the engine's bits. docs/collision.md says why they are exact."""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove.maps.collision import placed
    from verimove.maps.collision.boxes import trace_box
    from verimove.maps.collision.contents import contents_near, holds
    from verimove.maps.collision.memory import GROUND_REACH, SAMPLES, Memory
    from verimove.maps.collision.near_list import covers
    from verimove.maps.collision.nearby import suits, trace_nearby, try_nearby, walk_once
    from verimove.maps.collision.placed import add_solids, solid_contents
    from verimove.maps.collision.query import Hull, miss, shape_hull
    from verimove.maps.collision.tables import GAP, LEAF, SLANTED, Hit, Placement, Tracer
    from verimove.maps.collision.tree_walk import sides_touched, walk
else:
    __getattr__, __dir__ = on_first_use(__name__)
