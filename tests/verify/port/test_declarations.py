"""Masks of bits, and fields that are input only."""

import json

import numpy as np
import pytest

import verimove as vm
from tests.support.toy_ports import python
from verimove.movement import codes
from verimove.verify import port
from verimove.verify.port import check

# It declares what follows `DECLARED`, and answers with the first two numbers of the state as they came.
ECHO = """
import sys
print("verimove 1", DECLARED, "ready", sep="\\n", flush=True)
for line in sys.stdin:
    words = line.split()
    assert len(words) == 1 + 9 + 3, line
    print("moved", *words[10:12], flush=True)
"""


@pytest.fixture(autouse=True)
def one_search(monkeypatch):
    monkeypatch.setattr(check, "_SEARCHES", 1)


def never_talking(seen, **declared):
    """A port that loses the talking flag and the gravity. `seen` gathers the states that it is sent."""
    model = vm.movement.Quake3()

    def move(world, states, commands):
        seen.append(states.copy())
        after = model.run(world, states, commands[:, None])
        after["eFlags"] &= ~codes.EF_TALK
        after["gravity"] = -1
        return after

    return port.functions(move, batches=True, **declared)


def test_only_the_bits_of_a_mask_are_varied_and_compared_and_an_input_is_only_varied():
    seen = []
    report = port.check_port(
        never_talking(seen, fields=["eFlags&0x103", "origin"], inputs=["gravity"]), frames=2000
    )
    states = np.concatenate(seen)
    assert report.passed and (report.compared["frame"], report.inputs) == (
        ["origin", "eFlags&0x103"],
        ["gravity"],
    )
    assert np.bitwise_or.reduce(states["eFlags"]) == 0x103 and len(np.unique(states["gravity"])) > 20
    assert np.unique(states["speed"]).tolist() == [320]


def test_a_mask_of_buttons_keeps_the_others_up():
    pressed = []

    def move(world, states, commands):
        pressed.append(np.bitwise_or.reduce(commands["buttons"]))
        return vm.movement.Quake3().run(world, states, commands[:, None])

    declared = {"fields": ["eFlags"], "inputs": ["Buttons&0x12"]}
    report = port.check_port(port.functions(move, batches=True, **declared), frames=2000)
    assert report.passed and report.inputs == ["buttons&0x12"]
    assert np.bitwise_or.reduce(pressed) == 0x12


def test_a_saved_case_is_compared_under_the_masks_of_the_port_that_is_asked(tmp_path):
    (finding,) = port.check_port(
        never_talking([], fields=["eFlags&0x1100"]), frames=1000, out=tmp_path
    ).findings
    assert "bit 0x1000 of eFlags" in finding.cause
    assert not port.rerun(never_talking([], fields=["eFlags"]), tmp_path).passed
    report = port.rerun(never_talking([], inputs=["gravity", "eFlags&4096"]), tmp_path)
    assert (
        report.passed
        and "eFlags&~0x1000" in report.compared["frame"]
        and "gravity" not in report.compared["frame"]
    )


def test_an_input_is_sent_after_the_fields_and_is_not_returned(cli):
    program = python(ECHO.replace("DECLARED", '"move speed eFlags&~0x1100", "inputs gravity eFlags&0x100"'))
    arguments = "--frames", 500, "--jobs", 1, "--", *program
    result = cli("verify", "port", *arguments)
    assert result.status == 0 and "Compared: speed, eFlags&~0x1100." in result.out
    assert json.loads(cli("verify", "port", "--json", *arguments).out)["inputs"] == [
        "gravity",
        "eFlags&0x100",
    ]


@pytest.mark.parametrize(
    ("declared", "words"),
    [
        ({"fields": ["origin&1"]}, "only an integer takes a mask"),
        ({"fields": ["eFlags", "&", "1"]}, "with no spaces"),
        ({"fields": ["eFlags&EF_TALK"]}, "as in eFlags&0x1100"),
        ({"fields": ["eFlags&-1"]}, "as in eFlags&0x1100"),
        ({"fields": ["eFlags&0"]}, "has no bits"),
        ({"fields": ["eFlags&0x100000000"]}, "at most 32 bits"),
        ({"fields": ["eFlgs&1"]}, "did you mean 'eFlags'"),
        ({"fields": ["eFlags&3"], "inputs": ["eFlags&2"]}, "eFlags is in both"),
        ({"inputs": ["xyspeed"]}, "no field 'xyspeed'"),
        ({"settings": ["tracemask&1"]}, "a setting takes no mask"),
    ],
)
def test_a_declaration_that_makes_no_sense_is_refused_with_the_reason(declared, words):
    with pytest.raises(vm.BadInput, match=words):
        port.check_port(never_talking([], **declared), frames=10)
