"""A few seconds of the fuzzer, its detector of overruns, and what longer runs have found."""

import dataclasses
import io
import json
import os
import signal
import subprocess
import sys
import zipfile

import numpy as np
import pytest

import verimove as vm
from tests.cli.test_commands import assert_refused
from tests.fuzzing.readers import READERS
from tests.support import SAMPLES
from tests.support.puppet import Puppet
from verimove.qvm.disassembler import Listing

CASES = 80
# The stamps, which a trace writes for each brush and patch that it meets, are made one too few.
OVERRUN = """
from tests.fuzzing import guard
guard.install()
import numpy as np, verimove as vm
world = vm.maps.arena()
points = np.random.default_rng(0).uniform(-1000, 1000, (2, 1000, 3))
scratch = vm.maps.TraceScratch(world)
world._give_back(scratch)
for at_end, missing in ((True, 0), (False, 1), (True, 1)):
    guard.choose_side(at_end)
    stamps = np.zeros(len(world.bsp.brushes) + len(world._patches.surface) - missing, np.int64)
    scratch.tracer["stamps"] = stamps.ctypes.data
    world.trace(*points)
    print("unseen" if missing else "sound", flush=True)
"""


@pytest.mark.parametrize("name", READERS)
def test_a_damaged_file_is_refused_by_name_or_runs(name, tmp_path):
    reader = READERS[name](tmp_path)
    loaded = sum(reader.attempt(reader.damaged(number), number) for number in range(CASES))
    assert 0 < loaded < CASES


@pytest.mark.skipif(sys.platform != "linux", reason="the guard pages need Linux")
def test_the_guard_pages_catch_a_kernel_that_writes_one_word_too_far():
    paths = os.pathsep.join([*sys.path])
    done = subprocess.run(
        [sys.executable, "-c", OVERRUN],
        env=os.environ | {"PYTHONPATH": paths},
        capture_output=True,
        text=True,
    )
    assert (done.stdout, done.returncode) == ("sound\nunseen\n", -signal.SIGSEGV)


def test_an_array_whose_shape_is_no_numbers_is_refused(cli):
    np.save(stream := io.BytesIO(), np.zeros((1, 100)))
    with zipfile.ZipFile("odd.npz", "w") as archive:
        archive.writestr("ps0.npy", stream.getvalue().replace(b"(1, 100)", b"(True, )"))
    assert_refused(cli("check", "odd.npz"), "odd.npz", "damaged")


def test_debians_stub_of_a_module_is_named():
    with pytest.raises(vm.BadInput, match="Debian's packages"):
        vm.qvm.load(b"NTVEpak0" + bytes(20))


def test_a_module_with_a_long_run_of_literals_assembles_again():
    module = vm.qvm.load(vm.qvm.assembler.encode([3], [0], literals=b"\1" * 300_000 + bytes(600_000)))
    assert vm.qvm.assemble(Listing(module).whole()) == module.file


def test_a_sets_name_is_the_same_with_its_accent_as_a_separate_character(tmp_path):
    rows = "set,cmd_server_time,start_origin_x,start_origin_y,start_origin_z\n\xe9,8,0,0,30\ne\u0301,16"
    (tmp_path / "log.csv").write_text(rows, "utf-8")
    assert vm.verify.load(tmp_path / "log.csv").sets["\xe9"].commands.shape == (1, 2)


def test_a_snapshot_whose_frames_are_weeks_behind_its_clock_does_not_try_to_catch_up():
    snapshot = (game := Puppet()).snapshot()
    game.restore(dataclasses.replace(snapshot, clock=snapshot.clock._replace(time=1_500_000_000)))
    with pytest.raises(vm.BadInput, match="over a minute after the next frame"):
        game.wait(8)


@pytest.mark.filterwarnings("error")
def test_an_array_whose_size_overflows_is_refused_without_a_warning(tmp_path):
    with (
        zipfile.ZipFile(path := tmp_path / "vast.npz", "w") as archive,
        archive.open("pages.npy", "w") as member,
    ):
        header = {"descr": "|u1", "fortran_order": False, "shape": (1 << 63, 1024)}
        np.lib.format.write_array_header_1_0(member, header)
    with pytest.raises(vm.errors.BadInput, match=r"vast\.npz"):
        vm.game.Snapshot.load(path)


def test_a_snapshot_with_a_body_far_beyond_a_wall_and_its_tether_runs_to_its_end():
    space = vm.space.Space.restore(SAMPLES / "damaged_snapshot.npz")
    space.advance(1)
    assert space.time == 1.5


def test_a_sets_name_may_end_in_a_null_character(tmp_path):
    start = dict.fromkeys(("start_origin_x", "start_origin_y", "start_origin_z"), 30)
    (tmp_path / "log.jsonl").write_text(json.dumps({"set": "a\0", "cmd_server_time": 8} | start))
    assert vm.verify.load(tmp_path / "log.jsonl").sets["a\0"].commands.shape == (1, 1)
