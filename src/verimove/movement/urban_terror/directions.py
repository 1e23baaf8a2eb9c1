"""`DirToByte` for a horizontal direction: which of the 162 directions of Quake 3's protocol is nearest."""

from typing import Annotated

from verimove.arithmetic import more
from verimove.compiled import inline
from verimove.lowlevel.structs import Inline, Ptr, Struct, Vec
from verimove.lowlevel.vectors import f32
from verimove.movement.quake3.hooks import reproduces

# The directions are symmetric in each axis. For each size of x and y, this has the bytes with the signs
# (+, +), (-, +), (+, -) and (-, -). Of two that differ only in z, only the lower byte can win.
_QUADRANTS = {
    (1.0, 0.0): (52, 143, 52, 143),
    (0.955423, 0.295242): (51, 141, 55, 145),
    (0.850651, 0.525731): (41, 18, 54, 116),
    (0.525731, 0.850651): (44, 27, 112, 119),
    (0.0, 1.0): (32, 32, 104, 104),
    (0.716567, 0.681718): (42, 20, 100, 117),
    (0.262866, 0.951056): (36, 31, 105, 115),
    (0.864188, 0.442863): (46, 19, 56, 123),
    (0.951056, 0.16246): (53, 142, 57, 146),
    (0.0, 0.955423): (30, 30, 103, 103),
    (0.5, 0.809017): (37, 22, 98, 114),
    (0.688191, 0.587785): (47, 21, 101, 125),
    (0.238856, 0.864188): (35, 23, 97, 113),
    (0.809017, 0.309017): (48, 16, 58, 124),
    (0.850651, 0.0): (60, 144, 60, 144),
    (0.0, 0.850651): (6, 6, 90, 90),
    (0.425325, 0.688191): (45, 24, 99, 131),
    (0.147621, 0.716567): (8, 7, 92, 91),
    (0.587785, 0.425325): (50, 17, 102, 128),
    (0.681718, 0.147621): (49, 15, 59, 126),
    (0.309017, 0.5): (10, 3, 94, 88),
    (0.525731, 0.0): (11, 0, 11, 0),
    (0.0, 0.525731): (9, 9, 93, 93),
    (0.442863, 0.238856): (13, 1, 95, 87),
    (0.16246, 0.262866): (14, 4, 96, 89),
    (0.295242, 0.0): (12, 2, 12, 2),
}
_SIGNS = (1, 1), (-1, 1), (1, -1), (-1, -1)
# Rows of a byte, x and y, in the order in which the game tries them.
DIRECTIONS = sorted(
    {
        (byte, x * x_sign, y * y_sign)
        for (x, y), quadrants in _QUADRANTS.items()
        for byte, (x_sign, y_sign) in zip(quadrants, _SIGNS, strict=True)
    }
)


class _Direction(Struct):
    byte: int
    x: float
    y: float


class DirectionTable(Struct):
    """`DIRECTIONS`, for kernels."""

    rows: Annotated[Ptr[_Direction], Inline(len(DIRECTIONS))]


_COUNT = len(DIRECTIONS)


@inline
@reproduces("DirToByte")
def direction_byte(table: DirectionTable, normal: Vec) -> int:
    """The first direction with the greatest dot product with a normal, or 0 if none is positive."""
    nearest = 0
    greatest = f32(0)
    for index in range(_COUNT):
        row = table.rows[index]
        closeness = normal.x * row.x + normal.y * row.y
        if more(closeness, greatest):
            nearest = row.byte
            greatest = closeness
    return nearest
