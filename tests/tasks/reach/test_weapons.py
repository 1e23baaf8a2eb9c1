"""Routes that need a weapon, a shot or the use key."""

import numpy as np
import pytest

from tests.support import real_modules
from tests.tasks.reach.courses import built, ends_at, find, game_on, tower
from verimove.movement import codes


@pytest.mark.parametrize(
    ("item", "weapon", "height"),
    [
        ("weapon_rocketlauncher", codes.WP_ROCKET_LAUNCHER, 200),
        ("weapon_plasmagun", codes.WP_PLASMAGUN, 200),
        ("weapon_grenadelauncher", codes.WP_GRENADE_LAUNCHER, 160),
    ],
)
def test_it_fetches_a_weapon_and_jumps_with_it(item, weapon, height):
    world = tower(height, lambda builder: builder.entity(item, origin="-400 -100 16"))
    goal = 600, 0, height + 24.125
    route = find(game_on(world, real_modules.find(real_modules.BASEQ3)), goal=goal, frames=1_000_000)
    assert ends_at(route, goal)
    assert np.diff(route.frames["ammo"][0, :, weapon]).min() == -1


def test_without_the_weapon_the_miss_names_it():
    world = tower(200, lambda builder: builder.entity("weapon_rocketlauncher", origin="600 -100 216"))
    route = find(game_on(world, real_modules.find(real_modules.BASEQ3)), goal=(600, 0, 224), frames=100_000)
    assert not route.found
    assert route.untried[0] == "weapon_rocketlauncher at 600,-100,215, which no player came to"


def corridor(furnish):
    walls = [((-256, side * 96 - 16, 0), (768, side * 96 + 16, 512)) for side in (-1, 1)]
    return built(((-256, -96, -16), (768, 96, 0)), *walls, furnish=furnish)


@pytest.mark.parametrize("keys", [{"health": "1"}, {}])
def test_it_shoots_or_presses_a_button_that_opens_a_door(keys):
    def furnish(builder):
        builder.model("func_door", targetname="door", angle="-1", speed="800").box(
            (400, -80, 0), (416, 80, 400)
        )
        low = 300 if keys else 16
        builder.model("func_button", target="door", angle="90", **keys).box(
            (-200, 72, low), (-168, 80, low + 32)
        )

    route = find(game_on(corridor(furnish), real_modules.find(real_modules.BASEQ3)), goal=(600, 0, 24.125))
    assert ends_at(route, (600, 0, 24.125))
    assert (route.commands["buttons"] & codes.BUTTON_ATTACK).any() == bool(keys)


def test_in_urban_terror_it_opens_a_door_with_the_use_key():
    def furnish(builder):
        builder.entity("info_ut_spawn", origin="0 0 32")
        builder.model("func_door", angle="-1", speed="800").box((200, -80, 0), (216, 80, 400))

    game = game_on(corridor(furnish), real_modules.find(real_modules.URBAN_TERROR), stand_in=True)
    route = find(game, goal=(400, 0, 24.125), frames=100_000)
    assert ends_at(route, (400, 0, 24.125))
    unused = route.commands.copy()
    unused["buttons"] &= ~128
    assert game.run(unused)["origin"][0, 0] < 200
