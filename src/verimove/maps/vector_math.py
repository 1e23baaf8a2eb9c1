"""The vector functions of q_math.c, with the game's order of operations."""

import math

from verimove.compiled import inline
from verimove.lowlevel.structs import Vec
from verimove.lowlevel.vectors import dot, f32, f64, sqrt, vec


@inline
def length(v: Vec) -> float:
    """`VectorLength`."""
    return sqrt(dot(v, v))


@inline
def normalize(v: Vec) -> tuple[Vec, float]:
    """`VectorNormalize`: the direction and the length. Both come from multiplying by 1 / sqrt."""
    squared = dot(v, v)
    if squared == f32(0):
        return v, squared
    inverse = f32(1) / sqrt(squared)
    return v * inverse, squared * inverse


@inline
def sine_and_cosine(radians: float) -> tuple[float, float]:
    """The sine and cosine, computed in double and then rounded to binary32."""
    return f32(math.sin(f64(radians))), f32(math.cos(f64(radians)))


@inline
def view_axes(
    pitch: tuple[float, float], yaw: tuple[float, float], roll: tuple[float, float]
) -> tuple[Vec, Vec, Vec]:
    """`AngleVectors`: forward, right and up, from each angle's sine and cosine."""
    sp, cp = pitch
    sy, cy = yaw
    sr, cr = roll
    return (
        vec(cp * cy, cp * sy, -sp),
        vec(-sr * sp * cy + cr * sy, -sr * sp * sy + -cr * cy, -sr * cp),
        vec(cr * sp * cy + sr * sy, cr * sp * sy + -sr * cy, cr * cp),
    )
