"""Cutting a map's patches into facets: one for each flat cell of a patch's grid, and two for a bent one.

A cell's corners are numbered around it: (i, j), (i + 1, j), (i + 1, j + 1), (i, j + 1). Edge k runs from
corner k to the next. Triangle 0 has the corners 0, 1, 2 and the edges 0, 1. Triangle 1 has the corners
2, 3, 0 and the edges 2, 3.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from verimove.arguments import Array
from verimove.compiled import Variant, entry, inline, kernel
from verimove.errors import BadInput
from verimove.lowlevel.pointers import local
from verimove.lowlevel.structs import Inline, Ptr, Struct, Vec, allocate
from verimove.lowlevel.vectors import any_lane, f32, maximum, minimum, with_lane
from verimove.maps.bsp import PATCH, Bsp
from verimove.maps.patches import bevels
from verimove.maps.patches.bevels import MAX_MAP_BOUNDS, NO_PLANE, PlaneList, plane_through
from verimove.maps.patches.subdivision import MAX_GRID_SIZE, PatchGrid, flatten, flatten_patch, point_at

MAX_FACETS = 1024  # of one patch
MAX_PATCHES = 1 << 16
MAX_MAP_FACETS = 1 << 18
MAX_COORDINATE = 1 << 20
MAX_COMPARISONS = 1 << 30  # of planes, in a whole map: a few seconds
_CELL_COST = 200  # about how many comparisons take as long as the rest of the work on a cell
_EDGE_ORDER = (0, 2, 3, 1)  # the order in which the engine makes the edges' planes
_COLUMN_ACROSS = (0, 1, 0, -1)  # the step to the cell across each edge
_ROW_ACROSS = (-1, 0, 1, 0)
_DONE, _TOO_CURVED, _TOO_MANY_PLANES, _TOO_MANY_FACETS = range(4)
_FAILURES = {
    _TOO_CURVED: f"needs more than the limit of {MAX_GRID_SIZE} lines",
    _TOO_MANY_PLANES: f"needs more than the limit of {bevels.MAX_PLANES} planes",
    _TOO_MANY_FACETS: f"needs more than the limit of {MAX_FACETS} facets",
}


class _PatchCollide(Struct):
    """One patch while it is cut, and the result: `patchCollide_t`."""

    grid: PatchGrid
    triangles: Annotated[Ptr[int], Inline(2 * MAX_GRID_SIZE * MAX_GRID_SIZE)]  # the planes of each cell's two
    known: PlaneList
    facets: Annotated[Ptr[bevels.PatchFacet], Inline(MAX_FACETS)]
    count: int  # of facets
    lo: Vec
    hi: Vec


class _Cell(Struct):
    corners: Annotated[Ptr[Vec], Inline(4)]
    edges: Annotated[Ptr[int], Inline(4)]  # the plane of each
    triangles: Annotated[Ptr[int], Inline(2)]  # likewise


@inline
def _triangle_planes(patch: _PatchCollide, column: int, row: int) -> Ptr[int]:
    return patch.triangles + 2 * (column * MAX_GRID_SIZE + row)


@kernel
def _read_corners(cell: _Cell, grid: PatchGrid, column: int, row: int) -> None:
    cell.corners[0] = point_at(grid, column, row)[0]
    cell.corners[1] = point_at(grid, column + 1, row)[0]
    cell.corners[2] = point_at(grid, column + 1, row + 1)[0]
    cell.corners[3] = point_at(grid, column, row + 1)[0]


@kernel
def _edge_plane(known: PlaneList, cell: _Cell, triangle: int, first: int, second: int, foot: int) -> int:
    """`CM_EdgePlaneNum`: a plane upright on a triangle, through two corners and a point above `foot`."""
    surface = cell.triangles[triangle]
    if surface == NO_PLANE:  # CM_GridPlane takes the other triangle's
        surface = cell.triangles[1 - triangle]
    if surface == NO_PLANE:
        return NO_PLANE
    top = with_lane(cell.corners[foot] + known.planes[surface] * f32(4), 3, f32(0))
    return plane_through(known, cell.corners[first], cell.corners[second], top)


@inline
def _neighbour_plane(patch: _PatchCollide, column: int, row: int, edge: int) -> int:
    """The plane of the triangle across an edge."""
    grid = patch.grid
    column += _COLUMN_ACROSS[edge]
    row += _ROW_ACROSS[edge]
    columns = grid.columns - 1
    rows = grid.rows - 1
    if (0 <= column < columns or grid.columns_wrap) and (0 <= row < rows or grid.rows_wrap):
        return _triangle_planes(patch, column % columns, row % rows)[1 - edge // 2]
    return NO_PLANE


@inline
def _find_edges(patch: _PatchCollide, cell: _Cell, column: int, row: int) -> None:
    """An edge's border is the neighbour's plane where the surface bends there, and otherwise upright."""
    for edge in _EDGE_ORDER:
        plane = _neighbour_plane(patch, column, row, edge)
        triangle = edge // 2
        end = (edge + 1) % 4
        if plane == NO_PLANE or plane == cell.triangles[triangle]:
            plane = _edge_plane(patch.known, cell, triangle, edge, end, end if triangle else edge)
        cell.edges[edge] = plane


@inline
def _diagonal_plane(known: PlaneList, cell: _Cell, triangle: int) -> int:
    """A triangle's border along the cell's diagonal."""
    corner = 2 * triangle
    opposite = 2 - corner
    plane = cell.triangles[1 - triangle]
    if plane == NO_PLANE:
        plane = cell.edges[opposite]
    if plane == NO_PLANE:
        plane = _edge_plane(known, cell, triangle, opposite, corner, opposite)
    return plane


@inline
def _orient_borders(known: PlaneList, facet: bevels.PatchFacet, cell: _Cell, first_corner: int) -> bool:
    """`CM_SetBorderInward`. False if a border is missing, or the whole facet lies in it."""
    for border in range(facet.count):
        if facet.borders[border] == NO_PLANE:
            return False
        front = False
        back = False
        for corner in range(first_corner, first_corner + facet.count):
            height = bevels.height_above(known.planes[facet.borders[border]], cell.corners[corner % 4])
            front = front or height > bevels.ON_EPSILON
            back = back or height < -bevels.ON_EPSILON
        if not (front or back):
            return False
        facet.inward[border] = not back
    return True


@inline
def _finish_facet(known: PlaneList, facet: bevels.PatchFacet, cell: _Cell, first_corner: int) -> bool:
    """Bevel a facet. False if `CM_ValidateFacet` drops it, because its borders do not enclose it."""
    if facet.surface == NO_PLANE or not _orient_borders(known, facet, cell, first_corner):
        return False
    winding = local(bevels.Winding)
    bevels.facet_winding(winding, known, facet, NO_PLANE)
    lo, hi = bevels.winding_bounds(winding)
    unbounded = (hi - lo > MAX_MAP_BOUNDS) | (lo >= MAX_MAP_BOUNDS) | (hi <= -MAX_MAP_BOUNDS)
    if winding.count == 0 or any_lane(unbounded):
        return False
    bevels.facet_winding(winding, known, facet, facet.surface)
    if winding.count:
        bevels.add_bevels(known, facet, winding)
    return True


@inline
def _add_facets(patch: _PatchCollide, cell: _Cell) -> bool:
    """Add a cell's one or two facets. False if there is no room."""
    flat = cell.triangles[0] == cell.triangles[1]
    for triangle in range(1 if flat else 2):
        if patch.count == MAX_FACETS:
            return False
        facet = patch.facets[patch.count]
        facet.surface = cell.triangles[triangle]
        facet.count = 0
        for edge in range(2 * triangle, 4 if flat else 2 * triangle + 2):
            bevels.add_border(facet, cell.edges[edge], False)
        if not flat:
            bevels.add_border(facet, _diagonal_plane(patch.known, cell, triangle), False)
        if _finish_facet(patch.known, facet, cell, 2 * triangle):
            patch.count += 1
    return True


@inline
def _set_bounds(patch: _PatchCollide) -> None:
    grid = patch.grid
    lo = point_at(grid, 0, 0)[0]
    hi = lo
    for column in range(grid.columns):
        for row in range(grid.rows):
            lo = minimum(lo, point_at(grid, column, row)[0])
            hi = maximum(hi, point_at(grid, column, row)[0])
    patch.lo = lo - f32(1)
    patch.hi = hi + f32(1)


@entry("curved surfaces")
def _generate(patch: _PatchCollide, control: Ptr[Vec], width: int, height: int) -> int:
    """`CM_GeneratePatchCollide` and `CM_PatchCollideFromGrid`. Returns _DONE or one of the _FAILURES."""
    grid = patch.grid
    known = patch.known
    cell = local(_Cell)
    patch.count = 0
    known.count = 0
    if not flatten(grid, control, width, height):
        return _TOO_CURVED
    _set_bounds(patch)
    cells = (grid.columns - 1) * (grid.rows - 1)
    corners = cell.corners
    known.comparisons += _CELL_COST * max(cells, width * height)
    for number in range(cells):
        column, row = divmod(number, grid.rows - 1)
        _read_corners(cell, grid, column, row)
        _triangle_planes(patch, column, row)[0] = plane_through(known, corners[0], corners[1], corners[2])
        _triangle_planes(patch, column, row)[1] = plane_through(known, corners[2], corners[3], corners[0])
    for number in range(cells):
        column, row = divmod(number, grid.rows - 1)
        _read_corners(cell, grid, column, row)
        for triangle in range(2):
            cell.triangles[triangle] = _triangle_planes(patch, column, row)[triangle]
        _find_edges(patch, cell, column, row)
        if not _add_facets(patch, cell):
            return _TOO_MANY_FACETS
    return _TOO_MANY_PLANES if known.overflowed else _DONE


@dataclass(frozen=True)
class Patches:
    """All the patches of a map. The first four arrays have a row for each."""

    surface: Array  # its number among the map's surfaces
    bounds: Array
    plane_counts: Array
    facet_counts: Array
    planes: Array  # of all patches, end to end
    facets: Array  # likewise; a `PatchFacet` counts planes from the first of its own patch


def load_patches(bsp: Bsp, variant: Variant | None) -> Patches:
    """`CMod_LoadPatches`. Raises BadInput if a patch is malformed or past a limit."""
    numbers = np.flatnonzero(bsp.surfaces["type"] == PATCH)
    if len(numbers) > MAX_PATCHES:
        raise BadInput(f"{len(numbers)} patches are past the limit of {MAX_PATCHES}")
    bounds = np.zeros((len(numbers), 2, 3), np.float32)
    planes = []
    facets = []
    facet_count = 0
    memory = allocate(_PatchCollide, 1)
    patch = memory[0]
    known = patch["known"]
    for row, number in enumerate(numbers.tolist()):
        control = _control_points(bsp, number)
        status = _generate.compiled_for(variant).call(memory, control, control.shape[1], control.shape[0])
        if status != _DONE:
            raise BadInput(f"the patch of surface {number} {_FAILURES[status]}")
        facet_count += patch["count"]
        if facet_count > MAX_MAP_FACETS or known["comparisons"] > MAX_COMPARISONS:
            raise BadInput(f"the patches are past the limit of {MAX_MAP_FACETS} facets or that of work")
        bounds[row] = patch["lo"][:3], patch["hi"][:3]
        planes.append(known["planes"][: known["count"]].tobytes())
        facets.append(patch["facets"][: patch["count"]].tobytes())
    plane_counts, all_planes = _joined(planes, np.dtype((np.float32, 4)))
    facet_counts, all_facets = _joined(facets, bevels.PatchFacet.dtype)
    return Patches(numbers, bounds, plane_counts, facet_counts, all_planes, all_facets)


def patch_grids(bsp: Bsp, numbers: Array) -> Iterator[Array]:
    """The flattened grid of points of each of these surfaces, which `load_patches` has checked."""
    memory = allocate(PatchGrid, 1)
    grid = memory[0]
    points = grid["points"].reshape(MAX_GRID_SIZE, MAX_GRID_SIZE, 4)
    for number in numbers.tolist():
        control = _control_points(bsp, number)
        flatten_patch.call(memory, control, control.shape[1], control.shape[0])
        yield points[: grid["columns"], : grid["rows"], :3].copy()


def _joined(parts: list[bytes], record: np.dtype[np.void]) -> tuple[Array, Array]:
    """The number of records in each part, and all the records."""
    counts = np.array([len(part) // record.itemsize for part in parts], np.intp)
    return counts, np.frombuffer(b"".join(parts), record)


def _control_points(bsp: Bsp, number: int) -> Array:
    surface = bsp.surfaces[number]
    width = int(surface["width"])
    height = int(surface["height"])
    first = int(surface["first_vertex"])
    name = f"the patch of surface {number}"
    if not all(3 <= side <= MAX_GRID_SIZE and side % 2 for side in (width, height)):
        raise BadInput(f"{name} is {width} by {height}; sides are odd, 3 to {MAX_GRID_SIZE}")
    control = np.zeros((height * width, 4), np.float32)
    control[:, :3] = bsp.vertices["position"][first : first + width * height]
    if not abs(control).max() <= MAX_COORDINATE:
        raise BadInput(f"{name} has a point that is NaN or beyond {MAX_COORDINATE}")
    return control.reshape(height, width, 4)
