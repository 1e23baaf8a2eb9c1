"""Routes that people can watch and play."""

import json

import numpy as np
import pytest

import verimove as vm
from tests.support import real_modules
from tests.tasks.reach.courses import START, built, ends_at, find, only

TRACK = (-256, -512, -16), (2400, 512, 0)
GOAL = 2048, 300, 24.125


def turns(route):
    """Of the view in each frame, in degrees."""
    views = np.append(route.start, route.frames[0])["viewangles"]
    return np.linalg.norm((np.diff(views, axis=0) + 180) % 360 - 180, axis=1)


def test_the_view_is_steady_while_the_player_strafes():
    route = find(built(TRACK), START, GOAL, frames=150_000)
    assert route.msec < 0.6 * 2048 / 0.32
    assert turns(route).max() < 3


@pytest.mark.parametrize("whole_keys", [False, True])
@pytest.mark.parametrize("physics", [None, "cpm"])
def test_the_view_keeps_to_a_turn_rate_and_the_player_still_strafes(physics, whole_keys):
    model = physics and vm.movement.from_qvm(real_modules.find(real_modules.DEFRAG), physics=physics)
    route = find(built(TRACK), START, GOAL, model, 150_000, turn_rate=500, whole_keys=whole_keys)
    assert ends_at(route, GOAL)
    assert route.msec < 0.7 * 2048 / 0.32
    assert turns(route).max() <= 500 * 0.008


def test_with_whole_keys_a_route_exports_as_an_exact_script(cli):
    inexact = []
    for switch in [(), ("--whole-keys",)]:
        cli("reach", "--from=0,0,24", "--to=-600,800,152", "--out", "r.npz", *only(150000), *switch)
        inexact.append(json.loads(cli("export", "r.npz", "--out", "r.cfg", "--json").out)["inexact"])
    assert inexact[0] and not inexact[1]
