"""The scenarios of the whole frames: where a player starts, and what it presses."""

import random
from typing import NamedTuple

from verimove.maps import PLAYER_MAXS, PLAYER_MINS, SURF_LADDER, SURF_METALSTEPS, World, arena
from verimove.oracles.urt import Triple, codes

_FULL = 127  # the largest move of a command
_SPAWN_LIFT = 9  # as the game lifts a player above a spawn point
_MAP_STARTS = 9
_MAP_FRAMES = 48
_FARTHEST = 1000


class Keys(NamedTuple):
    """Keys held for some frames, turning by some degrees in each."""

    frames: int
    forward: int = 0
    right: int = 0
    up: int = 0
    buttons: int = 0
    turn: float = 0
    look_down: float = 0
    msec: int = 50


class UrtScenario(NamedTuple):
    """One run of a new player. `type` is its pm_type."""

    label: str
    origin: Triple
    yaw: float
    holds: list[Keys]
    type: int = 0
    physics: int = 0  # 1 cuts frames into sub-steps of 8 ms, and 0 into 66


def arena_with_ladders() -> World:
    """The built-in arena, with the terrace's sides made ladders."""
    world = arena()
    shaders = (world.bsp.shaders["surface_flags"] == SURF_METALSTEPS).nonzero()[0]
    return world.with_surface_flags(shaders, SURF_LADDER)


def on_the_arena() -> list[UrtScenario]:
    """Scenarios that between them reach every function that has an oracle."""
    run = Keys(8, _FULL)
    sprint = Keys(14, _FULL, buttons=codes.BUTTON_SPRINT)
    leap = Keys(1, _FULL, up=_FULL, buttons=codes.BUTTON_SPRINT)
    roam = Keys(6, _FULL, -60, 90, turn=7, look_down=4)
    walk = Keys(3, 60, buttons=codes.BUTTON_WALKING)
    slide = Keys(22, _FULL, up=-_FULL)
    veer = Keys(5, _FULL, _FULL, turn=5)
    crawl = Keys(18, _FULL, up=-_FULL)
    dive = Keys(14, _FULL, up=-_FULL)
    wall_jumps = [leap, Keys(7, _FULL)] * 3
    return [
        UrtScenario("sprint, jump and slide", (-200, 0, 25), 0, [sprint, leap, slide, Keys(6)]),
        UrtScenario("8 ms sub-steps", (0, 0, 25), 30, [veer, leap, Keys(2, -_FULL)], physics=1),
        UrtScenario("stairs", (-864, 380, 25), 90, [Keys(22, _FULL), walk]),
        UrtScenario("ramp and edge", (-420, 300, 50), 90, [Keys(14, _FULL), Keys(18, 0, _FULL)]),
        UrtScenario("steep slope", (-200, 800, 130), 170, [Keys(16, _FULL)]),
        UrtScenario("quarter pipe", (576, 700, 25), 80, [sprint, run]),
        UrtScenario("ice", (500, -360, 25), 270, [Keys(12, _FULL), Keys(4, 0, _FULL)]),
        UrtScenario("under the roof", (-800, 0, 25), 180, [crawl, Keys(3), Keys(4, -_FULL)]),
        UrtScenario("hard fall", (0, 0, 330), 0, [Keys(15, msec=66)]),
        UrtScenario("very hard fall", (0, 0, 700), 0, [Keys(7, 0, 40, msec=200)]),
        UrtScenario("dive and swim", (-700, -600, 40), 0, [Keys(8), dive, Keys(14, _FULL, up=_FULL)]),
        UrtScenario("wade", (-350, -400, 25), 270, [Keys(28, _FULL)]),
        UrtScenario("ladder", (-720, 600, 25), 90, [Keys(14, _FULL), Keys(3, -60, 60), Keys(4, up=_FULL)]),
        UrtScenario("ledge", (720, 200, 25), 0, [Keys(2, _FULL), leap, Keys(30, _FULL)]),
        UrtScenario("wall jump", (900, 500, 25), 20, [sprint._replace(frames=8), *wall_jumps]),
        UrtScenario("just inside the floor", (0, 0, 23.5), 0, [Keys(3, _FULL)]),
        UrtScenario("deep inside the floor", (0, 0, -90), 0, [Keys(3, _FULL)]),
        UrtScenario("spectator", (0, 0, 100), 0, [roam, Keys(6, msec=200)], codes.PM_SPECTATOR),
        UrtScenario("noclip", (0, 0, 100), 0, [roam, Keys(5, msec=200)], codes.PM_NOCLIP),
        UrtScenario("dead", (0, 0, 60), 0, [run], codes.PM_DEAD),
        UrtScenario("motionless", (0, 0, 60), 0, [Keys(2, _FULL, turn=5)], codes.PM_FREEZE),
        UrtScenario("intermission", (0, 0, 60), 0, [Keys(2, _FULL, turn=5)], codes.PM_INTERMISSION),
        UrtScenario("at random", (-300, -250, 25), 200, _random_inputs(0, 60)),
    ]


def on_a_map(world: World) -> list[UrtScenario]:
    """Random inputs from the spawn points in turn, or from the middle of a map that has none."""
    points = [(tuple(each["origin"].tolist()), float(each["angles"][1])) for each in world.spawn_points]
    points = points or [(tuple(world.model_bounds[0].mean(0).tolist()), 0.0)]
    scenarios = []
    for number in range(_MAP_STARTS):
        spot = number * len(points) // _MAP_STARTS
        (x, y, z), yaw = points[spot]
        holds = _random_inputs(number, _MAP_FRAMES)
        scenarios.append(UrtScenario(f"from spawn point {spot}", (x, y, z + _SPAWN_LIFT), yaw, holds))
    first = scenarios[0]
    x, y, z = first.origin
    top, floor = (
        world.trace(first.origin, (x, y, z + reach), PLAYER_MINS, PLAYER_MAXS).endpos.tolist()[2]
        for reach in (_FARTHEST, -_FARTHEST)
    )
    short = first._replace(holds=_random_inputs(_MAP_STARTS, 12))
    return [
        *scenarios,
        short._replace(label="8 ms sub-steps", physics=1),
        short._replace(label="spectator", type=codes.PM_SPECTATOR),
        short._replace(label="noclip", type=codes.PM_NOCLIP),
        first._replace(label="fall", origin=(x, y, top), holds=[Keys(9, msec=200)]),
        first._replace(label="just inside the floor", origin=(x, y, floor - 0.5), holds=[Keys(3, _FULL)]),
    ]


def _random_inputs(seed: int, frames: int) -> list[Keys]:
    draw = random.Random(seed).random  # the one method whose sequence Python promises to keep

    def pick(*choices: int) -> int:
        return choices[int(draw() * len(choices))]

    return [
        Keys(
            frames=4,
            forward=pick(_FULL, _FULL, _FULL, 60, -_FULL),
            right=pick(0, 0, _FULL, -_FULL),
            up=pick(0, 0, _FULL, -_FULL),
            buttons=pick(0, codes.BUTTON_SPRINT, codes.BUTTON_SPRINT, codes.BUTTON_WALKING),
            turn=pick(0, 0, 9, -14),
            look_down=pick(0, 3, -3),
            msec=pick(16, 50, 66),
        )
        for _ in range(frames // 4)
    ]
