"""The records that Python and the oracle's kernels share."""

from typing import Annotated

from verimove.lowlevel.structs import Double, Inline, Int64, Ptr, Struct

Xyz = Annotated[Ptr[Double], Inline(3)]
NONE = -1  # in place of a row
BALL, PLANE, BLOCK, CAPSULE, TRIANGLE, HULL = range(6)  # what a body can meet


class Motion(Struct):
    """A body's closed form in its parent's frame, from the time `since`."""

    parent: Int64
    radius: Double
    inverse_mass: Double
    since: Double
    position: Xyz
    remainder: Xyz  # what `position` lost to rounding
    velocity: Xyz
    acceleration: Xyz  # with gravity
    spin: Xyz
    turned: Xyz  # axis times angle at `since`; only parents need it, and their axes never change
    pace: Double  # the greatest speed that its velocity was computed from


class Pose(Struct):
    """A body in the world at one time.

    Its centre is `origin + offset`. Apart, they keep the distance between neighbours precise far from zero.
    """

    origin: Xyz
    offset: Xyz
    velocity: Xyz
    spin: Xyz
    acceleration: Xyz  # of its tree's root
    swing: Double  # a bound on the rest of its acceleration, for some time to come
    size: Double  # the scale of the rounding in its position
    pace: Double  # and in its velocity


class Watch(Struct):
    """A distance to keep an eye on: between the centres of two bodies, or from a centre to a fixed thing."""

    a: Int64
    b: Int64  # NONE for a plane or a piece of an obstacle
    limit: Double  # the sum of the radii, or a tether's length
    side: Double  # 1 if the distance should stay above the limit, -1 if below
    every_image: bool
    shift: Xyz  # otherwise, from `b` to its one image that counts
    shape: Int64
    point: Xyz  # on a plane, or the first corner of a piece
    normal: Xyz
    corners: Ptr[Double]  # of a piece, measured from `point`
    corner_count: Int64
    extent: Double  # a bound on the distance from `point` to any of them
    mass: Double  # reduced; 0 if the pair passes its limit without an impact
    size: Double  # the smaller radius, or a tether's length
    lever: Double  # of the resistances
    tolerance: Double  # the scene's
    restitution: Double
    friction: Double
    rolling_resistance: Double
    spinning_resistance: Double


class Overlap(Struct):
    """An image of a pair that has passed its limit without an impact, and has not come back yet."""

    watch: Int64
    shift: Xyz


class Touch(Struct):
    """What the stepper and the survey know of a watch. The impulses are on `a`, over one step."""

    gap: Double
    normal: Xyz
    room: Double  # it needs no look until its bodies have travelled this far
    opening: Double
    skin: Double  # a gap below this is shut
    slow: Double  # and a rebound below this is none
    lasting: bool
    midway: Xyz  # the normal in the middle of the step
    ending: Xyz  # and at its end
    push: Double
    rub: Xyz
    roll: Xyz
    twist: Double
    spare: Double  # the most that `roll` can be without making the contact slip
    borne: Double  # for how long it has borne a force, up to the last step
    hinted_force: Xyz  # where a run that follows hints starts its search
    hinted_torque: Xyz
    # At an instant with impacts:
    in_touch: bool
    sure: bool  # rounding could not have changed that
    supports: bool
    chosen: bool  # its impulse is found together with others
    goal: Double  # the least speed at which that must leave it opening
    pinned: bool  # and it may pull, so that it opens no faster
    hits: Int64
    # Over a run:
    reports: Int64  # the instants at which it was struck
    impulse: Double  # the sum of those impacts, along the normal


class Shaken(Struct):
    """A body at an instant with impacts."""

    struck: bool
    stopped: Xyz  # its velocity if endless impacts end plastically
    plastic: Xyz  # and the outcome to which a rebound is added


class World(Struct):
    bodies: Int64
    motions: Ptr[Motion]
    early: Ptr[Pose]  # room for every body at each end of a window
    late: Ptr[Pose]
    watch_count: Int64
    watches: Ptr[Watch]
    overlap_count: Int64
    overlaps: Ptr[Overlap]
    period: Xyz
    starting: bool  # look for overlaps that are not yet listed, instead of for events


class Stepping(Struct):
    """The stepper's room to work in, and what it has met."""

    touches: Ptr[Touch]
    middle: Ptr[Pose]
    near_count: Int64
    near: Ptr[Int64]  # the watches that could shut in this step
    shut_count: Int64
    shut: Ptr[Int64]  # those of them that are in touch at an impact, or almost
    shaken: Ptr[Shaken]
    contrary: bool  # take the other choice wherever the laws leave one
    follows: bool  # start each search for the forces from the hints
    blurs: Double  # a bounce that is lower than so many times the rounding in its gap is dropped
    keeps_gaps: bool  # leave the contacts that bear a force as near or as deep as they are
    warm: Double  # the length of the step whose impulses are a good first guess, or 0
    work: Double  # how many more steps it may try, or impacts of the same cost
    impacts: Int64
    endless: Int64  # the instants at which they had to be stopped
    slowest: Double  # the greatest `slow` of any of them
    free_order: Double  # the greatest closing speed at which one could have come before another
    wedged: bool  # a body's motion has depended on a squeeze that could have had any size
    turn: Double  # a bound on the radians that any lasting contact has turned
    curvature: Double  # the greatest radius of one


class Finding(Struct):
    """The earliest thing that a search came upon."""

    time: Double
    watch: Int64  # NONE if there was nothing
    settled: bool  # false if the budget ran out at `time`
    shift: Xyz
    direction: Xyz  # the way that `a` should go to open the gap
    closing: Double
    blur: Double  # the rounding in the gap
