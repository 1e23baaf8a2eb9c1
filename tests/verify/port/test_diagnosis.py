"""Finding, shrinking and naming a port's mistakes."""

import json

import numpy as np
import pytest

import verimove as vm
from tests.support import port_mistakes, port_pairs, real_modules
from tests.support.toy_ports import needs_node, playing
from verimove.maps import with_doors
from verimove.recordings import with_switches
from verimove.verify import port
from verimove.verify.port import check
from verimove.verify.port.steps import Parting


@needs_node
@pytest.mark.parametrize(
    "name",
    [
        "snapping ties upward",
        "a hard landing at exactly 200",
        "pitch limit",
        "fused traces",
        "Quake 2's skin",
    ],
)
def test_a_planted_mistake_is_found_shrunk_and_named(name, tmp_path):
    report, planted = port_mistakes.look_for(name, tmp_path, frames=5000, traces=5000)
    (finding,) = report.findings
    assert port_mistakes.is_as_planted(report, planted) and not report.passed
    assert len(finding.case) <= 13 and (finding.steps or finding.kind == "trace")


def test_a_constant_of_a_module_is_named(monkeypatch):
    file = real_modules.find(real_modules.URBAN_TERROR)
    module = vm.qvm.load(file)
    changed = bytearray(module.file)
    at = module.file.index(module.data) + 21208  # its ground friction
    changed[at : at + 4] = np.float32(4.5).tobytes()
    theirs = vm.movement.from_qvm(bytes(changed), profile="urt43", engine="interpreter")
    monkeypatch.setattr(check, "_SEARCHES", 1)
    reference = vm.movement.from_qvm(file)
    theirs = playing(switched := with_switches(theirs), details=[], settings=list(switched.default_settings))
    report = port.check_port(theirs, with_doors(), reference=reference, frames=2000)
    assert "the 4.0 at address 21208, the port has 4.5" in report.findings[0].cause
    reached = report.coverage.instructions_weapons_aside
    assert reached.reached > 0.94 * reached.total


def test_a_port_that_keeps_something_between_requests_is_told_so():
    calls = iter(range(1 << 30))
    report = port.check_port(
        port.functions(contents=lambda world, point: world.contents(point) + (next(calls) == 50)), traces=400
    )
    assert [each.mistake for each in report.findings] == ["state"]


@needs_node
@pytest.mark.parametrize(
    "names",
    [
        ("talking is never set", "friction"),
        ("no direction of movement", "acceleration before friction"),
        ("a product in another order", "the grapple aims from the side"),
    ],
)
def test_two_mistakes_give_two_findings_in_their_own_functions(names):
    planter = port_pairs.InExample()
    mistakes = [planter.named(each) for each in names]
    assert port_pairs.is_right(planter.report(mistakes), mistakes)


def test_a_bit_that_is_lost_in_every_kind_of_frame_is_one_finding_that_names_its_writer(monkeypatch):
    monkeypatch.setattr(check, "_SEARCHES", 1)
    model = vm.movement.Quake3()

    def move(world, states, commands):
        after = model.run(world, states, commands[:, None])
        after["pm_flags"] &= states["pm_flags"] | ~vm.movement.codes.PMF_JUMP_HELD
        return after

    (finding,) = port.check_port(port.functions(move, batches=True), frames=3000).findings
    assert "never sets bit 0x2 of pm_flags" in finding.cause and finding.function == "PM_CheckJump"
    assert finding.first_difference.startswith("bit 0x2 of pm_flags, last written by PM_CheckJump")


@needs_node
def test_an_assumption_about_an_undeclared_field_is_one_finding_that_marks_the_query(cli, tmp_path):
    command = port_mistakes.asking(tmp_path, viewheight=22)
    result = cli("verify", "port", "--frames", 2000, "--jobs", 1, "--json", "--", *command)
    (finding,) = json.loads(result.out)["findings"]
    assert "viewheight is not declared" in finding["cause"] and "26; the port has 22" in finding["cause"]
    parting = finding["parting"]
    assert "viewheight (not declared, and so 26)" in parting["text"]
    ours, theirs = finding["steps"][parting["step"]], finding["questions"][parting["question"]]
    assert (
        ours.startswith("PM_SetWaterLevel: contents") and theirs.startswith("contents") and theirs not in ours
    )
    assert all(
        any(asked in step for step in finding["steps"])
        for asked in finding["questions"][: parting["question"]]
    )
    assert "looking for the causes" in result.err and "cause 1 of 1" in result.err


@pytest.mark.parametrize("most", [0, 1, 6, 40])
@pytest.mark.parametrize("marked", [0, 5, 6, 70, 99])
def test_the_query_on_which_the_two_part_is_never_cut_from_a_listing(most, marked):
    items = [f"query {number}" for number in range(100)]
    finding = port.Finding(
        **dict.fromkeys(("kind", "problem", "mistake", "cause", "request"), "x"),
        cases=1,
        case={},
        steps=items,
        parting=Parting("there", marked, None),
    )
    lines = list(finding.lines(most))
    shown = [line for line in lines if "query" in line]
    left_out = [int(line.split()[-2]) for line in lines if line.endswith("more")]
    assert [line for line in lines if line.startswith("  >")] == [f"  > query {marked}"]
    assert len(shown) == max(most, 1) and len(shown) + sum(left_out) == 100
