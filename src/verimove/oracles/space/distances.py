"""The shortest arrow from a convex piece to a point. It is zero for a point inside."""

from verimove.compiled import inline, kernel
from verimove.lowlevel.structs import Double, Ptr
from verimove.oracles.space.algebra import cross, dot, load, scale, subtract
from verimove.oracles.space.records import BLOCK, CAPSULE, TRIANGLE, Watch
from verimove.scene import ZERO, Vector

_FLAT = 1e-24  # a triangle with a squared sine below this has no plane that can be trusted


@inline
def _shorter(a: Vector, b: Vector) -> Vector:
    return b if dot(b, b) < dot(a, a) else a


@inline
def _from_block(size: Vector, point: Vector) -> Vector:
    x, y, z = point
    return x - min(max(x, 0.0), size[0]), y - min(max(y, 0.0), size[1]), z - min(max(z, 0.0), size[2])


@kernel
def _from_segment(a: Vector, b: Vector, point: Vector) -> Vector:
    along = subtract(b, a)
    arrow = subtract(point, a)
    reach = dot(arrow, along)
    length = dot(along, along)
    if reach <= 0:
        return arrow
    return subtract(point, b) if reach >= length else subtract(arrow, scale(along, reach / length))


@inline
def _is_left_of(a: Vector, b: Vector, point: Vector, up: Vector) -> bool:
    return dot(cross(subtract(b, a), subtract(point, a)), up) >= 0


@kernel
def _from_triangle(a: Vector, b: Vector, c: Vector, point: Vector) -> Vector:
    one = subtract(b, a)
    other = subtract(c, a)
    up = cross(one, other)
    is_over = _is_left_of(a, b, point, up) and _is_left_of(b, c, point, up) and _is_left_of(c, a, point, up)
    if is_over and dot(up, up) > _FLAT * max(dot(one, one), dot(other, other)) ** 2:
        return scale(up, dot(subtract(point, a), up) / dot(up, up))
    two_sides = _shorter(_from_segment(a, b, point), _from_segment(b, c, point))
    return _shorter(two_sides, _from_segment(c, a, point))


@inline
def _foremost(corners: Ptr[Double], count: int, way: Vector) -> Vector:
    best = load(corners)
    for row in range(1, count):
        if dot(load(corners + 3 * row), way) > dot(best, way):
            best = load(corners + 3 * row)
    return best


@kernel
def _from_hull(corners: Ptr[Double], count: int, point: Vector) -> Vector:
    """Gilbert's descent, which needs no faces: a triangle swaps in the foremost corner while that helps."""
    a = b = c = load(corners)
    arrow = subtract(point, a)
    while True:
        tip = _foremost(corners, count, arrow)
        before = arrow
        for one, other in ((a, b), (b, c), (c, a)):
            trial = _from_triangle(tip, one, other, point)
            if dot(trial, trial) < dot(arrow, arrow):
                arrow = trial
                a = tip
                b = one
                c = other
        if arrow == before:
            return arrow if dot(subtract(point, tip), arrow) > 0 else ZERO


@kernel
def arrow_to(watch: Watch, point: Vector) -> Vector:
    """The point is measured from the piece's first corner."""
    if watch.shape == BLOCK:
        return _from_block(load(watch.corners + 3), point)
    if watch.shape == CAPSULE:
        return _from_segment(ZERO, load(watch.corners + 3), point)
    if watch.shape == TRIANGLE:
        return _from_triangle(ZERO, load(watch.corners + 3), load(watch.corners + 6), point)
    return _from_hull(watch.corners, watch.corner_count, point)
