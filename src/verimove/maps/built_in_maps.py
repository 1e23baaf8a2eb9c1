"""The built-in maps: the arena, for users, and the obstacle course, for `verify port`.

Recordings name a map by its hash, so the geometry of these two must never change.
"""

import functools

from verimove import layouts
from verimove.layouts import SURF_SKY
from verimove.maps.builder import Builder
from verimove.maps.world import Solid, World

_EDGE = 1024  # both are rooms that reach this far from the origin
_CIRCLE = ((1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0))  # as control points
_ARENA_DEPTH = -192
_ARENA_HEIGHT = 768
_COURSE_HEIGHT = 640
_SPACING = 256  # between the course's obstacles in one row
_SURFACES = (
    layouts.SURF_SLICK,
    layouts.SURF_METALSTEPS,
    layouts.SURF_NOSTEPS,
    layouts.SURF_NODAMAGE,
    layouts.SURF_LADDER,
    SURF_SKY,
)
# The corners of funnels, in which a player meets three to eight planes at once.
_FUNNELS = (
    ((96, 0), (-48, 83), (-48, -83)),
    ((96, 0), (30, 91), (-78, 56), (-78, -56), (30, -91)),
    ((90, 37), (37, 90), (-37, 90), (-90, 37), (-90, -37), (-37, -90), (37, -90), (90, -37)),
)


def _arena_room(builder: Builder) -> None:
    """A floor at z = 0 with a pool in the south-west and ice in the south-east."""
    builder.box((-_EDGE, -384, _ARENA_DEPTH), (_EDGE, _EDGE, 0))
    builder.box((-_EDGE, -_EDGE, _ARENA_DEPTH), (_EDGE, -896, 0))
    for west, east in ((-_EDGE, -896), (-256, 256), (896, _EDGE)):
        builder.box((west, -896, _ARENA_DEPTH), (east, -384, 0))
    builder.box((256, -896, _ARENA_DEPTH), (896, -384, 0), surface_flags=layouts.SURF_SLICK)
    builder.box((-896, -896, _ARENA_DEPTH), (-256, -384, -128))
    builder.box((-896, -896, -128), (-256, -384, -8), contents=layouts.CONTENTS_WATER)
    builder.hull([(x, y, z) for x in (-448, -256) for y, z in ((-384, 0), (-384, -128), (-768, -128))])
    outer = _EDGE + 32
    for near, far in ((-outer, -_EDGE), (_EDGE, outer)):
        builder.box((near, -outer, _ARENA_DEPTH), (far, outer, _ARENA_HEIGHT))
        builder.box((-_EDGE, near, _ARENA_DEPTH), (_EDGE, far, _ARENA_HEIGHT))
    builder.box((-outer, -outer, _ARENA_HEIGHT), (outer, outer, _ARENA_HEIGHT + 32))


def _arena_terrace(builder: Builder) -> None:
    """A terrace in the north-west, 128 high, with stairs, a ramp, and a slope too steep to stand on."""
    builder.box((-_EDGE, 640, 0), (-256, _EDGE, 128), surface_flags=layouts.SURF_METALSTEPS)
    for step in range(7):
        builder.box((-960, 416 + 32 * step, 0), (-768, 448 + 32 * step, 16 * (step + 1)))
    builder.hull([(x, y, z) for x in (-640, -384) for y, z in ((256, 0), (640, 0), (640, 128))])
    builder.hull([(x, y, z) for y in (704, _EDGE) for x, z in ((-160, 0), (-256, 0), (-256, 128))])


def _arena_ledges(builder: Builder) -> None:
    """Ledges along the east wall (to step on, to jump on, and too high), and a roof to crouch under."""
    for south, height in ((-256, 16), (-64, 40), (128, 80)):
        builder.box((768, south, 0), (_EDGE, south + 160, height))
    builder.box((-_EDGE, -128, 48), (-832, 128, 64))


def _arena_curves(builder: Builder) -> None:
    """A quarter pipe against the north wall, a round pillar, and a turned square one."""
    builder.patch([[(x, y, z) for x in (256, 576, 896)] for y, z in ((704, 0), (_EDGE, 0), (_EDGE, 320))])
    builder.patch(
        [
            [(320 + 96 * x, 256 + 96 * y, z) for x, y in _CIRCLE]
            for z in (0, _ARENA_HEIGHT // 2, _ARENA_HEIGHT)
        ]
    )
    builder.hull([(-384 + 80 * x, -64 + 80 * y, z) for x, y in _CIRCLE[:8:2] for z in (0, _ARENA_HEIGHT)])


@functools.cache
def arena() -> World:
    """The built-in map: a closed room 2,048 units wide, with stairs, ramps, curves, water, ice and ledges.

    It has eight spawn points, and every call returns the same `World`.
    """
    builder = Builder()
    for part in (_arena_room, _arena_terrace, _arena_ledges, _arena_curves):
        part(builder)
    spawns = [(0, 0, 0), (-864, 256, 90), (-512, 128, 90), (576, 480, 90), (576, -256, 270)]
    spawns += [(-640, -256, 270), (0, -704, 90), (0, 768, 270)]
    for x, y, yaw in spawns:
        builder.spawn((x, y, 32), yaw)  # from 24, the first landing would overbounce at 8 ms a frame
    return builder.build("arena")


def _course_room(builder: Builder) -> None:
    outer = _EDGE + 32
    for low, high in ((-32, 0), (_COURSE_HEIGHT, _COURSE_HEIGHT + 32)):
        builder.box((-outer, -outer, low), (outer, outer, high))
    for near, far in ((-outer, -_EDGE), (_EDGE, outer)):
        builder.box((near, -outer, 0), (far, outer, _COURSE_HEIGHT))
        builder.box((-_EDGE, near, 0), (_EDGE, far, _COURSE_HEIGHT))


def _course_blocks(builder: Builder) -> None:
    """Steps and ledges; floors and walls of each kind; and roofs to crouch under."""
    for number, height in enumerate((1, 2, 3, 7, 11, 15, 16, 17, 18, 18.125, 19, 40, 64, 80, 112, 200)):
        builder.box((-960 + 120 * number, -960, 0), (-896 + 120 * number, -860, height))
    for number, flags in enumerate(_SURFACES):
        x = -960 + _SPACING * number
        builder.box((x, -760, 0), (x + 192, -560, 8), surface_flags=flags)
        builder.box((x + 64, -680, 8), (x + 128, -616, 160), surface_flags=flags)
    for x, contents in ((600, layouts.CONTENTS_PLAYERCLIP), (800, layouts.CONTENTS_BODY)):
        builder.box((x, -720, 0), (x + 96, -624, 96), contents=contents)
    for number, height in enumerate((41, 49, 57, 72)):
        builder.box((-960 + _SPACING * number, 760, height), (-800 + _SPACING * number, 960, height + 16))
        builder.box((-900 + _SPACING * number, 860, 0), (-800 + _SPACING * number, 960, 8))


def _course_slopes(builder: Builder) -> None:
    """Slopes, from gentle to overhanging. Five have normals whose z is from 0.72 down to 0.69."""
    for number, run in enumerate((400, 200, 130, 103, 100, 99, 98, 95, 75, 31, 10, -30)):
        x = -980 + 165 * number
        flags = layouts.SURF_SLICK if number == 1 else 0
        corners = ((-260 - min(run, 200), 0), (-260, 100 if run < 400 else 50), (-200, 50), (-200, 0))
        builder.hull([(x + width, y, z) for width in (0, 110) for y, z in corners], surface_flags=flags)


def _course_corners(builder: Builder) -> None:
    """Funnels, steep and shallow; and walls that meet at a sharp angle, or at almost none."""
    for number, ring in enumerate(_FUNNELS * 2):
        x = -880 + _SPACING * number
        top = 200 if number < len(_FUNNELS) else 60
        for a, b in zip(ring, ring[1:] + ring[:1], strict=True):
            builder.hull([(x, 0, 0), *((x + u, v, z) for u, v in (a, b) for z in (0, top))])
    for x, spread in ((620, 30), (800, 90)):
        for side in (-1, 1):
            ends = ((0, 120), (side * spread, -100), (side * (spread + 20), -100), (side * 20, 120))
            builder.hull([(x + u, v, z) for u, v in ends for z in (0, 160)])
    for x, left, right in ((700, 300, 306), (800, 306, 328)):
        outline = ((x, left), (x, 380), (x + 100, right), (x + 100, 380))
        builder.hull([(u, v, z) for u, v in outline for z in (0, 160)])


def _course_pools(builder: Builder) -> None:
    """Pools to wade in, to swim in, and to jump out of."""
    liquids = [layouts.CONTENTS_WATER] * 4 + [layouts.CONTENTS_SLIME, layouts.CONTENTS_LAVA]
    for number, (depth, contents) in enumerate(zip((12, 36, 56, 160, 44, 100), liquids, strict=True)):
        x = -980 + _SPACING * number
        builder.box((x, 260, 0), (x + 200, 560, depth), contents=contents)
        builder.box((x, 500, 0), (x + 200, 600, depth + 4))
        builder.hull([(x + u, y, z) for u in (0, 80) for y, z in ((280, 0), (400, 0), (400, 40))])
        flags = layouts.SURF_LADDER if number % 2 else 0
        builder.box((x + 160, 300, 0), (x + 200, 400, 200), surface_flags=flags)


def _course_curves(builder: Builder) -> None:
    """A quarter pipe and a pillar. A flat patch and two brushes share one top, so that they tie."""
    builder.patch([[(x, y, z) for x in (100, 200, 300)] for y, z in ((824, 0), (_EDGE, 0), (_EDGE, 200))])
    builder.patch([[(460 + 48 * x + z / 4, 800 + 48 * y, z) for x, y in _CIRCLE] for z in (0, 96, 192)])
    builder.box((640, 700, 0), (760, 860, 32), surface_flags=layouts.SURF_METALSTEPS)
    builder.box((700, 700, 0), (820, 860, 32), surface_flags=layouts.SURF_NOSTEPS)
    builder.patch(
        [[(x, y, 32) for x in (660, 760, 860)] for y in (780, 840, 900)], surface_flags=layouts.SURF_SLICK
    )


@functools.cache
def course() -> World:
    """A map with some of all that movement treats differently. `with_doors` adds its inline models."""
    builder = Builder()
    for part in (
        _course_room,
        _course_blocks,
        _course_slopes,
        _course_corners,
        _course_pools,
        _course_curves,
    ):
        part(builder)
    builder.model().box((880, 420, 0), (1000, 640, 12))
    builder.model().box((940, 480, 0), (1000, 580, 120))
    builder.spawn((0, 180, 32), 0)
    return builder.build("course")


def with_doors() -> World:
    """The course with two solids. The lower has a player's number, for games with rules on landing on one."""
    return course().with_solids([Solid(1, 1), Solid(71, 2)])
