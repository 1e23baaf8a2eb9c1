"""Giving a client a player's state."""

import copy
import pickle

import numpy as np
import pytest

import verimove as vm
from tests.support import real_modules, toy_game
from verimove.game.player_states import health_fields

FOR_EVER = 2**31 - 1
PW_QUAD, PW_HASTE, PW_REDFLAG = 1, 3, 7
HEALTH_STATS = {
    real_modules.BASEQ3: 0,
    real_modules.OSP: 0,
    real_modules.DEFRAG: 0,
    real_modules.URBAN_TERROR: 6,
}
every_module = pytest.mark.parametrize("module", HEALTH_STATS)


def toy(**keywords):
    game = vm.game.Game(toy_game.build(), vm.maps.arena(), **keywords)
    game.connect()
    game.connect()
    return game


def real(module, **keywords):
    game = vm.game.Game(real_modules.find(module), vm.maps.arena(), stand_in=True, **keywords)
    vm.movement.GameClient(game, {}, 8, print).enter([])
    return game


def in_flight(state):
    state = state.copy()
    state["origin"] = 10.3, -20.7, 150.1
    state["velocity"] = 400, -100, 200
    state["groundEntityNum"] = 1023
    state["delta_angles"] = 0, 1234, 0
    state["viewangles"] = 0, 90, 0
    return state


def test_every_byte_arrives_but_the_clients_number():
    game = toy()
    state = np.frombuffer(bytearray(np.random.default_rng(1).bytes(468)), vm.movement.PLAYER_STATE)
    other = game.players[0]
    game.set_state(1, state[0], shift=False)
    state["clientNum"] = 1
    assert game.players[1].tobytes() == state.tobytes()
    assert game.players[0] == other
    assert game.time == 400


def test_a_shift_moves_the_times_that_are_set():
    game = toy()
    state = game.players[:1]
    state["commandTime"] = 90_000
    state["externalEventTime"] = 89_900
    state["powerups"][0, [PW_QUAD, PW_HASTE, PW_REDFLAG]] = 95_000, 50_000, FOR_EVER
    given = state.copy()
    game.set_state(0, state)
    got = game.players[0]
    assert (got["commandTime"], got["externalEventTime"]) == (400, 300)
    assert got["powerups"].tolist() == [0, 5400, 0, 0, 0, 0, 0, FOR_EVER] + [0] * 8
    assert state == given


def test_a_batch_gives_states_between_thinks():
    game = toy()
    states = np.repeat(in_flight(game.players[:1]), 3)
    states["origin"][:, 0] = 1, 2, 3
    states["commandTime"] = 400, 408, 416
    calls = np.zeros(6, vm.game.CALL)
    calls[::2], texts = vm.game.state_calls(0, states)
    calls["number"][1::2] = vm.game.GAME_CLIENT_THINK
    calls["command"][1::2] = vm.movement.idle(states, 1)[:, 0]
    _, got = game.call_all(calls, dict(zip((0, 2, 4), texts, strict=True)), after=range(1, 7), clients=1)
    assert got[::2].tobytes() == states.tobytes()
    assert got["origin"][1::2, 0, 0].tolist() == [1, 2, 3]
    assert (got["origin"][1::2, 0, 2] > 151).all()


def test_bad_states_are_refused_and_change_nothing():
    game = toy()
    before = game.snapshot()
    for state in (game.players, game.players[:0], None, np.zeros(117, np.int32)):
        with pytest.raises(TypeError, match="one state"):
            game.set_state(0, state)
    with pytest.raises(vm.BadInput, match="not connected"):
        game.set_state(2, game.players[0])
    calls, (text,) = vm.game.state_calls(0, game.players[:1])
    for texts in ({}, {0: text[:-2]}, {0: text + "00"}, {0: "x" + text[1:]}):
        with pytest.raises(vm.BadInput, match="468 bytes"):
            game.call_all(calls, texts)
    calls["arguments"][0, 0] = 64
    with pytest.raises(vm.BadInput, match="no call -3"):
        game.call_all(calls, {0: text})
    assert game.snapshot() == before


@pytest.mark.parametrize("engine", ["jit", "interpreter"])
def test_snapshots_and_copies_hold_a_given_state(engine, tmp_path):
    game = toy(engine=engine)
    before = game.snapshot()
    players = game.players
    game.set_state(1, in_flight(players[1:]))
    given = game.players
    game.snapshot().save(tmp_path / "after.npz")
    for other in (game.fork(), copy.copy(game), pickle.loads(pickle.dumps(game))):
        assert other.players.tobytes() == given.tobytes()
    game.restore(before)
    assert game.players.tobytes() == players.tobytes() != given.tobytes()
    game.restore(vm.game.Snapshot.load(tmp_path / "after.npz"))
    assert game.players.tobytes() == given.tobytes()


def test_only_a_recording_with_a_given_state_has_version_2(tmp_path):
    game = toy(record=True)
    path = tmp_path / "game.npz"
    for version in (1, 2):
        game.wait(100)
        vm.verify.save_game(path, game)
        assert np.load(path)["format_version"] == version
        assert vm.verify.check(path, game.world, module=game.module).mismatches == 0
        game.set_state(1, in_flight(game.players[1:]))
    arrays = dict(np.load(path))
    texts = arrays["texts"].tolist()
    height = np.float32(150.1).tobytes().hex(), np.float32(150).tobytes().hex()
    np.savez(path, **arrays | {"texts": [text.replace(*height) for text in texts]})
    assert vm.verify.check(path, game.world, module=game.module).mismatches > 0


def test_a_module_with_no_health_has_no_fields():
    assert health_fields(toy_game.build()) == (0, 0)


@every_module
def test_a_real_module_goes_on_from_the_state(module, tmp_path):
    game = real(module, record=True)
    before = game.snapshot()
    entity = game.entities[0]
    state = in_flight(game.players)
    state["stats"][0, HEALTH_STATS[module]] = 37
    game.set_state(0, state)
    moved = game.entities[0]
    assert (moved["currentOrigin"] == state["origin"]).all()
    assert (moved["absmin"] == moved["currentOrigin"] + moved["mins"] - 1).all()
    game.wait(200)
    got = game.players[0]
    assert got["stats"][HEALTH_STATS[module]] == 37
    assert got["origin"][:2] == pytest.approx((90.3, -40.7), abs=0.01)
    assert got["viewangles"].tolist() == [0, 90, 0]
    vm.verify.save_game(tmp_path / "game.npz", game)
    assert vm.verify.check(tmp_path / "game.npz", game.world, module=game.module).mismatches == 0
    game.restore(before)
    assert game.entities[0] == entity
    game.wait(200)
    assert game.players["stats"][0, HEALTH_STATS[module]] >= 100


@every_module
def test_a_clients_own_state_changes_nothing(module):
    game = real(module)
    other = game.fork()
    commands = vm.movement.wander(game.players, 300, seed=2)
    for step in range(commands.shape[1]):
        other.set_state(0, other.run(commands[:, step : step + 1]), shift=False)
    game.run(commands)
    assert (game.memory == other.memory).all()


def test_a_shift_leaves_urban_terrors_weapons_alone():
    game = real(real_modules.URBAN_TERROR)
    state = game.players
    assert state["powerups"].any()
    state["commandTime"] += 5000
    game.set_state(0, state)
    assert (game.players["powerups"] == state["powerups"]).all()


def test_a_powerup_lasts_as_long_as_it_had_left():
    game = real(real_modules.BASEQ3)
    state = game.players
    state["commandTime"] = 500_000
    state["powerups"][0, PW_HASTE] = 501_000
    game.set_state(0, state)
    game.wait(950)
    assert game.players["speed"] > 400
    game.wait(200)
    assert game.players["speed"] == 320
