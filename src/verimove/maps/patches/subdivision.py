"""Flattening a patch's quadratic Bézier curves into a grid of points."""

from typing import Annotated

from verimove.compiled import entry, inline, kernel
from verimove.lowlevel.structs import Inline, Ptr, Struct, Vec
from verimove.lowlevel.vectors import any_lane, f32
from verimove.maps.vector_math import length

MAX_GRID_SIZE = 129
_SUBDIVIDE_DISTANCE = f32(16)  # a curve that bulges less than this is flat enough
_POINT_EPSILON = f32(0.1)  # the engine's test is "above the double 0.1", and this binary32 just is


class PatchGrid(Struct):
    """`cGrid_t`. It is transposed by swapping its steps, so no point moves."""

    points: Annotated[Ptr[Vec], Inline(MAX_GRID_SIZE * MAX_GRID_SIZE)]
    columns: int
    rows: int
    column_step: int
    row_step: int
    columns_wrap: bool  # the first and last column coincide, as on a cylinder
    rows_wrap: bool


@inline
def point_at(grid: PatchGrid, column: int, row: int) -> Ptr[Vec]:
    """The address of one of the grid's points."""
    return grid.points + column * grid.column_step + row * grid.row_step


@kernel
def _same_columns(grid: PatchGrid, first: int, second: int) -> bool:
    """`CM_ComparePoints`, in every row."""
    for row in range(grid.rows):
        difference = point_at(grid, first, row)[0] - point_at(grid, second, row)[0]
        if any_lane(abs(difference) >= _POINT_EPSILON):
            return False
    return True


@kernel
def _shift_columns(grid: PatchGrid, first: int, by: int) -> None:
    """Shift every column from `first` on, to open a gap or to close one."""
    for n in range(grid.columns - first):
        column = first + n if by < 0 else grid.columns - 1 - n
        for row in range(grid.rows):
            point_at(grid, column + by, row)[0] = point_at(grid, column, row)[0]
    grid.columns += by


@inline
def _midpoint(a: Vec, b: Vec) -> Vec:
    return (a + b) * f32(0.5)


@inline
def _is_flat(grid: PatchGrid, column: int) -> bool:
    """Whether `CM_NeedsSubdivision` is false in every row, for the three columns from `column`."""
    for row in range(grid.rows):
        a = point_at(grid, column, row)[0]
        b = point_at(grid, column + 1, row)[0]
        c = point_at(grid, column + 2, row)[0]
        if length(_midpoint(_midpoint(a, b), _midpoint(b, c)) - _midpoint(a, c)) >= _SUBDIVIDE_DISTANCE:
            return False
    return True


@inline
def _subdivide(grid: PatchGrid, column: int) -> None:
    """`CM_Subdivide` in every row: split the three columns from `column` into five."""
    _shift_columns(grid, column + 2, 2)
    for row in range(grid.rows):
        control = point_at(grid, column + 1, row)[0]
        left = _midpoint(point_at(grid, column, row)[0], control)
        right = _midpoint(control, point_at(grid, column + 4, row)[0])
        point_at(grid, column + 1, row)[0] = left
        point_at(grid, column + 2, row)[0] = _midpoint(left, right)
        point_at(grid, column + 3, row)[0] = right


@inline
def _flatten_columns(grid: PatchGrid) -> bool:
    """`CM_SetGridWrapWidth`, `CM_SubdivideGridColumns` and `CM_RemoveDegenerateColumns`."""
    grid.columns_wrap = _same_columns(grid, 0, grid.columns - 1)
    column = 0
    while column < grid.columns - 2:
        if _is_flat(grid, column):
            _shift_columns(grid, column + 2, -1)
            column += 1
        elif grid.columns + 2 > MAX_GRID_SIZE:
            return False
        else:
            _subdivide(grid, column)
    column = 0
    while column < grid.columns - 1:
        if _same_columns(grid, column, column + 1):
            _shift_columns(grid, column + 2, -1)
        else:
            column += 1
    return True


@inline
def flatten(grid: PatchGrid, control: Ptr[Vec], width: int, height: int) -> bool:
    """Fill the grid as `CM_GeneratePatchCollide` does, which leaves it transposed. False if it overflows."""
    grid.columns = width
    grid.rows = height
    grid.column_step = 1
    grid.row_step = MAX_GRID_SIZE
    for row in range(height):
        for column in range(width):
            point_at(grid, column, row)[0] = control[row * width + column]
    for transposed in range(2):
        if transposed:  # CM_TransposeGrid
            grid.columns, grid.rows = grid.rows, grid.columns
            grid.column_step, grid.row_step = grid.row_step, grid.column_step
            grid.rows_wrap = grid.columns_wrap
        if not _flatten_columns(grid):
            return False
    return True


@entry("curved surfaces")
def flatten_patch(grid: PatchGrid, control: Ptr[Vec], width: int, height: int) -> int:
    """`flatten`, for Python."""
    return int(flatten(grid, control, width, height))
