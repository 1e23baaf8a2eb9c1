"""The runs in which calls are caught: where a player starts, and what it presses."""

import random
from typing import NamedTuple

from verimove.maps import PLAYER_MAXS, PLAYER_MINS, SURF_LADDER, SURF_METALSTEPS, World, arena
from verimove.oracles.urt import Triple, codes

_MAP_STARTS = 9
_MAP_FRAMES = 48
_FARTHEST = 1000


class Hold(NamedTuple):
    """Keys held for some frames, turning by some degrees in each."""

    frames: int
    forward: int = 0
    right: int = 0
    up: int = 0
    buttons: int = 0
    turn: float = 0
    look_down: float = 0
    msec: int = 50


class Outing(NamedTuple):
    label: str
    origin: Triple
    yaw: float
    holds: list[Hold]
    type: int = 0
    physics: int = 0  # 1 cuts frames into sub-steps of 8 ms, and 0 into 66


def arena_with_ladders() -> World:
    """The terrace's sides become ladders."""
    world = arena()
    shaders = (world.bsp.shaders["surface_flags"] == SURF_METALSTEPS).nonzero()[0]
    return world.with_surface_flags(shaders, SURF_LADDER)


def on_the_arena() -> list[Outing]:
    run = Hold(8, 127)
    sprint = Hold(14, 127, buttons=codes.SPRINT)
    leap = Hold(1, 127, up=127, buttons=codes.SPRINT)
    roam = Hold(6, 127, -60, 90, turn=7, look_down=4)
    return [
        Outing("sprint, jump and slide", (-200, 0, 25), 0, [sprint, leap, Hold(22, 127, up=-127), Hold(6)]),
        Outing("8 ms sub-steps", (0, 0, 25), 30, [Hold(5, 127, 127, turn=5), leap, Hold(2, -127)], physics=1),
        Outing("stairs", (-864, 380, 25), 90, [Hold(22, 127), Hold(3, 60, buttons=codes.WALK)]),
        Outing("ramp and edge", (-420, 300, 50), 90, [Hold(14, 127), Hold(18, 0, 127)]),
        Outing("steep slope", (-200, 800, 130), 170, [Hold(16, 127)]),
        Outing("quarter pipe", (576, 700, 25), 80, [sprint, run]),
        Outing("ice", (500, -360, 25), 270, [Hold(12, 127), Hold(4, 0, 127)]),
        Outing("under the roof", (-800, 0, 25), 180, [Hold(18, 127, up=-127), Hold(3), Hold(4, -127)]),
        Outing("hard fall", (0, 0, 330), 0, [Hold(15, msec=66)]),
        Outing("very hard fall", (0, 0, 700), 0, [Hold(7, 0, 40, msec=200)]),
        Outing(
            "dive and swim", (-700, -600, 40), 0, [Hold(8), Hold(14, 127, up=-127), Hold(14, 127, up=127)]
        ),
        Outing("wade", (-350, -400, 25), 270, [Hold(28, 127)]),
        Outing("ladder", (-720, 600, 25), 90, [Hold(14, 127), Hold(3, -60, 60), Hold(4, up=127)]),
        Outing("ledge", (720, 200, 25), 0, [Hold(2, 127), leap, Hold(30, 127)]),
        Outing("wall jump", (900, 500, 25), 20, [sprint._replace(frames=8), *[leap, Hold(7, 127)] * 3]),
        Outing("just inside the floor", (0, 0, 23.5), 0, [Hold(3, 127)]),
        Outing("deep inside the floor", (0, 0, -90), 0, [Hold(3, 127)]),
        Outing("spectator", (0, 0, 100), 0, [roam, Hold(6, msec=200)], codes.SPECTATOR),
        Outing("noclip", (0, 0, 100), 0, [roam, Hold(5, msec=200)], codes.NOCLIP),
        Outing("dead", (0, 0, 60), 0, [run], codes.DEAD),
        Outing("motionless", (0, 0, 60), 0, [Hold(2, 127, turn=5)], codes.MOTIONLESS),
        Outing("intermission", (0, 0, 60), 0, [Hold(2, 127, turn=5)], codes.INTERMISSION),
        Outing("at random", (-300, -250, 25), 200, _at_random(0, 60)),
    ]


def on_a_map(world: World) -> list[Outing]:
    """From the spawn points in turn, or from the middle of a map that has none."""
    points = [(tuple(each["origin"].tolist()), float(each["angles"][1])) for each in world.spawn_points]
    points = points or [(tuple(world.model_bounds[0].mean(0).tolist()), 0.0)]
    outings = []
    for number in range(_MAP_STARTS):
        spot = number * len(points) // _MAP_STARTS
        (x, y, z), yaw = points[spot]
        outings.append(
            Outing(f"from spawn point {spot}", (x, y, z + 9), yaw, _at_random(number, _MAP_FRAMES))
        )
    first = outings[0]
    x, y, z = first.origin
    top, floor = (
        world.trace(first.origin, (x, y, z + reach), PLAYER_MINS, PLAYER_MAXS).endpos.tolist()[2]
        for reach in (_FARTHEST, -_FARTHEST)
    )
    short = first._replace(holds=_at_random(_MAP_STARTS, 12))
    return [
        *outings,
        short._replace(label="8 ms sub-steps", physics=1),
        short._replace(label="spectator", type=codes.SPECTATOR),
        short._replace(label="noclip", type=codes.NOCLIP),
        first._replace(label="fall", origin=(x, y, top), holds=[Hold(9, msec=200)]),
        first._replace(label="just inside the floor", origin=(x, y, floor - 0.5), holds=[Hold(3, 127)]),
    ]


def _at_random(seed: int, frames: int) -> list[Hold]:
    draw = random.Random(seed).random  # the one method whose sequence Python promises to keep

    def pick(*choices: int) -> int:
        return choices[int(draw() * len(choices))]

    return [
        Hold(
            frames=4,
            forward=pick(127, 127, 127, 60, -127),
            right=pick(0, 0, 127, -127),
            up=pick(0, 0, 127, -127),
            buttons=pick(0, codes.SPRINT, codes.SPRINT, codes.WALK),
            turn=pick(0, 0, 9, -14),
            look_down=pick(0, 3, -3),
            msec=pick(16, 50, 66),
        )
        for _ in range(frames // 4)
    ]
