"""The environments with the built-in Urban Terror."""

import gymnasium
import numpy as np
import pytest

import verimove as vm
from tests.support import real_modules
from tests.support.trigger_maps import room

FORWARD, UP, SPRINT = 0, 2, 5
JUMP_HELD = 5  # in an observation


def field(model):
    return gymnasium.make("verimove.tasks:verimove/Speed-v0", world=room().build(), model=model, yaw=0)


def holding(*keys):
    action = np.zeros(6, np.float32)
    action[list(keys)] = 1
    return action


@pytest.mark.parametrize("model", ["urt", vm.movement.UrbanTerror()])
@pytest.mark.parametrize(("keys", "published"), [((FORWARD,), 220), ((FORWARD, SPRINT), 329)])
def test_a_player_runs_and_sprints_at_the_published_speeds(model, keys, published):
    env = field(model)
    env.reset(seed=0)
    *_, info = [env.step(holding(*keys)) for _ in range(60)][-1]
    assert info["speed"] == published


def test_the_observation_shows_that_jump_is_held():
    env = field("urt")
    env.reset(seed=0)
    held = [env.step(holding(*keys))[0][JUMP_HELD] for keys in [()] * 20 + [(UP,), (UP,), ()]]
    assert held[-4:] == [0, 1, 1, 0]


def test_an_episode_is_the_same_as_with_the_module():
    envs = field("urt"), field(vm.movement.from_qvm(real_modules.find(real_modules.URBAN_TERROR)))
    actions = np.random.default_rng(0).uniform(-1, 1, (40, 6)).repeat(5, 0)
    for env in envs:
        env.reset(seed=0)
    ours, theirs = (np.array([env.step(action)[0] for action in actions]) for env in envs)
    assert ours.tobytes() == theirs.tobytes()
    assert np.ptp(ours[:, 0]) > 0.5


def test_a_misspelt_model_is_told_the_built_in_names():
    with pytest.raises(vm.BadInput, match='"quake3", "urt"'):
        field("urbanterror")
