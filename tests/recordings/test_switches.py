"""The inputs of a module's movement that its model leaves alone, as settings of a port."""

import numpy as np
import pytest

import verimove as vm
from tests.support import real_modules
from verimove.recordings.switches import with_switches
from verimove.verify import port
from verimove.verify.port import check as port_check

# Pmove keeps its pmove_t at 0, and copies into the state: the word at 40 if that is 2, and an integer cvar.
# It also tests a word that it sets (44) and a pointer that it follows (48), and reads a cvar's float.
PM = "CONST 0\nLOAD4"


def field(offset):
    return f"{PM}\nCONST {offset}\nADD"


def store(offset, value):
    return f"{PM}\nLOAD4\nCONST {offset}\nADD\n{value}\nLOAD4\nSTORE4"


def when(offset, number, code):
    return f"{field(offset)}\nLOAD4\nCONST {number}\nNE past{offset}\n{code}\npast{offset}:"


PMOVE = [
    "ENTER 16\nCONST 0\nLOCAL 24\nLOAD4\nSTORE4",
    when(40, 2, store(8, field(40))),
    when(44, 1, f"{field(44)}\nCONST 0\nSTORE4"),
    when(48, 9, store(12, f"{field(48)}\nLOAD4")),
    when(4, -99, f"{field(28)}\nLOAD4\nCALL\nPOP"),
    store(16, "CONST 112"),
    store(20, "CONST 208"),
    "CONST 0\nLEAVE 16\n.bss 200000",
]
PROFILE = """version = 2
title = "switched"
entry = 0
frame = { size = 64, state = 0, command = 4, trace = 28, contents = 32 }
cvars = { g_whole = { address = 100, default = 7 }, g_real = { address = 200, default = 1 } }
"""


@pytest.fixture
def switched(tmp_path):
    (tmp_path / "switched.qvm").write_bytes(vm.qvm.assemble("\n".join(PMOVE)))
    (tmp_path / "switched.toml").write_text(PROFILE)
    return vm.movement.from_qvm(tmp_path / "switched.qvm", profile=tmp_path / "switched.toml")


def test_the_switches_are_the_integer_cvars_and_the_words_that_are_only_tested(switched, arena):
    model = with_switches(switched)
    assert {name: each.item() for name, each in model.default_settings.items()} == {
        "pmove_40": 0,
        "g_whole": 7,
    }
    states = model.spawn(arena, 3)
    after = model.run(arena, states, vm.movement.idle(states, 1), pmove_40=[2, 1, 2], g_whole=[1, 2, 3])
    assert (after["bobCycle"].tolist(), after["pm_time"].tolist()) == ([2, 0, 2], [1, 2, 3])


def test_a_port_that_ignores_a_switch_is_caught_and_its_case_replays(switched, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(port_check, "_SEARCHES", 1)

    def ported(obeys, settings=("g_whole", "pmove_40")):
        def move(world, states, commands, g_whole=7, pmove_40=0):
            states["pm_time"] = g_whole
            states["bobCycle"] = np.where(obeys & (pmove_40 == 2), 2, states["bobCycle"])
            return states

        return port.functions(move, fields=["bobCycle", "pm_time"], settings=settings, batches=True)

    def check(theirs):
        return port.check_port(theirs, reference=switched, frames=500, out=tmp_path / "cases")

    assert check(ported(True)).passed and check(ported(False, ["g_whole"])).passed
    (finding,) = check(ported(False)).findings
    assert finding.case["pmove_40"] == 2 and "g_whole" not in finding.case
    assert vm.verify.check(finding.file, model=switched).mismatches == 0
    reruns = [port.rerun(each, finding.file) for each in (ported(True), ported(False), ported(False, []))]
    assert [(each.checked, each.mismatches) for each in reruns] == [(1, 0), (1, 1), (0, 0)]
    assert capsys.readouterr().err.count("are left out, since the port does not read 'pmove_40'") == 1


def test_urban_terrors_stamina_switch_does_what_its_cvar_does(arena):
    file = real_modules.find(real_modules.URBAN_TERROR)
    model = with_switches(vm.movement.from_qvm(file), ["G_Stamina"])
    states = model.spawn(arena, 2)
    commands = vm.movement.script("wait 0.3s; jump; wait 0.1s", states, model=model)
    tired, fresh = (
        vm.movement.from_qvm(file, cvars={"g_stamina": each}).run(arena, states, commands) for each in (0, 2)
    )
    assert tired["stats"][0, 0] < fresh["stats"][0, 0]
    assert (
        model.run(arena, states, commands, g_stamina=[0, 2]).tobytes()
        == tired[0].tobytes() + fresh[1].tobytes()
    )
