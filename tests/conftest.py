from types import SimpleNamespace

import hypothesis
import numpy as np
import pytest

import verimove as vm
from tests.support import ROOT, SAMPLES, real_maps
from verimove.cli import main

FULL_SET = ROOT.parent / "shared" / "recordings" / "quake3"

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


def recordings(pattern, full_set=FULL_SET, full_pattern=None):
    """The samples, and the full set of recordings where it lies beside the checkout."""
    files = [*sorted(SAMPLES.glob(pattern)), *sorted(full_set.glob(full_pattern or pattern))]
    return {"params": files, "ids": [f"{file.parent.name}/{file.stem}" for file in files]}


def with_its_map(path):
    arrays = dict(np.load(path))
    world = real_maps.find(str(arrays["bsp_sha256"]), str(arrays["map"]))
    return SimpleNamespace(path=path, arrays=arrays, world=world, bsp=world.data)


@pytest.fixture(**recordings("trace_*.npz"))
def trace_recording(request):
    return with_its_map(request.param)


@pytest.fixture(**recordings("pmove_*.npz"))
def movement_recording(request):
    return with_its_map(request.param)


@pytest.fixture(**recordings("game_*.npz", FULL_SET.with_name("game"), "*.npz"))
def game_recording(request):
    return with_its_map(request.param)


@pytest.fixture(**recordings("angles.npz"))
def recorded_angles(request):
    return np.load(request.param)


@pytest.fixture
def arena():
    return vm.maps.arena()


@pytest.fixture
def model():
    return vm.movement.Quake3()


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capsys.readouterr()
        status = main([str(each) for each in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run
