"""A run with triggers, through each command that reads a recording."""

import json

import numpy as np
import pytest

import verimove as vm
from tests.support.trigger_maps import playground
from verimove.movement import codes

MODEL = vm.movement.Quake3(triggers=True)
# From where each run starts in the playground, and its inputs.
RUNS = {
    "pad": ((-1000, 0, 24.125), "forward turn 5 1s"),
    "teleporter": ((-720, 0, 24.125), "forward turn 20 1.5s"),
    "tilted teleporter": ((180, 0, 24.125), "forward turn 20 1.5s"),
    "push that waits": ((800, -300, 24.125), "forward 0.3s; wait 1.2s"),
    "death": ((-480, 0, 24.125), "forward 1s"),
}


def saved(path, name, model=MODEL):
    origin, inputs = RUNS[name]
    start = model.spawn(playground(), origin=origin)
    vm.verify.save(path, model, playground(), start, vm.movement.script(inputs, start))
    return path


@pytest.mark.parametrize("suffix", [".npz", ".csv", ".jsonl"])
def test_a_recording_says_that_triggers_were_on_and_replays_with_them(tmp_path, suffix):
    path = saved(tmp_path / f"run{suffix}", "teleporter")
    assert vm.verify.load(path).model == MODEL
    assert vm.verify.check(path, playground()).mismatches == 0
    assert vm.verify.check(path, playground(), model=vm.movement.Quake3()).mismatches > 0


def test_a_recording_without_triggers_has_no_keyword_that_earlier_releases_lack(tmp_path):
    path = saved(tmp_path / "run.npz", "pad", vm.movement.Quake3())
    assert "triggers" not in json.loads(str(np.load(path)["model"]))


@pytest.mark.parametrize("snapshot_msec", [1, 32])
@pytest.mark.parametrize("name", RUNS)
def test_its_demo_is_explained_in_full(tmp_path, name, snapshot_msec):
    path = saved(tmp_path / "run.npz", name)
    plain = vm.verify.load(saved(tmp_path / "plain.npz", name, vm.movement.Quake3())).sets["long"].results
    assert (vm.verify.load(path).sets["long"].results["origin"] != plain["origin"]).any()
    vm.verify.to_demo(path, playground(), snapshot_msec=snapshot_msec).save(tmp_path / "run.dm_68")
    playground().save(tmp_path / "playground.bsp")
    report = vm.verify.check_demo(tmp_path / "run.dm_68", tmp_path / "playground.bsp")
    assert report.passed
    assert report.explained == report.gaps > 0


def test_its_script_is_exact(tmp_path):
    assert not vm.verify.to_script(saved(tmp_path / "run.npz", "pad")).inexact


def test_the_commands_turn_triggers_on_and_replay_them(cli):
    playground().save("playground.bsp")
    where = "--map", "playground.bsp"
    start = "forward 1s", "--origin=-480,0,24.125", *where
    assert cli("move", *start, "--set", "triggers=1", "--out", "run.npz").status == 0
    assert cli("move", "run.npz", *where, "--out", "again.csv").status == 0
    assert vm.verify.load("again.csv").sets["long"].results["pm_type"][0, -1] == codes.PM_DEAD
    assert cli("check", "again.csv", *where).status == 0
    assert cli("check", "again.csv", *where, "--set", "triggers=0").status == 1
    assert cli("view", "run.npz", *where, "--out", "run.html").status == 0
    assert cli("move", *start, "--set", "triggers=2").status == 2
