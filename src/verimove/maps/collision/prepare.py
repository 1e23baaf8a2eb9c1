"""Turning a checked map into the tables of `clip_map`. An array of AABBs here has the shape (n, 2, 3)."""

from dataclasses import dataclass

import numpy as np

from verimove.arguments import Array
from verimove.compiled import Variant
from verimove.geometry import run_starts, runs
from verimove.layouts import SURF_LADDER
from verimove.lowlevel.bounds import address_of
from verimove.lowlevel.structs import allocate
from verimove.maps.bsp import AXIAL_NORMALS, AXIAL_SIDES, Bsp
from verimove.maps.collision import clip_map
from verimove.maps.collision.bvh import AABB_LIMIT, Aabb8, build_bvh, pack_aabbs
from verimove.maps.collision.clip_map import AXIAL_GROUPS, BRUSH, FACET, LEAF, NON_AXIAL, PATCH, REGULAR_LIMIT
from verimove.maps.collision.leaf_cells import cells_of_leaves, cells_of_shapes
from verimove.maps.engines import QUAKE3E
from verimove.maps.patches.generate import Patches

_FACET_MARGIN = 0.25  # SURFACE_CLIP_EPSILON, and as much again for rounding
_UNIT_TOLERANCE = 0.01  # in the squared length of a normal


@dataclass(frozen=True)
class ClipMap:
    """The tables of one map, which never change and which all threads share."""

    arrays: dict[str, Array]  # by their names in `Tracer`
    roots: Array  # the node of each model
    depth: int  # of the BSP tree
    regular: bool  # its planes are such as map compilers make, so that queries can be regular

    def new_tracer(self, solids: Array) -> tuple[Array, dict[str, Array]]:
        """A `Tracer` for one thread, and the arrays that it points to, which the caller must keep alive."""
        arrays = self.arrays | {
            "solids": solids,
            "solid_aabbs": _solid_aabbs(solids),
            "stamps": np.zeros(len(self.arrays["shapes"]), np.int64),
            "branches": allocate(clip_map.PendingBranch, self.depth + 1),
            "memo": allocate(clip_map.MemoisedTrace, clip_map.MEMO_SLOTS),
            "queue": np.zeros(len(self.arrays["bvh"]) + 1, np.int32),
        }
        if len(arrays["ladders"]) and (solids["root"] == 0).any():  # a copy of the world, with its ladders
            everywhere = np.full((1, 3), AABB_LIMIT)
            arrays["ladders"] = pack_aabbs(-everywhere, everywhere, np.zeros(1, int), np.ones(1, int))[0]
        tracer = allocate(clip_map.Tracer, 1)
        for name, array in arrays.items():
            tracer[name] = address_of(array)
        tracer["ladder_groups"] = len(arrays["ladders"])
        tracer["solid_count"] = len(solids)
        tracer["depth"] = self.depth
        tracer["regular_limit"] = REGULAR_LIMIT if self.regular else 0
        return tracer, arrays


@dataclass(frozen=True)
class _Shapes:
    """All brushes, then all patches, then all facets."""

    table: Array  # of `ClipShape`
    planes: Array  # of `Plane4`
    aabbs: Array  # a regular move that stays clear of a shape's AABB is not changed by the shape
    owner: Array  # the shape that leaves list: a facet's patch, or else the shape itself
    axial_brushes: bool  # every brush starts with the six axial sides


@np.errstate(all="ignore")  # a map may hold any floats
def build_clip_map(bsp: Bsp, patches: Patches, variant: Variant | None) -> ClipMap:
    """Our counterpart of `CM_LoadMap`, for lumps that are already checked."""
    shapes = _shapes(bsp, patches, variant)
    levels = bsp.levels()
    table = shapes.table
    aabbs = shapes.aabbs
    regular = shapes.axial_brushes and _has_regular_planes(bsp)
    if not regular:
        aabbs[:, 0] = -np.inf
        aabbs[:, 1] = np.inf

    # A list of shapes for each leaf and inline model, and then a list of facets for each patch.
    listed, counts = _leaf_lists(bsp, patches)
    ids = np.append(listed, np.flatnonzero(table["kind"] == FACET))
    lists, firsts, sizes = pack_aabbs(
        aabbs[ids, 0], aabbs[ids, 1], ids, np.append(counts, patches.facet_counts)
    )
    nodes = _nodes(bsp, levels, shapes, listed, counts)
    nodes["front"][len(bsp.nodes) :] = firsts[: len(counts)]
    nodes["back"][len(bsp.nodes) :] = sizes[: len(counts)]
    is_patch = table["kind"] == PATCH
    table["first"][is_patch] = firsts[len(counts) :]
    table["count"][is_patch] = sizes[len(counts) :]

    leaves, leaf_cells = cells_of_leaves(bsp, nodes["kind"], levels)
    cells, cell_counts = cells_of_shapes(leaves, leaf_cells, listed, counts, _tight_aabbs(shapes))
    table["first_cell"] = run_starts(cell_counts)[shapes.owner]
    table["cell_count"] = cell_counts[shapes.owner]

    in_world = np.zeros(len(table), bool)
    in_world[listed[: counts[: len(bsp.leaves)].sum()]] = True
    in_bvh = np.flatnonzero(in_world[shapes.owner] & ~is_patch & (table["contents"] != 0) & regular)
    bvh = build_bvh(aabbs[in_bvh, 0], aabbs[in_bvh, 1], in_bvh)

    arrays = {"shapes": table, "planes": shapes.planes, "cells": cells, "nodes": nodes, "lists": lists}
    arrays["ladders"] = _ladder_aabbs(shapes, listed[counts[: len(bsp.leaves)].sum() :])
    roots = np.append(0, np.arange(len(bsp.nodes) + len(bsp.leaves), len(nodes))).astype(np.int32)
    return ClipMap(arrays | {"bvh": bvh}, roots, len(levels), regular)


def _ladder_aabbs(shapes: _Shapes, in_models: Array) -> Array:
    """The AABBs of the shapes that have a ladder's surface. One in an inline model may be put anywhere."""
    table = shapes.table
    is_ladder = table["surface_flags"] & SURF_LADDER != 0
    groups = np.flatnonzero((shapes.planes["surface_flags"] & SURF_LADDER).any(1))
    brushes = np.flatnonzero((table["kind"] == BRUSH) & (table["count"] > 0))
    groups = groups[groups < table["count"][brushes].sum()]
    is_ladder[brushes[np.searchsorted(table["first"][brushes], groups, "right") - 1]] = True
    ids = np.flatnonzero(is_ladder & (table["kind"] != FACET))
    aabbs = shapes.aabbs[ids]
    aabbs[np.isin(ids, in_models)] = [[-np.inf], [np.inf]]
    lo = np.fmax(aabbs[:, 0], -AABB_LIMIT)
    hi = np.fmin(aabbs[:, 1], AABB_LIMIT)
    return pack_aabbs(lo, hi, ids, np.array([len(ids)]))[0]


def _solid_aabbs(solids: Array) -> Array:
    """The solids' AABBs, quantised. The server takes a bound that is NaN to touch everything."""
    if not len(solids):  # every game and every thread makes a tracer, and most have no solids
        return allocate(Aabb8, 0)
    lo = np.fmax(solids["lo"][:, :3], -AABB_LIMIT)
    hi = np.fmin(solids["hi"][:, :3], AABB_LIMIT)
    return pack_aabbs(lo, hi, np.arange(len(solids)), np.array([len(solids)]))[0]


def _has_regular_planes(bsp: Bsp) -> bool:
    planes = bsp.planes[np.append(bsp.sides["plane"], bsp.nodes["plane"])]
    squared = np.einsum("ij,ij->i", planes["normal"], planes["normal"])
    return bool(
        (abs(squared - 1) < _UNIT_TOLERANCE).all() and (abs(planes["dist"]) < 4 * REGULAR_LIMIT).all()
    )


def _tight_aabbs(shapes: _Shapes) -> Array:
    """The AABBs to which cells are cut. A brush's has no margin, which lets the cells inside it join."""
    aabbs = shapes.aabbs.copy()
    brush = shapes.table["kind"] == BRUSH
    aabbs[brush, 0] = shapes.table["lo"][brush, :3]
    aabbs[brush, 1] = shapes.table["hi"][brush, :3]
    return aabbs


def _leaf_lists(bsp: Bsp, patches: Patches) -> tuple[Array, Array]:
    """The shapes of each leaf and then of each inline model, end to end, brushes first; and their counts."""
    leaves = bsp.leaves
    models = bsp.models[1:]
    shape_of = np.full(len(bsp.surfaces), -1)  # a surface that is not a patch has no shape
    shape_of[patches.surface] = len(bsp.brushes) + np.arange(len(patches.surface))
    listed = np.concatenate(
        [
            bsp.leaf_brushes[runs(leaves["first_brush"], leaves["brushes"])],
            runs(models["first_brush"], models["brushes"]),
            shape_of[bsp.leaf_surfaces[runs(leaves["first_surface"], leaves["surfaces"])]],
            shape_of[runs(models["first_surface"], models["surfaces"])],
        ]
    )
    numbers = np.arange(len(leaves) + len(models))
    owners = np.concatenate(
        [np.repeat(numbers, np.append(leaves[kind], models[kind])) for kind in ("brushes", "surfaces")]
    )
    owners = owners[listed >= 0]
    listed = listed[listed >= 0]
    return listed[np.argsort(owners, kind="stable")], np.bincount(owners, minlength=len(numbers))


def _nodes(bsp: Bsp, levels: list[Array], shapes: _Shapes, listed: Array, counts: Array) -> Array:
    """`ClipNode`s for the tree's nodes, then its leaves, then the inline models."""
    inner = len(bsp.nodes)
    nodes = allocate(clip_map.ClipNode, inner + len(counts))
    planes = bsp.planes[bsp.nodes["plane"]]
    children = bsp.nodes["children"]
    children = np.where(children >= 0, children, inner + ~children)
    axial = planes["normal"] == 1  # as in PlaneTypeForNormal, a normal of -1 is not axial
    nodes["plane"][:inner] = np.column_stack([planes["normal"], planes["dist"]])
    nodes["kind"] = np.append(np.where(axial.any(1), axial.argmax(1), NON_AXIAL), np.full(len(counts), LEAF))
    nodes["front"][:inner], nodes["back"][:inner] = children.T

    owners = inner + np.repeat(np.arange(len(counts)), counts)
    aabbs = _union_by_owner(shapes.aabbs[listed], owners, len(nodes))
    contents = nodes["contents"]
    np.bitwise_or.at(contents, owners, shapes.table["contents"][listed])
    for level in reversed(levels):
        front, back = children[level].T
        aabbs[level, 0] = np.minimum(aabbs[front, 0], aabbs[back, 0])
        aabbs[level, 1] = np.maximum(aabbs[front, 1], aabbs[back, 1])
        contents[level] = contents[front] | contents[back]
    aabbs = np.clip(aabbs, -AABB_LIMIT, AABB_LIMIT)
    clip_map.set_aabbs(nodes, aabbs[:, 0], aabbs[:, 1], AABB_LIMIT)
    return nodes


def _union_by_owner(aabbs: Array, owners: Array, count: int) -> Array:
    """The AABB around each owner's AABBs. `owners` is sorted, and an owner of none gets an empty one."""
    result = np.empty((count, 2, 3), np.float32)
    result[:, 0] = np.inf
    result[:, 1] = -np.inf
    present, firsts = np.unique(owners, return_index=True)
    result[present, 0] = np.minimum.reduceat(aabbs[:, 0], firsts)
    result[present, 1] = np.maximum.reduceat(aabbs[:, 1], firsts)
    return result


def _shapes(bsp: Bsp, patches: Patches, variant: Variant | None) -> _Shapes:
    counts = len(bsp.brushes), len(patches.surface), len(patches.facets)
    table = allocate(clip_map.ClipShape, sum(counts))
    aabbs = np.zeros((len(table), 2, 3), np.float32)
    brush = slice(counts[0])
    patch = slice(brush.stop, brush.stop + counts[1])
    facet = slice(patch.stop, None)
    table["kind"] = np.repeat([BRUSH, PATCH, FACET], counts)
    table["back"] = -1

    sides = bsp.brushes["sides"]
    other_sides = np.maximum(sides - AXIAL_SIDES, 0)
    table["count"][brush] = np.where(sides > 0, AXIAL_GROUPS + (other_sides + 3) // 4, 0)
    table["count"][facet] = patches.facets["count"] // 4 + 1  # the surface, and then the borders
    table["first"] = run_starts(table["count"])
    planes = allocate(clip_map.Plane4, int(table["count"].sum()))
    planes["dist"] = np.inf
    planes["sign"] = 1

    axial = _fill_brushes(bsp, table[brush], planes, aabbs[brush], variant)
    shaders = bsp.shaders[bsp.surfaces["shader"][patches.surface]]
    table["contents"][patch] = shaders["contents"]
    table["surface_flags"][patch] = shaders["surface_flags"]
    _set_test_bounds(table[patch], patches.bounds, variant)
    patch_of = np.repeat(np.arange(counts[1]), patches.facet_counts)
    for field in ("contents", "surface_flags", "test_lo", "test_hi"):
        table[field][facet] = table[field][patch][patch_of]
    _fill_facets(patches, patch_of, table[facet], planes, aabbs[facet])
    aabbs[patch] = _union_by_owner(aabbs[facet], patch_of, counts[1])
    return _Shapes(table, planes, aabbs, np.append(np.arange(patch.stop), patch.start + patch_of), axial)


def _set_test_bounds(shapes: Array, bounds: Array, variant: Variant | None) -> None:
    """Store the AABBs that `CM_BoundsIntersect` compares with.

    ioquake3 adds its epsilon in double. Rounding that sum inwards keeps every comparison.
    """
    if variant == QUAKE3E:
        gap = clip_map.BOUNDS_CLIP_EPSILON
        shapes["test_lo"] = np.insert(bounds[:, 0] - gap, 3, -1, axis=1)
        shapes["test_hi"] = np.insert(bounds[:, 1] + gap, 3, 1, axis=1)
        return
    for field, corner, outwards in (("test_lo", bounds[:, 0], -1), ("test_hi", bounds[:, 1], 1)):
        exact = corner.astype(np.float64) + outwards * float(clip_map.SURFACE_CLIP_EPSILON)
        nearest = exact.astype(np.float32)
        inner = np.nextafter(nearest, np.float32(-outwards * np.inf))
        shapes[field][:, :3] = np.where((nearest - exact) * outwards > 0, inner, nearest)
        shapes[field][:, 3] = outwards


def _set_planes(groups: Array, slots: Array, normals: Array, dists: Array, flags: Array) -> None:
    """Store planes in an array of `Plane4`. A slot is 4 * group + lane."""
    places = np.divmod(slots, 4)
    groups["x"][places], groups["y"][places], groups["z"][places] = normals.T
    groups["dist"][places] = dists
    groups["surface_flags"][places] = flags


def _fill_brushes(bsp: Bsp, shapes: Array, groups: Array, aabbs: Array, variant: Variant | None) -> bool:
    """Store the brushes' planes and bounds. Returns whether each starts with the six axial sides."""
    first = bsp.brushes["first_side"]
    count = bsp.brushes["sides"]
    sides = bsp.sides[runs(first, count)]
    number = runs(np.zeros_like(first), count)
    slot = np.where(number < AXIAL_SIDES, number, number - AXIAL_SIDES + 4 * AXIAL_GROUPS)
    planes = bsp.planes[sides["plane"]]
    flags = bsp.shaders["surface_flags"][sides["shader"]]
    _set_planes(groups, np.repeat(4 * shapes["first"], count) + slot, planes["normal"], planes["dist"], flags)

    axial = bsp.planes[bsp.sides["plane"][first[:, None] + np.arange(AXIAL_SIDES)]]
    bounds = np.stack([-axial["dist"][:, 0::2], axial["dist"][:, 1::2]], 1)  # as in CM_BoundBrush
    clip_map.set_aabbs(shapes, bounds[:, 0], bounds[:, 1], 1)
    shapes["contents"] = bsp.shaders["contents"][bsp.brushes["shader"]]
    _set_test_bounds(shapes, bounds, variant)
    aabbs[:, 0] = shapes["test_lo"][:, :3]
    aabbs[:, 1] = shapes["test_hi"][:, :3]
    return bool((axial["normal"] == AXIAL_NORMALS).all() and (count >= AXIAL_SIDES).all())


def _fill_facets(patches: Patches, patch_of: Array, shapes: Array, groups: Array, aabbs: Array) -> None:
    """Store the facets' planes and bounds. A facet's surface is in slot 0, and its borders follow."""
    facets = patches.facets
    shapes["back"] = facets["count"]
    facet, slot = np.nonzero(np.arange(facets["borders"].shape[1] + 1) <= facets["count"][:, None])
    numbers = np.column_stack([facets["surface"], facets["borders"]])[facet, slot]
    planes = patches.planes[run_starts(patches.plane_counts)[patch_of[facet]] + numbers]
    normals = planes[:, :3]
    sign = np.where((slot > 0) & facets["inward"][facet, slot - 1], np.float32(-1), np.float32(1))
    slots = 4 * shapes["first"][facet] + slot
    _set_planes(groups, slots, normals, planes[:, 3], shapes["surface_flags"][facet])
    groups["sign"][np.divmod(slots, 4)] = sign

    # Only a plane that is exactly axial bounds a facet. With none, that side of its AABB stays open.
    limits = np.full((len(facets), 2, 3), np.inf, np.float32)
    row, axis = np.nonzero((abs(normals) == 1) & (np.count_nonzero(normals, axis=1) == 1)[:, None])
    upper = (planes[row, axis] * sign[row] > 0).astype(np.intp)
    np.minimum.at(limits, (facet[row], upper, axis), planes[row, 3] * sign[row])
    shapes["lo"][:, :3] = -limits[:, 0]
    shapes["hi"][:, :3] = limits[:, 1]
    aabbs[:, 0] = -limits[:, 0] - _FACET_MARGIN
    aabbs[:, 1] = limits[:, 1] + _FACET_MARGIN
