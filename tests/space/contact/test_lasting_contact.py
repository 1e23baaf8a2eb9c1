"""Resting, piles, obstacles and crushes, as a game or a study uses them."""

import copy
import math

import numpy as np
import pytest
from scipy.spatial.distance import pdist

import verimove as vm
from tests.support import SAMPLES
from verimove.scene import Block, Body, Box, Capsule, Convex, Mesh, Plane, Scene, Tether
from verimove.space import Crushed, Space
from verimove.space.contact import allocation

FLOOR, DOWN = Plane("floor", normal=(0, 0, 1)), (0, 0, -10)
SAMPLE = SAMPLES / "snapshot_2.npz"


def pile(count, side):
    """Spheres of mixed size that fall from a jittered lattice."""
    random, number = np.random.default_rng(0), np.arange(count)
    cells = np.stack([number % side, number // side % side, number // side**2], 1)
    radii = random.uniform(0.05, 0.1, count)
    places = (cells + 0.5) * 0.22 + random.uniform(-1, 1, (count, 3)) * (0.109 - radii[:, None])
    box = (0, 0, 0), (0.22 * side, 0.22 * side, 9)
    settings = {"gravity": DOWN, "restitution": 0.4, "friction": 0.4}
    return Space.from_arrays(places, radius=radii, mass=(10 * radii) ** 3, box=box, **settings)


def worst_overlap(space):
    places, radii = space.positions, space.radii
    one, other = (radii[each] for each in np.triu_indices(len(radii), 1))
    walls = np.minimum(places - space.box.min, space.box.max - places).min(1)
    return max(((one + other - pdist(places)) / np.minimum(one, other)).max(), (1 - walls / radii).max())


def bits(space):
    return (
        space.positions.tobytes(),
        space.velocities.tobytes(),
        space.spins.tobytes(),
        space.events.tobytes(),
    )


@pytest.fixture(scope="module")
def settled():
    space = pile(250, 6)
    space.advance(3600)
    return space


@pytest.mark.parametrize(("radius", "start"), [(1e-42, 0), (0.1, 1e12)])
def test_a_ball_comes_to_rest_though_its_last_bounces_are_quicker_than_the_clock(radius, start):
    floor = vm.scene.Plane("floor", normal=(0, 0, 1))
    space = vm.space.Space(vm.scene.Scene(planes=[floor], gravity=(0, 0, -9.81), restitution=0.655))
    space.advance(start)
    space.add(vm.scene.Body(radius=radius, position=(0, 0, 1.5)))
    space.advance(4)
    assert space.asleep.all()
    assert space.positions[0, 2] == pytest.approx(radius, abs=1e-3 * radius + 1e-20)


def test_a_pile_never_overlaps_or_gains_energy_as_it_falls():
    space = pile(250, 6)
    energies = [space.energy]
    for _ in range(40):
        space.advance(0.04)
        energies.append(space.energy)
        assert worst_overlap(space) < 1e-3
    assert space.pile_steps and np.diff(energies).max() < 1e-6 * energies[0]


def test_a_pile_settles_and_the_box_bears_its_weight(settled):
    contacts = settled.contacts
    assert settled.asleep.mean() > 0.95 and abs(settled.velocities).max() < 1e-3
    assert worst_overlap(settled) < 1e-3
    assert contacts["force"][contacts["b"] < 0].sum(0) == pytest.approx(
        (0, 0, 10 * settled.masses.sum()), abs=0.01 * settled.masses.sum()
    )


def test_time_asleep_takes_no_steps():
    scene = pile(40, 3)
    bodies = [Body(radius=r, position=tuple(x)) for r, x in zip(scene.radii, scene.positions, strict=True)]
    settings = {"restitution": 0.4, "friction": 0.4, "rolling_resistance": 0.05, "spinning_resistance": 0.05}
    space = Space(Scene(bodies=bodies, box=scene.box, gravity=DOWN, **settings))
    space.advance(20)
    before = space.pile_steps, bits(space)
    space.advance(1e9)
    assert space.asleep.all() and (space.pile_steps, bits(space)) == before


@pytest.mark.parametrize("masses", [[1] * 40, [1, 1e6]], ids=["tall", "top-heavy"])
def test_a_column_sleeps_at_its_height(masses):
    bodies = [Body(radius=0.5, mass=mass, position=(0, 0, 0.5 + level)) for level, mass in enumerate(masses)]
    space = Space(Scene(bodies=bodies, planes=[FLOOR], gravity=DOWN, restitution=0.4))
    space.advance(10)
    assert space.asleep.all() and space.positions[-1, 2] == pytest.approx(len(masses) - 0.5, abs=5e-4)


def test_a_pile_does_not_throw_back_a_far_heavier_ball(settled):
    space = copy.copy(settled)
    space.add(Body(radius=0.4, mass=3000, position=(0.66, 0.66, space.positions[:, 2].max() + 0.55)))
    energies = [space.energy]
    for _ in range(12):
        space.advance(0.03)
        energies.append(space.energy)
    assert np.diff(energies).max() < 1e-5 * energies[0]


def test_a_sleeping_pile_wakes_when_it_is_shot(settled):
    space = copy.copy(settled)
    before, top = space.positions, space.positions[:, 2].argmax()
    space.add(Body(radius=0.02, position=(*before[top, :2], 3), velocity=(0, 0, -200)))
    space.advance(0.5)
    assert (np.linalg.norm(space.positions[:-1] - before, axis=1) > 0.01).sum() > 10
    assert worst_overlap(space) < 1e-3


def test_a_sleeping_pile_falls_when_its_lowest_bodies_go(settled):
    space = copy.copy(settled)
    low = space.positions[:, 2] < 0.25
    before = space.positions[~low, 2]
    for body in space.ids[low]:
        space.remove(body)
    space.advance(1)
    assert (space.positions[:, 2] < before - 0.02).all()


def test_reading_a_pile_changes_no_bit_and_nor_does_the_order_of_its_contacts(monkeypatch):
    whole, watched = pile(150, 5), pile(150, 5)
    whole.advance(until=3)
    monkeypatch.setattr(allocation, "_CACHED_CONTACTS", 0)
    for time in np.linspace(0.1, 3, 23):
        watched.advance(until=time)
        assert len(watched.contacts) or time < 0.2
        watched = copy.copy(watched) if time > 1 else watched
    assert bits(watched) == bits(whole)


def test_bodies_that_fall_off_a_table_fall_for_an_hour():
    bodies = [Body(radius=0.02, position=(0.1 * (k % 20), 0.1 * (k // 20), 0.02)) for k in range(100)]
    space = Space(Scene(bodies=bodies, obstacles=[Block("table", (-1, -1, -1), (0.95, 1, 0))], gravity=DOWN))
    space.advance(3600)  # cell by cell, that would be 1e10 crossings
    assert sorted(space.positions[:, 2]) == pytest.approx([0.02 - 5 * 3600**2] * 50 + [0.02] * 50)


def test_the_slightest_acceleration_does_not_bring_a_far_wall_into_touch():
    ball = Body(radius=0.1, position=(0, 0, 0.2), acceleration=(0, 0, -1e-323))
    space = Space(Scene(bodies=[ball], planes=[FLOOR]))
    space.advance(1)
    assert not space.asleep.any() and not len(space.contacts) and not space._store.contact_pool.count


def test_a_strong_resistance_to_spinning_keeps_a_ball_in_a_groove_from_turning():
    ball = Body(radius=1, velocity=(-0.1, 0, 0))
    normals = [np.array([0, math.sin(tilt), math.cos(tilt)]) for tilt in (0.26, -0.29)]
    planes = [Plane(str(normal), normal=normal, point=-normal) for normal in normals]
    space = Space(
        Scene(bodies=[ball], planes=planes, gravity=(-4, 0, -9), friction=0.05, spinning_resistance=0.3)
    )
    space.advance(1)
    assert abs(space.spins).max() < 1e-9


def furnished():
    """Has something in every table of a snapshot that concerns lasting contact."""
    bodies = [
        Body("roller", radius=0.2, position=(0, 0, 1.2), velocity=(1, 0, 0), friction=0.6),
        Body("bouncer", radius=0.2, position=(0, 2, 0.25)),
        Body("hook", radius=0, mass=math.inf, position=(0, -2, 3)),
        Body("bob", radius=0.2, position=(0.6, -2, 2.2)),
    ]
    scene = Scene(
        bodies=bodies,
        planes=[FLOOR],
        obstacles=[Block("step", (-1, -1, 0), (1, 1, 1), rolling_resistance=0.01)],
        tethers=[Tether(("hook", "bob"), 1, restitution=0)],
        gravity=DOWN,
        restitution=0.5,
    )
    space = Space(scene)
    space.advance(0.2999)
    return space


def test_a_snapshot_of_the_second_format_still_opens_whole():
    stored, space = Space.restore(SAMPLE), furnished()
    for each in (stored, space):
        each.advance(2)
    assert stored.events[["kind", "a", "b"]].tolist() == space.events[["kind", "a", "b"]].tolist()
    assert stored.positions == pytest.approx(space.positions, abs=1e-4)
    assert stored.obstacles[0].name == "step" and "rest" in stored.events["kind"]


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("bond_a", lambda old: old + 99),
        ("bond_partner", lambda old: old - 99),
        ("bond_force", lambda old: old * math.nan),
        ("bond_kind", lambda old: old + 99),
        ("piece_slot", lambda old: old * 0),
        ("piece_until", lambda old: old * 0),
        ("chatter_slot", lambda old: old + 99),
        ("facet_corners", lambda old: old + 1),
        ("facet_owner", lambda old: old + 1),
        ("corner_at", lambda old: old + math.inf),
    ],
)
def test_a_snapshot_with_damaged_contacts_is_refused_by_name(name, change, tmp_path):
    arrays = dict(np.load(SAMPLE))
    np.savez(tmp_path / "damaged.npz", **arrays | {name: change(arrays[name])})
    with pytest.raises(vm.BadInput, match=r"damaged\.npz: "):
        Space.restore(tmp_path / "damaged.npz")


SHAPES = [
    Block("it", (-1, -1, -1), (1, 1, 1)),
    Convex("it", [(1, 0, 0), (0, 1, 0), (0, 0, 1), (-1, 0, 0), (0, -1, 0), (0, 0, -1)]),
    Capsule("it", [(-1, 0, 0), (1, 0, 0)], 1),
    Mesh("it", [(-1, -1, 1), (1, -1, 1), (0, 1, 1)], [(0, 1, 2), (0, 1, 2), (0, 0, 1)]),
]


@pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: type(shape).__name__)
def test_a_cast_and_a_bullet_meet_the_top_of_an_obstacle(shape):
    bullet = Body(radius=0.001, position=(0, 0, 11.001), velocity=(0, 0, -1e5))
    space = Space(Scene(bodies=[bullet], obstacles=[shape]))
    hit = space.cast((0, 0, 5), (0, 0, -1), radius=0.5)
    assert (space.name(hit.body), hit.distance, *hit.normal) == pytest.approx(("it", 3.5, 0, 0, 1))
    space.advance(1)
    assert space.events["time"] == pytest.approx([1e-4], rel=1e-12)


@pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: type(shape).__name__)
def test_a_body_that_starts_inside_an_obstacle_is_refused_by_both_names(shape):
    with pytest.raises(vm.BadInput, match="'ball' starts inside 'it'"):
        Space(Scene(bodies=[Body("ball", radius=0.2, position=(0, 0, 0.9))], obstacles=[shape]))


@pytest.mark.parametrize("restitution", [0, 0.5, 1])
def test_a_crush_names_all_three_and_the_space_goes_on_once_the_press_is_stopped(restitution):
    press = Body("press", radius=1, mass=math.inf, position=(0, 0, 3), velocity=(0, 0, -1))
    nut = Body("nut", radius=0.5, position=(0, 0, 0.5))
    space = Space(Scene(bodies=[press, nut], planes=[FLOOR], gravity=DOWN, restitution=restitution))
    with pytest.raises(Crushed, match="'nut' is crushed between") as caught:
        space.advance(2)
    assert set(caught.value.bodies) == {"nut", "press", "floor"}
    assert caught.value.time == space.time == pytest.approx(1, abs=1e-3)
    space = copy.copy(space)
    space.redirect("press", velocity=(0, 0, 0))
    space.advance(until=2)
    assert space.body("nut").position == pytest.approx((0, 0, 0.5), abs=1e-3)


@pytest.mark.parametrize("restitution", [0.5, 1])
def test_a_ball_that_a_tether_draws_into_a_wall_is_crushed(restitution):
    bodies = [
        Body("hub", radius=0, mass=math.inf, position=(0, 0, -0.5), spin=(0, 1, 0)),
        Body("arm", radius=0, position=(1, 0, 0), parent="hub"),
        Body("ball", radius=0.2, position=(1, 0.1, 0.3), velocity=(0.3, 0.2, 0.1)),
    ]
    box = Box((-9, -9, 0), (9, 9, 9))
    space = Space(
        Scene(bodies=bodies, tethers=[Tether(("arm", "ball"), 1.2)], box=box, restitution=restitution)
    )
    with pytest.raises(Crushed) as caught:
        space.advance(2)
    assert set(caught.value.bodies) == {"ball", "arm", "box.-z"}
    assert (
        0 <= caught.value.time - math.asin(0.5) + 1e-6 < 4e-3
    )  # 0.1% of the tether and the radius, and a step
