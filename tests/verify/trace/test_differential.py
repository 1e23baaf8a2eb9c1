"""The fast collision against the plain walk of the tree. `verimove verify trace` is the long version."""

import numpy as np
import pytest

import verimove as vm
from tests.support import worlds
from verimove.maps import bsp
from verimove.oracles.collision import PlainMap
from verimove.recordings import fields
from verimove.verify.trace import differential


@pytest.fixture(params=["ioquake3", "quake3e"])
def collision(request):
    return request.param


@pytest.fixture
def arena(arena, collision):
    return arena.with_collision(collision)


def edited(world, edit):
    return vm.maps.load(worlds.edited(world, edit), collision=world.collision)


def compare(world, queries=100_000, seed=1):
    progress = []
    report = differential.compare_maps([lambda: world], queries, seed, lambda done, _: progress.append(done))
    assert progress[-1] == queries
    assert report.checked > 2 * queries
    return report


def with_incomplete_leaves(world):
    """The same map with many leaves that do not list what reaches into them, as real maps have a few."""

    def edit(lumps):
        lumps.leaves["brushes"][::2] //= 2
        lumps.leaves["surfaces"][::3] = 0

    return edited(world, edit)


def test_they_agree_on_the_arena(arena):
    assert compare(arena).first_mismatch is None


def test_they_agree_on_real_maps(trace_recording, collision):
    assert compare(trace_recording.world.with_collision(collision), 50_000).first_mismatch is None


def test_they_agree_where_the_engine_misses_what_is_there(arena):
    assert compare(with_incomplete_leaves(arena)).first_mismatch is None


def test_they_agree_under_non_axial_nodes_that_are_far_away(arena):
    def edit(lumps):
        non_axial = lumps.nodes["plane"][1::3]
        lumps.planes["normal"][non_axial] = 0.6, -0.8, 0
        lumps.planes["dist"][non_axial] = np.resize([2000, -2100, 2500, 0], len(non_axial))

    assert compare(edited(arena, edit)).first_mismatch is None


@pytest.mark.parametrize("normal", [(0, 0.6, 0.8), (0, 0, 3), (np.nan, 0, 1)])
def test_they_agree_on_a_map_whose_first_sides_are_not_axial(arena, normal):
    def edit(lumps):
        lumps.planes["normal"][lumps.sides["plane"][5]] = normal

    with np.errstate(all="ignore"):
        assert compare(edited(arena, edit), 20_000).first_mismatch is None


def test_trusting_the_list_of_nearby_shapes_alone_is_caught(arena):
    world = with_incomplete_leaves(arena)
    cells = world._clip_map.arrays["cells"]
    cells["lo"], cells["hi"] = -1e6, 1e6
    assert compare(world).first_mismatch.set.startswith("nearby traces")


def test_bounds_without_the_engines_gap_are_caught(arena):
    world = vm.maps.load(arena.data, collision=arena.collision)
    world._clip_map.arrays["nodes"]["hi"] -= {"ioquake3": 0.125, "quake3e": 0.25}[world.collision]
    assert compare(world).first_mismatch.set.startswith("walked traces")


def test_the_other_engines_kernel_is_caught(arena):
    world = vm.maps.load(arena.data, collision=arena.collision)
    world._variant = None if world._variant else vm.maps.QUAKE3E
    assert compare(world, 2000).first_mismatch.field == "fraction"


def test_the_reports_of_several_maps_add_up_and_the_first_mismatch_is_kept(arena):
    faulty = [vm.maps.World(arena.data, name, collision=arena.collision) for name in ("first", "second")]
    for world in faulty:
        world._clip_map.arrays["nodes"]["hi"] -= 8
    loaders = [lambda world=world: world for world in (arena, *faulty)]
    progress = []
    total = differential.compare_maps(loaders, 2000, 1, lambda *counts: progress.append(counts))
    alone = compare(faulty[0], 2000)
    assert alone.mismatches > 0
    assert total == vm.verify.Report(3 * alone.checked, 2 * alone.mismatches, alone.first_mismatch)
    assert progress == [(2000, 6000), (4000, 6000), (6000, 6000)]


def assert_same_answer(world, collision, *query):
    world = world.with_collision(collision)
    expected, report = (
        PlainMap(world.data, collision).trace(*np.float32(query)[:, None], 1),
        vm.verify.Report(),
    )
    for nearby in (False, True):
        report.add(
            "query", expected, fields(world.trace(*np.float32(query)[:, None], 1, nearby=nearby)), (1,)
        )
    assert expected["fraction"] < 1
    assert report.first_mismatch is None


def test_a_far_box_whose_centre_rounds_onto_its_corner_is_a_point(collision):
    builder, far = vm.maps.Builder(), 2**23
    builder.patch([[(x, y, x) for x in (-64, 0, 64)] for y in (-64, 0, 64)])
    assert_same_answer(
        builder.build(), collision, (-far, -far, 10 - far), (-far, -far, -10 - far), [far] * 3, [far + 1] * 3
    )


def test_a_split_that_is_zero_times_infinity_goes_on_as_in_the_engine(collision):
    builder, zero = vm.maps.Builder(), (0, 0, 0)
    for south, north in ((0.1875, 5), (50, 60), (-5, 0.1)):
        builder.box((-9, south, -9), (9, north, 9))
    lumps = vars(builder.build().bsp)
    first = len(lumps["planes"])
    rows = {
        "planes": [*lumps["planes"], ((1, 0, 0), 0), ((0, 1, 0), 0)],
        "nodes": [(first, (~2, 1), zero, zero), (first + 1, (~0, ~1), zero, zero)],
        "leaves": [(0, 0, zero, zero, 0, 0, *brushes) for brushes in ((0, 1), (1, 2), (0, 0))],
        "leaf_brushes": [0, 1, 2],
    }
    data = bsp.Bsp(
        **lumps | {name: np.array(each, bsp.RECORDS[name]) for name, each in rows.items()}
    ).to_bytes()
    assert_same_answer(vm.maps.load(data), collision, zero, (1e-40, 100, 0), [-0.125] * 3, [0.125] * 3)
