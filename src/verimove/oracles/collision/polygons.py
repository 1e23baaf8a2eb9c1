"""Binary32 geometry for making facets, in the engine's order of operations.

A plane is four numbers: its normal, then its distance. A polygon is (N, 3), and may be empty.
"""

import numpy as np

from verimove.arguments import Array

MAP_LIMIT = np.float32(65535)
NEAR = np.float64(0.1)
_NEAR_IN_A_CUT = np.float32(0.1)  # slightly more than NEAR: only here does the engine round it


def dot(a: Array, b: Array) -> Array:
    products = a[..., :3] * b[..., :3]
    total: Array = products[..., 0] + products[..., 1] + products[..., 2]
    return total


def cross(a: Array, b: Array) -> Array:
    following = [1, 2, 0]
    last = [2, 0, 1]
    product: Array = a.take(following, -1) * b.take(last, -1) - a.take(last, -1) * b.take(following, -1)
    return product


def normalise(vectors: Array) -> tuple[Array, Array]:
    """Directions and lengths. The engine multiplies by a reciprocal for both."""
    square = dot(vectors, vectors)
    scale = 1 / np.sqrt(np.where(square == 0, 1, square))
    return vectors * scale[..., None], square * scale


def height(points: Array, planes: Array) -> Array:
    above: Array = dot(points, planes) - planes[..., 3]
    return above


def huge_square(plane: Array) -> Array:
    """A polygon on the plane that is larger than any map."""
    normal = plane[:3]
    up = np.array([1, 0, 0] if abs(normal).argmax() == 2 else [0, 0, 1], np.float32)
    up, _ = normalise(up + normal * -dot(up, normal))
    centre = normal * plane[3]
    right = cross(up, normal) * MAP_LIMIT
    up = up * MAP_LIMIT
    return np.array([centre - right + up, centre + right + up, centre + right - up, centre - right - up])


def part_in_front(polygon: Array, plane: Array) -> Array:
    heights = height(polygon, plane)
    front = (heights > _NEAR_IN_A_CUT).tolist()
    behind = (heights < -_NEAR_IN_A_CUT).tolist()
    if not any(front):
        return polygon[:0]
    kept = []
    for this, point in enumerate(polygon):
        following = (this + 1) % len(polygon)
        if not behind[this]:
            kept.append(point)
        if (front[this] and behind[following]) or (behind[this] and front[following]):
            share = heights[this] / (heights[this] - heights[following])
            crossing = point + share * (polygon[following] - point)
            kept.append(np.where(abs(plane[:3]) == 1, plane[:3] * plane[3], crossing))
    return np.array(kept)


def extremes(polygon: Array) -> tuple[Array, Array]:
    """The least and greatest coordinates. Between 0 and -0 the first wins, and reaches a trace's result."""
    axes = np.arange(3)
    return polygon[polygon.argmin(axis=0), axes], polygon[polygon.argmax(axis=0), axes]
