"""The map on which a game is observed, and the exercises that its players do there."""

import functools
from typing import NamedTuple

from verimove.layouts import CONTENTS_WATER, SURF_LADDER, SURF_METALSTEPS, SURF_SLICK
from verimove.maps import Builder, World

PLAYERS = 2
# Each player has a storey to itself, since Pmove alone sees no other body. No shot goes as far as the next.
STOREY = 16384
_EDGE = 1024
_DEPTH = -192
_HEIGHT = 1024

Point = tuple[float, float, float]


class Exercise(NamedTuple):
    """Typed inputs, for a player who starts at `start`, facing along x and moving that way at `speed`."""

    start: Point
    inputs: str
    msec: int = 8
    speed: float = 0


IN_THE_AIR = (-900, 0, 600)
ON_THE_FLOOR = (-900, 0, 25)
_JUMPS_AND_TURNS = "forward sprint 0.4s; jump; forward turn 50 0.3s; right turn -70 0.4s; jump; back 0.3s"
_SLIDE_AND_SIGNALS = "forward sprint 0.8s; jump forward; crouch forward 1s; gesture 0.1s; talk 0.1s"
_DOUBLE_JUMPS = "forward; " + "forward jump 0.05s; forward 0.05s; " * 8
_LADDER_CLIMB = "forward look up 60 0.3s; forward 0.5s; jump 0.2s; look down 60"
_WALL_JUMPS = "forward left 0.3s; " + "forward left jump 0.1s; forward left 0.1s; " * 4
EXERCISES = (
    Exercise((-900, 0, 30), "wait 0.2s; forward 0.3s; forward walk 0.2s; back left 0.2s; right crouch 0.3s"),
    Exercise(ON_THE_FLOOR, _JUMPS_AND_TURNS),
    Exercise(ON_THE_FLOOR, _SLIDE_AND_SIGNALS, 16),
    Exercise((-60, 256, 25), _DOUBLE_JUMPS),  # stairs
    Exercise((-60, 256, 25), "forward 0.9s", 11),
    Exercise((-60, 448, 25), "forward 0.4s; forward jump 0.4s; back 0.3s", 16),  # a ramp
    Exercise((-60, 640, 25), "forward 0.3s; forward jump 0.7s; wait 0.2s", 16),  # a ledge
    Exercise((-40, 832, 25), _LADDER_CLIMB, 16),
    Exercise((-60, -192, 25), "forward crouch 0.8s; forward 0.2s", 16),  # a low roof
    Exercise((900, -100, 25), _WALL_JUMPS),
    Exercise((200, -700, 25), "forward 0.4s; left turn 90 0.4s", 16),  # ice
    Exercise((-700, -700, 60), "crouch 0.9s; forward look down 40 0.4s; jump look up 40 0.9s", 16),  # water
    Exercise((-300, -700, -20), "forward jump 0.8s; forward 0.3s", 16),  # and out of it
    Exercise((-600, 0, 320), "wait 1.2s; forward 0.4s", 50),  # a fall
    Exercise(ON_THE_FLOOR, "attack 0.8s; weapon 1 0.8s; attack 0.5s; weapon 2 0.8s; use; attack 0.4s", 33),
    Exercise(ON_THE_FLOOR, "forward turn 90 0.6s; jump forward 0.9s", 100),
)


def _build_storey(builder: Builder, floor: int) -> None:
    def box(lo: Point, hi: Point, **kind: int) -> None:
        builder.box((*lo[:2], lo[2] + floor), (*hi[:2], hi[2] + floor), **kind)

    box((-_EDGE, -384, _DEPTH), (_EDGE, _EDGE, 0))  # the floor
    box((-256, -_EDGE, _DEPTH), (_EDGE, -384, 0), surface_flags=SURF_SLICK)
    box((-_EDGE, -_EDGE, _DEPTH), (-256, -384, -128))  # the bottom of the pool
    box((-_EDGE, -_EDGE, -128), (-256, -384, -8), contents=CONTENTS_WATER)
    for near, far in ((-_EDGE - 32, -_EDGE), (_EDGE, _EDGE + 32)):  # the walls
        box((near, -_EDGE, _DEPTH), (far, _EDGE, _HEIGHT))
        box((-_EDGE, near, _DEPTH), (_EDGE, far, _HEIGHT))
    box((-_EDGE, -_EDGE, _HEIGHT), (_EDGE, _EDGE, _HEIGHT + 32))  # the ceiling
    for step in range(8):
        box((32 * step, 192, 0), (512, 320, 16 * (step + 1)), surface_flags=SURF_METALSTEPS)
    builder.hull([(x, y, z + floor) for y in (384, 512) for x, z in ((0, 0), (256, 0), (256, 128))])  # a ramp
    box((0, 576, 0), (256, 704, 80))  # a ledge
    box((0, 768, 0), (256, 896, 512), surface_flags=SURF_LADDER)
    box((-32, -256, 48), (256, -128, 64))  # a low roof
    start = (-512, 512, 32 + floor)
    builder.spawn(start)
    for kind in ("player", "spawn"):
        builder.entity(f"team_CTF_{'blue' if floor else 'red'}{kind}", origin=start)


@functools.cache
def course() -> World:
    """The map, with an identical storey for each player."""
    builder = Builder()
    for player in range(PLAYERS):
        _build_storey(builder, STOREY * player)
    return builder.build("course")
