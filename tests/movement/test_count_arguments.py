"""Fractions, negatives, NaN and infinity where movement, routes and environments take a count or a time."""

import math

import gymnasium
import numpy as np
import pytest

import verimove as vm
from tests.tasks.environments.test_gymnasium import GOAL
from verimove.movement import idle, script, wander
from verimove.tasks import reach

WORLD, MODEL = vm.maps.arena, vm.movement.Quake3()


def player():
    return MODEL.spawn(WORLD())


def searched(**limits):
    return reach.find(WORLD(), "spawn", "spawn:1", **{"budget": math.inf, "frames": 2000} | limits).commands


def stepped(**options):
    env = gymnasium.make_vec(GOAL, **{"num_envs": 2} | options)
    env.reset(seed=0)
    return env.step(np.ones(env.action_space.shape))[0]


COUNTS = {
    "spawn, number": lambda n: MODEL.spawn(WORLD(), n),
    "idle, frames": lambda n: idle(player(), n),
    "idle, msec": lambda n: idle(player(), 3, n),
    "script, msec": lambda n: script("forward 0.1s", player(), n),
    "wander, frames": lambda n: wander(player(), n),
    "wander, msec": lambda n: wander(player(), 3, n),
    "wander, seed": lambda n: wander(player(), 3, seed=n),
    "run, threads": lambda n: MODEL.run(WORLD(), player(), idle(player(), 3), n),
    **{f"find, {name}": lambda n, name=name: searched(**{name: n}) for name in ("msec", "seed", "threads")},
    **{
        f"vector, {name}": lambda n, name=name: stepped(**{name: n})
        for name in ("num_envs", "max_episode_steps", "threads", "frames", "msec", "rays")
    },
}


@pytest.mark.parametrize("name", COUNTS)
def test_a_count_is_whole_in_any_type_and_anything_else_is_refused_by_name(name):
    call = COUNTS[name]
    assert call(20.0).tobytes() == call(np.int8(20)).tobytes() == call(20).tobytes()
    for bad in (1000 / 60, -2, math.nan, math.inf, "8", True):
        with pytest.raises(vm.BadInput, match=name.split()[-1]):
            call(bad)


@pytest.mark.parametrize(
    ("name", "values"), [("frames", (2.5, 0, -1, math.nan)), ("budget", (0, -1, math.nan, -math.inf, "5"))]
)
def test_a_bad_limit_of_a_search_is_refused(arena, name, values):
    for value in values:
        with pytest.raises(vm.BadInput, match=name):
            reach.survey(arena, **{name: value})


@pytest.mark.parametrize("seed", [2.5, -1, math.nan, [1, 2.5]])
def test_a_bad_seed_of_a_vector_is_refused(seed):
    with pytest.raises(gymnasium.error.Error, match="whole number"):
        gymnasium.make_vec(GOAL, 2).reset(seed=seed)


@pytest.mark.parametrize("value", ["no", (True, False), None])
@pytest.mark.parametrize("name", ["details", "overflow"])
def test_a_flag_is_true_or_false(arena, name, value):
    with pytest.raises(TypeError, match=f"{name} must be True or False"):
        MODEL.record(arena, player(), idle(player(), 1), **{name: value})


@pytest.mark.parametrize(
    "option",
    [
        *(f"move --{name}" for name in ("msec", "spawn", "run", "every")),
        *(f"demo --{name}" for name in ("players", "frames", "threads", "seed")),
        *(f"reach --{name}" for name in ("frames", "msec", "threads", "seed")),
        "bench --repeats",
    ],
)
@pytest.mark.parametrize("value", ["16.67", "15e-1", "-2", "nan", "inf"])
def test_a_command_refuses_them_too(cli, option, value):
    command, name = option.split()
    done = cli(command, f"{name}={value}")
    assert (done.status, done.out) == (2, "")
    assert name[2:] in done.err


@pytest.mark.parametrize("value", ["16", "16.0", "1.6e1", "160e-1", "0x10"])
def test_a_whole_number_may_be_typed_in_any_way(cli, value):
    assert '"msec":[16]' in cli("move", "wait", "--origin=0,0,50", f"--msec={value}", "--json").out
