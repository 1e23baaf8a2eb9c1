"""`verimove verify urt`: it passes the real module, and fails any whose movement differs."""

import json
import math
import random
import struct
from collections import defaultdict

import numpy as np
import pytest

import verimove as vm
from tests.support import real_modules, urt_mutants
from tests.support.urt_proofs import CANNOT_MATTER
from verimove.oracles.urt import ORACLES
from verimove.qvm import load
from verimove.qvm.module import MAGIC, Module
from verimove.qvm.opcodes import Op
from verimove.verify import Campaign
from verimove.verify.urt.probe_harness import ProbeHarness
from verimove.verify.urt.probes import probe_groups
from verimove.verify.urt.probes.inputs import TINY, near_float
from verimove.verify.urt.whole_frames import run_whole_frames

GROUND_FRICTION, UNREAD_FLOAT, JUMP_SPEED = 21208, 21216, 41287
MOVEMENT_DATA = range(21160, 21232, 4)


@pytest.fixture(scope="module")
def real():
    return load(real_modules.find(real_modules.URBAN_TERROR))


@pytest.fixture(scope="module")
def groups():
    return {each.name: each for each in probe_groups()}


def changed(module, place, word=None, in_data=False):
    """The file with a new word there, or else with the next one up."""
    operand = urt_mutants.Constant(place, int(module.operands[place]))
    constant = urt_mutants.in_data(module, place) if in_data else operand
    return urt_mutants.Copier(module).with_word(constant, constant.changed(1) if word is None else word)


def places_of(module, value, code):
    word = np.float32(value).view(np.int32)
    return [at for at in code if module.ops[at] == Op.CONST and module.operands[at] == word]


def test_each_published_behaviour_has_at_least_its_published_number_of_probes(groups):
    counts = {name: len(group.cases) for name, group in groups.items()}
    counts["positions"] = counts["position, flying"] + counts["position, noclip"]
    published = {"view angles": 42, "basis vectors": 12, "positions": 48, "water level": 28, "ground": 168}
    published["friction in a chain"] = 16
    assert sum(published.values()) == 314
    assert all(counts[name] >= count for name, count in published.items())
    assert {function.name for function in ORACLES} <= set(groups)


def test_the_real_module_agrees_and_a_change_outside_movement_alters_only_the_hash(real, cli, tmp_path):
    first = cli("verify", "urt", "--qvm", real_modules.find(real_modules.URBAN_TERROR), "--json")
    report = json.loads(first.out)
    assert (first.status, report["verdict"], report["known_module"]) == (0, "agrees", True)
    assert "another hash" not in first.err
    assert all(each["caught"] for each in report["composition"]["functions"])
    chain = next(group for group in report["groups"] if group["name"] == "friction in a chain")
    assert [GROUND_FRICTION, GROUND_FRICTION + 7] in chain["data"]
    # Dry, on a level floor with grip: 200 - 200 * 4 * 0.016.
    assert chain["probes"][2]["runs"][2]["stores"]["velocity"] == struct.pack(">f", 187.2).hex()

    other = Module(changed(real, UNREAD_FLOAT, in_data=True))
    elsewhere = places_of(real, 0.5, range(100_000, 200_000))[0]
    (tmp_path / "other.qvm").write_bytes(changed(other, elsewhere))
    second = cli("verify", "urt", "--qvm", "other.qvm", "--json")
    assert second.status == 0
    assert "other.qvm is not Urban Terror 4.3.4's module" in second.err
    assert json.loads(second.out)["sha256"] != real.sha256
    assert second.out.partition('"known_module":false')[2] == first.out.partition('"known_module":true')[2]


def test_a_changed_constant_ends_in_exit_1_and_its_behaviour_is_named(real, cli, tmp_path):
    (tmp_path / "higher.qvm").write_bytes(changed(real, JUMP_SPEED))
    result = cli("verify", "urt", "--qvm", "higher.qvm")
    assert result.status == 1
    assert "another hash" in result.out
    assert "The first: jump, probe 0: at the call of event, velocity+8 is 43870001" in result.out


def test_a_module_without_these_functions_disagrees_and_a_broken_file_is_bad_input(cli, tmp_path):
    code = struct.pack("<BiBBi", Op.ENTER, 8, Op.PUSH, Op.LEAVE, 8)
    file = struct.pack("<8I", MAGIC, 3, 32, len(code), 32 + len(code), 0, 0, 0) + code
    (tmp_path / "empty.qvm").write_bytes(file)
    (tmp_path / "cut.qvm").write_bytes(file[:-1])
    result = cli("verify", "urt", "--qvm", "empty.qvm", "--json")
    report = json.loads(result.out)
    assert (result.status, report["disagreements"]) == (1, report["probes"] + 1)
    result = cli("verify", "urt", "--qvm", "cut.qvm")
    assert (result.status, result.out) == (2, "")
    assert "cut.qvm" in result.err


@pytest.mark.parametrize(
    ("place", "word", "cause"),
    [
        (40000, 35_100_000, "nobody supplied"),  # the address of `walking`
        (40003, 39989, "step budget"),  # a branch, now back to the start
        (40004, 4 << 20, "no part of the player"),  # the place of a local
    ],
)
def test_a_probe_that_goes_astray_is_a_disagreement(real, groups, place, word, cause):
    friction, harness = groups["friction"], ProbeHarness(Module(changed(real, place, word)))
    assert any(cause in (harness.run(friction, case).disagreement or "") for case in friction.cases)


def test_the_arena_shows_a_changed_step_height_which_no_oracle_covers(real):
    step_height = places_of(real, 18, range(59710, 60317))[0]
    module = Module(changed(real, step_height, int(np.float32(15).view(np.int32))))
    report = run_whole_frames(module, None, Campaign(jobs=1))
    assert not any(each.disagreements for each in report.functions)
    assert report.problems == ["the states on the arena are not those of Urban Terror 4.3.4"]


def test_runs_on_a_given_map_compare_each_call_with_its_oracle(real):
    builder = vm.maps.Builder()
    builder.box((-4096, -4096, -16), (4096, 4096, 0))
    builder.spawn((0, 0, 32), yaw=0)
    module = Module(changed(real, GROUND_FRICTION, 0x40A00000, in_data=True))  # 5
    report = run_whole_frames(module, builder.build("plain"), Campaign(jobs=1))
    assert (report.map, report.problems) == ("plain", [])
    assert {each.name for each in report.functions if each.disagreements} == {"friction", "noclip", "walk"}
    assert {each.name for each in report.functions if not each.caught} == {"swim", "ladder", "ledge"}


def probes_by_evidence(module, groups):
    """For each instruction and each word of data, the probes that ran or read it."""
    harness, found = ProbeHarness(module), defaultdict(list)
    probes = [(group, case) for group in groups.values() for case in group.cases]
    random.Random(0).shuffle(probes)  # neighbours take the same path
    for probe in probes:
        probe_result = harness.run(*probe)
        assert probe_result.disagreement is None
        for run in probe_result.runs:
            for key in [(at, False) for at in run.instructions] + [(at, True) for at in run.data_read[::4]]:
                found[key].append(probe)
    return found


def test_changing_any_constant_by_one_unit_either_way_fails_a_probe(real, groups):
    module = urt_mutants.movement_only(real)
    evidence, copier = probes_by_evidence(module, groups), urt_mutants.Copier(module)
    constants = [each for function in ORACLES for each in urt_mutants.in_code(module, function.target)]
    constants += [urt_mutants.in_data(module, place) for place, in_data in sorted(evidence) if in_data]
    read_anywhere = set(real.operands[real.ops == Op.CONST].tolist()) & set(MOVEMENT_DATA)
    assert read_anywhere <= {each.place for each in constants if each.in_data}

    caught, proved, missed = [], set(), []
    for constant in constants:
        for step in 1, -1:
            if not constant.in_data and (constant.place, step) in CANNOT_MATTER:
                proved.add((constant.place, step))
                continue
            harness = ProbeHarness(Module(copier.with_word(constant, constant.changed(step))))
            fails = any(
                harness.run(*probe).disagreement for probe in evidence[constant.place, constant.in_data]
            )
            (caught if fails else missed).append((constant, step))

    assert missed == []
    assert (len(constants), len(caught), len(proved)) == (664, 1243, 85)  # as the manual says
    assert proved == set(CANNOT_MATTER)
    assert JUMP_SPEED in {constant.place for constant, _ in caught}


def test_the_arithmetic_under_the_proofs_holds():
    f32, tiny = np.float32, np.float32(TINY)
    assert tiny * f32(1.001) == tiny == tiny * f32(0.999001)
    assert tiny * tiny == 0 == tiny * (1 / f32(60))
    assert int(3600 * f32(near_float(0.5)[2])) == 1800
    assert len({f32(4) + f32(each) for each in near_float(0.05)}) == 1
    assert 7500 * f32(1 / 7500) == 1
    for unreachable in near_float(1)[0], near_float(7)[2]:
        for softening in 1, 0.5, 0.25:
            speeds = f32(near_float(100 * math.sqrt(unreachable / softening), 8))
            severities = speeds * speeds * f32(0.0001) * f32(softening)  # which never fall as the speed rises
            assert severities[0] < unreachable < severities[-1]
            assert unreachable not in severities
