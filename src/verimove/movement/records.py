"""What every model's kernel keeps for a player, and what it can report."""

from typing import Annotated

from verimove.lowlevel.structs import Inline, Ptr, Struct, Vec, Vec3
from verimove.maps.collision.contents import Sample
from verimove.maps.collision.near_list import Nearby
from verimove.maps.collision.tables import Hit

FINAL, EVERY_FRAME, WITH_DETAILS = range(3)  # what a call keeps
MAX_TOUCHED = 32
SAMPLES = 4


class Details(Struct):
    """What pmove_t holds after a frame."""

    waterlevel: int
    watertype: int
    mins: Vec3
    maxs: Vec3
    xyspeed: float
    numtouch: int
    touchents: Annotated[Ptr[int], Inline(MAX_TOUCHED)]


class Memory(Struct, size=1152):
    """A player's answers from the world. Each is kept with its question, so none can change a result."""

    ground_asked: Vec  # the origin, and the top of the box in w
    ground_mask: int
    wedged: bool  # in solid, and in solid one unit away in every direction
    ground: Hit
    near: Nearby
    samples: Annotated[Ptr[Sample], Inline(SAMPLES)]
    ground_mins: Vec  # for a model whose box is not known from its top
    ground_maxs: Vec
