"""The built-in arena. Recordings name a map by its hash, so its geometry must never change."""

import functools
import itertools

from verimove.layouts import CONTENTS_WATER, SURF_METALSTEPS, SURF_SLICK
from verimove.maps.builder import Builder
from verimove.maps.world import World

_EDGE = 1024
_DEPTH = -192
_HEIGHT = 768


def _room(builder: Builder) -> None:
    """A floor at z = 0 with a pool in the south-west and ice in the south-east."""
    builder.box((-_EDGE, -384, _DEPTH), (_EDGE, _EDGE, 0))
    builder.box((-_EDGE, -_EDGE, _DEPTH), (_EDGE, -896, 0))
    for west, east in ((-_EDGE, -896), (-256, 256), (896, _EDGE)):
        builder.box((west, -896, _DEPTH), (east, -384, 0))
    builder.box((256, -896, _DEPTH), (896, -384, 0), surface_flags=SURF_SLICK)
    builder.box((-896, -896, _DEPTH), (-256, -384, -128))
    builder.box((-896, -896, -128), (-256, -384, -8), contents=CONTENTS_WATER)
    builder.hull([(x, y, z) for x in (-448, -256) for y, z in ((-384, 0), (-384, -128), (-768, -128))])
    outer = _EDGE + 32
    for near, far in ((-outer, -_EDGE), (_EDGE, outer)):
        builder.box((near, -outer, _DEPTH), (far, outer, _HEIGHT))
        builder.box((-_EDGE, near, _DEPTH), (_EDGE, far, _HEIGHT))
    builder.box((-outer, -outer, _HEIGHT), (outer, outer, _HEIGHT + 32))


def _terrace(builder: Builder) -> None:
    """In the north-west, 128 high, with stairs, a ramp, and a slope too steep to stand on."""
    builder.box((-_EDGE, 640, 0), (-256, _EDGE, 128), surface_flags=SURF_METALSTEPS)
    for step in range(7):
        builder.box((-960, 416 + 32 * step, 0), (-768, 448 + 32 * step, 16 * (step + 1)))
    builder.hull([(x, y, z) for x in (-640, -384) for y, z in ((256, 0), (640, 0), (640, 128))])
    builder.hull([(x, y, z) for y in (704, _EDGE) for x, z in ((-160, 0), (-256, 0), (-256, 128))])


def _ledges(builder: Builder) -> None:
    """Along the east wall: one to step on, one to jump on, one too high, and a roof to crouch under."""
    for south, height in ((-256, 16), (-64, 40), (128, 80)):
        builder.box((768, south, 0), (_EDGE, south + 160, height))
    builder.box((-_EDGE, -128, 48), (-832, 128, 64))


def _curves(builder: Builder) -> None:
    """A quarter pipe against the north wall, a round pillar, and a turned square one."""
    builder.patch([[(x, y, z) for x in (256, 576, 896)] for y, z in ((704, 0), (_EDGE, 0), (_EDGE, 320))])
    ring = [(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0)]
    builder.patch([[(320 + 96 * x, 256 + 96 * y, z) for x, y in ring] for z in (0, _HEIGHT // 2, _HEIGHT)])
    builder.hull(
        [(-384 + 80 * x, -64 + 80 * y, z) for (x, y), z in itertools.product(ring[:8:2], (0, _HEIGHT))]
    )


@functools.cache
def arena() -> World:
    """A closed room 2,048 units wide, with stairs, ramps, curves, water, ice and ledges."""
    builder = Builder()
    for part in (_room, _terrace, _ledges, _curves):
        part(builder)
    places = [
        (0, 0, 0),
        (-864, 256, 90),
        (-512, 128, 90),
        (576, 480, 90),
        (576, -256, 270),
        (-640, -256, 270),
    ]
    for x, y, yaw in [*places, (0, -704, 90), (0, 768, 270)]:
        builder.spawn((x, y, 32), yaw)  # from 24, the first landing would overbounce at 8 ms a frame
    return builder.build("arena")
