"""Traces and point contents that match the engine bit for bit. docs/collision.md explains the design.

`prepare` turns a map into the tables of `clip_map`. `bsp_trace` is the engine's own walk of the BSP tree, and
answers any query. `trace_cache` answers most of a player's queries sooner, from a list of nearby shapes that
it finds in the `bvh`. Both test each shape with `narrow_phase`.
"""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove.maps import collision as placed
    from verimove.maps.collision.bsp_trace import box_on_plane_side, trace_bsp
    from verimove.maps.collision.bsp_trace import box_on_plane_side as sides_touched
    from verimove.maps.collision.bsp_trace import trace_bsp as walk
    from verimove.maps.collision.clip_map import (
        LEAF,
        NON_AXIAL,
        SURFACE_CLIP_EPSILON,
        Hit,
        ModelInstance,
        Tracer,
    )
    from verimove.maps.collision.clip_map import NON_AXIAL as SLANTED
    from verimove.maps.collision.clip_map import SURFACE_CLIP_EPSILON as GAP
    from verimove.maps.collision.clip_map import ModelInstance as Placement
    from verimove.maps.collision.entity_clip import (
        clip_to_solids,
        contents_transformed,
        merge_entity_hit,
        move_bounds,
        set_transform,
        solid_contents,
        trace_box_entity,
        trace_transformed,
    )
    from verimove.maps.collision.entity_clip import clip_to_solids as add_solids
    from verimove.maps.collision.entity_clip import contents_transformed as contents_placed
    from verimove.maps.collision.entity_clip import merge_entity_hit as take_nearer
    from verimove.maps.collision.entity_clip import set_transform as place
    from verimove.maps.collision.entity_clip import trace_box_entity as trace_box
    from verimove.maps.collision.entity_clip import trace_transformed as trace_placed
    from verimove.maps.collision.point_contents import cached_contents, has_contents_of
    from verimove.maps.collision.point_contents import cached_contents as contents_near
    from verimove.maps.collision.point_contents import has_contents_of as holds
    from verimove.maps.collision.trace_cache import (
        CONTENTS_SLOTS,
        GROUND_TRACE_DEPTH,
        TraceCache,
        is_cacheable,
        list_covers,
        trace_bsp_memoised,
        trace_nearby,
        try_nearby,
    )
    from verimove.maps.collision.trace_cache import CONTENTS_SLOTS as SAMPLES
    from verimove.maps.collision.trace_cache import GROUND_TRACE_DEPTH as GROUND_REACH
    from verimove.maps.collision.trace_cache import TraceCache as Memory
    from verimove.maps.collision.trace_cache import is_cacheable as suits
    from verimove.maps.collision.trace_cache import list_covers as covers
    from verimove.maps.collision.trace_cache import trace_bsp_memoised as walk_once
    from verimove.maps.collision.trace_work import Hull, clear_hit, init_hull
    from verimove.maps.collision.trace_work import clear_hit as miss
    from verimove.maps.collision.trace_work import init_hull as shape_hull
else:
    __getattr__, __dir__ = on_first_use(__name__)
