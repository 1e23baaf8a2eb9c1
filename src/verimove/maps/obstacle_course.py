"""A map that has a little of everything that movement treats differently.

Saved cases name a map by its hash, so its geometry must never change.
"""

import functools

from verimove import maps
from verimove.maps import Builder, World

_SKY = 0x4
_SURFACES = (
    maps.SURF_SLICK,
    maps.SURF_METALSTEPS,
    maps.SURF_NOSTEPS,
    maps.SURF_NODAMAGE,
    maps.SURF_LADDER,
    _SKY,
)
_EDGE = 1024
_HEIGHT = 640
_PITCH = 256
# The corners of funnels, in which a player meets three to eight planes at once.
_RINGS = (
    ((96, 0), (-48, 83), (-48, -83)),
    ((96, 0), (30, 91), (-78, 56), (-78, -56), (30, -91)),
    ((90, 37), (37, 90), (-37, 90), (-90, 37), (-90, -37), (-37, -90), (37, -90), (90, -37)),
)


def _room(builder: Builder) -> None:
    outer = _EDGE + 32
    for low, high in ((-32, 0), (_HEIGHT, _HEIGHT + 32)):
        builder.box((-outer, -outer, low), (outer, outer, high))
    for near, far in ((-outer, -_EDGE), (_EDGE, outer)):
        builder.box((near, -outer, 0), (far, outer, _HEIGHT))
        builder.box((-_EDGE, near, 0), (_EDGE, far, _HEIGHT))


def _blocks(builder: Builder) -> None:
    """Steps and ledges; floors and walls of each kind; and roofs to crouch under."""
    for number, height in enumerate((1, 2, 3, 7, 11, 15, 16, 17, 18, 18.125, 19, 40, 64, 80, 112, 200)):
        builder.box((-960 + 120 * number, -960, 0), (-896 + 120 * number, -860, height))
    for number, flags in enumerate(_SURFACES):
        x = -960 + _PITCH * number
        builder.box((x, -760, 0), (x + 192, -560, 8), surface_flags=flags)
        builder.box((x + 64, -680, 8), (x + 128, -616, 160), surface_flags=flags)
    for x, contents in ((600, maps.CONTENTS_PLAYERCLIP), (800, maps.CONTENTS_BODY)):
        builder.box((x, -720, 0), (x + 96, -624, 96), contents=contents)
    for number, height in enumerate((41, 49, 57, 72)):
        builder.box((-960 + _PITCH * number, 760, height), (-800 + _PITCH * number, 960, height + 16))
        builder.box((-900 + _PITCH * number, 860, 0), (-800 + _PITCH * number, 960, 8))


def _slopes(builder: Builder) -> None:
    """From gentle to overhanging. Five have normals whose z is from 0.72 down to 0.69."""
    for number, run in enumerate((400, 200, 130, 103, 100, 99, 98, 95, 75, 31, 10, -30)):
        x = -980 + 165 * number
        flags = maps.SURF_SLICK * (number == 1)
        corners = ((-260 - min(run, 200), 0), (-260, 100 if run < 400 else 50), (-200, 50), (-200, 0))
        builder.hull([(x + width, y, z) for width in (0, 110) for y, z in corners], surface_flags=flags)


def _corners(builder: Builder) -> None:
    """Funnels, steep and shallow; and walls that meet at a sharp angle, or at almost none."""
    for number, ring in enumerate(_RINGS * 2):
        x = -880 + _PITCH * number
        top = 200 if number < len(_RINGS) else 60
        for a, b in zip(ring, ring[1:] + ring[:1], strict=True):
            builder.hull([(x, 0, 0), *((x + u, v, z) for u, v in (a, b) for z in (0, top))])
    for x, spread in ((620, 30), (800, 90)):
        for side in (-1, 1):
            ends = ((0, 120), (side * spread, -100), (side * (spread + 20), -100), (side * 20, 120))
            builder.hull([(x + u, v, z) for u, v in ends for z in (0, 160)])
    for u, v, far in ((0, 0, 6), (100, 6, 28)):
        builder.hull(
            [
                (700 + u + du, y, z)
                for du, near in ((0, v), (100, far))
                for y in (300 + near, 380)
                for z in (0, 160)
            ]
        )


def _pools(builder: Builder) -> None:
    """To wade in, to swim in, and to jump out of."""
    liquids = [maps.CONTENTS_WATER] * 4 + [maps.CONTENTS_SLIME, maps.CONTENTS_LAVA]
    for number, (depth, contents) in enumerate(zip((12, 36, 56, 160, 44, 100), liquids, strict=True)):
        x = -980 + _PITCH * number
        builder.box((x, 260, 0), (x + 200, 560, depth), contents=contents)
        builder.box((x, 500, 0), (x + 200, 600, depth + 4))
        builder.hull([(x + u, y, z) for u in (0, 80) for y, z in ((280, 0), (400, 0), (400, 40))])
        builder.box((x + 160, 300, 0), (x + 200, 400, 200), surface_flags=maps.SURF_LADDER * (number % 2))


def _curves(builder: Builder) -> None:
    """A quarter pipe and a pillar. A flat patch and two brushes share one top, so that they tie."""
    builder.patch([[(x, y, z) for x in (100, 200, 300)] for y, z in ((824, 0), (_EDGE, 0), (_EDGE, 200))])
    ring = [(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0)]
    builder.patch([[(460 + 48 * x + z / 4, 800 + 48 * y, z) for x, y in ring] for z in (0, 96, 192)])
    builder.box((640, 700, 0), (760, 860, 32), surface_flags=maps.SURF_METALSTEPS)
    builder.box((700, 700, 0), (820, 860, 32), surface_flags=maps.SURF_NOSTEPS)
    builder.patch(
        [[(x, y, 32) for x in (660, 760, 860)] for y in (780, 840, 900)], surface_flags=maps.SURF_SLICK
    )


@functools.cache
def course() -> World:
    """Its two inline models are in the way only `with_doors`."""
    builder = Builder()
    for part in (_room, _blocks, _slopes, _corners, _pools, _curves):
        part(builder)
    builder.model().box((880, 420, 0), (1000, 640, 12))
    builder.model().box((940, 480, 0), (1000, 580, 120))
    builder.spawn((0, 180, 32), 0)
    return builder.build("course")


def with_doors() -> World:
    """The lower has a player's number, since some games treat a landing on a player differently."""
    return course().with_solids([maps.Solid(1, 1), maps.Solid(71, 2)])
