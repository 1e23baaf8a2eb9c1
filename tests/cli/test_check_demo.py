"""`verimove check DEMO`."""

import json
import sys
from pathlib import Path

import pytest

import verimove as vm
from tests.support import ROOT, real_demos, real_maps, real_modules
from tests.support.made_runs import demo_bytes, doctored, honest
from tests.support.worlds import floor


@pytest.fixture
def run(cli, arena):
    Path("run.dm_68").write_bytes(demo_bytes(arena, honest(arena, 0, 200), 2))
    return "run.dm_68"


def test_an_honest_demo_is_exit_0_with_the_counts_in_its_json(cli, run):
    done = cli("check", run, "--json")
    report = json.loads(done.out)
    assert (done.status, report["gaps"], report["explained"], report["finish_msec"]) == (0, 100, 100, None)
    assert "obeys the rules" in cli("check", run).out


def test_a_cheat_is_exit_1_with_its_evidence(cli, arena):
    Path("fast.DM_68").write_bytes(demo_bytes(arena, doctored("speed", arena, 0)))
    done = cli("check", "fast.DM_68")
    assert done.status == 1 and "A speed of 321 explains" in done.out and "no input gives" in done.out


def test_the_recovered_inputs_are_an_ordinary_recording(cli, run):
    assert cli("check", run, "--out", "inputs.npz").status == 0
    assert cli("check", "inputs.npz").status == 0
    assert cli("move", "inputs.npz").status == 0
    assert cli("view", "inputs.npz", "--out", "inputs.png").status == 0
    port = cli(
        "verify", "port", "--cases", "inputs.npz", "--", sys.executable, ROOT / "examples/port/draft.py"
    )
    assert port.status in (0, 1) and "inputs.npz" in port.out


@pytest.mark.parametrize(("first", "is_confirmed"), [(0, True), (800, False)])
def test_a_finish_time_is_not_confirmed_if_the_demo_lacks_its_start(cli, first, is_confirmed):
    demo = vm.demos.load(real_demos.find("7a32d485e2"))
    real_maps.find("3c6a36f11dac9494dbb0d54cabf00c735c082c32274a66c4fc8174354e99f908", "st1").save("st1.bsp")
    writer = vm.demos.Writer()
    writer.game_state(demo.config_strings(), client_number=demo.client_number)
    for at in range(first, len(demo)):
        writer.snapshot(demo.server_times[at], demo.states[at : at + 1])
    writer.save("part.dm_68")
    done = cli("check", "part.dm_68", "--map", "st1.bsp", "--qvm", real_modules.find(real_modules.DEFRAG))
    assert done.status == 0 and "Finish: 7.360 s" in done.out
    assert ("does not confirm" not in done.out) == is_confirmed


def test_a_changed_model_is_what_the_demo_is_held_to(cli, run):
    done = cli("check", run, "--set", "accelerate=9", "--effort", "0.05", "--json")
    assert json.loads(done.out)["explained"] < 95


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--out", "inputs.txt"], "a recording's name ends in"),
        (["--out-game", "game.npz"], "--qvm"),
        (["--effort", "-1"], "effort"),
        (["--map", "floor.bsp"], "does not have it"),
    ],
)
def test_a_wrong_option_is_exit_2_with_its_cause(cli, run, options, cause):
    floor().save("floor.bsp")
    done = cli("check", run, *options)
    assert done.status == 2 and cause in done.err


def test_a_damaged_demo_is_exit_2_with_the_offset(cli, run):
    data = Path(run).read_bytes()
    Path(run).write_bytes(data[:4] + b"\xff\xff\xff\x7f" + data[8:])
    done = cli("check", run)
    assert done.status == 2 and "run.dm_68" in done.err and "offset" in done.err


def test_a_demo_s_options_are_refused_for_a_recording(cli):
    cli("move", "forward 0.1s", "--out", "walk.npz")
    done = cli("check", "walk.npz", "--out", "other.npz")
    assert done.status == 2 and "go with a demo" in done.err
