"""`UrbanTerror` gives the bits of the game's module: in its recordings, and on generated runs."""

import functools

import numpy as np
import pytest

import verimove as vm
from tests.conftest import FULL_SET
from tests.support import SAMPLES, real_maps, urt_frames
from verimove.recordings import with_switches
from verimove.verify.port.bytecode.instrumented_reference import InstrumentedReference
from verimove.verify.port.reference import Reference

RECORDINGS = [*sorted(SAMPLES.glob("urt_*.npz")), *sorted((FULL_SET.parent / "urt").glob("*.npz"))]
ARMED = SAMPLES / "module_urt_armed.npz"
LADDER = vm.maps.SURF_LADDER
module = functools.cache(urt_frames.module_model)


def built_in(**changes):
    return with_switches(vm.movement.UrbanTerror(**changes))


def generated(world, count, frames=urt_frames.FRAMES):
    rng = np.random.default_rng(0)
    return urt_frames.generate(rng, urt_frames.starts_in(world, rng), count, frames)


@pytest.mark.parametrize("path", RECORDINGS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_the_recordings_are_reproduced(path):
    recorded = vm.verify.load(path)
    world = real_maps.find(recorded.sha256, recorded.map)
    report = vm.verify.check(recorded, world, model=vm.movement.UrbanTerror())
    assert report == vm.verify.Report(recorded.sets["long"].commands.size, 0, None)


def test_the_modules_armed_and_odd_players_are_reproduced():
    recorded = vm.verify.load(ARMED)
    runs = recorded.sets["long"]
    report = vm.verify.check(recorded, vm.maps.course(), model=built_in())
    assert report == vm.verify.Report(runs.commands.size, 0, None)
    sent = set(runs.results["events"].ravel())
    assert sent >= {1, 3, 4, 15, 21, 29, 30, 31}  # arming, reloading, bandaging, using, changing and firing


@pytest.mark.parametrize("collision", ["ioquake3", "quake3e"])
def test_generated_runs_give_the_modules_bits(collision):
    world = urt_frames.varied(vm.maps.course().with_collision(collision), np.random.default_rng(1))
    assert urt_frames.differing_frames(built_in(), module(), world, *generated(world, 1000)).tolist() == []


@pytest.mark.parametrize("snap", ["rint", "none"])
def test_another_engines_rounding_gives_the_modules_bits(snap):
    """Without the usual snap, the sign of a zero lasts."""
    world = vm.maps.course()
    reference = with_switches(vm.movement.from_qvm(module().module, snap=snap))
    differing = urt_frames.differing_frames(built_in(snap=snap), reference, world, *generated(world, 1000))
    assert differing.tolist() == []


def test_the_comparison_notices_one_unit_in_the_last_place():
    world = vm.maps.course()
    planted = built_in(duck_scale=np.nextafter(np.float32(0.45), 1), snap="none")
    assert len(urt_frames.differing_frames(planted, built_in(snap="none"), world, *generated(world, 200)))


def room_with(kind):
    """A floor, and one kind of ladder for the search for ladders to find."""
    builder = vm.maps.Builder()
    x = 32760 if kind == "past the quantised range" else 0
    builder.box((x - 600, -600, -64), (x + 600, 600, 0))
    builder.spawn((x - 100, 0, 24))
    if kind == "patch":
        wall = [[(0, y, z) for y in (-200, 0, 200)] for z in (0, 150, 300)]
        builder.patch(wall, surface_flags=LADDER)
    elif kind == "moved model":
        model = builder.model()
        model.box((2000, -200, 0), (2020, 200, 300), surface_flags=LADDER)
        return builder.build(kind).with_solids([vm.maps.Solid(100, model.number, (-2000, 0, 0))])
    elif kind == "moved world":
        builder.box((2000, -200, 0), (2020, 200, 300), surface_flags=LADDER)
        return builder.build(kind).with_solids([vm.maps.Solid(100, 0, (-2000, 0, 0))])
    else:
        for index in range(kind if isinstance(kind, int) else 1):
            corner = np.array([x + index % 16 * 70 - 500 * (index > 0), index // 16 * 70 - 500, 0])
            builder.box(corner, np.add(corner, (8, 400 if index == 0 else 8, 300)), surface_flags=LADDER)
    return builder.build("ladders")


@pytest.mark.parametrize(
    "kind", [1, 8, 9, 256, 257, "patch", "moved model", "moved world", "past the quantised range"]
)
def test_the_shortcuts_change_no_bit(kind):
    """The kernels as bytecode make every query, and leave out everything that only saves time."""
    world = room_with(kind)
    model = built_in()
    reference = Reference(model, world)
    cases = urt_frames.single_frames(reference, *generated(world, 300, 8))
    results = reference.frames(cases)
    assert InstrumentedReference(reference).play(cases).results.tobytes() == results.tobytes()
    caught = (results[:, 3] & 12 != 0) & (cases[:, 3] & 12 == 0)  # the ladder's bits of pm_flags
    assert caught.any()
