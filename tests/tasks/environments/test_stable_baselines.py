"""The adapter for Stable-Baselines3.

Without that package, which needs PyTorch, the adapter's own methods are tested on a stand-in for its base
class, and the tests that train are skipped.
"""

import importlib.util
import pickle
import sys
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode

from tests.support import real_modules
from tests.tasks.environments.test_game import toy
from tests.tasks.environments.test_gymnasium import GAME, GOAL, SPEED
from tests.test_examples import example
from verimove.tasks.environments import to_stable_baselines

VEC_ENV = "stable_baselines3.common.vec_env"
IS_INSTALLED = importlib.util.find_spec("stable_baselines3") is not None
needs_the_package = pytest.mark.skipif(not IS_INSTALLED, reason="stable-baselines3 is not installed")


class StandIn:
    def __init__(self, num_envs, observation_space, action_space):
        self.num_envs, self.observation_space, self.action_space = num_envs, observation_space, action_space
        self._seeds, self._options = [None] * num_envs, [{}] * num_envs

    def seed(self, seed):
        self._seeds = list(range(seed, seed + self.num_envs))

    def step(self, actions):
        self.step_async(actions)
        return self.step_wait()


@pytest.fixture
def base(monkeypatch):
    if not IS_INSTALLED:
        monkeypatch.setitem(sys.modules, VEC_ENV, SimpleNamespace(VecEnv=StandIn))


def options_of(id):
    options = {"max_episode_steps": 9}
    near_goals = {"start": [(0, 0, 30), (40, 0, 30)], "goal": [(110, 0, 24), (2000, 0, 24)], "yaw": 0}
    if id == GAME:
        return options | toy(**near_goals, depth=36)
    return options | ({"world": toy()["world"], "frames": 8} | near_goals if id == GOAL else {})


def row(observations, player):
    is_dict = isinstance(observations, dict)
    return {name: each[player] for name, each in observations.items()} if is_dict else observations[player]


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("id", [GOAL, SPEED, GAME])
def test_each_player_is_a_single_environment_that_is_reset_when_it_is_done(base, id, mode):
    options = options_of(id)
    adapted = to_stable_baselines(gymnasium.make_vec(id, 4, autoreset_mode=mode, **options))
    singles = [gymnasium.make(id, **options) for _ in range(4)]
    adapted.seed(7)
    observations = adapted.reset()
    for player, single in enumerate(singles):
        assert data_equivalence(row(observations, player), single.reset(seed=7 + player)[0], exact=True)
    actions = np.zeros((4, *adapted.action_space.shape), np.float32)
    actions[:, 0] = 1
    endings = set()
    for _ in range(30):
        observations, rewards, dones, infos = adapted.step(actions)
        for player, single in enumerate(singles):
            observation, reward, terminated, truncated, info = single.step(actions[player])
            info["TimeLimit.truncated"] = truncated and not terminated
            if terminated or truncated:
                endings.add(terminated)
                info["terminal_observation"] = observation
                observation, first_info = single.reset()
                assert adapted.reset_infos[player] == first_info
            assert data_equivalence(row(observations, player), observation, exact=True)
            assert data_equivalence(infos[player], info, exact=True)
            assert (rewards[player], dones[player]) == (np.float32(reward), terminated or truncated)
    assert endings == ({False} if id == SPEED else {False, True})


def test_a_seed_serves_one_reset_and_a_pickled_adapter_goes_on(base):
    adapted = to_stable_baselines(gymnasium.make_vec(SPEED, 2))
    adapted.seed(1)
    first = adapted.reset()
    other = pickle.loads(pickle.dumps(adapted))
    second = adapted.reset()
    assert (second != first).any() and (second == other.reset()).all()


def test_attributes_and_methods_are_those_of_the_one_environment(base):
    adapted = to_stable_baselines(gymnasium.make_vec(SPEED, 3, render_mode="rgb_array"))
    adapted.reset()
    adapted.set_attr("level", 4)
    assert adapted.get_attr("level", [0, 2]) == [4, 4]
    assert adapted.env_method("get_state")[0].shape == (3,)
    assert np.shape(adapted.get_images()) == (3, 240, 320, 3)
    with pytest.raises(NotImplementedError, match="share one environment"):
        adapted.set_attr("level", 5, indices=1)


def test_a_single_environment_or_a_missing_package_is_refused(monkeypatch):
    with pytest.raises(TypeError, match="make_vec"):
        to_stable_baselines(gymnasium.make(SPEED))
    monkeypatch.setitem(sys.modules, VEC_ENV, None)
    with pytest.raises(ModuleNotFoundError, match="pip install stable_baselines3"):
        to_stable_baselines(gymnasium.make_vec(SPEED, 2))


@needs_the_package
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("depth", [None, 36])
@pytest.mark.parametrize("id", [GOAL, SPEED, GAME])
def test_its_checker_passes_with_no_warning_and_ppo_trains(id, depth):
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_checker import check_env
    from stable_baselines3.common.evaluation import evaluate_policy
    from stable_baselines3.common.vec_env import VecMonitor, VecNormalize

    options = options_of(id) | {"depth": depth}
    check_env(gymnasium.make(id, **options).unwrapped)
    envs = VecMonitor(to_stable_baselines(gymnasium.make_vec(id, 4, **options)))
    model = PPO(
        "MultiInputPolicy" if depth else "MlpPolicy",
        VecNormalize(envs, norm_obs=False),
        n_steps=16,
        n_epochs=1,
    )
    model.learn(128)
    assert len(model.ep_info_buffer) >= 12
    assert ("Conv2d" in str(model.policy)) == bool(depth)
    assert len(evaluate_policy(model, model.get_env(), 4, return_episode_rewards=True)[0]) == 4


@needs_the_package
def test_the_example_learns_to_finish(tmp_path):
    qvm = real_modules.find(real_modules.DEFRAG)
    scores = example("train_game").main(qvm, steps=150_000, out=tmp_path / "run.npz")
    assert scores[0][0] < 0.1 and scores[-1][0] > 0.5
    assert (tmp_path / "run.npz").exists()
