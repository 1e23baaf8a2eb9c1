"""The Gymnasium environments: that they are the real movement, and keep Gymnasium's rules."""

import copy
import json
import pickle
import subprocess
import sys
import time
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers import vector as wrappers

import verimove as vm
import verimove.tasks
from tests.movement.modules.test_from_qvm import faller  # noqa: F401
from tests.support import real_modules, worlds
from tests.test_examples import example
from verimove.bench import movement as speed

GOAL, SPEED, GAME = "verimove/Goal-v0", "verimove/Speed-v0", "verimove/Game-v0"
BOTH = pytest.mark.parametrize("id", [GOAL, SPEED])
FORWARD = np.array([1, 0, 0, 0, 0, 0], np.float32)

pytestmark = pytest.mark.filterwarnings("error")


def random_actions(steps, players, seed=0):
    actions = np.random.default_rng(seed).uniform(-1, 1, (steps, players, 6)).astype(np.float32)
    actions[..., 0] = abs(actions[..., 0])
    return actions


def on_the_floor(id=SPEED, **options):
    env = gymnasium.make(id, **{"world": worlds.floor(), "start": (0, 0, 24), "yaw": 0} | options)
    env.reset(seed=0)
    return env


def speed_of(moment):
    return np.hypot(*moment.states["velocity"][:, :2].T)


def is_fast(moment):
    return speed_of(moment) > 150


def origins(moment):
    return moment.states["origin"]


def speed_gained(before, actions, after):
    return speed_of(after) - speed_of(before)


CUSTOM = {"reward": speed_gained, "terminate": is_fast, "observation": origins}


def test_the_registry_has_every_task():
    assert {id for id in gymnasium.registry if id.startswith("verimove/")} == {GOAL, SPEED, GAME}


@BOTH
@pytest.mark.parametrize("options", [{}, CUSTOM], ids=["built in", "custom"])
def test_gymnasiums_checker_passes_with_no_warning(id, options):
    check_env(gymnasium.make(id, **options).unwrapped)


def replays(model, **options):
    """Step a crowd, and play the same commands through the model."""
    env = gymnasium.make_vec(SPEED, 70, model=model, **options)
    env.reset(seed=3)
    start, commands = env.get_state()["player"], []
    for actions in random_actions(40, 70):
        env.step(actions)
        commands.append(env.commands)
    final = model.run(env.world, start, np.hstack(commands), **options.get("settings", {}))
    assert (final["origin"] != start["origin"]).any(1).all()
    return env.get_state()["player"].tobytes() == final.tobytes()


@pytest.mark.parametrize(
    "options",
    [{}, {"frames": 1, "threads": 2}, {"msec": 33, "settings": {"pmove_fixed": np.arange(70) % 2}}],
)
def test_the_steps_are_the_models_own_frames_bit_for_bit(options):
    assert replays(vm.movement.Quake3(air_accelerate=2), **options)


def test_the_steps_are_a_modules_own_frames_bit_for_bit(faller):  # noqa: F811
    assert replays(faller(), threads=2)


def test_in_urban_terror_the_view_stays_level_and_the_sprint_key_sprints():
    model = vm.movement.from_qvm(real_modules.find(real_modules.URBAN_TERROR))
    assert replays(model)
    speeds = []
    for sprint in (0, 1):
        env = on_the_floor(model=model)
        *_, (observation, _, _, _, info) = [env.step([1, 0, 0, 0, 0, sprint]) for _ in range(60)]
        assert observation[6] == 0
        speeds.append(info["speed"])
    assert speeds[1] > 1.2 * speeds[0]


def test_a_modules_fault_is_raised_and_the_environment_can_be_used_again(faller):  # noqa: F811
    env = gymnasium.make_vec(SPEED, 3, model=faller("CONST 1; CONST 0; DIVI; POP"))
    env.reset(seed=0)
    state = env.get_state()
    state["player"]["weapon"][2] = 1
    env.set_state(state)
    with pytest.raises(vm.qvm.Fault, match=r"faller\.qvm"):
        env.step(np.zeros((3, 6)))
    env.reset()
    assert (env.step(np.zeros((3, 6)))[0] == env.step(np.zeros((3, 6)))[0]).all()  # all have landed


def test_actions_do_what_the_typed_inputs_of_the_same_name_do(model):
    env = on_the_floor(turn_rate=703.125)  # 1,024 steps of angle a frame
    start = env.unwrapped.get_state()["player"].reshape(1)
    for action in [(9, 0, 0, 0, 0, 0)] * 9 + [(1, -1, 1, 0.25, 0.125, 0)] * 4 + [(-1, 1, -1, 0, 0, 1)] * 2:
        env.step(action)
    text = "forward 36f; forward left jump turn 22.5 look down 11.25 16f; back right crouch sprint 8f"
    typed = model.run(worlds.floor(), start, vm.movement.script(text, start))
    assert env.unwrapped.get_state()["player"].tobytes() == typed.tobytes()


def test_an_observation_is_in_the_players_own_frame():
    env = on_the_floor(GOAL, yaw=90, goal=(300, 400, 24.125), rays=0).unwrapped
    state = env.get_state()
    state["player"]["velocity"], state["player"]["groundEntityNum"] = (32, 640, -160), vm.maps.ENTITY_WORLD
    observation = env.set_state(state)
    assert observation[:9] == pytest.approx([2, 0.1, -0.5, 1, 0, 0, 0, 0, 1], abs=1e-6)
    assert observation[9:11] == pytest.approx([0, 0])
    assert observation[12:] == pytest.approx([0.8, 0.6, 0, 500 / 1024], abs=1e-6)


@pytest.mark.parametrize("solid", [False, True])
def test_the_rays_are_traces_of_the_world(arena, solid):
    world = worlds.yard().with_solids([vm.maps.Solid(5, 2)]) if solid else arena
    rays = np.array([(0, 0), (90, 0), (200, 30), (-40, -60)])
    env = gymnasium.make_vec(SPEED, 200, world=world, rays=rays, ray_length=700)
    observations, _ = env.reset(seed=1)
    players = env.get_state()["player"]
    yaw, pitch = np.radians(players["viewangles"][:, 1:2] + rays[:, 0]), np.radians(rays[:, 1])
    ways = np.stack([np.cos(yaw) * np.cos(pitch), np.sin(yaw) * np.cos(pitch), 0 * yaw - np.sin(pitch)], -1)
    hits = world.trace(players["origin"][:, None], players["origin"][:, None] + 700 * ways)
    assert observations[:, -4:] == pytest.approx(hits.fraction, abs=1e-4)
    assert 0.1 < (hits.fraction < 1).mean() < 0.9 and (hits.entity == 5).any() == solid


def test_running_earns_1_a_step_until_the_time_limit():
    env = on_the_floor()
    steps = [env.step(FORWARD) for _ in range(250)]
    assert steps[-1][1:] == (1, False, True, {"speed": 320})
    assert not any(step[2] or step[3] for step in steps[:-1])


def test_reaching_the_goal_ends_the_episode_and_the_rewards_add_up_to_the_way_made():
    env, total, ended = on_the_floor(GOAL, goal=(640, 0, 24)), 0, False
    while not ended:
        _, reward, ended, truncated, info = env.step(FORWARD)
        total += reward
        assert info["is_success"] == ended == (info["distance"] <= 32) and not truncated
    assert total == pytest.approx(1 + (640 - info["distance"]) / 320, abs=1e-4)


def test_falling_off_the_map_ends_the_episode():
    env = gymnasium.make(SPEED, world=worlds.yard(), start=(400, 0, 24), yaw=0)
    env.reset()
    assert 15 < next(step for step in range(250) if env.step(FORWARD)[2]) < 50


def test_the_goals_that_it_picks_are_places_to_stand_and_every_start_is_used(arena):
    env = gymnasium.make_vec(GOAL, 500)
    _, info = env.reset(seed=0)
    state = env.get_state()
    below = arena.trace(state["goal"], state["goal"] - (0, 0, 1), worlds.BOX[0], (15, 15, 16))
    assert (below.fraction < 1).all() and not below.startsolid.any() and info["distance"].min() > 128
    _, counts = np.unique(state["player"]["origin"], axis=0, return_counts=True)
    assert len(counts) == 8 and counts.min() > 40 and len(np.unique(state["goal"], axis=0)) > 200
    assert np.histogram(state["player"]["viewangles"][:, 1], 4, (-180, 180))[0].min() > 100


def test_starts_and_goals_may_be_lists_and_names():
    env = gymnasium.make_vec(GOAL, 50, start=["spawn:1", (0, 0, 50)], goal=np.array([(9, 9, 9), (0, 70, 24)]))
    env.reset(seed=0)
    state = env.get_state()
    assert np.unique(state["player"]["origin"][:, 0]).tolist() == [-864, 0]
    assert np.unique(state["goal"], axis=0).tolist() == [[0, 70, 24], [9, 9, 9]]


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("custom", [{}, CUSTOM], ids=["built in", "custom"])
def test_the_vector_equals_gymnasiums_own_vector_of_single_environments(mode, custom):
    options = {"start": (0, 0, 24), "goal": [(34, 0, 24), (0, 34, 24)], "max_episode_steps": 14} | custom
    ours = gymnasium.make_vec(GOAL, 5, autoreset_mode=mode, **options)
    theirs = gymnasium.make_vec(GOAL, 5, "sync", {"autoreset_mode": mode}, **options)
    assert ours.metadata["autoreset_mode"] is mode and ours.observation_space == theirs.observation_space
    ours, theirs = wrappers.DictInfoToList(ours), wrappers.DictInfoToList(theirs)

    def agree(one, other):
        plain = [json.dumps(each, default=lambda a: a.tolist(), sort_keys=True) for each in (one, other)]
        assert plain[0] == plain[1]
        return one

    agree(ours.reset(seed=7), theirs.reset(seed=7))
    endings = np.zeros(2, int)
    for actions in random_actions(90, 5):
        _, _, terminated, truncated, _ = agree(ours.step(actions), theirs.step(actions))
        endings += terminated.sum(), truncated.sum()
        if mode is AutoresetMode.DISABLED and (ended := terminated | truncated).any():
            agree(ours.reset(options={"reset_mask": ended}), theirs.reset(options={"reset_mask": ended}))
    assert endings.min() > 0
    agree(ours.reset(seed=[4, None, 4, 9, None]), theirs.reset(seed=[4, None, 4, 9, None]))


def test_with_autoreset_disabled_a_finished_episode_must_be_reset():
    env = gymnasium.make_vec(SPEED, 2, autoreset_mode="Disabled", max_episode_steps=1)
    env.reset()
    env.step(np.zeros((2, 6)))
    with pytest.raises(gymnasium.error.ResetNeeded, match="player 0"):
        env.step(np.zeros((2, 6)))


def play(env, actions):
    return [env.step(each) for each in actions]


def test_threads_change_no_bit_and_every_observation_is_in_its_space():
    runs = []
    for threads in (1, 3):
        env = gymnasium.make_vec(GOAL, 300, threads=threads, max_episode_steps=9)
        runs.append([env.reset(seed=1), *play(env, random_actions(30, 300))])
    assert data_equivalence(*runs, exact=True)
    assert all(each[0] in env.observation_space for each in runs[0])


def test_unseeded_environments_differ():
    first, second = (gymnasium.make_vec(SPEED, 4).reset()[0] for _ in range(2))
    assert len(np.unique(np.vstack([first, second]), axis=0)) > 4


@pytest.mark.parametrize("options", [{}, CUSTOM], ids=["built in", "custom"])
def test_a_state_a_copy_and_a_pickle_all_have_the_same_future(options, tmp_path):
    env, other = (gymnasium.make_vec(GOAL, 6, max_episode_steps=8, **options) for _ in range(2))
    env.reset(seed=2)
    last = play(env, random_actions(8, 6))[-1][0]
    np.save(tmp_path / "state.npy", env.get_state())
    assert (other.set_state(np.load(tmp_path / "state.npy")) == last).all()
    twins = other, copy.deepcopy(env), pickle.loads(pickle.dumps(env))
    future = play(env, random_actions(30, 6, 1))
    assert all(data_equivalence(play(twin, random_actions(30, 6, 1)), future, exact=True) for twin in twins)


def test_one_players_state_can_be_given_to_a_whole_vector():
    single, batch = gymnasium.make(GOAL), gymnasium.make_vec(GOAL, 3)
    single.reset(seed=5)
    batch.set_state(single.unwrapped.get_state())
    twin = pickle.loads(pickle.dumps(single))
    assert (batch.step([FORWARD] * 3)[0] == single.step(FORWARD)[0]).all()
    assert data_equivalence(twin.reset(), single.reset(), exact=True)


def test_a_users_functions_replace_the_reward_and_observation_and_end_episodes():
    env = on_the_floor(**CUSTOM)
    assert env.observation_space.shape == (3,)
    steps = [env.step(FORWARD) for _ in range(8)]
    assert sum(step[1] for step in steps) == pytest.approx(steps[-1][4]["speed"])
    assert [step[2] for step in steps] == [step[4]["speed"] > 150 for step in steps] and steps[-1][2]
    assert (steps[-1][0] == env.unwrapped.get_state()["player"]["origin"]).all()
    with pytest.raises(ValueError, match=r"reward function must return the shape \(1,\)"):
        on_the_floor(reward=lambda before, actions, after: actions).step(FORWARD)


def test_gymnasiums_vector_wrappers_count_its_episodes():
    env = wrappers.RecordEpisodeStatistics(gymnasium.make_vec(SPEED, 3, max_episode_steps=5))
    env = wrappers.NormalizeReward(wrappers.NormalizeObservation(wrappers.ClipAction(env)))
    env.reset(seed=0)
    infos = [step[4] for step in play(env, random_actions(11, 3))]
    assert {n: info["episode"]["l"].tolist() for n, info in enumerate(infos) if "episode" in info} == {
        4: [5] * 3,
        10: [5] * 3,
    }


def test_the_picture_shows_the_goal_on_its_own_side():
    image = on_the_floor(GOAL, goal=(300, 150, 50), render_mode="rgb_array").render().astype(int)
    rows, columns = np.nonzero(image[..., 0] > 3 * image[..., 2])
    assert (rows.mean(), columns.mean()) == pytest.approx((120, 80), abs=3)


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        (np.zeros(6), r"shape \(2, 6\), not \(6,\)"),
        (np.zeros((6, 2)), "shape"),
        ([[1] * 6, [0, 0, 0, np.nan, 0, 0]], r"at \[1, 3\] is nan"),
        (np.full((2, 6), np.inf, np.float32), "is inf"),
        (np.float32([[0] * 6, [0] * 5 + [np.nan]]), r"at \[1, 5\] is nan"),
        ([["1"] * 6] * 2, "real numbers"),
        (None, "real numbers"),
    ],
)
def test_bad_actions_raise_before_anything_moves(actions, message):
    env = gymnasium.make_vec(SPEED, 2)
    env.reset()
    before = env.get_state()
    with pytest.raises((TypeError, ValueError), match=message):
        env.step(actions)
    assert env.get_state().tobytes() == before.tobytes()


def test_a_single_environment_refuses_them_too_and_a_bad_state():
    env = on_the_floor().unwrapped
    before, broken = env.get_state(), env.get_state()
    broken["player"]["velocity"][1] = np.nan
    for call, bad in (env.step, [FORWARD]), (env.step, FORWARD * np.nan), (env.set_state, broken):
        with pytest.raises(ValueError, match=r"shape|NaN"):
            call(bad)
    with pytest.raises(TypeError, match="get_state"):
        env.set_state(before["player"])
    assert env.get_state().tobytes() == before.tobytes()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"start": (0, 0, -10)}, "start 0,0,-10 is inside solid; the nearest free point is 0,0,24.125"),
        ({"goal": (0, 0, -10)}, "goal 0,0,-10 is inside solid; the nearest free point is 0,0,24.125"),
        ({"goal": [(0, 0, 30), (9000, 0, 30)]}, "goal 9000,0,30 is outside the map; the nearest free"),
        ({"start": (0, 0)}, "three numbers"),
        ({"goal": []}, "three numbers"),
        ({"world": "missing.bsp"}, "missing.bsp"),
        ({"frames": 0}, "frames must be"),
        ({"rays": -1}, "rays must be"),
        ({"rays": [1, 2]}, "yaw and pitch"),
        ({"ray_length": np.nan}, "ray_length must be"),
        ({"ray": 3}, "did you mean 'rays'"),
        ({"settings": {"fixed": 1}}, "it has no fixed"),
        ({"num_envs": 0}, "num_envs must be"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        gymnasium.make_vec(GOAL, **options)


def test_without_gymnasium_tasks_still_imports_and_the_environments_say_how_to_get_it():
    code = (
        "import sys; sys.modules['gymnasium'] = None; import verimove.tasks; from verimove.cli import main;"
        "sys.exit(main(['bench', '--environments']))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 2 and "pip install gymnasium" in done.stderr


def test_the_benchmark_reports_each_case(cli, monkeypatch):
    monkeypatch.setattr("verimove.bench.environments.CROWD", 40)
    coarse = SimpleNamespace(
        process_time=lambda: time.process_time() // (1 / 64) / 64, perf_counter=time.perf_counter
    )
    monkeypatch.setattr(speed, "time", coarse)
    rows = json.loads(cli("bench", "--environments", "--repeats", 1, "--json").out)["environments"]
    assert [(row["frames"], row["rays"]) for row in rows] == [(1, 0), (4, 0), (1, 16), (4, 16)]
    for row in rows:
        frames = row["steps_per_second"] * row["frames"]
        assert row["share_of_run"] == pytest.approx(frames / row["run_frames_per_second"])


@pytest.mark.parametrize(("seconds", "busy"), [(0.001, 1), (0.02, 1), (0.5, 1), (0.5, 3)])
def test_a_timing_is_sound_with_the_coarse_cpu_clock_of_windows(monkeypatch, seconds, busy):
    """On a busy machine the call waits for its core."""
    tick, now = 1 / 64, {"cpu": 0.01, "wall": 5.0}

    def spend(cpu, wall):
        now["cpu"], now["wall"] = now["cpu"] + cpu, now["wall"] + wall
        return now["cpu"] // tick * tick

    clocks = SimpleNamespace(process_time=lambda: spend(1e-5, 1e-5), perf_counter=lambda: now["wall"])
    monkeypatch.setattr(speed, "time", clocks)
    measured = speed.cpu_seconds(spend, seconds, busy * seconds)
    assert measured == pytest.approx(seconds, abs=tick if busy > 1 else 1e-4)


def test_the_example_learns_to_beat_running():
    assert example("train").main(generations=15).mean() > 320
