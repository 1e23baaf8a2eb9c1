"""Brushes, patches and facets as one table of shapes, in that order, with their planes and boxes."""

from dataclasses import dataclass

import numpy as np

from verimove.arguments import Array
from verimove.lowlevel.structs import allocate
from verimove.maps.bsp import Bsp
from verimove.maps.collision.octets import runs, starts
from verimove.maps.collision.tables import AXIAL_QUADS, BRUSH, FACET, GAP, PATCH, Quad, Shape
from verimove.maps.patches import Patches

AXIAL_NORMALS = np.array([[-1, 0, 0], [1, 0, 0], [0, -1, 0], [0, 1, 0], [0, 0, -1], [0, 0, 1]], np.float32)
_FACET_MARGIN = 0.25  # the gap, and as much again for rounding


@dataclass(frozen=True)
class Shapes:
    table: Array
    quads: Array
    boxes: Array  # (n, 2, 3): a tame move that stays clear of a shape's box is not changed by it
    facet_patch: Array  # the shape that each facet belongs to
    axial_brushes: bool  # every brush starts with the six axial sides, as map compilers make them


def prepare(bsp: Bsp, patches: Patches) -> Shapes:
    counts = len(bsp.brushes), len(patches.surface), len(patches.facets)
    table = allocate(Shape, sum(counts))
    boxes = np.zeros((len(table), 2, 3), np.float32)
    brush, patch, facet = (
        slice(end - count, end) for end, count in zip(np.cumsum(counts), counts, strict=True)
    )
    table["kind"] = np.repeat([BRUSH, PATCH, FACET], counts)
    table["back"] = -1

    sides = bsp.brushes["sides"]
    table["count"][brush] = np.where(sides > 0, AXIAL_QUADS + (np.maximum(sides - 6, 0) + 3) // 4, 0)
    table["count"][facet] = patches.facets["count"] // 4 + 1
    table["first"] = starts(table["count"])
    quads = allocate(Quad, int(table["count"].sum()))
    quads["dist"] = np.inf
    quads["sign"] = 1

    axial = _add_brushes(bsp, table[brush], quads, boxes[brush])
    shaders = bsp.shaders[bsp.surfaces["shader"][patches.surface]]
    table["contents"][patch], table["surface_flags"][patch] = shaders["contents"], shaders["surface_flags"]
    _set_reach(table[patch], patches.bounds)
    owner = np.repeat(np.arange(counts[1]), patches.facet_counts)
    for field in ("contents", "surface_flags", "reach_lo", "reach_hi"):
        table[field][facet] = table[field][patch][owner]
    _add_facets(patches, owner, table[facet], quads, boxes[facet])
    boxes[patch] = around(boxes[facet], owner, counts[1])
    return Shapes(table, quads, boxes, owner + counts[0], axial)


def around(boxes: Array, owners: Array, count: int) -> Array:
    """The box around each owner's boxes. `owners` is sorted, and an owner of none gets an empty box."""
    result = np.empty((count, 2, 3), np.float32)
    result[:, 0] = np.inf
    result[:, 1] = -np.inf
    present, firsts = np.unique(owners, return_index=True)
    result[present, 0] = np.minimum.reduceat(boxes[:, 0], firsts)
    result[present, 1] = np.maximum.reduceat(boxes[:, 1], firsts)
    return result


def _set_reach(shapes: Array, bounds: Array) -> None:
    """The engine widens bounds by the gap in double. Rounding that inwards keeps every comparison."""
    for field, corner, outwards in (("reach_lo", bounds[:, 0], -1), ("reach_hi", bounds[:, 1], 1)):
        exact = corner.astype(np.float64) + outwards * float(GAP)
        near = exact.astype(np.float32)
        inner = np.nextafter(near, np.float32(-outwards * np.inf))
        shapes[field][:, :3] = np.where((near - exact) * outwards > 0, inner, near)
        shapes[field][:, 3] = outwards


def _set_planes(quads: Array, slots: Array, normals: Array, dists: Array, flags: Array) -> None:
    where = np.divmod(slots, 4)
    for field, values in zip(
        ("x", "y", "z", "dist", "surface_flags"), (*normals.T, dists, flags), strict=True
    ):
        quads[field][where] = values


def _add_brushes(bsp: Bsp, shapes: Array, quads: Array, boxes: Array) -> bool:
    first = bsp.brushes["first_side"]
    count = bsp.brushes["sides"]
    sides = bsp.sides[runs(first, count)]
    number = runs(np.zeros_like(first), count)
    slots = np.repeat(4 * shapes["first"], count) + np.where(number < 6, number, number - 6 + 4 * AXIAL_QUADS)
    planes = bsp.planes[sides["plane"]]
    _set_planes(quads, slots, planes["normal"], planes["dist"], bsp.shaders["surface_flags"][sides["shader"]])

    six = bsp.planes[bsp.sides["plane"][first[:, None] + np.arange(6)]]
    bounds = np.stack([-six["dist"][:, 0::2], six["dist"][:, 1::2]], 1)
    shapes["lo"][:, :3], shapes["hi"][:, :3] = bounds[:, 0], bounds[:, 1]
    shapes["lo"][:, 3] = -1
    shapes["hi"][:, 3] = 1
    shapes["contents"] = bsp.shaders["contents"][bsp.brushes["shader"]]
    _set_reach(shapes, bounds)
    boxes[:, 0], boxes[:, 1] = shapes["reach_lo"][:, :3], shapes["reach_hi"][:, :3]
    return bool((six["normal"] == AXIAL_NORMALS).all() and (count >= 6).all())


def _add_facets(patches: Patches, owner: Array, shapes: Array, quads: Array, boxes: Array) -> None:
    facets = patches.facets
    shapes["back"] = facets["count"]
    facet, slot = np.nonzero(np.arange(facets["borders"].shape[1] + 1) <= facets["count"][:, None])
    numbers = np.column_stack([facets["surface"], facets["borders"]])[facet, slot]
    planes = patches.planes[starts(patches.plane_counts)[owner[facet]] + numbers]
    sign = np.where((slot > 0) & facets["inward"][facet, slot - 1], np.float32(-1), np.float32(1))
    slots = 4 * shapes["first"][facet] + slot
    _set_planes(quads, slots, planes[:, :3], planes[:, 3], shapes["surface_flags"][facet])
    quads["sign"][np.divmod(slots, 4)] = sign

    # Only a plane that is exactly axial bounds a facet. With none, that side stays open.
    limits = np.full((len(facets), 2, 3), np.inf, np.float32)
    row, axis = np.nonzero(
        (abs(planes[:, :3]) == 1) & (np.count_nonzero(planes[:, :3], axis=1) == 1)[:, None]
    )
    upper = (planes[row, axis] * sign[row] > 0).astype(np.intp)
    np.minimum.at(limits, (facet[row], upper, axis), planes[row, 3] * sign[row])
    shapes["lo"][:, :3], shapes["hi"][:, :3] = -limits[:, 0], limits[:, 1]
    boxes[:, 0], boxes[:, 1] = -limits[:, 0] - _FACET_MARGIN, limits[:, 1] + _FACET_MARGIN
