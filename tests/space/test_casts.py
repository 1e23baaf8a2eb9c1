"""Rays and spheres swept through a space, also where they start in touch, glide or graze."""

import math

import numpy as np
import pytest

import verimove as vm
from tests.space.small_scenes import ball, space_of
from verimove.scene import Block, Body, Box, Capsule, Convex, Mesh, Plane, Scene
from verimove.space import Space

R = 0.3
DOWN, UP = (0, 0, -1), (0, 0, 1)
SLOPE = [(-16, -16, 6), (16, -16, 2), (0, 16, -4)]  # in the plane x + 2y + 8z = 0
ALONG_SLOPE = (2, 3, -1)


def floors(top):
    """Each has its top there, above the origin."""
    square = [(-2, -2, top), (2, -2, top), (2, 2, top), (-2, 2, top)]
    big = {"radius": 1.7, "mass": math.inf}
    hub = Body("hub", radius=0, mass=math.inf, position=(0, 0, 0.7))
    return {
        "plane": {"planes": [Plane("floor", normal=UP, point=(0, 0, top))]},
        "wall": {"box": Box((-9, -9, top), (9, 9, top + 9))},
        "body": {"bodies": [Body("floor", position=(0, 0, top - 1.7), **big)]},
        "part": {"bodies": [hub, Body("floor", parent="hub", position=(0, 0, top - 2.4), **big)]},
        "block": {"obstacles": [Block("floor", (-2, -2, top - 1), (2, 2, top))]},
        "convex": {"obstacles": [Convex("floor", [*square, (0, 0, top - 1)])]},
        "capsule": {"obstacles": [Capsule("floor", [(-2, 0, top - 0.7), (2, 0, top - 0.7)], 0.7)]},
        "mesh": {"obstacles": [Mesh("floor", square, [(0, 1, 2), (0, 2, 3)])]},
    }


def settled(*bodies, **fields):
    fields["bodies"] = [*bodies, *fields.get("bodies", ())]
    space = Space(Scene(gravity=(0, 0, -10), restitution=0.2, **fields))
    space.advance(10)
    return space


@pytest.mark.parametrize("kind", floors(0))
def test_a_resting_ball_finds_its_floor_at_once_and_can_leave_it_or_glide(kind):
    for top in np.arange(40) / 10:
        ball = Body(radius=R, position=(0, 0, top + 1))
        space = settled(ball, **{"bodies": []} | floors(top)[kind])
        down, *others = np.transpose(
            space.cast(space.positions[0], [DOWN, UP, (1, 0, 0), (3, 4, 0)], R, 5).distance
        )
        assert down < 1e-9 and others == [math.inf] * 3
        assert space.cast(space.positions[0], DOWN, R).normal == pytest.approx(UP)


@pytest.mark.parametrize("kind", floors(0))
def test_an_overlap_such_as_a_pile_has_is_a_touch_and_a_deeper_one_is_inside(kind):
    space = Space(Scene(**floors(0.1)[kind]))
    depths = np.array([0, 1e-15, 0.00099, 0.00101, 0.5]) * R
    hits = space.cast((0.1 + R - depths)[:, None] * UP, DOWN, R, 5)
    assert hits.distance.round(12).tolist() == [0, 0, 0, math.inf, math.inf]


@pytest.mark.parametrize("kind", [each for each in floors(0) if each != "mesh"])
def test_a_ray_from_a_surface_hits_it_going_in_and_not_going_out(kind):
    space = Space(Scene(**floors(0.1)[kind]))
    for step in (-2e-16, 0, 2e-16):
        hits = space.cast((0, 0, 0.1 + step), [DOWN, UP], distance=5)
        assert hits.distance.round(12).tolist() == [0, math.inf]


@pytest.mark.parametrize(
    "slope",
    [
        {"planes": [Plane("slope", normal=(1, 2, 8))]},
        {"obstacles": [Mesh("slope", SLOPE, [(0, 1, 2)])]},
        {"obstacles": [Convex("slope", [*SLOPE, (0, 0, -9)])]},
    ],
)
def test_a_cast_along_the_slope_that_it_rests_on_is_free_and_one_just_into_it_is_not(slope):
    grip = {"friction": 1, "rolling_resistance": 0.9, "spinning_resistance": 0.1}
    for number in range(20):
        space = settled(Body(radius=R, position=(0.1 * number - 1, 0.07 * number, 2)), **slope, **grip)
        ways = [ALONG_SLOPE, np.negative(ALONG_SLOPE), np.add(ALONG_SLOPE, (0, 0, -1e-10))]
        assert (space.cast(space.positions[0], ways, R).body == -1).tolist() == [True, True, False]


@pytest.mark.parametrize("sunk", [0, 1e-15, 1e-9, 1e-4])
def test_a_cast_glides_over_the_seams_of_a_tilted_floor_and_stops_at_a_step(sunk):
    normal, along = np.array([1, 2, 8]) / 69**0.5, np.array(ALONG_SLOPE) / 14**0.5
    across = np.cross(normal, along)
    corners = [(x / 7) * along + (y / 7) * across + 3.3 for x in range(-3, 30) for y in (-3, 0.5, 3)]
    triangles = [(n, n + 1, n + 3) for n in range(96) if n % 3 < 2] + [
        (n, n + 2, n + 3) for n in range(96) if n % 3
    ]
    step = Convex(
        "step",
        [(3 + x) * along + y * across + z * normal + 3.3 for x in (0, 1) for y in (-1, 1) for z in (0, 0.01)],
    )
    space = Space(Scene(obstacles=[Mesh("floor", corners, triangles), step]))
    hit = space.cast(3.3 + (R - sunk) * normal, along, R)
    assert space.name(hit.body) == "step"
    assert hit.distance == pytest.approx(3 - math.sqrt(R**2 - (R - sunk - 0.01) ** 2))


def test_every_ball_at_the_bottom_of_a_pile_finds_the_floor():
    places = np.indices((3, 3, 5)).reshape(3, -1).T * 0.7 + 0.4
    places += np.random.default_rng(0).uniform(-0.04, 0.04, places.shape)
    space = settled(*(Body(radius=R, position=each) for each in places), box=Box((0, 0, 0), (2.2, 2.2, 9)))
    assert space.pile_steps and (space.contacts["gap"] < -1e-12).any()
    low = space.positions[space.positions[:, 2] < R * 1.001]
    assert len(low) >= 9 and (space.cast(low, DOWN, R).distance < R / 1000).all()


@pytest.mark.parametrize("own", [{"mass": math.inf}, {"sensor": True}, {}])
def test_a_cast_finds_a_lone_body_from_any_distance(own):
    space = Space(Scene(bodies=[Body(radius=1, **own)]))
    distances = 2.0 ** np.arange(1, 40)
    for radius in (0, 0.5):
        hits = space.cast(distances[:, None] * UP, DOWN, radius, sensors=True)
        assert hits.distance == pytest.approx(distances - 1 - radius, rel=1e-15)


def test_a_sphere_that_only_grazes_goes_by_as_a_body_does():
    space = Space(Scene(bodies=[Body(radius=0.5, position=(3, 1, 0))]))
    assert space.cast([(0, 0, 0), (0, 1e-13, 0)], (1, 0, 0), 0.5).body.tolist() == [-1, 0]


def test_a_cast_finds_bodies_and_walls_and_heeds_its_radius_limit_and_mask():
    bodies = ball("near", 3, layer=2), ball("far", 6), ball("gate", 1.5, sensor=True)
    space = space_of(*bodies, box=Box((-9, -9, -9), (9, 9, 9)))

    def first(origin=(0, 0, 0), **options):
        hit = space.cast(origin, (2, 0, 0), **options)
        return space.name(hit.body) if hit.body != -1 else None, hit.distance

    assert first() == ("near", 2.5)
    assert first(sensors=True) == ("gate", 1)
    assert first(mask=1) == first(origin=(0, 0, 0), mask=5) == ("far", 5.5)
    assert first(distance=2) == (None, math.inf)
    assert first(origin=(3, 0, 0)) == ("far", 2.5)
    assert first(origin=(0, 0.6, 0)) == ("box.+x", 9)
    hit = space.cast((0, 0.6, 0), (1, 0, 0), radius=0.5)
    assert [hit.distance, *hit.normal, *hit.point] == pytest.approx([2.2, -0.8, 0.6, 0, 2.6, 0.3, 0])
    for bad in ({"direction": (0, 0, 0)}, {"origin": (0, math.nan, 0)}, {"radius": -1}, {"origin": (1, 2)}):
        with pytest.raises(vm.BadInput, match=next(iter(bad))):
            space.cast(**{"origin": (0, 0, 0), "direction": (1, 0, 0)} | bad)


@pytest.mark.parametrize("periodic", [False, True])
def test_casts_through_a_crowd_agree_with_asking_every_body(periodic):
    random = np.random.default_rng(0)
    places = np.indices((8, 8, 8)).reshape(3, -1).T * 4.0 + 2
    radii = np.where(np.arange(512) % 100 == 0, 2.5, random.uniform(0.05, 0.5, 512))
    box = {"box": (0, 32), "periodic": True} if periodic else {}
    space = Space.from_arrays(places, random.standard_normal((512, 3)), radii, **box)
    space.advance(3)
    origins, ways = random.uniform(-5, 37, (200, 3)), random.standard_normal((200, 3))
    ways /= np.linalg.norm(ways, axis=1)[:, None]
    hits = space.cast(origins, ways, radius=0.2, distance=40 if periodic else math.inf)

    shifts = (np.indices((5, 5, 5)).reshape(3, -1).T - 2) * 32 if periodic else np.zeros((1, 3))
    centres, reach = (space.positions + shifts[:, None]).reshape(-1, 3), np.tile(radii + 0.2, len(shifts))
    for origin, way, body, distance in zip(origins, ways, hits.body, hits.distance, strict=True):
        ahead, excess = (centres - origin) @ way, ((centres - origin) ** 2).sum(1) - reach**2
        met = (excess > 0) & (ahead > 0) & (ahead**2 > excess)
        ends = np.where(met, ahead - np.sqrt(abs(ahead**2 - excess)), math.inf)
        ends[ends > (40 if periodic else math.inf)] = math.inf
        assert (body, distance) == (
            ends.argmin() % 512 if ends.min() < math.inf else -1,
            pytest.approx(ends.min()),
        )
    assert 10 < (hits.body >= 0).sum() < 190


def test_a_cast_from_too_far_outside_a_periodic_box_is_refused():
    space = space_of(ball("a", 0), box=Box((-2, -2, -2), (2, 2, 2), periodic=True))
    assert space.cast((4e11 - 1, 0, 0), (1, 0, 0)).distance == 0.5
    with pytest.raises(vm.errors.BadInput, match="boxes away"):
        space.cast((1e30, 0, 0), (1, 0, 0))
