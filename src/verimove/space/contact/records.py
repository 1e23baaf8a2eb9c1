"""Scratch for one renewal. Nothing here outlives it.

An *island* is some movable bodies and all their persistent contacts. Its *members* count from 1, and member 0
stands for all that is immovable. Each contact has a row in four arrays.
"""

from typing import Annotated

from verimove.lowlevel.structs import Double, Elsewhere, Inline, Int8, Int64, Ptr, Struct, Triple
from verimove.space.engine.records import Engine

MOST_IN_PIECES = 128  # bodies: a larger island is always time-stepped
FEW = 16  # bodies: a larger one that is being stepped seldom stays within its budget in pieces
MOST_SUPPORTS = 24  # of one impact


class Response(Struct, size=64):
    """What the contacts' forces do to a member: its acceleration, and that of its spin times its radius."""

    move: Triple
    rim: Triple
    per_mass: Double
    per_radius: Double


class Member(Struct):
    # The responses before this sweep, and the direction in which the sweeps have been going
    last_move: Triple
    last_rim: Triple
    direction_move: Triple
    direction_rim: Triple
    load: Double  # the sum of the magnitudes of the accelerations that it is given
    group: int
    size: int
    restless: bool
    reached: bool  # by this instant's impacts
    elapsed: Double  # since its last renewal
    # The projection's change of its velocities so far, and the one that stops all closing
    total_move: Triple
    total_rim: Triple
    stopping: Triple


class Group(Struct):
    """Members that push on each other, as a whole."""

    momentum: Triple
    mass: Double
    held: Annotated[Ptr[Triple], Inline(3)]  # orthogonal directions in which something outside pushes on it
    directions: int


class Multiplier(Struct):
    value: Triple
    direction: Triple
    change: Triple  # in the last sweep


class Row(Struct, size=192):
    """A contact as the solver sees it: the rates that it has with no forces, which they are to cancel."""

    a: int
    b: int
    normal: Triple
    sinking: Double
    force: Multiplier
    mass: Double  # reduced
    least: Double  # normal force: 0, or below if it may pull
    slipping: Triple
    friction: Double
    grip: Double  # friction that needs no load
    per_error: Double  # a change of force times this is 1 at the tolerance
    elastic: bool  # it has restitution 1 and no friction, so that even in a step it does no work
    free: Int8  # in conjugate gradients: the directions in which its force may change, 0, 1 or 3


class TreeNode(Struct):
    """A member in `elimination.py`."""

    # The rows of its inverse mass, with the eliminated rows holding
    x: Triple
    y: Triple
    z: Triple
    move: Triple
    force: Triple
    tree: int  # a member that it is joined to, or itself
    degree: int  # its rows that are still to be eliminated
    row_sum: int  # of their numbers, which names the last one


class Pivot(Struct):
    """An eliminated row."""

    row: int
    child: int
    parent: int
    normal: Triple  # in which its force pushes the parent
    gain: Triple  # the parent's share of a change of its rate
    mass: Double
    closing: Double
    load: Double


class Impact(Struct):
    """A row's part in the impacts of one instant."""

    threshold: Double  # the closing speed above which it has one
    rank: Int64
    queued: bool
    touching: bool
    supports: bool
    found: bool  # it had no contact before
    reported: bool
    hits: int
    restitution: Double
    restitution_threshold: Double  # the speed below which it cannot bounce out of touch
    impulse: Double
    stopping: Double
    rest: Double  # when its bounces would have died out
    bend: Double
    noise: Double
    change_a: Triple  # of the velocities, before its first impact
    change_b: Triple


class RollingRow(Struct):
    """The same for the resistances."""

    rolling: Triple
    twisting: Double
    lever: Double
    rolling_share: Double  # of the load times the lever
    twisting_share: Double
    rolling_grip: Double
    twisting_grip: Double
    torque: Multiplier


class Touch(Struct, size=320):
    """How a pair moves at its point of contact, and the rates at which that changes with no forces.

    Most passes through a pile read only the first cache line.
    """

    contact: int
    loaded: bool  # before this step
    driven: bool  # by an immovable body that moves
    lands: bool  # the forces of this step stop it, which is reported as an impact
    reached: bool  # by this instant's impacts, which have measured it now
    gap: Double
    rate: Double
    size: Double
    twist: Double
    pull: Triple
    sunk: Double  # in a pile, where the rest is of the leads: the gap now, if it is an overlap
    slip: Triple
    slipping: Triple
    sinking: Double
    curvature: Double
    roll: Triple
    rolling: Triple
    twisting: Double
    speed: Double  # of the centres, one seen from the other
    steering: Double  # the sum of the spins that carry an immovable partner
    drive: Triple  # the part of the pull which is an immovable body's
    turning: Triple
    axis: Triple
    skin: Double
    restitution_threshold: Double
    hidden: bool  # by a flatter facet at the same point
    slides: bool
    rolls: bool
    twists: bool


class SolverContext(Struct):
    e: Annotated[Engine, Elsewhere()]
    responses: Ptr[Response]
    members: Ptr[Member]
    rows: Ptr[Row]
    rolling_rows: Ptr[RollingRow]
    touches: Ptr[Touch]
    impacts: Ptr[Impact]
    groups: Ptr[Group]
    trials: Ptr[Response]  # to a direction of conjugate gradients
    nodes: Ptr[TreeNode]
    pivots: Ptr[Pivot]
    pivot_count: int
    order: Ptr[int]
    ends: Ptr[int]
    stirred: Ptr[int]
    count: int  # of rows
    spread: int  # members whose waking partners are members too
    tethered: int  # members
    resists: bool
    pull: Double  # the greatest acceleration and speed at hand, beside which others are small
    speed: Double
    mass: Double  # of all the members
    energy: Double  # kinetic, of the members' translation
    debt: Double  # the work that the forces of an elastic step had done when it was cut short
    peak: Double  # the greatest that it has been, as far as a pile's contacts remember
    fineness: Double  # the share of the solver's usual error that this pile may have
    burden: Double  # the forces of a large pile, or of sleepers on a small one, each times its size
    error: Double  # the solver's, as a share of those
    stiff: bool  # the solver is to use conjugate gradients, whatever the masses
    elastic: bool  # every row is
    pushed: bool  # some row is driven
    rough: bool  # every row has friction
    plastic: bool  # no row has any restitution
    longest: Double  # step that speeds and weights allow
    level: Double  # of the island's bucket
    work: Int64  # of this renewal. Unlike the engine's, it does not depend on the index

    # The impacts of one instant. The three lists hold rows.
    reached: Ptr[int]
    queued: Ptr[int]
    struck: Ptr[int]
    reached_count: int
    queued_count: int
    struck_count: int
    reports: int  # in this renewal
    step: Double  # of time-stepping, or 0
    blow: Double  # the greatest closing speed at their start
    driven: bool
    jaw: Triple  # the way in which the first immovable thing that was struck pushes
    squeezed: bool  # another has pushed against that
    has_supports: bool
    cramped: bool  # the step is too long for the room that the bodies have
    supported: Int64  # the address of a small context, for an impact and its supports
