"""What every model's kernel can report."""

from typing import Annotated

from verimove.lowlevel.structs import Inline, Ptr, Struct, Vec3

FINAL, EVERY_FRAME, WITH_DETAILS = range(3)  # what a call keeps
MAX_TOUCHED = 32


class Details(Struct):
    """What pmove_t holds after a frame."""

    waterlevel: int
    watertype: int
    mins: Vec3
    maxs: Vec3
    xyspeed: float
    numtouch: int
    touchents: Annotated[Ptr[int], Inline(MAX_TOUCHED)]
