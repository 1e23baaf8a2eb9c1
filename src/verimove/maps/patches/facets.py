"""Cutting a flattened patch into facets: one for a flat cell of the grid, two for a bent one."""

from typing import Annotated

from verimove.compiled import entry, inline, kernel
from verimove.lowlevel.pointers import local
from verimove.lowlevel.structs import Inline, Ptr, Struct, Vec
from verimove.lowlevel.vectors import any_lane, f32, maximum, minimum, with_lane
from verimove.maps.patches.bevels import Facet, add_bevels, add_border, facing_in
from verimove.maps.patches.grid import MAX_GRID, Grid, at, flatten
from verimove.maps.patches.planes import NO_PLANE, OFF_PLANE, PlaneList, height_above, plane_through
from verimove.maps.patches.polygon import MAP_EDGE, Polygon, bounds, cover, keep_front

MAX_FACETS = 1024
DONE, TOO_CURVED, TOO_MANY_PLANES, TOO_MANY_FACETS = range(4)
_CELL_EFFORT = 200  # in plane comparisons, about

# A cell's corners are numbered around it: (i, j), (i+1, j), (i+1, j+1), (i, j+1). Edge k runs from corner
# k to the next. Triangle 0 has corners 0, 1, 2 and edges 0, 1; triangle 1 has 2, 3, 0 and edges 2, 3.
_EDGE_ORDER = (0, 2, 3, 1)  # the order in which the game makes their planes


class Workbench(Struct):
    """Room for one patch. The results are `lo`, `hi`, `known` and the first `count` of `facets`."""

    grid: Grid
    triangles: Annotated[Ptr[int], Inline(2 * MAX_GRID * MAX_GRID)]
    known: PlaneList
    facets: Annotated[Ptr[Facet], Inline(MAX_FACETS)]
    count: int
    lo: Vec
    hi: Vec


class _Cell(Struct):
    corners: Annotated[Ptr[Vec], Inline(4)]
    edges: Annotated[Ptr[int], Inline(4)]
    triangles: Annotated[Ptr[int], Inline(2)]


@inline
def _triangles(bench: Workbench, column: int, row: int) -> Ptr[int]:
    return bench.triangles + 2 * (column * MAX_GRID + row)


@kernel
def _read_corners(cell: _Cell, grid: Grid, column: int, row: int) -> None:
    for corner in range(4):
        cell.corners[corner] = at(grid, column + int(0 < corner < 3), row + (corner >> 1))[0]


@kernel
def _upright_plane(known: PlaneList, cell: _Cell, triangle: int, first: int, second: int, foot: int) -> int:
    """A plane along two corners that stands on a triangle, raised from the corner `foot`."""
    floor = cell.triangles[triangle] if cell.triangles[triangle] != NO_PLANE else cell.triangles[1 - triangle]
    if floor == NO_PLANE:
        return NO_PLANE
    top = with_lane(cell.corners[foot] + known.planes[floor] * f32(4), 3, f32(0))
    return plane_through(known, cell.corners[first], cell.corners[second], top)


@inline
def _neighbour(bench: Workbench, column: int, row: int, edge: int) -> int:
    """The plane of the triangle across an edge."""
    grid = bench.grid
    column += int(edge == 1) - int(edge == 3)
    row += int(edge == 2) - int(edge == 0)
    columns = grid.columns - 1
    rows = grid.rows - 1
    if (0 <= column < columns or grid.columns_wrap) and (0 <= row < rows or grid.rows_wrap):
        return _triangles(bench, column % columns, row % rows)[1 - (edge >> 1)]
    return NO_PLANE


@inline
def _find_edges(bench: Workbench, cell: _Cell, column: int, row: int) -> None:
    for edge in _EDGE_ORDER:
        plane = _neighbour(bench, column, row, edge)
        triangle = edge >> 1
        end = (edge + 1) & 3
        if plane == NO_PLANE or plane == cell.triangles[triangle]:
            plane = _upright_plane(bench.known, cell, triangle, edge, end, end if triangle else edge)
        cell.edges[edge] = plane


@inline
def _turn_borders(known: PlaneList, facet: Facet, cell: _Cell, first_corner: int) -> bool:
    """Find which way each border faces. False if one is missing or holds the whole facet."""
    for border in range(facet.count):
        if facet.borders[border] == NO_PLANE:
            return False
        front = back = False
        for corner in range(first_corner, first_corner + facet.count):
            height = height_above(known.planes[facet.borders[border]], cell.corners[corner & 3])
            front = front or height >= OFF_PLANE
            back = back or height <= -OFF_PLANE
        if not (front or back):
            return False
        facet.inward[border] = not back
    return True


@kernel
def _cut_outline(outline: Polygon, known: PlaneList, facet: Facet, ignored: int) -> None:
    cover(outline, known.planes[facet.surface])
    for border in range(facet.count):
        if facet.borders[border] != ignored:
            keep_front(outline, facing_in(known, facet.borders[border], facet.inward[border]))


@inline
def _finish(known: PlaneList, facet: Facet, cell: _Cell, first_corner: int) -> bool:
    """Bevel a facet. False if its borders do not enclose it, and the game drops it."""
    if facet.surface == NO_PLANE or not _turn_borders(known, facet, cell, first_corner):
        return False
    outline = local(Polygon)
    _cut_outline(outline, known, facet, NO_PLANE)
    lo, hi = bounds(outline)
    if outline.count == 0 or any_lane((hi - lo > MAP_EDGE) | (lo >= MAP_EDGE) | (hi <= -MAP_EDGE)):
        return False
    _cut_outline(outline, known, facet, facet.surface)
    if outline.count:
        add_bevels(known, facet, outline)
    return True


@inline
def _diagonal(known: PlaneList, cell: _Cell, triangle: int) -> int:
    corner = 2 * triangle
    plane = cell.triangles[1 - triangle]
    if plane == NO_PLANE:
        plane = cell.edges[corner ^ 2]
    return (
        plane if plane != NO_PLANE else _upright_plane(known, cell, triangle, corner ^ 2, corner, corner ^ 2)
    )


@inline
def _add_facets(bench: Workbench, cell: _Cell) -> bool:
    flat = cell.triangles[0] == cell.triangles[1]
    for triangle in range(1 if flat else 2):
        if bench.count == MAX_FACETS:
            return False
        facet = bench.facets[bench.count]
        facet.surface = cell.triangles[triangle]
        facet.count = 0
        for edge in range(2 * triangle, 4 if flat else 2 * triangle + 2):
            add_border(facet, cell.edges[edge], False)
        if not flat:
            add_border(facet, _diagonal(bench.known, cell, triangle), False)
        if _finish(bench.known, facet, cell, 2 * triangle):
            bench.count += 1
    return True


@inline
def _measure(bench: Workbench) -> None:
    grid = bench.grid
    lo = hi = at(grid, 0, 0)[0]
    for column in range(grid.columns):
        for row in range(grid.rows):
            lo = minimum(lo, at(grid, column, row)[0])
            hi = maximum(hi, at(grid, column, row)[0])
    bench.lo = lo - f32(1)
    bench.hi = hi + f32(1)


@entry("curved surfaces")
def cut_patch(bench: Workbench, control: Ptr[Vec], width: int, height: int) -> int:
    grid = bench.grid
    known = bench.known
    cell = local(_Cell)
    bench.count = known.count = 0
    if not flatten(grid, control, width, height):
        return TOO_CURVED
    _measure(bench)
    cells = (grid.columns - 1) * (grid.rows - 1)
    corners = cell.corners
    known.effort += _CELL_EFFORT * max(cells, width * height)
    for number in range(cells):
        column, row = divmod(number, grid.rows - 1)
        _read_corners(cell, grid, column, row)
        _triangles(bench, column, row)[0] = plane_through(known, corners[0], corners[1], corners[2])
        _triangles(bench, column, row)[1] = plane_through(known, corners[2], corners[3], corners[0])
    for number in range(cells):
        column, row = divmod(number, grid.rows - 1)
        _read_corners(cell, grid, column, row)
        for triangle in range(2):
            cell.triangles[triangle] = _triangles(bench, column, row)[triangle]
        _find_edges(bench, cell, column, row)
        if not _add_facets(bench, cell):
            return TOO_MANY_FACETS
    return TOO_MANY_PLANES if known.overflowed else DONE
