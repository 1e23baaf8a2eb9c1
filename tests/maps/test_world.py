import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import verimove as vm
from tests.support import worlds


def test_a_box_stops_an_eighth_of_a_unit_above_the_floor():
    hit = worlds.floor().trace((0, 0, 100), (0, 0, -28), *worlds.BOX, vm.maps.MASK_PLAYERSOLID)
    assert hit.fraction == hit["fraction"] == (76 - 0.125) / 128
    assert hit.endpos.tolist() == [0, 0, 24.125]
    assert (hit.normal.tolist(), hit.dist, hit.contents, hit.entity) == (
        [0, 0, 1],
        0,
        1,
        vm.maps.ENTITY_WORLD,
    )
    assert not hit.startsolid


def test_the_type_of_a_result_lists_the_fields_that_it_has():
    assert tuple(vm.maps.TraceResult.__annotations__) == vm.maps.TRACE.names


def test_a_mask_chooses_what_is_hit(arena):
    masks = np.array([vm.maps.MASK_PLAYERSOLID, vm.maps.MASK_WATER, 0, 0xFFFFFFFF], np.uint32)
    hits = arena.trace((-700, -700, 100), (-700, -700, -156), mask=masks)
    assert hits.endpos[:, 2].tolist() == [-127.875, -7.875, -156, -7.875]


def test_arguments_broadcast_like_numpy_arrays(arena):
    rng = np.random.default_rng(0)
    starts, ends = rng.uniform(30, 200, (5, 1, 3)), rng.uniform(-900, 900, (3, 14)).T[::2]
    hits = arena.trace(starts, ends, *worlds.BOX, mask=[[1], [32], [1], [0], [1]])
    assert hits.shape == (5, 7)
    for row, column in np.ndindex(5, 7):
        alone = arena.trace(starts[row, 0], ends[column], *worlds.BOX, [1, 32, 1, 0, 1][row])
        assert hits[row, column].tobytes() == alone.tobytes()
    assert arena.trace(np.zeros((0, 3)), (0, 0, 0)).shape == (0,)


def test_contents_of_one_point_or_many(arena):
    assert arena.contents((0, 0, -1)) == vm.maps.CONTENTS_SOLID
    assert arena.contents([[(0, 0, 1), (-700, -700, -50)]]).tolist() == [[0, vm.maps.CONTENTS_WATER]]


def test_an_inline_model_is_hit_where_it_is_placed_and_not_in_the_world():
    yard, down = worlds.yard(), ((0, 50, 100), (0, 50, -100))
    assert yard.trace((0, 0, 100), (0, 0, -100)).endpos[2] == pytest.approx(0.125, abs=1e-4)
    assert yard.trace(*down, model=1).fraction == 1
    assert yard.trace(*down, model=1, angles=(0, 90, 0)).endpos[2] == pytest.approx(16.125, abs=1e-4)
    assert yard.trace(*down, model=1, origin=(0, 40, 10)).endpos[2] == pytest.approx(26.125, abs=1e-4)


def test_a_solid_is_part_of_its_own_world_only():
    yard = worlds.yard()
    with_solids = yard.with_solids([vm.maps.Solid(entity=9, model=1)])
    assert with_solids.trace((0, 0, 100), (0, 0, -100)).entity == 9
    assert (with_solids.contents((0, 0, 8)), yard.contents((0, 0, 8))) == (1, 0)


def test_each_of_many_solids_is_met_where_it_stands_and_the_first_wins_a_tie():
    places = [(0, 4000 * number, 500) for number in range(-10, 10)]  # some beyond the reach of 16 bits
    solids = [vm.maps.Solid(entity, 1, place) for entity, place in enumerate(places * 2)]
    with_solids, above = worlds.yard().with_solids(solids), np.add(places, (0, 0, 100))
    assert with_solids.trace(above, places).entity.tolist() == list(range(20))
    assert with_solids.contents(np.add(places, (0, 0, 8))).all()
    assert not with_solids.contents(above).any()


def test_added_surface_flags_leave_the_first_world_alone():
    ice = worlds.floor().with_surface_flags([0], vm.maps.SURF_SLICK)
    flags = [world.trace((0, 0, 9), (0, 0, -9)).surface_flags for world in (ice, worlds.floor())]
    assert flags == [vm.maps.SURF_SLICK, 0]


@pytest.mark.parametrize(
    ("wrong", "error", "words"),
    [
        ({"start": (0, 0)}, vm.BadInput, "start must have the shape"),
        ({"end": 5}, vm.BadInput, "end must have the shape"),
        ({"start": np.zeros((2, 3)), "end": np.zeros((3, 3))}, vm.BadInput, "different numbers"),
        ({"mins": ["a", "b", "c"]}, TypeError, "mins must be real"),
        ({"maxs": [1j, 0, 0]}, TypeError, "maxs must be real"),
        ({"mask": 1.0}, TypeError, "mask must be 32-bit"),
        ({"mask": 1 << 32}, vm.BadInput, "mask must fit"),
        ({"model": 1}, vm.BadInput, "models 0 to 0"),
        ({"model": -1}, vm.BadInput, "models 0 to 0"),
    ],
)
def test_wrong_arguments_raise(arena, wrong, error, words):
    with pytest.raises(error, match=words):
        arena.trace(**{"start": (0, 0, 50), "end": (0, 0, 0)} | wrong)


def test_threads_and_pickled_copies_give_the_same_answers(arena):
    starts, ends = np.random.default_rng(0).uniform(-900, 900, (2, 20_000, 3))
    expected = arena.trace(starts, ends, *worlds.BOX).tobytes()
    with ThreadPoolExecutor(4) as pool:
        copies = [arena] * 7 + [pickle.loads(pickle.dumps(arena))]
        assert set(pool.map(lambda world: world.trace(starts, ends, *worlds.BOX).tobytes(), copies)) == {
            expected
        }


@pytest.mark.parametrize("solids", [[(1, None)], [(1.5, 1)], [(1022, 1)], [(1, 4)], [(1, 1), (1, 2)]])
def test_wrong_solids_raise(solids):
    with pytest.raises((TypeError, ValueError), match=r"integer|entity|models"):
        worlds.yard().with_solids(vm.maps.Solid(*each) for each in solids)
