"""The environment on whole games: that it is the real game, and how its episodes end and are rewarded."""

import copy
import json
import pickle
import re

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode

import verimove as vm
from tests.support import real_modules, timed_maps, toy_game
from tests.support.real_modules import BASEQ3, DEFRAG, URBAN_TERROR
from tests.support.timed_maps import CHECKPOINT, CONTENTS_TRIGGER, START, STOP, track
from tests.support.toy_game import call, get, ps, put
from tests.tasks.environments.test_gymnasium import GAME
from verimove.tasks.environments import Outcome

FORWARD = np.array([1, 0, 0, 0, 0, 0, 0, 0, 0], np.float32)
STILL = 0 * FORWARD
UP, LOOK, FIRE, USE, WEAPON = 2, 4, 6, 7, 8
RUNNING, TIMER, CHECKPOINTS, HEALTH, ROUNDS, WEAPON_TIME, HELD, OWNED = *range(16, 23), 32
FAR = 2900, 400, 24

pytestmark = pytest.mark.filterwarnings("error")


def pressing(action, **values):
    action = action.copy()
    for name, value in values.items():
        action[globals()[name.upper()]] = value
    return action


def random_actions(steps, players):
    actions = np.random.default_rng(0).uniform(-1, 1, (steps, players, 9)).astype(np.float32)
    actions[..., 0] = abs(actions[..., 0])
    return actions


def toy(past_100="", **options):
    """The toy game runs `past_100` in each think of a player whose x is past 100."""
    code = f"{get(ps('origin'))}; CONST 100.0; LEF near; {past_100}\nnear:" if past_100 else ""
    cvars = {"g_gravity": 0}  # it cannot slide along a floor
    return {
        "module": toy_game.build(code),
        "world": timed_maps.floor().build(),
        "cvars": cvars,
        "goal": FAR,
    } | options


def real(sha256, world, **options):
    return {"module": real_modules.find(sha256), "world": world, "stand_in": sha256 == URBAN_TERROR} | options


def armed_baseq3(world=None, **options):
    game = vm.game.Game(real_modules.find(BASEQ3), world or vm.maps.arena())
    game.command(game.connect(), "give all")
    game.wait(496)
    return {"game": game} | options


def started(options):
    env = gymnasium.make(GAME, **options)
    env.reset(seed=0)
    return env


def episode(env, action=FORWARD):
    """The rewards, the last `info`, and the commands (1, F)."""
    rewards, commands = [], []
    while True:
        _, reward, terminated, truncated, info = env.step(action)
        rewards.append(reward)
        commands.append(env.unwrapped.commands)
        if terminated or truncated:
            return rewards, info, np.concatenate(commands)[None]


@pytest.fixture(params=["toy", "baseq3", "defrag"])
def options(request):
    if request.param == "toy":
        return toy(start=[(0, 0, 30), (50, 50, 30)], goal=[(150, 0, 24), FAR])
    if request.param == "baseq3":
        return armed_baseq3(rays=3)
    return real(DEFRAG, track((30, START), (60, CHECKPOINT), (120, STOP)))


@pytest.mark.parametrize(
    "more", [{}, {"depth": (12, 20), "render_mode": "rgb_array"}], ids=["plain", "depth"]
)
def test_gymnasiums_checker_passes_with_no_warning(options, more):
    check_env(gymnasium.make(GAME, **options | more).unwrapped)


def test_every_episode_is_the_games_own_frames_bit_for_bit(options):
    envs = gymnasium.make_vec(GAME, 3, max_episode_steps=40, **options)
    envs.reset(seed=1)
    games = [None] * 3
    for actions in [None, *random_actions(100, 3)]:
        if actions is not None:
            envs.step(actions)
        for player, state in enumerate(envs.get_state()):
            if state["steps"]:
                assert games[player].run(envs.commands[player, None]).tobytes() == state["player"].tobytes()
            else:
                games[player] = envs.new_game()
                games[player].set_state(0, state["player"], shift=False)
    assert (envs.get_state()["number"] >= 3).all()


def play(envs, actions, seed=5):
    return [envs.reset(seed=seed), *map(envs.step, actions)]


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_a_vector_on_threads_is_gymnasiums_vector_of_single_environments(options, mode):
    options |= {"max_episode_steps": 12, "depth": 24}
    ours = gymnasium.make_vec(GAME, 32, threads=2, autoreset_mode=mode, **options)
    theirs = gymnasium.make_vec(GAME, 32, "sync", vector_kwargs={"autoreset_mode": mode}, **options)
    assert ours._batch._threads == len(ours._batch.camera._buffers) == 2
    actions = random_actions(30, 32)
    for one, other in zip(play(ours, actions), play(theirs, actions), strict=True):
        assert data_equivalence(one[:-1], other[:-1], exact=True)
        assert one[-1].keys() == other[-1].keys()
        assert data_equivalence(one[-1].get("final_obs"), other[-1].get("final_obs"), exact=True)
        for info, expected in [
            (one[-1], other[-1]),
            (one[-1].get("final_info"), other[-1].get("final_info")),
        ]:
            if info:
                assert (info["outcome"] == expected["outcome"])[info["_outcome"]].all()


def test_the_seed_chooses_the_starts():
    envs = gymnasium.make_vec(GAME, 8, **toy(start=[(0, 0, 30), (50, 50, 30)]))
    first, again, other = (envs.reset(seed=seed)[0] for seed in (1, 1, 100))
    assert (first == again).all() and (first != other).any(1).all()


@pytest.mark.parametrize("way", ["state", "pickle", "copy"])
def test_a_state_or_a_copy_has_the_same_future(options, way):
    envs = gymnasium.make_vec(GAME, 3, max_episode_steps=30, depth=8, **options)
    actions = random_actions(60, 3)
    play(envs, actions[:15])
    if way == "state":
        other = gymnasium.make_vec(GAME, 3, max_episode_steps=30, depth=8, **options)
        other.set_state(pickle.loads(pickle.dumps(envs.get_state())))
    else:
        other = copy.copy(envs) if way == "copy" else pickle.loads(pickle.dumps(envs))
    futures = [[each.step(row) for row in actions[15:]] for each in (envs, other)]
    assert data_equivalence(*futures, exact=True)


def test_a_changed_state_reaches_the_game_and_a_foreign_one_is_refused():
    envs = gymnasium.make_vec(GAME, 2, **toy())
    envs.reset(seed=0)
    state = envs.get_state()
    state["player"]["origin"][1, 0] = 1000
    envs.set_state(state[1])
    envs.step([STILL] * 2)
    assert envs.get_state()["player"]["origin"][:, 0].tolist() == [1000, 1000]
    with pytest.raises(vm.BadInput, match="not of an environment with this module"):
        gymnasium.make_vec(GAME, 2, **toy(cvars={"g_gravity": 0, "g_pace": 3})).set_state(state)


def test_a_goal_gives_the_distance_gained_and_ends_the_episode():
    rewards, info, _ = episode(started(toy(goal=(300, 0, 24), start=(0, 0, 24.125))))
    assert info["is_success"] and info["outcome"] == Outcome.SUCCEEDED and info["distance"] <= 32
    assert sum(rewards) == pytest.approx((300 - info["distance"]) / 320 + 1, abs=1e-4)


@pytest.mark.parametrize(
    ("code", "warning"),
    [
        ("CONST 1; CONST 0; DIVI; POP", r"toy\.qvm: the game ended.*terminates"),
        (call("CONST -2", "CONST g_pace.name") + "; POP", "the module says: g_pace"),
        (call("CONST -17", "CONST 0", "CONST g_pace.name") + "; POP", "dropped"),
    ],
)
def test_a_game_that_ends_warns_once_and_the_others_go_on(code, warning):
    envs = gymnasium.make_vec(GAME, 2, **toy(code))
    with pytest.warns(RuntimeWarning, match=warning) as warned:
        steps = play(envs, [[FORWARD, STILL]] * 30)[1:]
    outcomes = np.array([info["outcome"] for *_, info in steps])
    assert len(warned) == 1
    assert np.diff(np.flatnonzero(outcomes[:, 0] == Outcome.GAME_ENDED)).tolist() == [8, 8]
    assert not outcomes[:, 1].any()
    assert (np.array([step[2] for step in steps]) == (outcomes != 0)).all()


@pytest.mark.parametrize(
    ("pm_type", "outcome"), [("PM_DEAD", Outcome.DIED), ("PM_INTERMISSION", Outcome.GAME_ENDED)]
)
def test_a_death_or_an_intermission_ends_the_episode(pm_type, outcome):
    env = started(toy(put(ps("pm_type"), f"CONST {getattr(vm.movement.codes, pm_type)}")))
    rewards, info, _ = episode(env)
    assert (len(rewards), info["outcome"], info["is_success"]) == (7, outcome, False)
    assert env.step(FORWARD)[1:3] == (0, True)


def test_what_a_module_sends_to_the_console_does_not_pile_up_over_episodes():
    env = started(toy(call("CONST -15", "CONST 2", "CONST g_pace.name") + "; POP", max_episode_steps=10))
    episode(env)
    console = env.unwrapped._batch._solos[0].game._console
    assert console.buffer.text
    env.reset()
    assert not console.buffer.text


@pytest.mark.parametrize(
    ("sha256", "lines", "pattern", "checkpoints"),
    [
        (
            DEFRAG,
            [(50, START), (450, "target_relay", {"target": "at50"}), (500, CHECKPOINT), (600, STOP)],
            r"ClientTimerStop: 0 (\d+)",
            1,
        ),
        (
            URBAN_TERROR,
            [(100, "ut_jumpstart"), (600, "ut_jumpstop")],
            r"ClientJumpRunStopped: .* time: (\d+)",
            0,
        ),
    ],
)
def test_a_runs_return_is_ten_less_the_time_that_the_module_prints(sha256, lines, pattern, checkpoints):
    env = started(real(sha256, track(*lines), shaping=0))
    for _ in range(2):
        rewards, info, commands = episode(env)
        game = env.unwrapped.new_game()
        game.run(commands)
        (msec,) = (int(found[1]) for each in game.messages if (found := re.match(pattern, each.text)))
        assert (info["timer_msec"], info["checkpoints"], info["is_success"]) == (msec, checkpoints, True)
        assert sum(rewards) == pytest.approx(10 - msec / 1000)
        assert game.cvars["sv_cheats"] == "0"
        env.reset()


def test_shaping_pays_for_the_way_to_the_start_and_then_to_the_finish():
    world = track((200, START), (1000, STOP))
    shaped, plain = (sum(episode(started(real(DEFRAG, world, shaping=each)))[0]) for each in (2, 0))
    assert shaped - plain == pytest.approx(2 * 1000 / 320, abs=0.2)


@pytest.mark.parametrize(
    ("lines", "outcome"),
    [([(300, "target_kill"), (600, STOP)], Outcome.DIED), ([(500, START), (600, STOP)], Outcome.CANCELLED)],
)
def test_a_run_that_fails_loses_ten(lines, outcome):
    rewards, info, _ = episode(started(real(DEFRAG, track((100, START), *lines), shaping=0, course="at100")))
    assert info["outcome"] == outcome
    assert sum(rewards) == pytest.approx(-10 - info["timer_msec"] / 1000)


def test_a_jump_pad_throws_the_player():
    builder = timed_maps.floor()
    builder.model("trigger_push", target="apex").box((100, -500, 0), (164, 500, 8), contents=CONTENTS_TRIGGER)
    builder.entity("target_position", targetname="apex", origin=(500, 0, 304))
    env = started(real(BASEQ3, builder.build(), goal=(500, 0, 324), yaw=0, frames=2))
    assert episode(env)[1]["is_success"]


def test_a_weapon_is_chosen_with_one_press_and_a_rocket_jump_hurts():
    env = started(armed_baseq3(timed_maps.floor().build(), goal=FAR))
    env.step(pressing(STILL, weapon=0.5))
    *_, (before, *_) = [env.step(pressing(STILL, look=1)) for _ in range(10)]
    assert before[HELD:OWNED].nonzero()[0].tolist() == [4] and before[OWNED:][:9].all()
    env.step(pressing(STILL, fire=1, up=1))
    after, *_ = env.step(STILL)
    assert after[2] * 320 > 500 and after[HEALTH] < before[HEALTH] and after[WEAPON_TIME] > 0.4


def test_a_weapon_that_the_player_lacks_is_not_asked_for_and_rounds_are_counted():
    env = started(real(BASEQ3, vm.maps.arena()))
    *_, (observation, *_) = [env.step(pressing(STILL, weapon=0.5)) for _ in range(10)]
    assert (env.unwrapped.commands["weapon"] == 2).all()
    assert observation[OWNED:].nonzero()[0].tolist() == [0, 1]
    assert env.step(pressing(STILL, fire=1))[0][ROUNDS] == pytest.approx(99 / 200)


def test_in_urban_terror_a_weapon_is_a_slot():
    env = started(real(URBAN_TERROR, timed_maps.floor().build(), goal=FAR, cvars={"g_gametype": 0}))
    *_, (before, *_) = [env.step(pressing(STILL, weapon=0.2)) for _ in range(40)]
    assert env.unwrapped.get_state()["player"]["weapon"] == 1
    assert before[HELD:OWNED].nonzero()[0].tolist() == [1] and before[OWNED:].nonzero()[0].tolist() == [
        0,
        1,
        2,
    ]
    assert before[6] == 0 and before[HEALTH] == 0.5
    assert env.step(pressing(STILL, fire=1))[0][ROUNDS] == pytest.approx(before[ROUNDS] - 1 / 200)


def test_each_of_urban_terrors_slots_can_be_chosen():
    env = started(real(URBAN_TERROR, timed_maps.floor().build(), goal=FAR, cvars={"g_gametype": 0}))
    for weapon in (1, 3, 2, 3):
        for _ in range(40):
            env.step(pressing(STILL, weapon=weapon / 10))
        assert env.unwrapped.get_state()["player"]["weapon"] == weapon - 1


def test_the_use_key_uses_what_the_player_holds():
    builder = timed_maps.floor()
    builder.entity("holdable_teleporter", origin=(100, 0, 20))
    env = started(real(BASEQ3, builder.build(), goal=FAR, yaw=0))
    for action in [FORWARD] * 30 + [pressing(STILL, use=1)]:
        env.step(action)
    assert env.unwrapped.get_state()["player"]["origin"][0] < 50


def test_rays_and_the_depth_image_see_each_players_own_door():
    builder = timed_maps.floor()
    builder.model("func_door", angle=-1).box((300, -500, 0), (316, 500, 200))
    options = real(BASEQ3, builder.build(), goal=FAR, yaw=0, depth=9, rays=[(0, 0)], render_mode="rgb_array")
    envs = gymnasium.make_vec(GAME, 2, **options)
    observations = play(envs, [[FORWARD, STILL]] * 11 + [[STILL, STILL]] * 12)[-1][0]
    assert observations["vector"][:, -1] == pytest.approx([1, 300 / 1024], abs=1e-3)
    assert observations["depth"][:, 4, 4, 0].tolist() == [0, round(255 * 256 / (256 + 300))]
    open_door, shut_door = (image[115, 160] for image in envs.render())
    assert open_door.sum() < shut_door.sum()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"module": None}, vm.BadInput, "needs module"),
        ({"goal": None, "course": 0}, vm.BadInput, "no timer that is known"),
        ({"course": 0}, vm.BadInput, "only one of them"),
        ({"game": 1}, vm.BadInput, "leave those out"),
        ({"model": None}, TypeError, "did you mean 'module'"),
        ({"depth": True}, vm.BadInput, "side in pixels"),
        ({"depth": (4, 0)}, vm.BadInput, "a side of depth"),
        ({"shaping": -1}, vm.BadInput, "shaping"),
        ({"num_envs": 100_000}, vm.BadInput, "num_envs"),
    ],
)
def test_bad_keywords_are_refused(options, error, message):
    with pytest.raises(error, match=message):
        gymnasium.make_vec(GAME, **toy(**options))


def test_a_game_needs_one_client_and_a_map_one_chosen_course():
    with pytest.raises(vm.BadInput, match="one client"):
        gymnasium.make(GAME, game=vm.game.Game(toy_game.build(), vm.maps.arena()))
    with pytest.raises(vm.BadInput, match=r"0 \(at100\), 1 \(at200\)"):
        gymnasium.make(GAME, **real(DEFRAG, track((100, START), (200, START), (300, STOP))))


def test_the_benchmark_times_whole_games_of_a_module(cli, monkeypatch):
    monkeypatch.setattr("verimove.bench.environments.CROWD", 8)
    monkeypatch.setattr("verimove.bench.GAME_CASES", [(3, 8, 0, 0), (2, 8, 0, 16)])
    words = "bench", "--environments", "--repeats", 1, "--qvm", real_modules.find(BASEQ3)
    rows = json.loads(cli(*words, "--json").out)["game_environments"]
    assert [(row["games"], row["depth"]) for row in rows] == [(3, 0), (2, 16)]
    assert all(0 < row["share_of_run"] < 2 for row in rows)
    assert "run_all" in cli(*words).out
