"""What the kernels work on.

A body lives in a *slot*, and slot 0 is nobody. The *state* decides every event. The *index* only finds events
quickly: it can be thrown away and built again at any time, and no bit of the result depends on it.
"""

import math
from typing import Annotated

from verimove.lowlevel.structs import (
    Double,
    Inline,
    Int8,
    Int16,
    Int64,
    Ptr,
    Struct,
    Triple,
    UInt8,
    Vec,
)

NEVER = math.inf
EPSILON = 2.0**-52
MOST_BINARY32 = 2.0**127
MOST_REPORTS = 4  # of impacts in one renewal, for each contact

KINDS = ("contact", "taut", "enter", "leave", "expire", "rest")
CONTACT, TAUT, ENTER, LEAVE, EXPIRE, REST = range(len(KINDS))
RESTITUTION, FRICTION, ROLLING, SPINNING = range(4)  # in a material, where NaN is none of its own
INERTIA = 0.4  # of a solid sphere, over its mass times its radius squared
ACROSS = INERTIA / (1.0 + INERTIA)  # the share of that mass that a push along its surface meets

# Why `loop.run` returns
GOING, REACHED, COUNTED, PAUSED, LOOKED, HANDLE, UNEQUIPPED, IDLING, CRAMMED, CRUSHED = range(10)

# A body's partner in an event is a slot, one of these, or the code of a plane, a facet or a tether.
NOBODY = 0
EXPIRY = -1
# later ones count down, and the facets follow the planes
FIRST_PLANE = -2
FIRST_TETHER = -(1 << 24)
RENEWAL = FIRST_TETHER + 1
NEWS = FIRST_TETHER + 2

# How the index holds a body: in one cell; in a cage that spans cells; not at all, for it has no radius.
PLAIN, CAGED, BARE, GONE = range(4)

OUTSIDE, INSIDE, ARRIVING = range(3)  # the last is inside, but not yet reported
IN_CELL = 3
MOST_PERIODS = 1e12  # further off, rounding blurs where in a periodic box a place is
LONGEST_SIDE = 1024  # of the grid, in cells


class Ball(Struct, size=128):
    """The first cache line is the motion since the last change, in the parent's frame."""

    position: Triple
    velocity: Triple
    since: Double
    radius: Double
    mass: Double
    traits: int  # most bodies share row 0
    # The rest is index.
    partner: int
    due: Double  # the first event that this body has found, with `partner`; with NOBODY, a time to look again
    fallback: Double  # no other event that it has found is sooner than this
    exit: Double  # when it leaves its cell or cage
    changed: int  # stamps from `Engine.changes`: `due` is stale if the partner changed after it was `found`
    found: int
    round: int  # links to it are void once this moves on
    cell: Annotated[Ptr[Int16], Inline(3)]
    face: Int8  # by which it exits: twice the axis, plus 1 going up
    style: Int8
    wide: bool
    strays: bool  # it is plain, but not accelerated by `Engine.fall`
    rough: bool  # `due` is only a lower bound
    crossed: Int8  # cells, since it looked all round


class Traits(Struct):
    """The first cache line is what a body's neighbours read."""

    layer: Int64
    mask: Int64
    parent: int
    root: int  # 0 outside a tree
    first_tether: int  # twice its number, plus which end; -1 for none
    first_contact: int
    member: int  # its place in the island that is being renewed, or 0
    stay: int  # steps before its pile may break up
    first_child: int
    sensor: bool
    piled: bool
    rooted: bool  # it sleeps, and friction or walls hold it, so that others may take it for immovable
    conserving: bool  # the forces of its pile's step do no work over the whole of it
    until: Double  # when this piece of its motion in lasting contact ends

    acceleration: Triple
    weight: Triple  # gravity alone
    pull: Triple  # both, with the forces of its contacts
    spin: Triple
    whirl: Triple  # the rate at which its contacts change the spin
    news: Double  # when one of its contacts next has an event to report

    anchor: Triple  # in a pile: where it last looked for neighbours
    calm: Double  # for how long it has hardly moved
    step: Double  # the length that the next step is to have
    valid_until: Double
    leeway: Double  # how deep a facet may reach into its path and still be flush with what it rests on
    gravity_scale: Double
    material: Annotated[Ptr[Double], Inline(4)]
    turn: Triple  # the vector and scalar of the quaternion by which its frame had turned at `Ball.since`
    turn_scalar: Double
    next_sibling: int
    level: float  # of its island's bucket of work
    last_turn: float  # `Engine.turn` in its last piece


class Chatter(Struct):
    """A body's present run of impacts in quick succession."""

    time: Double  # of the last
    vigour: Double  # the greatest closing speed
    spent: Double  # the sum of what their restitutions lack of 1
    count: int
    heard: int  # the count when it last looked for a crowd


class PersistentContact(Struct):
    """A pair whose events are not predicted, because the forces between them are solved for."""

    a: int
    b: int
    partner: int
    next: Annotated[Ptr[int], Inline(2)]  # in the lists of `a` and `b`; only movable bodies have lists
    kind: Int8  # of the event to report
    bounced: bool
    found: bool  # just now, by a search for what touches a struck body
    row: int  # in the solver, if that row is still its own
    peak: float  # the root of the greatest kinetic energy that its pile has had
    image: Triple  # with a facet: 0, or the normal of a tangent plane that stands for a fine mesh there
    force: Triple  # on `a`
    torque: Triple
    level: Double  # the gap that is to be kept: 0, or an overlap that was there before
    news: Double
    impulse: Double


class Plane(Struct):
    """After the planes, each obstacle has a row too, for all but its shape."""

    point: Triple
    normal: Triple
    layer: Int64
    mask: Int64
    material: Annotated[Ptr[Double], Inline(4)]
    watched: UInt8


class Corner(Struct):
    """With the edge that starts there. A row of a cache, since a large mesh has millions."""

    at: Triple
    along: Triple
    out: Triple  # in the facet's plane
    length: Double
    vertex: int  # whose row this is at present, or -1


class Facet(Struct):
    normal: Triple
    radius: Double
    size: Double  # of its coordinates
    first: int
    corners: int
    surface: int  # its obstacle's row among the planes
    first_face: int  # of its solid, if it has one
    end_face: int
    width: float  # about that of a circle inside it; NEVER if its obstacle has few facets


class Bounds(Struct):
    """A box and a cylinder, each around all of a node's facets. A patch of a mesh fits a thin disc."""

    low: Triple
    high: Triple
    axis: Triple  # through the box's centre
    bottom: Double  # along that, from the centre
    top: Double
    radius: Double
    narrowest: float  # of its facets' widths
    widest: float


class Tether(Struct):
    ends: Annotated[Ptr[int], Inline(2)]  # the lower slot first
    next: Annotated[Ptr[int], Inline(2)]
    length: Double
    image: Triple
    restitution: Double


class Overlap(Struct):
    """Where a pair that passes through each other stands, since its last event. A row of a hash table."""

    a: int
    partner: int
    image: Triple
    since: Double
    state: int


class Logged(Struct):
    time: Double
    impulse: Double
    a: Int64
    b: Int64
    kind: Int8
    has_ids: bool  # the kernels write slots


class Notice(Struct):
    """An event that a handler wants."""

    event: Logged
    vectors: Annotated[Ptr[Triple], Inline(4)]  # its point and normal, and both velocities before it


class Shadow(Struct, size=32):
    """A plain body's motion in the grid, rounded. The place is a fraction of the grid's period, and wraps.

    The low byte of x holds the radius.
    """

    x: int
    y: int
    z: int
    vx: float
    vy: float
    vz: float
    time: Double  # in ticks since the epoch


class Cell(Struct, size=16):
    slots: Annotated[Ptr[int], Inline(IN_CELL)]  # any more hang from the last, by `Engine.chain`
    count: int


class Cage(Struct):
    """A ball, fixed in the grid, that holds a body until its `exit`."""

    centre: Triple
    radius: Double
    room: Double  # how far the body may move from the centre
    slack: Double  # the room that its next cage is to have
    cost: Int64  # of building it
    spent: Int64  # on its visitors since
    visitors: Annotated[Ptr[int], Inline(1)]
    runaway: bool  # its body crosses more cells than all the others, so it may grow past the whole grid
    outrun: bool  # a wider one would last longer


class Link(Struct):
    slot: int
    round: int
    next: Annotated[Ptr[int], Inline(1)]


class Node(Struct, size=16):
    """A body's place in the calendar. `back` is the word that points here, or minus its place in the heap."""

    when: Double
    next: int
    back: int


class Engine(Struct):
    # State
    now: Double
    collisions: Int64
    virial: Double
    kinetic: Double  # twice the kinetic energy of translation, integrated up to each body's last change
    virial_since: Double  # where both of those start
    material: Annotated[Ptr[Double], Inline(4)]
    period: Triple  # of a periodic box, or 0
    per_period: Triple
    balls: Ptr[Ball]
    traits: Ptr[Traits]
    planes: Ptr[Plane]
    tethers: Ptr[Tether]
    overlaps: Ptr[Overlap]
    slots: int
    gone: int  # of those
    plane_count: int
    overlap_count: int
    overlap_rows: int  # a power of two
    layered: bool  # some body has a layer or a mask of its own
    varied: bool  # something has a material of its own
    lossy: bool  # some impact may lose energy or chatter

    # Reports
    status: int  # why the loop last returned, which is kept here in case Ctrl-C comes before it is read
    log: Ptr[Logged]
    logged: Int64
    log_rows: Int64
    watched: Ptr[UInt8]  # kinds that have a handler, as bits, for each slot
    watched_always: int
    watched_somewhere: int
    last: Logged  # the worst overlap that a check of new bodies has found
    notices: Ptr[Notice]  # of the instant that the loop has stopped at
    notice_count: int
    idle: Int64  # impacts in a row that took no time
    idle_limit: Int64
    idle_from: int

    # The grid, which wraps whether or not the world does, and may drift with the bodies
    origin: Triple
    drift: Triple
    drift_pull: Triple
    epoch: Double
    fall: Triple  # the acceleration of every shadow, and of most plain bodies
    sags: bool  # the grid's is another
    most_stray: Double  # by which a plain body's may differ
    leash: Double  # how far from its shadow that may take it
    sides: Triple
    per_side: Triple
    last_cell: Annotated[Ptr[int], Inline(3)]
    edges: Triple
    per_edge: Triple
    widest: Double  # radius of a plain body
    narrow: Double  # and of one that is not wide
    farthest: Double  # how large a plain body's coordinates may be before rounding outgrows the margins
    least_age: Double  # a speed that would take it that far in this time is too great for a shadow
    fastest: Double  # in the grid, of a body that is made plain
    cells: Ptr[Cell]
    chain: Ptr[int]
    rings: Ptr[int]  # for each axis and coordinate from -1, its part of a cell's number
    found: Ptr[int]  # room for two lists of bodies
    found_rows: int
    outgrows_cache: bool

    # Shadows measure length in longest edges, and time in ticks
    shadows: Ptr[Shadow]
    lows: Ptr[int]
    tick: Double
    per_tick: Double
    per_length: Double
    per_step: Triple
    per_speed: Double
    per_radius_step: Double
    margin: Double  # on the radius, for two leashes and the rounding of places and speeds
    shadow_scales: Vec  # a step of x, y, z and the radius
    shadow_sag: Vec
    cell_steps: Vec  # with the next, half an edge, as integers
    fine_cell_steps: Vec
    half_edges: Vec  # with the overhang

    # Cages
    cages: Ptr[Cage]  # by slot
    tenants: Ptr[int]  # for each cell, a list of the cages that reach it
    links: Ptr[Link]
    marks: Ptr[Int64]
    mark: Int64
    most_slack: Double
    has_cages: bool  # there is room for them
    needs_cages: bool
    link_count: int
    link_rows: int
    free_link: int

    # The calendar
    nodes: Ptr[Node]
    words: Ptr[int]  # the same memory, which goes on with the ready row and the buckets
    heap: Ptr[int]
    ranks: Ptr[Int64]  # as they were on entering the heap, since a body that is looking changes its own
    rate: Double  # buckets for each unit of time
    start: Double
    cursor: Int64
    buckets: int  # a power of two
    first_ready: int
    first_bucket: int
    next_ready: int
    end_ready: int
    end_arrivals: int
    heaped: int

    # Housekeeping, and what the tuner goes by
    changes: int
    unlooked: int  # the first slot that has yet to look for its events
    broken: bool  # the index has run out of something, and must be built again
    lost: int  # a body that rounding has blurred over many periods
    work: Int64
    looks: Int64
    crossings: Int64
    sieved: Int64
    crowding: Int64  # work on cages that wider cells would add to
    roaming: Int64  # work on cages that wider cells would save

    # Obstacles
    facets: Ptr[Facet]
    vertices: Ptr[Triple]
    corners: Ptr[Corner]
    bounds: Ptr[Bounds]  # a complete binary tree, from 1
    leaves: Ptr[int]  # their facets, shared out evenly, so that a leaf may have none
    near_facets: Ptr[int]
    facet_count: int
    first_leaf: int
    corner_rows: int  # a power of two

    # Lasting contact
    turn: Double  # the most that a contact turns in one piece
    skin: Double  # of a radius: a gap below this is a touch
    scene_turn: Double  # those two are relaxed while a costly island is renewed, and then put back
    scene_skin: Double
    accuracy: Double  # the loosest tolerance that any island has had
    chatters: Ptr[Chatter]  # by slot
    contacts: Ptr[PersistentContact]  # from 1
    contact_count: int
    contacts_made: Int64  # since they were laid out
    contacts_used: int
    contact_rows: int
    free_contact: int
    pile_steps: Int64
    contact_code: Int64  # the address of `contact.entry.attend`, and of its scratch
    context: Int64
    equipped: int  # the slots for which that has room
    asked_image: Triple
    island: Ptr[int]  # from 1: the bodies whose motion it has just changed
    members: int
    first_stamp: int  # theirs follow this, while they look
