"""The index only finds events. The bits are the same in any grid, however often it is rebuilt."""

import contextlib
import copy

import numpy as np
import pytest

import verimove as vm
from verimove.scene import Body, Box, Plane, Scene, Tether
from verimove.space import Space, Stalled
from verimove.space.broadphase import tuning
from verimove.space.broadphase.tuning import BodySurvey, GridPlan
from verimove.verify.space.generators import FAMILIES, generate
from verimove.verify.space.hard_spheres import fluid


def bits(space):
    arrays = space.events, space.unwrapped_positions, space.velocities, space.spins
    return space.time, space.collisions, [each.tobytes() for each in arrays]


def played(scene, duration, collisions, copies=1):
    space = Space(scene)
    with contextlib.suppress(Stalled):
        for copied in range(1, copies + 1):
            if space.collisions < collisions:  # those of one instant can take it past the count
                space.advance(until=duration * (copied / copies), collisions=collisions - space.collisions)
            space = copy.copy(space) if copies > 1 else space
    return bits(space)


@pytest.fixture
def scale_cells(monkeypatch):
    """Makes the cells so many times as wide as the tuner would have them, and lets in wide bodies or not."""
    best = BodySurvey.best_plan

    def scale(factor):
        def plan(survey, _):
            return GridPlan(factor * best(survey, survey.guess_cost()).edge, 0.97 if factor < 1 else 0.5)

        monkeypatch.setattr(BodySurvey, "best_plan", best if factor == 1 else plan)

    return scale


@pytest.mark.parametrize("family", FAMILIES)
def test_no_bit_depends_on_the_cells_or_on_rebuilding(family, scale_cells):
    for seed in range(2):
        scene = generate(family, seed, gravity=bool(seed))
        usual = played(scene, scene.duration, 2000)
        assert played(scene, scene.duration, 2000, copies=4) == usual
        for factor in (0.2, 0.6, 5):
            scale_cells(factor)
            assert played(scene, scene.duration, 2000) == usual
        scale_cells(1)


def scattered(radii, side, seed):
    random, places = np.random.default_rng(seed), np.empty((len(radii), 3))
    for count, radius in enumerate(radii):
        while True:
            places[count] = random.uniform(radius, side - radius, 3)
            if (np.linalg.norm(places[:count] - places[count], axis=1) > radii[:count] + radius).all():
                break
    return places, random.standard_normal(places.shape)


def deepest_overlap(space):
    places, radii = space.positions, space.radii
    apart = places[:, None] - places
    if space.box and space.box.periodic:
        side = np.subtract(space.box.max, space.box.min)
        apart -= np.rint(apart / side) * side
    depths = radii[:, None] + radii - np.linalg.norm(apart, axis=2)
    np.fill_diagonal(depths, -1)
    return depths.max()


PULLS = np.random.default_rng(2).standard_normal((700, 3))
CROWDS = {
    "periodic": {"box": (0, 24), "periodic": True},
    "falling in a periodic box": {"box": (0, 24), "periodic": True, "gravity": (1, 2, -9)},
    "walls and gravity": {"box": (0, 24), "gravity": (0, 0, -0.5)},
    "open": {},
    "over a floor": {"gravity": (0, 0, -2), "planes": [Plane("floor", normal=(0, 0, 1))]},
    "half of them weightless": {"box": (0, 24), "gravity": (0, 0, -1), "gravity_scale": np.arange(700) % 2},
    "each with its own acceleration": {"box": (0, 24), "periodic": True, "acceleration": PULLS},
    "pulled apart": {"acceleration": PULLS * 0.1},
}


@pytest.mark.parametrize("setting", CROWDS)
def test_a_crowd_of_all_sizes_never_overlaps_and_has_the_same_bits_in_any_grid(setting, scale_cells):
    radii = np.concatenate([[6, 3, 2, 2], np.geomspace(0.8, 0.06, 696)])
    scene = vm.scene.from_arrays(*scattered(radii, 24, 1), radius=radii, mass=radii, **CROWDS[setting])
    space = Space(scene)
    energy = space.energy
    for until in range(1, 9):
        space.advance(until=until)
        assert deepest_overlap(space) < 1e-12
    assert space.collisions > 200
    assert space.energy == pytest.approx(energy, rel=1e-11)
    for factor in (0.4, 0.7, 3):
        scale_cells(factor)
        assert played(scene, 8, 10**6) == bits(space)


@pytest.mark.parametrize("strength", [1e-9, 1, 300])
@pytest.mark.parametrize("periodic", [False, True])
def test_bodies_with_accelerations_of_their_own_have_the_same_bits_in_cells_as_in_skin_spheres(
    strength, periodic, monkeypatch
):
    gas = fluid(500, 0.3)
    arrays = gas.table.columns["position"] + 0.5, gas.table.columns["velocity"]
    pulls = strength * PULLS[:500] * (np.arange(500) % 3 > 0)[:, None]
    box = 0, gas.box.max[0] + (0 if periodic else 1)
    scene = vm.scene.from_arrays(*arrays, box=box, periodic=periodic, acceleration=pulls)
    assert Space(scene)._store.bodies["index"]["drifts"].sum() > 300
    in_cells = played(scene, 100, 10_000)
    monkeypatch.setattr(tuning, "_FEW_DRIFTING", 1)
    assert not Space(scene)._store.bodies["index"]["drifts"].any()
    assert played(scene, 100, 10_000) == in_cells
    assert in_cells[1] == 10_000


def test_a_large_fluid_has_the_same_bits_in_cells_of_any_width(scale_cells):
    """Large enough for prefetching, and with cells so wide that a body has over 256 neighbours."""
    scene = fluid(7000, 0.3)
    usual = played(scene, 10, 30_000)
    for factor in (0.6, 3):
        scale_cells(factor)
        assert played(scene, 10, 30_000) == usual


def test_thousands_of_events_at_one_instant_are_all_kept():
    pairs = np.indices((12, 12, 12)).reshape(3, -1).T * 8.0
    places = np.concatenate([pairs, pairs + np.array([3, 0, 0])])
    space = Space.from_arrays(places, np.repeat([(1, 0, 0), (-1, 0, 0)], len(pairs), 0))
    space.advance(1.5)
    assert (space.events["time"] == 1).all()
    assert space.events[["a", "b"]].tolist() == [(a, a + len(pairs)) for a in range(len(pairs))]


def test_bodies_that_fly_together_still_meet_after_crossing_thousands_of_cells():
    """Their closing speed is below what binary32 can see beside their common speed."""
    idlers = [Body(radius=0.5, position=(3.0 * (n % 10), 3.0 * (n // 10), 9)) for n in range(100)]
    pair = [
        Body("slow", radius=0.5, position=(1.001, 0, 2), velocity=(1e4, 0, 0)),
        Body("fast", radius=0.5, position=(0, 0, 2), velocity=(1e4 + 1e-4, 0, 0)),
    ]
    space = Space(Scene(bodies=[*idlers, *pair], box=Box((0, 0, 0), (30, 30, 30), periodic=True)))
    space.advance(11)
    assert space.events["time"] == pytest.approx([10], abs=1e-6)


def edit(space, random):
    """One change, chosen by what any copy of the space would also show."""
    ids, choice = space.ids, random.integers(8)
    some = int(random.choice(ids))
    with contextlib.suppress(vm.BadInput):
        if choice < 3:
            more = [{}, {}, {"sensor": True}, {"mass": np.inf}, {"acceleration": (0, 1, 0)}, {"mask": 2}]
            motion = {"position": random.uniform(2, 10, 3), "velocity": random.standard_normal(3)}
            space.add(Body(radius=random.choice([0.1, 0.5, 1.5]), **motion, **more[random.integers(6)]))
        elif choice == 3:
            space.add(Body(radius=0.2, parent=space.name(some), position=(1.8, 0, 0), spin=(0, 1, 0)))
        elif choice < 6 and len(ids) > 20:
            space.remove(some)
        elif choice == 6:
            space.redirect(some, velocity=random.normal(size=3), spin=(0, 0, 1), valid_until=space.time + 1)
        else:
            space.tie(Tether((space.name(some), space.name(int(random.choice(ids)))), 6))


@pytest.mark.parametrize("periodic", [False, True])
def test_edits_to_a_live_index_give_the_bits_of_a_fresh_one(periodic):
    places = np.indices((4, 4, 4)).reshape(3, -1).T * 3 + 1.5
    velocities = np.random.default_rng(0).standard_normal(places.shape)
    live, fresh = (Space.from_arrays(places, velocities, box=(0, 12), periodic=periodic) for _ in range(2))
    for step in range(400):
        fresh = copy.copy(fresh)
        for space in (live, fresh):
            edit(space, np.random.default_rng(step))
            try:
                space.advance(0.05, collisions=200)
            except Stalled as stall:  # crushed by an immovable body
                space.remove(stall.bodies[0])
    assert bits(live) == bits(fresh)
    assert set(live.events["kind"]) == {"contact", "taut", "enter", "leave", "expire"}


def test_the_order_of_one_instants_events_survives_a_copy():
    rows = np.array(
        [(2.5, 1, 1), (7.5, -1, 2), (3.5, -2, 2), (6.5, -1, 2), (5.5, 1, 1), (4.5, 2, 1), (1.5, 2, 1)]
    )
    x, speed, mass = np.vstack([rows, (0.5, 2, 1)]).T
    box = {"box": ((0, -2, -2), (9, 2, 2)), "periodic": True, "restitution": 0.5}
    scene = vm.scene.from_arrays(np.outer(x, (1, 0, 0)), np.outer(speed, (1, 0, 0)), mass=mass, **box)
    assert played(scene, 0, 10**4, copies=1)[1] > 20
    for count in range(1, 20):
        space = Space(scene)
        space.advance(0.0, collisions=count)
        (space := copy.copy(space)).advance(0.0)
        assert bits(space) == played(scene, 0, 10**4)


def test_a_body_that_leaves_a_crowd_at_any_speed_changes_nothing_for_the_rest():
    places = np.indices((8, 8, 8)).reshape(3, -1).T * 2.0
    velocities, stories = np.random.default_rng(0).standard_normal(places.shape), []
    places[0] = 100
    for velocities[0] in (1, 1e12):
        (space := Space.from_arrays(places, velocities)).advance(3)
        stories.append(space.events.tobytes())
    assert stories[0] == stories[1] != b""


def test_many_wide_sensors_that_overlap_each_other_see_each_speck_inside_them():
    places, sensor = np.random.default_rng(0).random((1000, 3)) * 10, np.arange(1000) < 600
    layers = {"layer": np.where(sensor, 2, 1), "mask": np.where(sensor, 1, 2)}
    space = Space.from_arrays(places, radius=np.where(sensor, 3, 0.01), sensor=sensor, **layers)
    space.advance(1)
    assert len(space.events) == (np.linalg.norm(places[:600, None] - places[600:], axis=2) < 3.01).sum()
