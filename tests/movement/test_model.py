"""`Model`: batches, threads, settings and spawning."""

import multiprocessing
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import verimove as vm
from tests.support import worlds
from verimove.movement import COMMAND, PLAYER_STATE, codes, runner


@pytest.fixture
def batch(arena, model):
    states = model.spawn(arena, 200)
    return states, vm.movement.wander(states, 120, 16)


def test_the_structures_have_the_games_layout():
    assert (PLAYER_STATE.itemsize, COMMAND.itemsize) == (468, 24)
    words = {"origin": 5, "groundEntityNum": 17, "viewheight": 41, "ammo": 94, "entityEventSequence": 116}
    assert {name: PLAYER_STATE.fields[name][1] // 4 for name in words} == words


def test_players_spawn_at_the_points_in_turn_and_face_their_way(arena, model):
    states = model.spawn(arena, 10)
    assert states["origin"][[0, 1, 8]].tolist() == [[0, 0, 41], [-864, 256, 41], [0, 0, 41]]
    assert model.run(arena, states, vm.movement.idle(states, 1))["viewangles"][1].tolist() == [0, 90, 0]


def test_a_map_with_no_spawn_point_needs_an_origin(model):
    empty = vm.maps.Builder().build("void")
    with pytest.raises(vm.BadInput, match="void: the map has no spawn point"):
        model.spawn(empty, 1)
    assert model.spawn(empty, 2, origin=(1, 2, 3))["origin"].tolist() == [[1, 2, 3]] * 2


def test_run_gives_the_last_recorded_frame_and_leaves_its_inputs_alone(arena, model, batch):
    before = [each.tobytes() for each in batch]
    assert model.run(arena, *batch).tobytes() == model.record(arena, *batch)[:, -1].tobytes()
    assert [each.tobytes() for each in batch] == before


@pytest.mark.parametrize("players", [5, 200])
@pytest.mark.parametrize("threads", [2, 3, 16])
def test_any_number_of_threads_gives_the_same_bits(arena, model, batch, players, threads):
    states, commands = batch[0][:players], batch[1][:players]
    expected = model.record(arena, states, commands, threads=1)
    assert model.record(arena, states, commands, threads=threads).tobytes() == expected.tobytes()


def test_the_split_into_calls_and_the_order_of_players_change_no_bit(arena, model, batch):
    states, commands = batch
    expected, rng = model.run(arena, states, commands), np.random.default_rng(0)
    for frame in range(commands.shape[1]):
        order = rng.permutation(len(states)) if frame % 7 == 0 else np.arange(len(states))
        states = model.run(arena, states[order], commands[order, frame : frame + 1])[np.argsort(order)]
    assert states.tobytes() == expected.tobytes()


def test_a_batch_past_the_sizes_of_one_call_gives_the_same_bits(arena, model, batch, monkeypatch):
    expected = model.record(arena, *batch, threads=1).tobytes()
    monkeypatch.setattr(runner, "_MAX_TRACE_CACHES", 10)
    monkeypatch.setattr(runner, "_FRAMES_PER_CALL", 1000)
    assert [model.record(arena, *batch, threads=threads).tobytes() for threads in (1, 3, 5)] == [expected] * 3


def test_a_pickle_of_a_model_holds_no_address_from_its_runs(arena, batch):
    model = vm.movement.Quake3(friction=5)
    before = pickle.dumps(model)
    model.run(arena, *batch)
    assert pickle.dumps(model) == before


def test_callers_on_many_threads_can_share_a_world(arena, model, batch):
    with ThreadPoolExecutor(4) as pool:
        results = set(pool.map(lambda _: model.run(arena, *batch).tobytes(), range(8)))
    assert results == {model.run(arena, *batch, threads=1).tobytes()}


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_worker_can_use_threads_too(arena, model, batch):
    expected = model.run(arena, *batch, 2)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(model.run, (arena, *batch, 2)).get(60).tobytes() == expected.tobytes()


def test_views_and_broadcasts_are_read_in_place(arena, model, batch):
    states, commands = batch[0][::-2], np.broadcast_to(batch[1][0, ::2], (100, 60))
    assert (
        model.run(arena, states, commands).tobytes()
        == model.run(arena, states.copy(), commands.copy()).tobytes()
    )


def test_a_setting_may_differ_for_each_player(arena, model, batch):
    states, commands = batch[0][:6], batch[1][:6]
    varied = {
        "pmove_fixed": np.array([0, 1] * 3),
        "pmove_msec": np.arange(12)[1::2],
        "tracemask": [1, 1, 1, 0, 1, 1],
    }
    together = model.run(arena, states, commands, **varied)
    for player in range(6):
        own = {name: values[player] for name, values in varied.items()}
        assert (
            model.run(arena, states[[player]], commands[[player]], **own).tobytes()
            == together[player].tobytes()
        )
    assert together["origin"][3, 2] < -1000


def test_no_players_or_no_frames_is_no_error(arena, model, batch):
    states, commands = batch
    assert model.run(arena, states, commands[:, :0]).tobytes() == states.tobytes()
    assert model.record(arena, states[:0], commands[:0]).shape == (0, 120)


def test_a_million_players_need_little_beyond_their_result(arena, model):
    one = model.spawn(arena, 1)
    states, commands = np.broadcast_to(one, 10**6), np.broadcast_to(vm.movement.idle(one, 1), (10**6, 1))
    model.run(arena, one, commands[:1])
    tracemalloc.start()
    result = model.run(arena, states, commands)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.nbytes <= peak < result.nbytes + 10**6


def test_a_player_runs_up_the_stairs_at_320(arena, model):
    frames = worlds.play(arena, model, worlds.standing(arena, model, 2)[1:], "forward 2s")
    assert frames["origin"][-1, 2] == pytest.approx(128 + 24.125, abs=0.2)
    assert frames["velocity"][-1].tolist() == [0, 320, 0]
    assert codes.EV_STEP_16 in frames["events"]


def test_a_swimmer_jumps_out_at_the_edge_of_the_pool(arena, model):
    states = model.spawn(arena, origin=(-700, -800, -20), angles=(0, 270, 0))
    frames, details = model.record(
        arena, states, vm.movement.script("forward jump 1.5s", states), details=True
    )
    assert details["waterlevel"][0, [0, -1]].tolist() == [2, 0]
    assert details["maxs"][0, 0].tolist() == [15, 15, 32]
    assert (frames["pm_flags"] & codes.PMF_TIME_WATERJUMP).any()
    assert frames["origin"][0, -1, 1] < -896


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda s, c: (s.view(np.int32), c, {}), TypeError, "PLAYER_STATE"),
        (lambda s, c: (s, c.tolist(), {}), TypeError, "COMMAND"),
        (lambda s, c: (s.astype(PLAYER_STATE.newbyteorder()), c, {}), TypeError, "PLAYER_STATE"),
        (lambda s, c: (s, c[0], {}), ValueError, "shape"),
        (lambda s, c: (s[:3], c, {}), ValueError, "3 states"),
        (lambda s, c: (s, c, {"tracemask": [1, 2]}), ValueError, "one a player"),
        (lambda s, c: (s, c, {"pmove_msec": 8.5}), TypeError, "integers"),
        (lambda s, c: (s, c, {"physics": 1}), TypeError, "it has no physics"),
        (lambda s, c: (s, c, {"threads": 0}), ValueError, "at least 1"),
        (lambda s, c: (s, c, {"pmove_fixed": 1, "pmove_msec": 0}), ValueError, "pmove_msec at least 1"),
    ],
)
def test_wrong_arguments_raise(arena, model, batch, call, error, words):
    states, commands, keywords = call(*batch)
    with pytest.raises(error, match=words):
        model.run(arena, states, commands, **keywords)


def test_a_weapon_that_the_game_lacks_is_refused(arena, model, batch):
    batch[0]["weapon"][77] = 1 << 20
    with pytest.raises(vm.BadInput, match=r"player 77 .*weapon \(1048576\)"):
        model.run(arena, *batch)


@pytest.mark.parametrize(
    "wrong", [{"snap": "up"}, {"friction": float("nan")}, {"jump_speed": "high"}, {"overclip": 1e300}]
)
def test_wrong_constants_raise(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        vm.movement.Quake3(**wrong)


@settings(max_examples=20)
@given(st.integers(0, 10**6))
def test_states_and_commands_of_any_bits_are_played_to_their_end(seed):
    rng = np.random.default_rng(seed)
    states = np.frombuffer(bytearray(rng.bytes(468 * 50)), PLAYER_STATE)
    commands = np.frombuffer(rng.bytes(24 * 50 * 4), COMMAND).reshape(50, 4)
    states["weapon"], states["stats"][:, 1], states["pm_type"] = 2, 0, rng.integers(0, 4, 50)
    states["origin"][::2] = rng.choice([0, 30, np.nan, np.inf, -3e38], (25, 3))
    final = vm.movement.Quake3().run(vm.maps.arena(), states, commands)
    assert (final["commandTime"] == np.maximum(states["commandTime"], commands["server_time"].max(1))).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("angle", [3e38, np.inf, np.nan])
def test_a_player_whose_view_is_no_direction_idles_facing_along_x(angle, arena, model):
    states = model.spawn(arena, 1)
    states["viewangles"][0, 1], states["delta_angles"] = angle, 0
    assert not vm.movement.idle(states, 2)["angles"].any()
