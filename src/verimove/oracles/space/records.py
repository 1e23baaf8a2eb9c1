"""The records that Python and the oracle's kernels share."""

from typing import Annotated

from verimove.lowlevel.structs import Double, Inline, Int64, Ptr, Struct

Xyz = Annotated[Ptr[Double], Inline(3)]
NONE = -1  # in place of a row


class Motion(Struct):
    """A body's closed form in its parent's frame, from the time `since`."""

    parent: Int64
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
    """A distance to keep an eye on: between the centres of two bodies, or from a centre to a plane."""

    a: Int64
    b: Int64  # NONE for a plane
    limit: Double  # the sum of the radii, or a tether's length
    side: Double  # 1 if the distance should stay above the limit, -1 if below
    every_image: bool
    shift: Xyz  # otherwise, from `b` to its one image that counts
    point: Xyz
    normal: Xyz


class Overlap(Struct):
    """An image of a pair that has passed its limit without an impact, and has not come back yet."""

    watch: Int64
    shift: Xyz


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


class Finding(Struct):
    """The earliest thing that a search came upon."""

    time: Double
    watch: Int64  # NONE if there was nothing
    settled: bool  # false if the budget ran out at `time`
    shift: Xyz
    direction: Xyz  # the way that `a` should go to open the gap
    closing: Double
    blur: Double  # the rounding in the gap
