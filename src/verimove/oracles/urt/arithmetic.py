"""Binary32 arithmetic. A Python number that meets a float32 is rounded to one first."""

import numpy as np
from numpy.typing import NDArray

f32 = np.float32
Vector = NDArray[np.float32]


def vector(x: float | f32 = 0, y: float | f32 = 0, z: float | f32 = 0) -> Vector:
    return np.array([x, y, z], f32)


def with_z(v: Vector, z: float | f32) -> Vector:
    return vector(v[0], v[1], z)


def dot(a: Vector, b: Vector) -> f32:
    x, y, z = a * b
    return f32(x + y + z)


def length(v: Vector) -> f32:
    return f32(np.sqrt(dot(v, v)))


def unit(v: Vector) -> Vector:
    size = length(v)
    return v * (1 / size) if size else v


def along_plane(v: Vector, normal: Vector) -> Vector:
    """Takes off a little more than the part that points into the plane, or a little less if it leaves."""
    into = dot(v, normal)
    return v - normal * (into * f32(1.001 if into < 0 else 0.999001))


def signed(value: int, bits: int = 32) -> int:
    half = 1 << bits - 1
    return (value + half) % (2 * half) - half


def truncated(value: f32) -> int:
    return int(value) if abs(value) < 2**31 else -(2**31)
