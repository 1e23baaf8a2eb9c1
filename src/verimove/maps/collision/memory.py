"""What is kept of the world around one player."""

from typing import Annotated

from verimove.lowlevel.structs import Inline, Ptr, Struct, Vec
from verimove.lowlevel.vectors import f32
from verimove.maps.collision.contents import Sample
from verimove.maps.collision.near_list import Nearby
from verimove.maps.collision.tables import Hit

SAMPLES = 4
GROUND_REACH = f32(0.25)  # how far down the movement looks for ground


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
