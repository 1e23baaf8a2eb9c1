import itertools

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import verimove as vm
from tests.support import worlds


def built(add):
    builder = vm.maps.Builder()
    add(builder)
    return builder.build()


def test_the_arena_never_changes_because_recordings_name_it_by_hash(arena):
    assert arena.sha256 == "2436a42b004dc7fcbafcfcdcc0ba936bc78b0d2963229fbf8200064df9b0e2fe"


def test_the_course_never_changes_because_saved_cases_name_it_by_hash():
    assert vm.maps.course().sha256 == "d6723cb808404af20d7a7bd78b0539146413eea39e3a13adce770d03a54cc451"


def test_a_built_world_can_be_saved_and_loaded(tmp_path):
    worlds.yard().save(tmp_path / "yard.bsp")
    world = vm.maps.load(tmp_path / "yard.bsp")
    assert world.sha256 == worlds.yard().sha256
    assert world.entities[2] == {"classname": "func_door", "model": "*2"}
    assert world.model_bounds[1].tolist() == [[-64, -32, 0], [64, 32, 16]]
    assert world.spawn_points[1].tolist()[0].tolist() == [150, 0, 40]


def test_an_empty_world_stops_nothing():
    assert built(lambda builder: None).trace((0, 0, 0), (9, 9, 9), *worlds.BOX).fraction == 1


def test_planes_need_not_have_unit_normals():
    planes = [(-1, 0, 0, 0), (0, -5, 0, 0), (0, 0, -1, 0), (2, 2, 2, 200)]
    world = built(lambda builder: builder.brush(planes))
    assert world.contents([(33, 33, 33), (34, 34, 34)]).tolist() == [1, 0]


def test_a_patch_is_solid_from_its_front_only():
    world = built(lambda builder: builder.patch([[(x, y, 0) for x in (-50, 0, 50)] for y in (-50, 0, 50)]))
    assert world.trace([(1, 2, 10), (1, 2, -10)], [(1, 2, -10), (1, 2, 10)]).fraction.round(1).tolist() == [
        0.5,
        1,
    ]


def test_every_box_of_many_is_found():
    corners = np.array(list(itertools.product(range(0, 1000, 100), repeat=3)))
    world = built(lambda builder: [builder.box(corner, corner + 50) for corner in corners])
    assert len(world.bsp.leaves) > 100
    assert (world.contents(corners + 25) == 1).all()
    assert (
        world.trace(corners + np.array([25, 25, 90]), corners + 25).endpos[:, 2].round() == corners[:, 2] + 50
    ).all()


def separation(points, lo, hi):
    """The widest gap between a box and the points' hull along any axis that can separate them."""
    edges = np.array([a - b for a, b in itertools.combinations(points, 2)] + list(np.eye(3)))
    axes = np.cross(edges[:, None], edges).reshape(-1, 3)
    axes = axes[np.linalg.norm(axes, axis=1) > 1e-9]
    axes /= np.linalg.norm(axes, axis=1)[:, None]
    return (
        (np.array(list(itertools.product(*zip(lo, hi, strict=True)))) @ axes.T).min(0)
        - (points @ axes.T).max(0)
    ).max()


@settings(max_examples=40)
@given(
    st.lists(st.tuples(*[st.integers(-100, 100)] * 3), min_size=4, max_size=7, unique=True),
    st.integers(0, 99),
)
def test_a_box_stops_where_it_really_meets_a_hull(points, seed):
    points = np.array(points, float)
    assume(np.linalg.svd(points - points.mean(0))[1][2] > 5)
    world = built(lambda builder: builder.hull(points))
    for direction in np.random.default_rng(seed).normal(size=(10, 3)):
        hit = world.trace(direction / np.linalg.norm(direction) * 500, points.mean(0), *worlds.BOX)
        assert 0.1 < separation(points, hit.endpos + worlds.BOX[0], hit.endpos + worlds.BOX[1]) < 0.5


@pytest.mark.parametrize(
    ("add", "words"),
    [
        (lambda builder: builder.box((0, 0, 0), (1, 1, 0)), "lo must be below"),
        (lambda builder: builder.box((0, 0, 0), (1, 1, np.nan)), "within"),
        (lambda builder: builder.hull([(0, 0, 0), (1, 0, 0), (0, 1, 0), (1, 1, 0)]), "no volume"),
        (lambda builder: builder.hull([(0, 0, 0), (1, 0, 0), (2, 0, 0), (3, 0, 0)]), "no volume"),
        (
            lambda builder: builder.brush([(1, 0, 0, 1), (0, 1, 0, 1), (0, 0, 1, 1), (-1, 0, 0, 1)]),
            "do not close",
        ),
        (
            lambda builder: builder.brush([(1, 0, 0, -1), (0, 1, 0, 1), (0, 0, 1, 1), (-1, 0, 0, -1)]),
            "no volume",
        ),
        (lambda builder: builder.patch(np.zeros((4, 3, 3))), "odd counts"),
        (lambda builder: builder.entity('a" "b'), "double quote"),
    ],
)
def test_wrong_geometry_raises(add, words):
    with pytest.raises(vm.BadInput, match=words):
        built(add)
