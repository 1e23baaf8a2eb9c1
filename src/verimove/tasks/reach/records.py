"""What the search's kernels share."""

from verimove.lowlevel.structs import Int8, Int64, Ptr, Struct, UInt8, Vec3
from verimove.tasks.places import GOAL_RADIUS

INSIDE = GOAL_RADIUS - 0.01  # so that any arithmetic finds the end within the radius
NEVER = 1e9  # as a cost or a time
RUN, JUMP, TAP, CROUCH = range(4)  # JUMP presses on the ground only, and TAP in the air too
AIR, GROUND = range(2)
SPEEDS = 4096  # in a technique's table, one for each unit a second
NO_CELL = -1


class Action(Struct):
    """What a player tries to do for one stride, which is a few frames."""

    heading: float  # in radians
    slack: float  # added to the angle that gains most. At -pi the player just faces its heading
    pitch: float
    grip: UInt8
    legs: UInt8
    delay: UInt8  # frames before it may jump


class Grip(Struct):
    """Keys that are held together."""

    forward: Int8
    right: Int8
    buttons: int
    turn: float  # from the way that they push to the way that the player looks


class Pilot(Struct):
    """How actions become commands."""

    goal: Vec3
    grips: Ptr[Grip]  # the best comes first
    angles: Ptr[float]  # (grips, 2, SPEEDS): from the velocity to the push that gains most
    grip_count: int
    stride: int
    msec: int
    pitch_offset: int
    taps: bool  # whether a jump in the air may do something


class Node(Struct):
    """One player at the end of a stride."""

    action: Action
    aim: Vec3  # from it to where its guide points
    parent: int
    cell: int
    mark: int  # the guide's: a cell of a field, or a frame of a track
    cost: float  # in seconds; the least goes on
    gap: float  # to the goal
    nearest: float  # the least gap in this stride
    arrival: float  # how many frames into the stride it came to the goal


class Cell(Struct):
    key: Int64
    point: Vec3  # where it was reached soonest
    msec: int
    visits: int
    on_ground: bool


class Link(Struct):
    """A stride has gone from one cell to another."""

    key: Int64
    seconds: float
    leaps: bool  # as a teleporter does


class Table(Struct):
    """Finds a row by its key. A slot holds one more than the row's number."""

    slots: Ptr[int]
    mask: int
    count: int
    room: int


class Chart(Struct):
    cells: Ptr[Cell]
    links: Ptr[Link]
    cell_table: Table
    link_table: Table
    pace: float  # a good speed, by which distance counts as time


class Signpost(Struct):
    """A cell's way to the goal: head for the target, from which the rest takes so long."""

    target: Vec3
    rest: float


class Crowding(Struct):
    """What a player pays, in seconds, for the logarithm of how many were like it."""

    by_place: float  # in its cell, now or earlier in the sweep
    by_motion: float  # also moving as it does
    by_flock: float  # now, roughly where it is and going its way
    grain: float  # players that differ by less than this many units move alike


class Footprint(Struct):
    origin: Vec3
    velocity: Vec3


class Guide(Struct):
    """What a sweep takes for progress. Its weights are in seconds."""

    signposts: Ptr[Signpost]  # for each cell, and before those, one for a player that has passed none
    footprints: Ptr[Footprint]  # for each frame of a route to stay near
    actions: Ptr[Action]  # that route's
    signpost_count: int
    footprint_count: int
    pull: float  # 1 if time to the goal counts in full
    foresight: float  # of velocity towards the target
    haste: float  # of speed in any direction
    ambition: float  # of height, up to the goal's
    ballistics: bool  # whether a player in the air counts as being where it will fall past the target
    loyalty: float  # of distance from the footprints
    mimicry: float  # of velocity that differs from theirs
    weariness: float  # of visits to a cell in all sweeps
    punctuality: float  # of coming to a cell later than another sweep did
    whimsy: float  # the share of headings that ignore the guide
    floor: float  # a player below it has fallen out of the map
