"""Flattening a patch's quadratic curves into a grid of points."""

from typing import Annotated

from verimove.compiled import entry, inline, kernel
from verimove.lowlevel.structs import Inline, Ptr, Struct, Vec
from verimove.lowlevel.vectors import any_lane, f32
from verimove.maps.geometry import length

MAX_GRID = 129
_FLAT_ENOUGH = f32(16)
_SAME_POINT = f32(0.1)  # the game's test is "beyond the double 0.1", which this binary32 just is


class Grid(Struct):
    points: Annotated[Ptr[Vec], Inline(MAX_GRID * MAX_GRID)]
    columns: int
    rows: int
    column_step: int
    row_step: int
    columns_wrap: bool
    rows_wrap: bool


@inline
def at(grid: Grid, column: int, row: int) -> Ptr[Vec]:
    return grid.points + column * grid.column_step + row * grid.row_step


@kernel
def _same_columns(grid: Grid, first: int, second: int) -> bool:
    row = 0
    while row < grid.rows and not any_lane(
        abs(at(grid, first, row)[0] - at(grid, second, row)[0]) >= _SAME_POINT
    ):
        row += 1
    return row == grid.rows


@kernel
def _move_columns(grid: Grid, first: int, by: int) -> None:
    """Shift every column from `first` on, to open a gap or to close one."""
    for n in range(grid.columns - first):
        column = first + n if by < 0 else grid.columns - 1 - n
        for row in range(grid.rows):
            at(grid, column + by, row)[0] = at(grid, column, row)[0]
    grid.columns += by


@inline
def _middle(a: Vec, b: Vec) -> Vec:
    return (a + b) * f32(0.5)


@inline
def _is_flat(grid: Grid, column: int) -> bool:
    for row in range(grid.rows):
        a = at(grid, column, row)[0]
        b = at(grid, column + 1, row)[0]
        c = at(grid, column + 2, row)[0]
        if length(_middle(_middle(a, b), _middle(b, c)) - _middle(a, c)) >= _FLAT_ENOUGH:
            return False
    return True


@inline
def _halve(grid: Grid, column: int) -> None:
    _move_columns(grid, column + 2, 2)
    for row in range(grid.rows):
        control = at(grid, column + 1, row)[0]
        left = _middle(at(grid, column, row)[0], control)
        right = _middle(control, at(grid, column + 4, row)[0])
        at(grid, column + 1, row)[0] = left
        at(grid, column + 2, row)[0] = _middle(left, right)
        at(grid, column + 3, row)[0] = right


@inline
def _flatten_columns(grid: Grid) -> bool:
    grid.columns_wrap = _same_columns(grid, 0, grid.columns - 1)
    column = 0
    while column < grid.columns - 2:
        if _is_flat(grid, column):
            _move_columns(grid, column + 2, -1)
            column += 1
        elif grid.columns + 2 > MAX_GRID:
            return False
        else:
            _halve(grid, column)
    column = 0
    while column < grid.columns - 1:
        if _same_columns(grid, column, column + 1):
            _move_columns(grid, column + 2, -1)
        else:
            column += 1
    return True


@inline
def flatten(grid: Grid, control: Ptr[Vec], width: int, height: int) -> bool:
    """Fill the grid, transposed as the game leaves it. False if the curve needs more than MAX_GRID lines."""
    grid.columns = width
    grid.rows = height
    grid.column_step = 1
    grid.row_step = MAX_GRID
    for row in range(height):
        for column in range(width):
            at(grid, column, row)[0] = control[row * width + column]
    for turn in range(2):
        if turn:
            grid.columns, grid.rows = grid.rows, grid.columns
            grid.column_step, grid.row_step = grid.row_step, grid.column_step
            grid.rows_wrap = grid.columns_wrap
        if not _flatten_columns(grid):
            return False
    return True


@entry("curved surfaces")
def flatten_patch(grid: Grid, control: Ptr[Vec], width: int, height: int) -> int:
    return int(flatten(grid, control, width, height))
