"""Every bit that the real engine computed."""

import platform

import numpy as np
import pytest

import verimove as vm
from tests.support import SAMPLES, worlds
from verimove.arithmetic import sine_table
from verimove.recordings.compare import fields
from verimove.recordings.recording import TRACE_QUERY_FIELDS, TRACE_RESULT_FIELDS


def assert_agrees(arrays, prefix, hits):
    report = vm.verify.Report()
    report.add(
        "traces", {name: arrays[prefix + name] for name in TRACE_RESULT_FIELDS}, fields(hits), hits.shape
    )
    assert report == vm.verify.Report(len(hits), 0, None)


def skip_another_c_library(name):
    library, version = platform.libc_ver()
    if name == "sinf" and (library != "glibc" or [int(part) for part in version.split(".")[:2]] < [2, 36]):
        pytest.skip("the sample has the sinf of glibc 2.36")


def test_recorded_movement_is_reproduced(movement_recording):
    arrays = movement_recording.arrays
    frames = arrays["cmd_server_time"].size + arrays["edge_cmd_server_time"].size
    assert vm.verify.check(movement_recording.path, movement_recording.world) == vm.verify.Report(
        frames, 0, None
    )


def test_recorded_traces_and_points_are_reproduced(trace_recording):
    queries = len(trace_recording.arrays["start"]) + len(trace_recording.arrays["point"])
    assert vm.verify.check(trace_recording.path, trace_recording.world) == vm.verify.Report(queries, 0, None)


def test_the_nearby_hint_changes_no_recorded_answer(trace_recording):
    arrays, world = trace_recording.arrays, trace_recording.world
    assert_agrees(arrays, "", world.trace(*(arrays[name] for name in TRACE_QUERY_FIELDS), nearby=True))
    np.testing.assert_array_equal(world.contents(arrays["point"], nearby=True), arrays["point_contents"])


def test_patches_are_cut_into_the_recorded_facets(trace_recording):
    arrays, patches = trace_recording.arrays, trace_recording.world._patches
    used = arrays["facet_border_planes"] >= 0
    assert patches.planes.tobytes() == arrays["patch_planes"].tobytes()
    assert patches.bounds.tobytes() == arrays["patch_bounds"].tobytes()
    np.testing.assert_array_equal(patches.facets["surface"], arrays["facet_surface_plane"])
    np.testing.assert_array_equal(patches.facets["count"], arrays["facet_num_borders"])
    np.testing.assert_array_equal(patches.facets["borders"][used], arrays["facet_border_planes"][used])
    np.testing.assert_array_equal(patches.facets["inward"][used], arrays["facet_border_inward"][used])


def test_the_table_of_sines_is_the_recorded_one(recorded_angles):
    recorded = np.column_stack([recorded_angles["sin"], recorded_angles["cos"]])
    assert sine_table("double")[recorded_angles["short"]].tobytes() == recorded.tobytes()


@pytest.mark.parametrize(
    "name", ["arena", "odd_states", "nan", "rint", "away", "sinf", "constants", "traces"]
)
def test_the_engines_answers_on_the_arena_are_reproduced(name):
    skip_another_c_library(name)
    assert vm.verify.check(SAMPLES / f"engine_{name}.npz").first_mismatch is None


@pytest.mark.parametrize("name", ["rint", "away", "sinf", "constants"])
def test_each_arithmetic_and_the_constants_change_the_result(name, model):
    assert vm.verify.check(SAMPLES / f"engine_{name}.npz", model=model).mismatches > 0


def test_the_odd_states_fire_change_weapons_and_use_items():
    codes, recorded = vm.movement.codes, vm.verify.load(SAMPLES / "engine_odd_states.npz")
    wanted = {
        codes.EV_FIRE_WEAPON,
        codes.EV_NOAMMO,
        codes.EV_CHANGE_WEAPON,
        codes.EV_USE_ITEM0 + 2,
        codes.EV_TAUNT,
    }
    assert wanted <= set(recorded.sets["long"].results["events"].ravel())


def test_movement_among_solids_is_reproduced_with_its_touch_lists():
    path = SAMPLES / "engine_solids.npz"
    assert {70, 71, 72} <= set(np.load(path)["touchents"].ravel())
    assert vm.verify.check(path, worlds.yard()).first_mismatch is None


def test_capsules_are_reproduced(arena):
    arrays = np.load(SAMPLES / "engine_traces.npz")
    assert (arrays["capsule_fraction"] != arrays["fraction"]).sum() > 20
    assert_agrees(
        arrays, "capsule_", arena.trace(*(arrays[name] for name in TRACE_QUERY_FIELDS), capsule=True)
    )


@pytest.mark.parametrize("shape", ["box", "capsule"])
def test_moved_and_turned_inline_models_are_reproduced(shape):
    arrays = np.load(SAMPLES / "models_yard.npz")
    placing = {name: arrays[name] for name in ("model", "origin", "angles")}
    hits = worlds.yard().trace(
        *(arrays[name] for name in TRACE_QUERY_FIELDS), capsule=shape == "capsule", **placing
    )
    assert_agrees(arrays, f"{shape}_", hits)
    np.testing.assert_array_equal(
        worlds.yard().contents(arrays["start"], **placing), arrays["point_contents"]
    )
