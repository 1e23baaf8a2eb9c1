"""Depth images, against a trace through each pixel."""

import gymnasium
import numpy as np
import pytest

import verimove as vm
from tests.support import worlds
from tests.support.real_maps import DATA
from tests.tasks.environments.test_gymnasium import SPEED, origins, random_actions

REACH = 100_000


def traced(world, state, height, width, field_of_view):
    pitch, yaw = np.radians(state["viewangles"][:2])
    forward = np.array([np.cos(pitch) * np.cos(yaw), np.cos(pitch) * np.sin(yaw), -np.sin(pitch)])
    right = np.array([np.sin(yaw), -np.cos(yaw), 0])
    down = np.cross(forward, right)
    rows, columns = np.indices((height, width))[..., None] + 0.5
    pixel = 2 * np.tan(np.radians(field_of_view / 2)) / width
    rays = forward + pixel * ((columns - width / 2) * right + (rows - height / 2) * down)
    eye = state["origin"] + (0, 0, state["viewheight"])
    fraction = world.trace(eye, eye + REACH * rays, mask=vm.maps.MASK_PLAYERSOLID).fraction
    return np.where(fraction < 1, 255 * 256 / (256 + fraction * REACH), 0)


def with_turned_solids():
    builder = vm.maps.Builder()
    builder.box((-2000, -2000, -16), (2000, 2000, 0))
    builder.box((-300, -300, 0), (300, 300, 40), contents=vm.maps.CONTENTS_WATER)
    builder.box((40_000, -30_000, 0), (41_000, 30_000, 20_000))  # past the range of quantised AABBs
    builder.spawn((0, 0, 25))
    builder.model().hull([(0, 0, 0), (200, 0, 0), (0, 200, 0), (50, 50, 300)])
    builder.model().patch([[(x, y, 150 * (x == 0)) for x in (-150, 0, 150)] for y in (-150, 0, 150)])
    solids = [vm.maps.Solid(1, 1, (200, 0, 20), (20, 70, 10)), vm.maps.Solid(2, 2, (-300, 0, 0), (0, 30, 0))]
    return builder.build().with_solids(solids)


def real_map(name):
    if not (DATA / "pak1-maps.pk3").exists():
        pytest.skip(f"a real map is not in {DATA}")
    return vm.maps.load(DATA / "pak1-maps.pk3", name)


@pytest.mark.parametrize(
    "make_world",
    [vm.maps.arena, worlds.yard, with_turned_solids, lambda: real_map("oa_dm3"), lambda: real_map("kaos2")],
)
@pytest.mark.parametrize(("height", "width", "field_of_view"), [(32, 32, 90), (21, 43, 130)])
def test_an_image_is_what_traces_find(make_world, height, width, field_of_view):
    world = make_world()
    envs = gymnasium.make_vec(
        SPEED, 24, world=world, depth=(height, width), field_of_view=field_of_view, rays=0
    )
    envs.reset(seed=0)
    *_, (observations, *_) = map(envs.step, random_actions(15, 24))
    assert observations in envs.observation_space
    expected = np.array(
        [traced(world, each, height, width, field_of_view) for each in envs.get_state()["player"]]
    )
    assert expected.std() > 20
    assert (
        np.mean(abs(observations["depth"][..., 0] - expected) > 1) < 0.0015
    )  # rays within 1/8 unit of an edge


def test_a_users_observation_takes_the_place_of_the_vector():
    env = gymnasium.make(SPEED, depth=8, observation=origins)
    observation, _ = env.reset(seed=0)
    assert {name: each.shape for name, each in observation.items()} == {"depth": (8, 8, 1), "vector": (3,)}
