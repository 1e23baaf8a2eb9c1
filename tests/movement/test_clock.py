"""A player's clock has 32 bits. An episode runs on past its end, and anything else is refused there."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence

import verimove as vm
from tests.movement.modules.test_from_qvm import faller  # noqa: F401
from tests.support import real_modules, worlds
from tests.tasks.environments.test_gymnasium import SPEED, play, random_actions
from verimove.movement import idle, script, wander

END = 1 << 31
LAST_START = END - 1001  # the game adds 1,000 to a state's time
MAKERS = {
    "idle": lambda states: idle(states, 10),
    "script": lambda states: script("forward 10f", states),
    "wander": lambda states: wander(states, 10),
}


def timeless(states):
    states = states.copy()
    states["commandTime"] = 0
    return states.tobytes()


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_commands_are_right_up_to_the_last_frame_that_fits_and_refused_after_it(arena, model, make):
    early, late = model.spawn(arena, 2), model.spawn(arena, 2)
    late["commandTime"][1] = LAST_START - 72
    assert timeless(model.run(arena, late, make(late))) == timeless(model.run(arena, early, make(early)))
    for time in (LAST_START - 71, END - 1):
        late["commandTime"][1] = time
        with pytest.raises(vm.BadInput, match=f"player 1 is at {time:,} ms.*Lower its commandTime"):
            make(late)


@pytest.mark.parametrize("built_in", [True, False])
@pytest.mark.parametrize(("time", "msec"), [(LAST_START - 71, 8), (END - 20, 8), (END - 3000, 60_000)])
def test_a_run_of_ones_own_commands_past_the_end_is_refused(arena, model, faller, built_in, time, msec):  # noqa: F811
    model = model if built_in else faller()
    states = model.spawn(arena, 100)
    commands = idle(states, 10)
    states["commandTime"][70], commands["server_time"][70] = time, time + msec * np.arange(1, 11)
    for call, threads in (model.run, 1), (model.record, 2):
        with pytest.raises(vm.BadInput, match="clock of player 70"):
            call(arena, states, commands, threads)


def test_the_games_own_overflow_can_be_asked_for(arena, model):
    """A frame lasts a second from the last start on, and none is played after the times have wrapped."""
    states = model.spawn(arena, origin=(0, 0, 5000))
    commands = idle(states, 4)
    states["commandTime"], commands["server_time"] = END - 12, END - 12 + 8 * np.arange(1, 5)
    (frames,) = model.record(arena, states, commands, overflow=True)
    assert frames["velocity"][:, 2] == pytest.approx([-800] * 4, abs=8)
    assert model.run(arena, states, commands, overflow=True).tobytes() == frames[0].tobytes()


def test_a_command_from_the_past_still_does_nothing(arena, model):
    states = model.spawn(arena)
    commands = script("forward 3f", states)
    states["commandTime"] = LAST_START
    assert model.run(arena, states, commands).tobytes() == states.tobytes()


@pytest.mark.parametrize("before_the_end", [1000, 1_004_000])
@pytest.mark.parametrize(
    ("module", "physics"),
    [(None, None), ("URBAN_TERROR", None), ("BASEQ3", None), ("DEFRAG", "cpm"), ("OSP", "cpm")],
)
def test_an_endless_episode_runs_on_as_it_would_have_earlier(module, physics, before_the_end):
    model = module and vm.movement.from_qvm(real_modules.find(getattr(real_modules, module)), physics=physics)
    env, runs = gymnasium.make_vec(SPEED, 40, model=model, max_episode_steps=-1), []
    for time in ((END - before_the_end) % 1000 + 1000, END - before_the_end):
        env.reset(seed=0)
        state = env.get_state()
        state["player"]["commandTime"] = time
        if module == "URBAN_TERROR":
            state["player"]["stats"][::2, 9] |= 128  # a limp goes by the clock
        env.set_state(state)
        runs.append((play(env, random_actions(150, 40)), timeless(env.get_state()["player"])))
    assert data_equivalence(runs[0][0], runs[1][0], exact=True) and runs[0][1] == runs[1][1]
    assert env.get_state()["player"]["commandTime"].max() < END // 2


@pytest.mark.parametrize("time", [LAST_START - 1_000_000, LAST_START - 999_999, END - 1])
def test_a_single_endless_episode_runs_on_with_the_longest_steps(time):
    options = {"world": worlds.floor(), "start": (0, 0, 24), "frames": 1000, "msec": 1000}
    env, runs = gymnasium.make(SPEED, max_episode_steps=-1, **options).unwrapped, []
    for start in (0, time):
        env.reset(seed=0)
        state = env.get_state()
        state["player"]["commandTime"] = start
        env.set_state(state)
        runs.append(play(env, [(0.2, 0, 0, 0.2, 0, 0)] * 3))
    assert data_equivalence(*runs, exact=True) and runs[0][-1][1] > 0


def test_a_users_reward_outlasts_the_count_of_steps():
    env = gymnasium.make_vec(SPEED, 1, max_episode_steps=-1, reward=lambda before, actions, after: [7])
    env.reset(seed=0)
    state = env.get_state()
    state["steps"] = END - 2
    env.set_state(state)
    assert [step[1].item() for step in play(env, random_actions(3, 1))] == [7] * 3
