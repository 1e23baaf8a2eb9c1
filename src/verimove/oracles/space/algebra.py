"""Vectors and rotation matrices as tuples of doubles."""

import math

from verimove.compiled import inline, kernel
from verimove.lowlevel.structs import Ptr
from verimove.scene import Vector

Matrix = tuple[Vector, Vector, Vector]


@inline
def load(field: Ptr[float]) -> Vector:
    return field[0], field[1], field[2]


@inline
def store(field: Ptr[float], a: Vector) -> None:
    field[0], field[1], field[2] = a


@inline
def add(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@inline
def subtract(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inline
def scale(a: Vector, factor: float) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@inline
def divide(a: Vector, divisor: float) -> Vector:
    return a[0] / divisor, a[1] / divisor, a[2] / divisor


@inline
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inline
def norm(a: Vector) -> float:
    return math.sqrt(dot(a, a))


@inline
def across(a: Vector, unit: Vector) -> Vector:
    """The part of `a` that is square to a unit vector."""
    return subtract(a, scale(unit, dot(a, unit)))


@inline
def capped(a: Vector, most: float) -> Vector:
    length = norm(a)
    return a if length <= most else scale(a, most / length)


@inline
def apply(matrix: Matrix, a: Vector) -> Vector:
    return dot(matrix[0], a), dot(matrix[1], a), dot(matrix[2], a)


@kernel
def rotation(turn: Vector) -> Matrix:
    """The right-handed rotation about a vector, by its length in radians."""
    angle = norm(turn)
    x, y, z = divide(turn, angle) if angle > 0 else turn
    cos = math.cos(angle)
    sin = math.sin(angle)
    rest = 1 - cos
    return (
        (x * x * rest + cos, x * y * rest - z * sin, x * z * rest + y * sin),
        (y * x * rest + z * sin, y * y * rest + cos, y * z * rest - x * sin),
        (z * x * rest - y * sin, z * y * rest + x * sin, z * z * rest + cos),
    )
