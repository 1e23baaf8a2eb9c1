"""The map that a game is watched on, and what its players do there."""

import functools
from typing import NamedTuple

from verimove.layouts import CONTENTS_WATER, SURF_LADDER, SURF_METALSTEPS, SURF_SLICK
from verimove.maps import Builder, World

PLAYERS = 2
STOREY = 16384  # each player has one, since the function alone sees no other body. Shots cannot stray so far
_EDGE = 1024
_DEPTH = -192
_HEIGHT = 1024

Point = tuple[float, float, float]


class Scene(NamedTuple):
    """The player starts with that speed along x, and faces that way."""

    start: Point
    inputs: str
    msec: int = 8
    speed: float = 0


SCENES = (
    Scene((-900, 0, 30), "wait 0.2s; forward 0.3s; forward walk 0.2s; back left 0.2s; right crouch 0.3s"),
    Scene(
        (-900, 0, 25), "forward sprint 0.4s; jump; forward turn 50 0.3s; right turn -70 0.4s; jump; back 0.3s"
    ),
    Scene((-900, 0, 25), "forward sprint 0.8s; jump forward; crouch forward 1s; gesture 0.1s; talk 0.1s", 16),
    Scene((-60, 256, 25), "forward; " + "forward jump 0.05s; forward 0.05s; " * 8),  # up stairs: double jumps
    Scene((-60, 256, 25), "forward 0.9s", 11),
    Scene((-60, 448, 25), "forward 0.4s; forward jump 0.4s; back 0.3s", 16),  # a ramp
    Scene((-60, 640, 25), "forward 0.3s; forward jump 0.7s; wait 0.2s", 16),  # a ledge
    Scene((-40, 832, 25), "forward look up 60 0.3s; forward 0.5s; jump 0.2s; look down 60", 16),  # a ladder
    Scene((-60, -192, 25), "forward crouch 0.8s; forward 0.2s", 16),  # a low roof
    Scene(
        (900, -100, 25), "forward left 0.3s; " + "forward left jump 0.1s; forward left 0.1s; " * 4
    ),  # a wall
    Scene((200, -700, 25), "forward 0.4s; left turn 90 0.4s", 16),  # ice
    Scene((-700, -700, 60), "crouch 0.9s; forward look down 40 0.4s; jump look up 40 0.9s", 16),  # water
    Scene((-300, -700, -20), "forward jump 0.8s; forward 0.3s", 16),  # and out of it
    Scene((-600, 0, 320), "wait 1.2s; forward 0.4s", 50),  # a fall
    Scene(
        (-900, 0, 25),
        "attack 0.8s; weapon 1 0.8s; attack 0.5s; weapon 2 0.8s; use; attack 0.4s",
        33,
    ),
    Scene((-900, 0, 25), "forward turn 90 0.6s; jump forward 0.9s", 100),
)
IN_THE_AIR = (-900, 0, 600)
ON_THE_FLOOR = (-900, 0, 25)


def _storey(builder: Builder, floor: int) -> None:
    def box(lo: Point, hi: Point, **kind: int) -> None:
        builder.box((*lo[:2], lo[2] + floor), (*hi[:2], hi[2] + floor), **kind)

    box((-_EDGE, -384, _DEPTH), (_EDGE, _EDGE, 0))
    box((-256, -_EDGE, _DEPTH), (_EDGE, -384, 0), surface_flags=SURF_SLICK)
    box((-_EDGE, -_EDGE, _DEPTH), (-256, -384, -128))
    box((-_EDGE, -_EDGE, -128), (-256, -384, -8), contents=CONTENTS_WATER)
    for near, far in ((-_EDGE - 32, -_EDGE), (_EDGE, _EDGE + 32)):
        box((near, -_EDGE, _DEPTH), (far, _EDGE, _HEIGHT))
        box((-_EDGE, near, _DEPTH), (_EDGE, far, _HEIGHT))
    box((-_EDGE, -_EDGE, _HEIGHT), (_EDGE, _EDGE, _HEIGHT + 32))
    for step in range(8):
        box((32 * step, 192, 0), (512, 320, 16 * (step + 1)), surface_flags=SURF_METALSTEPS)
    builder.hull([(x, y, z + floor) for y in (384, 512) for x, z in ((0, 0), (256, 0), (256, 128))])
    box((0, 576, 0), (256, 704, 80))
    box((0, 768, 0), (256, 896, 512), surface_flags=SURF_LADDER)
    box((-32, -256, 48), (256, -128, 64))
    builder.spawn(start := (-512, 512, 32 + floor))
    for kind in ("player", "spawn"):
        builder.entity(f"team_CTF_{'blue' if floor else 'red'}{kind}", origin=start)


@functools.cache
def course() -> World:
    builder = Builder()
    for player in range(PLAYERS):
        _storey(builder, STOREY * player)
    return builder.build("course")
