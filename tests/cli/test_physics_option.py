"""--physics and `physics=`: promode in a whole game, and Urban Terror's sub-steps."""

import json

import numpy as np
import pytest

import verimove as vm
from tests.support import real_modules

STEERING = "wait 0.3s; forward 0.5s; forward jump; right turn right 40 0.3s"
LAST_STEP = 9  # in Urban Terror's `persistant`, in ms


def urban_terror():
    return real_modules.find(real_modules.URBAN_TERROR)


@pytest.mark.parametrize(("module", "switch"), [("DEFRAG", "df_promode"), ("OSP", "server_promode")])
def test_in_a_game_it_sets_the_modules_own_cvar(cli, module, switch):
    files = "--game", "--qvm", real_modules.find(getattr(real_modules, module)), "--json"
    plain, promode = (cli("move", STEERING, *files, "--cvar", f"{switch}={on}").out for on in (0, 1))
    assert plain != promode
    assert cli("move", STEERING, *files, "--physics", "vq3", "--cvar", f"{switch.upper()}=1").out == plain
    assert cli("move", STEERING, *files, "--physics", "CPM", "--out", "a.npz").out == promode
    statuses = [
        cli("check", "a.npz", *files[1:], *more).status for more in ([], ["--physics=cpm"], ["--physics=vq3"])
    ]
    assert statuses == [0, 0, 1]


def test_a_route_in_a_game_is_found_and_saved_under_those_physics(cli):
    module = "--qvm", real_modules.find(real_modules.DEFRAG)
    search = "--from=0,0,24", "--to=300,0,24", "--budget=inf", "--frames=30000", "--out", "r.npz"
    assert cli("reach", "--game", *module, "--physics", "cpm", *search).status == 0
    assert vm.verify.load("r.npz").cvars["df_promode"][0] == "1"
    assert cli("check", "r.npz", *module).status == 0


def test_a_game_refuses_physics_that_it_does_not_have(cli):
    done = cli("move", "--game", "--qvm", real_modules.find(real_modules.DEFRAG), "--physics", "cq3")
    assert done.status == 2 and "its physics are vq3 and cpm" in done.err


@pytest.mark.parametrize(
    ("physics", "step"), [("8ms", 8), ("66MS", 32), ("66", 32), (8, 8), (66, 32), (0, 32), (1, 8)]
)
def test_urban_terrors_sub_steps_are_chosen_for_a_model_or_a_call(arena, physics, step):
    usual, chosen = (
        vm.movement.from_qvm(urban_terror()),
        vm.movement.from_qvm(urban_terror(), physics=physics),
    )
    states = usual.spawn(arena, 2)
    commands = vm.movement.idle(states, 1, 32)
    for model, keywords in (chosen, {}), (usual, {"physics": physics}), (usual, {"physics": [physics] * 2}):
        assert (
            model.run(arena, states, commands, **keywords)["persistant"][:, LAST_STEP].tolist() == [step] * 2
        )


@pytest.mark.parametrize("game", [(), ("--game", "--stand-in")])
@pytest.mark.parametrize(("physics", "step"), [("8ms", 8), ("66ms", 32)])
def test_and_in_a_command_with_or_without_its_game(cli, game, physics, step):
    module = "--qvm", urban_terror()
    assert (
        cli("move", "forward 4f", "--msec=32", *module, *game, "--physics", physics, "--out=a.npz").status
        == 0
    )
    states = np.load("a.npz")["ps"].view(vm.movement.PLAYER_STATE)
    assert (states[-1, 0] if game else states[0, -1])["persistant"][0, LAST_STEP] == step
    assert cli("check", "a.npz", *module).status == 0
    other = cli("check", "a.npz", *module, "--physics", "8ms" if step == 32 else "66ms")
    assert other.status == (2 if game else 1)


def test_the_option_replaces_the_physics_of_a_recording_that_is_played(cli):
    typed = "move", "jump; wait 0.3s", "--origin=0,0,24.125", "--msec=16", "--qvm", urban_terror(), "--json"
    fine, coarse = cli(*typed, "--out=a.npz").out, cli(*typed, "--physics=66ms").out
    again = cli("move", "a.npz", "--qvm", urban_terror(), "--physics=66ms", "--json").out
    assert json.loads(again) == json.loads(coarse) != json.loads(fine)


def test_other_names_of_urban_terrors_physics_are_refused(cli):
    done = cli("move", "--qvm", urban_terror(), "--physics", "cpm")
    assert done.status == 2 and "its physics are 8ms and 66ms, not 'cpm'" in done.err
