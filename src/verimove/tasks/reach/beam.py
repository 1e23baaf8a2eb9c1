"""`Beam`: the one struct through which kernels reach a beam search, and its random numbers."""

from typing import Annotated

from verimove.compiled import inline
from verimove.lowlevel.structs import Elsewhere, Int64, Ptr, Struct, Vec3
from verimove.maps.collision import ContentsCache
from verimove.tasks.reach.actions import Action, MacroAction
from verimove.tasks.reach.archive import Memo, Niche
from verimove.tasks.reach.distance_field import FieldData
from verimove.tasks.reach.grid import RowIndex, hash_key
from verimove.tasks.reach.guide import GuidePoint
from verimove.tasks.reach.nodes import Node
from verimove.tasks.reach.parameters import Weights
from verimove.tasks.reach.simulator import SimulatorData

_DRAW_BITS = 24


class Beam(Struct):
    """One beam search."""

    simulator: Annotated[SimulatorData, Elsewhere()]
    weights: Weights
    random: Int64  # a counter, whose hash is the next random number
    contents: ContentsCache
    # What steers it: a guide, or else a distance field for each stage, or else nothing.
    guide: Ptr[GuidePoint]
    guide_actions: Ptr[Action]
    fields: Ptr[FieldData]
    later_seconds: Ptr[float]  # for each stage, the estimate for those after it
    guide_count: int
    guide_action_count: int
    has_fields: bool
    has_landing: bool
    landing: Vec3  # a floor to jump to, in place of all that
    # What earlier searches saw, and what this one sees. Both are left out once there is a route.
    memos: Ptr[Memo]
    niches: Ptr[Niche]
    niche_index: RowIndex
    memo_mask: int
    explores: bool
    is_survey: bool
    # Its size.
    width: int  # how many nodes are selected in each step
    wide_steps: int  # after so many, if that is not 0, the width becomes
    later_width: int
    branching: int
    step_frames: int
    most_steps: int
    patience: int
    run_up_steps: int  # during which those who have started the timer wait for the others
    root_height: float
    limit: float  # only an arrival before this is of use
    most_frames: Int64
    cancelled: Ptr[int]
    # Its nodes and scratch space.
    nodes: Ptr[Node]
    children: Ptr[Node]
    tree: Ptr[MacroAction]
    order: Ptr[Int64]
    buckets: Ptr[int]
    counts: Ptr[int]
    count_mask: int
    node_count: int
    child_count: int
    tree_rows: int
    tree_room: int
    state_room: int  # the bytes of each half of the simulator's `states`, which the steps use by turns
    steps: int  # so far
    # Its results.
    frames_played: Int64
    first: Node  # to arrive; its `arrival` is NEVER until one does
    nearest: Node  # to the furthest goal
    furthest: Node  # by the heuristic's estimate


@inline
def uniform(beam: Beam) -> float:
    """A random number from 0 up to 1."""
    beam.random += 1
    return (hash_key(beam.random) & (1 << _DRAW_BITS) - 1) / (1 << _DRAW_BITS)


@inline
def chance(beam: Beam, probability: float) -> bool:
    """True with this probability."""
    return uniform(beam) < probability
