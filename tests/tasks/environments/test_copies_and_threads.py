"""An environment's generator, its copies, and threads that use one at once."""

import copy
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers.vector import RecordEpisodeStatistics

import verimove as vm
from tests.movement.modules.test_from_qvm import faller  # noqa: F401
from tests.tasks.environments.test_gymnasium import CUSTOM, FORWARD, GOAL, SPEED, play, random_actions


def read_only(original):
    """As joblib passes large arrays to another process."""
    buffers = []
    data = pickle.dumps(original, 5, buffer_callback=buffers.append)
    return pickle.loads(data, buffers=[each.raw().toreadonly() for each in buffers])


COPIERS = [copy.copy, copy.deepcopy, lambda original: pickle.loads(pickle.dumps(original)), read_only]


def starts(env, seed):
    env.np_random = np.random.default_rng(seed)
    return env.reset()[0].tobytes(), env.reset()[0].tobytes()


@pytest.mark.parametrize(
    "make", [lambda: gymnasium.make(GOAL), lambda: RecordEpisodeStatistics(gymnasium.make_vec(GOAL, 4))]
)
def test_an_assigned_generator_decides_the_next_episodes(make):
    env, first = make(), starts(make(), 12)
    env.reset(seed=3)
    assert starts(env, 12) == starts(env, 12) == first != starts(env, 13)
    assert first[0] != first[1]
    same = env.np_random
    same.bit_generator.state = np.random.default_rng(12).bit_generator.state
    env.np_random = same
    assert env.reset()[0].tobytes() == first[0]
    with pytest.raises(TypeError, match="Generator, not int"):
        env.np_random = 12


@pytest.mark.parametrize("mode", AutoresetMode)
def test_it_decides_autoresets_too_and_leaves_the_running_episodes_alone(mode):
    def goals(first_seed, seed):
        env = gymnasium.make_vec(GOAL, 8, max_episode_steps=3, autoreset_mode=mode)
        env.reset(seed=first_seed)
        running, env.np_random = env.get_state()["goal"], np.random.default_rng(seed)
        env.step(np.zeros((8, 6)))
        assert (env.get_state()["goal"] == running).all()
        play(env, np.zeros((2 + (mode is AutoresetMode.NEXT_STEP), 8, 6)))
        if mode is AutoresetMode.DISABLED:
            for half in (0, 1):
                env.reset(options={"reset_mask": np.arange(8) % 2 == half})
        return env.get_state()["goal"].tobytes()

    assert goals(1, 12) == goals(2, 12) != goals(1, 13)


@pytest.mark.parametrize("make", [lambda: gymnasium.make(GOAL), lambda: gymnasium.make_vec(GOAL, 4)])
def test_of_a_generator_a_seed_and_a_state_the_last_given_counts(make):
    env = make().unwrapped
    seeded = env.reset(seed=5)[0], env.reset()[0]
    env.np_random = np.random.default_rng(12)
    state, drawn = env.get_state(), env.reset()[0]
    env.np_random = np.random.default_rng(13)
    env.set_state(state)
    assert (env.reset()[0] == drawn).all()
    env.np_random = np.random.default_rng(14)
    assert data_equivalence((env.reset(seed=5)[0], env.reset()[0]), seeded, exact=True)


@pytest.mark.parametrize("copier", COPIERS)
@pytest.mark.parametrize("kind", ["built in", "custom", "module"])
@pytest.mark.parametrize("players", [None, 5])
def test_a_copy_has_the_same_future_and_shares_none_of_it(copier, kind, players, faller):  # noqa: F811
    options = {"built in": {}, "custom": CUSTOM, "module": {"model": faller()}}[kind]
    actions = random_actions(20, 5)
    if players:
        env = gymnasium.make_vec(SPEED, players, max_episode_steps=6, **options)
    else:
        env, actions = gymnasium.make(SPEED, **options).unwrapped, actions[:, 0]
    env.reset(seed=2)
    play(env, actions[:3])
    env.np_random = np.random.default_rng(1)
    twin = copier(env)
    futures = [[*play(each, actions), each.reset(), each.np_random.random()] for each in (twin, env)]
    assert data_equivalence(*futures, exact=True)


@pytest.mark.parametrize("copier", COPIERS[1:])
def test_a_copy_of_gymnasiums_wrappers_has_the_same_future(copier):
    env = gymnasium.make(GOAL, max_episode_steps=6)
    env.reset(seed=2)
    play(env, [FORWARD] * 3)
    assert data_equivalence(*[play(each, [FORWARD] * 5) for each in (copier(env), env)], exact=True)


@pytest.mark.parametrize("copier", COPIERS)
def test_a_copy_of_a_model_moves_players_alike(copier, arena, faller):  # noqa: F811
    for model in (vm.movement.Quake3(jump_speed=400), faller(cvars={"g_drop": 3}, engine="interpreter")):
        states = model.spawn(arena, 4)
        commands = vm.movement.wander(states, 100)
        expected = model.record(arena, states, commands)
        assert copier(model).record(arena, states, commands).tobytes() == expected.tobytes()


@pytest.mark.parametrize("players", [None, 300])
def test_threads_take_turns_and_each_sees_whole_steps(players):
    def made():
        env = gymnasium.make_vec(SPEED, players, max_episode_steps=-1) if players else gymnasium.make(SPEED)
        env.reset(seed=0)
        return env.unwrapped

    def work(_):
        for _ in range(100):
            shared.step(action)
            state = shared.get_state()
            assert (
                np.ptp(state["steps"]) == 0 and (state["player"]["commandTime"] == 32 * state["steps"]).all()
            )

    shared, alone, action = made(), made(), np.broadcast_to(FORWARD, (players, 6)) if players else FORWARD
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(work, range(3)))
    finally:
        sys.setswitchinterval(usual)
    play(alone, [action] * 300)
    assert shared.get_state().tobytes() == alone.get_state().tobytes()
