"""`idle`, `script` and `wander` keep the pitch with no `model`, whichever game a state is from."""

import copy
import pickle

import numpy as np
import pytest

import verimove as vm
from tests.conftest import FULL_SET
from tests.movement.modules.test_from_qvm import urban_terror
from tests.support import SAMPLES, real_modules, worlds
from verimove.movement import PLAYER_STATE, idle, script, wander

MAKERS = pytest.mark.parametrize(
    "make",
    [
        lambda states, **model: idle(states, 40, **model),
        lambda states, **model: script("forward 0.1s; crouch turn 50 0.3s", states, **model),
        lambda states, **model: wander(states, 60, **model),
    ],
    ids=["idle", "script", "wander"],
)
RECORDINGS = [
    path
    for folder in (SAMPLES, FULL_SET, FULL_SET.with_name("urt"), FULL_SET.with_name("game"))
    for path in sorted(folder.glob("*.npz"))
    if "ps" in np.load(path)
]


def saved_and_loaded(states, folder):
    np.save(folder / "states.npy", states)
    return np.load(folder / "states.npy")


@MAKERS
def test_urban_terrors_view_stays_as_it_is_however_its_states_are_passed_on(arena, make, tmp_path):
    model, pitches = urban_terror(), [0, -45, 22.5, 0, 67.5, 0, 0, 0]
    states = model.spawn(arena, 8, angles=[(pitch, 30, 0) for pitch in pitches])
    for passed in (
        lambda states: states[:],
        copy.deepcopy,
        lambda states: np.concatenate([states[:3], states[3:]]),
        lambda states: pickle.loads(pickle.dumps(states)),
        lambda states: np.frombuffer(states.tobytes(), PLAYER_STATE),
        lambda states: saved_and_loaded(states, tmp_path),
    ):
        commands = make(passed(states))
        assert commands.tobytes() == make(states, model=model).tobytes()
        states = model.run(arena, states, commands)
        assert states["viewangles"][:, 0].tolist() == pitches


@MAKERS
def test_urban_terrors_view_stays_as_it_is_in_a_whole_game(arena, make):
    game = vm.game.Game(real_modules.find(real_modules.URBAN_TERROR), arena, stand_in=True)
    game.connect()
    for command in ("setviewpos 0 0 50 0", "team spectator", "team free"):
        game.command(0, command)
        game.wait(6000 * command.startswith("team"))
        pitch = game.players["viewangles"][0, 0]
        assert [game.run(make(game.players))["viewangles"][0, 0] for _ in range(3)] == [pitch] * 3


def test_looking_up_and_down_in_urban_terror_counts_from_the_view_and_stops_at_its_limit(arena):
    states, seen = urban_terror().spawn(arena), []
    for text in ("look up 45", "look down 720", "wait", "look up 720", "look down 45"):
        states = urban_terror().run(arena, states, script(text, states))
        seen.append(states["viewangles"][0, 0])
    assert seen == pytest.approx([-45, 87.89, 87.89, -87.89, -42.89], abs=0.01)


@pytest.mark.parametrize(
    ("field", "place", "value"),
    [
        ("speed", ..., 220),
        ("speed", ..., 320),
        ("viewheight", ..., 38),
        ("stats", 0, 0),
        ("stats", 0, 30_000),
        ("stats", 6, 50),
        ("persistant", 9, 8),
        ("ammo", ..., 0),
        ("weapon", ..., 1),
        ("commandTime", ..., 5000),
    ],
)
@pytest.mark.parametrize("frames", [0, 3])
def test_an_edited_state_is_still_its_own_games_even_in_a_mixed_array(model, field, place, value, frames):
    world, models, states = worlds.floor(), (model, urban_terror()), []
    for each in models:
        born = each.spawn(world, origin=(0, 0, 30))
        states.append(each.run(world, born, idle(born, frames, model=each)))
        states[-1][field][0, place] = value
    expected = [idle(own, 2, model=each) for own, each in zip(states, models, strict=True)]
    assert idle(np.concatenate(states), 2).tobytes() == np.concatenate(expected).tobytes()


@pytest.mark.parametrize("path", RECORDINGS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_every_recorded_state_of_a_living_player_gets_its_own_games_pitch(path):
    states = np.ascontiguousarray(np.load(path)["ps"]).view(PLAYER_STATE).ravel()
    is_urban_terror = "urt_" in path.name
    states = states[states["stats"][:, 6] > 0] if is_urban_terror else states
    if path.stem == "module_urt_armed":  # some were made with a corpse's view height and yet with health
        states = states[states["viewheight"] != -16]
    states["commandTime"] = 0  # some are at the end of the clock
    offsets = idle(states, 1, model=vm.movement.Quake3())["angles"] - idle(states, 1)["angles"]
    assert np.unique(offsets % 65536, axis=0).tolist() == [[[2000 * is_urban_terror, 0, 0]]]


def test_typed_inputs_in_urban_terrors_game_begin_with_a_level_view(cli):
    module = "--qvm", real_modules.find(real_modules.URBAN_TERROR)
    assert cli("move", "wait; look down 22.5", "--game", "--stand-in", *module, "--out", "a.npz").status == 0
    assert np.load("a.npz")["ps"][-2:, 0].view(PLAYER_STATE)["viewangles"][:, 0, 0].tolist() == [0, 22.5]
