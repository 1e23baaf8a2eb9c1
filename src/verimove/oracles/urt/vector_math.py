"""Vector arithmetic in binary32. A Python number that meets a float32 is rounded to one first."""

import numpy as np
from numpy.typing import NDArray

f32 = np.float32
Vector = NDArray[np.float32]
_OVERCLIP = f32(1.001)
_UNDERCLIP = f32(0.999001)


def vector(x: float | f32 = 0, y: float | f32 = 0, z: float | f32 = 0) -> Vector:
    """A vector of these components."""
    return np.array([x, y, z], f32)


def with_z(v: Vector, z: float | f32) -> Vector:
    """A copy with another z."""
    return vector(v[0], v[1], z)


def dot(a: Vector, b: Vector) -> f32:
    """DotProduct, summed from x to z."""
    x, y, z = a * b
    return f32(x + y + z)


def length(v: Vector) -> f32:
    """VectorLength."""
    return f32(np.sqrt(dot(v, v)))


def normalised(v: Vector) -> Vector:
    """VectorNormalize. Zero stays zero."""
    size = length(v)
    return v * (1 / size) if size else v


def clip_velocity(v: Vector, normal: Vector) -> Vector:
    """PM_ClipVelocity: take off a little more than what points into a plane, or less if it leaves."""
    into = dot(v, normal)
    return v - normal * (into * (_OVERCLIP if into < 0 else _UNDERCLIP))


def signed(value: int, bits: int = 32) -> int:
    """An integer wrapped to this many bits, in two's complement."""
    half = 1 << (bits - 1)
    return (value + half) % (2 * half) - half


def truncated(value: f32) -> int:
    """A float converted to an int32 as x86 does it, which gives the least one if it does not fit."""
    return int(value) if abs(value) < 2**31 else -(2**31)
