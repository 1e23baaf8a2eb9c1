"""Finding, shrinking and naming a port's mistakes."""

import numpy as np
import pytest

import verimove as vm
from tests.support import port_mistakes, real_modules
from tests.support.toy_ports import needs_node, playing
from verimove.maps import with_doors
from verimove.recordings import with_switches
from verimove.verify import port
from verimove.verify.port import check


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
