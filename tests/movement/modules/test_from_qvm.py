"""`from_qvm`, on a small module that the tests assemble and on Urban Terror's own."""

import functools
import json
import pickle
import zipfile

import numpy as np
import pytest

import verimove as vm
from tests.conftest import FULL_SET
from tests.support import SAMPLES, real_maps, real_modules
from verimove.io import cache
from verimove.movement import from_qvm
from verimove.qvm.jit import native
from verimove.qvm.machine import FaultKind

ENGINES = pytest.mark.parametrize("engine", ["jit", "interpreter"])
RECORDINGS = [*SAMPLES.glob("urt_*.npz"), *sorted((FULL_SET.parent / "urt").glob("*.npz"))]

PROFILE = """
version = 1
title = "Faller"
entry = 0
frame_pointer = 64
frame = { size = 64, state = 0, command = 4, trace = 32, contents = 36, watertype = 40 }
settings = { tracemask = { offset = 28, default = 1 } }
cvars = { g_Drop = { address = 128, default = 10 } }
spawn = { 48 = 800 }
"""

# Each frame it moves the player's box down by g_drop, and reports what is at its origin.
# With a weapon in the command, it first runs the `trouble`.
FALLER = """
ENTER 128
CONST 64; LOCAL 136; LOAD4; STORE4
LOCAL 40; CONST 64; LOAD4; LOAD4; STORE4
LOCAL 40; LOAD4; CONST 64; LOAD4; CONST 4; ADD; LOAD4; STORE4
CONST 64; LOAD4; CONST 24; ADD; LOAD1; CONST 0; EQ fall
{trouble}
fall:
LOCAL 44; LOCAL 40; LOAD4; CONST 20; ADD; BLOCK_COPY 12
LOCAL 52; LOCAL 52; LOAD4; CONST 136; LOAD4; SUBF; STORE4
LOCAL 56; ARG 8; LOCAL 40; LOAD4; CONST 20; ADD; ARG 12; CONST 4; ARG 16; CONST 16; ARG 20; LOCAL 44; ARG 24
CONST 0; ARG 28; CONST 64; LOAD4; CONST 28; ADD; LOAD4; ARG 32
CONST 64; LOAD4; CONST 32; ADD; LOAD4; CALL; POP
LOCAL 40; LOAD4; CONST 20; ADD; LOCAL 68; BLOCK_COPY 12
CONST 64; LOAD4; CONST 40; ADD; LOCAL 68; ARG 8; CONST 64; LOAD4; CONST 36; ADD; LOAD4; CALL; STORE4
PUSH; LEAVE 128
.data 0, -15.0, -15.0, -24.0, 15.0, 15.0, 32.0
.bss 66000
"""


@pytest.fixture
def faller(tmp_path):
    def make(trouble="", **keywords):
        (tmp_path / "faller.toml").write_text(PROFILE)
        (tmp_path / "faller.qvm").write_bytes(
            vm.qvm.assemble(FALLER.format(trouble=trouble).replace(";", "\n"))
        )
        return from_qvm(tmp_path / "faller.qvm", profile=tmp_path / "faller.toml", **keywords)

    return make


@functools.cache
def urban_terror(engine="jit"):
    return from_qvm(real_modules.find(real_modules.URBAN_TERROR), engine=engine)


@ENGINES
def test_a_module_traces_the_world_with_its_cvars_and_settings(faller, arena, engine):
    model = faller(engine=engine, cvars={"G_DROP": "32"})
    states = model.spawn(arena, 3, origin=[(0, 0, 100), (-700, -700, 20), (0, 0, 100)])
    frames, details = model.record(
        arena, states, vm.movement.idle(states, 4), details=True, tracemask=[1, 1, 0]
    )
    assert frames["origin"][..., 2].tolist() == [
        [68, 36, 24.125, 24.125],
        [-12, -44, -76, -103.875],
        [68, 36, 4, -28],
    ]
    assert details["watertype"][:, -1].tolist() == [0, vm.maps.CONTENTS_WATER, vm.maps.CONTENTS_SOLID]
    assert (frames["commandTime"][0].tolist(), states["gravity"][0]) == ([8, 16, 24, 32], 800)


def test_threads_and_pickled_copies_give_the_same_bits(faller, arena):
    model = faller()
    states = model.spawn(
        arena, 500, origin=np.random.default_rng(0).uniform((-900, -900, 200), (900, 900, 500), (500, 3))
    )
    commands = vm.movement.idle(states, 60)
    expected = model.run(arena, states, commands, threads=1)
    assert (
        pickle.loads(pickle.dumps(model)).run(arena, states, commands, threads=3).tobytes()
        == expected.tobytes()
    )
    assert len(set(expected["origin"][:, 2])) > 10


@ENGINES
@pytest.mark.parametrize(
    ("trouble", "kind"),
    [
        ("again:; CONST 0; ARG 8; CONST -26; CALL; POP; CONST again; JUMP", FaultKind.STEP_BUDGET),
        ("LOCAL 136; LOAD4; ARG 8; CONST 0; CALL; POP", FaultKind.STACK_OVERFLOW),
        ("LOCAL 40; LOAD4; JUMP", FaultKind.WILD_JUMP),
        ("CONST -77; CALL; POP", FaultKind.UNKNOWN_SYSTEM_CALL),
    ],
)
def test_after_a_fault_the_model_can_be_used_again(faller, arena, engine, trouble, kind):
    model = faller(trouble, engine=engine)
    states = model.spawn(arena, 2)
    commands = vm.movement.idle(states, 3)
    before = model.run(arena, states, commands)
    with pytest.raises(vm.qvm.Fault, match=r"faller\.qvm: instruction \d+") as caught:
        model.run(arena, states, vm.movement.script("wait; weapon 1", states))
    assert caught.value.kind is kind
    assert model.run(arena, states, commands).tobytes() == before.tobytes()


@ENGINES
def test_a_module_that_moves_its_frame_pointer_is_refused(faller, arena, engine):
    model = faller("CONST 64; CONST 5; STORE4; PUSH; LEAVE 128", engine=engine)
    states = model.spawn(arena)
    with pytest.raises(vm.BadInput, match="changed a pointer"):
        model.run(arena, states, vm.movement.script("weapon 1", states))


def test_an_unknown_module_cvar_or_setting_is_named(faller, arena, tmp_path):
    model = faller()
    with pytest.raises(vm.BadInput, match=r"faller\.qvm: cannot find its movement"):
        from_qvm(tmp_path / "faller.qvm")
    with pytest.raises(vm.BadInput, match="no cvar g_speed, only: g_Drop"):
        faller(cvars={"g_speed": 1})
    with pytest.raises(vm.BadInput, match="must be a number"):
        faller(cvars={"g_drop": "far"})
    with pytest.raises(TypeError, match="it has no physics"):
        model.run(arena, model.spawn(arena), vm.movement.idle(model.spawn(arena), 1), physics=1)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("entry = 0", "entry = 3", "starts no function"),
        ("trace = 32", "trace = 62", "runs past"),
        ("address = 128", "address = 1_000_000", "outside the module"),
        ("frame_pointer = 64", "frame_pointer = 1_000_000", "outside the module"),
        ("48 = 800", "468 = 800", "not a profile"),
        ("title", "titel", "unknown field"),
        ("version = 1", "version = ", "not a profile"),
    ],
)
def test_a_wrong_profile_is_refused(faller, tmp_path, old, new, words):
    faller()
    (tmp_path / "faller.toml").write_text(PROFILE.replace(old, new))
    with pytest.raises(vm.BadInput, match=words):
        from_qvm(tmp_path / "faller.qvm", profile=tmp_path / "faller.toml")


def test_move_saves_a_modules_walk_and_check_replays_it_with_its_cvars(faller, cli):
    faller()
    module = "--qvm", "faller.qvm", "--profile", "faller.toml"
    moved = cli(
        "move", "wait 2f", "--origin", "0,0,100", *module, "--cvar", "g_drop=7", "--out", "a.npz", "--json"
    )
    assert json.loads(moved.out)["runs"][0]["origin"] == [[0, 0, 93], [0, 0, 86]]
    assert cli("check", "a.npz", *module, "--engine", "interpreter").status == 0
    assert cli("check", "a.npz", *module, "--cvar", "g_drop=8").status == 1
    refused = cli("check", "a.npz")
    assert (refused.status, "recorded with a game module" in refused.err) == (2, True)


def test_a_damaged_cache_or_an_optimiser_that_runs_out_of_time_changes_no_result(
    faller, arena, tmp_path, monkeypatch, capsys
):
    def fall():
        model = faller()
        states = model.spawn(arena, origin=(0, 0, 100))
        return model.run(arena, states, vm.movement.idle(states, 3))["origin"].tolist()

    monkeypatch.setattr(cache, "folder", lambda: tmp_path)
    monkeypatch.setattr(native, "_HARMLESS_TEXT", 0)
    assert fall() == [[0, 0, 70]]
    (kept,) = (tmp_path / "modules").iterdir()
    monkeypatch.setattr(native, "OPTIMISING_SECONDS", 0)
    assert fall() == [[0, 0, 70]]
    assert "optimising" not in capsys.readouterr().err
    kept.write_bytes(kept.read_bytes()[:-100])
    assert fall() == [[0, 0, 70]]
    assert "optimising did not finish" in capsys.readouterr().err


@ENGINES
@pytest.mark.parametrize("path", RECORDINGS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_urban_terrors_recordings_are_reproduced(path, engine):
    recorded = vm.verify.load(path)
    report = vm.verify.check(
        recorded, real_maps.find(recorded.sha256, recorded.map), model=urban_terror(engine)
    )
    assert report == vm.verify.Report(recorded.sets["long"].commands.size, 0, None)


def test_urban_terror_gives_the_same_bits_in_any_order_and_split(arena):
    model, rng = urban_terror(), np.random.default_rng(0)
    states = model.spawn(arena, 64)
    commands = vm.movement.wander(states, 200, 16, model=model)
    commands["buttons"], commands["weapon"] = (
        rng.integers(0, 1 << 16, commands.shape) & ~2,
        rng.integers(0, 4, commands.shape),
    )
    expected = urban_terror("interpreter").run(arena, states, commands, threads=1)
    for frame in range(200):
        order = rng.permutation(64)
        states = model.run(arena, states[order], commands[order, frame : frame + 1])[np.argsort(order)]
    assert states.tobytes() == expected.tobytes()


def test_urban_terror_loads_from_a_pk3_and_typed_inputs_keep_its_view_level(arena, tmp_path):
    with zipfile.ZipFile(tmp_path / "zpak.pk3", "w") as archive:
        archive.writestr("vm/qagame.qvm", real_modules.find(real_modules.URBAN_TERROR).read_bytes())
    model = from_qvm(tmp_path / "zpak.pk3")
    states = model.spawn(arena)
    for _ in range(3):
        states = model.run(arena, states, vm.movement.script("forward 0.3s", states, model=model))
    assert states["viewangles"].tolist() == [[0, 0, 0]]
    assert states["velocity"].tolist() == [[220, 0, 0]]
