"""The event engine, as a game or a study uses it."""

import copy
import ctypes
import dataclasses
import inspect
import math
import pickle
import subprocess
import sys
import threading
import tracemalloc

import numpy as np
import pytest

import verimove as vm
from tests.support import SAMPLES
from verimove.scene import Body, Box, Plane, Scene, Tether
from verimove.space import Space, Stalled
from verimove.space.engine import Engine
from verimove.verify.space.hard_spheres import fluid

FLOOR = Plane("floor", normal=(0, 0, 1))
SAMPLE = SAMPLES / "snapshot_1.npz"
PRESSURES = {
    "snapshot_1": 0.005066666666666666,
    "snapshot_2_in_a_box": 0.005701507015652537,
}  # by format 2's release


def ball(name, x, speed=0.0, **more):
    return Body(name, **{"radius": 0.5, "position": (x, 0, 0), "velocity": (speed, 0, 0)} | more)


def space_of(*bodies, keep=100, **settings):
    return Space(Scene(bodies=bodies, **settings), keep)


def story(space):
    rows = space.events.tolist()
    return [(time, kind, space.name(a), None if b == -1 else space.name(b)) for time, kind, a, b, _ in rows]


def rally(**more):
    """A ball that meets a wall at times 1, 3, 5 and so on."""
    return space_of(ball("ball", 0, 1), box=Box((-1.5, -1, -1), (1.5, 1, 1)), **more)


def test_advancing_by_collisions_stops_at_the_last_or_at_the_time_if_that_is_sooner():
    space = rally()
    space.advance(collisions=3)
    assert (space.time, space.collisions) == (5, 3)
    space.advance(2.5, collisions=3)
    assert (space.time, space.collisions) == (7.5, 4)
    space.advance(collisions=0)
    assert space.time == 7.5


def test_advancing_by_collisions_returns_at_the_last_one_when_they_run_out():
    space = space_of(ball("a", 0, 1), ball("b", 3))
    space.advance(collisions=5)
    assert (space.time, space.collisions) == (2, 1)
    space.advance(1)
    assert space.positions[:, 0].tolist() == [2, 4]


def test_an_empty_or_quiet_world_takes_no_time_to_run_for_ages():
    for space in (space_of(), space_of(ball("a", 0)), space_of(ball("a", 0, 1), ball("b", -3, -1))):
        space.advance(1e30)
        assert (space.time, space.collisions) == (1e30, 0)


def test_a_bullet_hits_from_a_billion_radii_away():
    space = space_of(ball("bullet", -1e7, 1e3, radius=0.01), ball("a", 0, radius=0.01), ball("b", 1))
    space.advance(collisions=1)
    assert story(space) == [(pytest.approx(1e4 - 2e-5, abs=1e-11), "contact", "bullet", "a")]


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"collisions": 1.5},
        *(
            {key: value}
            for key in ("duration", "until", "collisions")
            for value in (-1, math.nan, math.inf, True, "1", (1, 2))
        ),
    ],
)
def test_a_senseless_advance_is_refused(arguments):
    with pytest.raises(vm.BadInput, match=next(iter(arguments), "needs")):
        rally().advance(**arguments)


def test_only_the_first_events_are_kept_until_they_are_cleared():
    space = rally(keep=2)
    space.advance(10)
    assert (space.events["time"].tolist(), space.events_dropped) == ([1, 3], 3)
    space.clear_events()
    space.advance(2)
    assert (story(space), space.events_dropped) == ([(11, "contact", "ball", "box.-x")], 0)


def test_more_than_a_million_events_can_be_kept():
    space = rally(keep=2_000_000)
    space.advance(collisions=1_100_000)
    assert (space.events["time"] == np.arange(1, 2_200_000, 2)).all()


def test_a_handler_hears_only_its_kinds_and_bodies():
    space = space_of(ball("a", 0, 1), ball("b", 3), ball("c", 7), ball("gate", 5, sensor=True))
    heard = {key: [] for key in ("all", "c", "leave")}
    space.on(heard["all"].append)
    space.on(heard["c"].append, bodies="c")
    space.on(heard["leave"].append, kinds=["leave"], bodies=["b", "a"])
    space.advance(6)
    assert [event[:4] for event in heard["all"]] == story(space)
    assert [event[:4] for event in heard["c"]] == [(5, "contact", "b", "c")]
    assert [event[:4] for event in heard["leave"]] == []
    space.redirect("b", velocity=(1, 0, 0))
    space.off(heard["all"].append)
    space.advance(1)
    assert [event[:4] for event in heard["leave"]] == [(6, "leave", "b", "gate")]
    assert len(heard["all"]) == len(space.events) - 1


def lines_run(action):
    count = 0

    def trace(*_):
        nonlocal count
        count += 1
        return trace

    usual = sys.gettrace()
    sys.settrace(trace)
    try:
        action()
    finally:
        sys.settrace(usual)
    return count


def test_a_handler_for_each_body_takes_work_in_proportion_to_their_number():
    def work(count):
        places = np.arange(count)[:, None] * [2.0, 0, 0] + [0, 0, 1]
        space, heard = Space.from_arrays(places, (0, 0, -1), planes=[FLOOR]), []
        handlers = [lambda event, number=number: heard.append((number, event.a)) for number in range(count)]

        def run():
            for number, handler in enumerate(handlers):
                space.on(handler, bodies=[number])
            space.advance(1)
            for handler in handlers:
                space.off(handler)

        lines = lines_run(run)
        assert heard == [(number, str(number)) for number in range(count)]
        return lines

    work(100)  # which loads the kernels
    assert work(1000) < 11 * work(100)


def test_handlers_are_called_once_for_each_on_and_in_that_order():
    @dataclasses.dataclass
    class Unhashable:
        word: str

        def __call__(self, event):
            heard.append(self.word)

    space, heard = space_of(ball("a", 0, 1), ball("b", 3), ball("c", 6)), []
    for word, bodies in [("b", "b"), ("all", None), ("both", ["a", "b"]), ("c", "c"), ("all", None)]:
        space.on(Unhashable(word), bodies=bodies)
    space.advance(3)
    assert heard == ["b", "all", "both", "all"]
    space.off(Unhashable("all"))
    space.off(Unhashable("both"))
    space.advance(3)
    assert heard[4:] == ["b", "c"]


def test_a_handler_whose_hash_has_changed_can_be_taken_off():
    @dataclasses.dataclass(unsafe_hash=True)
    class Counter:
        count: int = 0

        def __call__(self, event):
            self.count += 1

    space, counter = space_of(ball("a", 0, 1), ball("b", 3), ball("c", 6)), Counter()
    space.on(counter)
    space.advance(3)
    space.off(counter)
    space.advance(3)
    assert (space.collisions, counter.count) == (2, 1)


def test_a_handler_is_told_the_point_normal_impulse_and_velocities_before():
    space, heard = space_of(ball("a", 0, 2), ball("b", 3, mass=3)), []
    space.on(heard.append)
    space.advance(2)
    (event,) = heard
    assert (event.impulse, event.point.tolist(), event.normal.tolist()) == (3, [2.5, 0, 0], [-1, 0, 0])
    assert event.velocities.tolist() == [[2, 0, 0], [0, 0, 0]]


def test_a_handler_can_watch_a_wall_and_stop_the_run():
    space = rally()
    space.on(lambda event: space.stop(), bodies=["box.-x"])
    space.advance(100)
    assert space.time == 3


def test_a_handler_can_give_an_expired_arm_new_motion():
    hub = Body("hub", radius=0, mass=math.inf, spin=(0, 0, 1), valid_until=1)
    space = space_of(hub, Body("tip", radius=0.1, parent="hub", position=(1, 0, 0)))
    space.on(lambda event: space.redirect(event.a, spin=(0, 0, -2)), kinds="expire")
    space.advance(3)
    assert space.body("tip").position == pytest.approx([math.cos(-3), math.sin(-3), 0], abs=1e-15)
    assert story(space) == [(1, "expire", "hub", None)]


def test_a_handler_that_raises_or_advances_leaves_the_space_whole():
    space = rally()
    space.on(lambda event: space.advance(1), bodies="box.-x")
    with pytest.raises(vm.BadInput, match="handler may not"):
        space.advance(10)
    space.advance(until=6)
    assert space.events["time"].tolist() == [1, 3, 5]


def test_a_gun_can_fire_thousands_of_bullets_that_ignore_it_and_vanish_when_they_hit():
    space = space_of(ball("gun", 0, layer=2), ball("target", 10, mass=math.inf), keep=10_000)
    space.on(lambda event: space.remove(event.b), bodies="target")
    for _ in range(2000):
        space.add(Body(radius=0.01, velocity=(500, 0, 0), mask=1))
        space.advance(0.001)
    space.advance(1)
    assert space.names == ["gun", "target"]
    assert space.events["b"].tolist() == list(range(2, 2002))
    assert space.events["time"] == pytest.approx(np.arange(2000) / 1000 + 9.49 / 500)


def test_removing_a_body_takes_its_parts_and_tethers_and_frees_its_name():
    hub, part = ball("hub", 0, mass=math.inf), ball("part", 2, parent="hub")
    space = space_of(hub, part, ball("a", 5, -1), tethers=[Tether(("a", "hub"), 6)])
    space.remove("hub")
    assert (space.names, space.tethers, "part" in space) == (["a"], [], False)
    assert space.add(ball("hub", -20)) == [3]
    space.advance(30)
    assert story(space) == [(24, "contact", "a", "hub")]


@pytest.mark.parametrize(
    ("newcomer", "complaint"),
    [
        (ball("c", 0.5), "'c' starts inside body 'a'"),
        (ball("a", 9), "'a' is used twice"),
        (ball("c", 9, parent="a"), "must have mass = inf"),
        (ball("c", 9, parent="nobody"), "no body 'nobody'"),
        (ball("c", math.nan), "'c': position must be finite"),
        (ball("c", 9, valid_until=0.5), "in the past"),
    ],
)
def test_if_one_newcomer_is_refused_none_is_added(newcomer, complaint):
    space = space_of(ball("a", 0))
    space.advance(1)
    with pytest.raises(vm.BadInput, match=complaint):
        space.add(ball("b", 3, -1), newcomer)
    space.advance(5)
    assert (space.names, space.collisions) == (["a"], 0)


def test_an_unnamed_newcomer_skips_a_number_that_is_anothers_name():
    space = space_of(ball("1", 0))
    assert space.add(ball(None, 3)) == [2]


def test_a_tether_tied_later_holds_from_then_on():
    space = space_of(
        ball("a", 0, mass=math.inf), Body("b", radius=0.5, position=(-9, 3, 0), velocity=(1, 0, 0))
    )
    with pytest.raises(vm.BadInput, match="its length is 5"):
        space.tie(Tether(("a", "b"), 5))
    space.advance(9)
    space.tie(Tether(("a", "b"), 5))
    space.advance(collisions=1)
    assert story(space) == [(pytest.approx(13), "taut", "a", "b")]


def test_a_start_that_overlaps_by_rounding_is_a_touch_and_any_more_is_refused():
    assert space_of(ball("a", 0.1 + 0.2), ball("b", 1.3 - 2e-16)).collisions == 0
    with pytest.raises(vm.BadInput, match="'b' starts inside body 'a', by 1e-12"):
        space_of(ball("a", 0), ball("b", 1 - 1e-12))
    with pytest.raises(vm.BadInput, match="'a' starts inside or behind 'floor'"):
        space_of(ball("a", 0), planes=[FLOOR])
    with pytest.raises(vm.BadInput, match="starts inside body 'giant'"):
        space_of(ball("giant", 0, radius=1000), *(ball(None, 2 * n) for n in range(100)))


def test_a_contact_with_no_rebound_fires_once():
    for seed in range(50):
        normal = np.random.default_rng(seed).standard_normal(3)
        body = Body(radius=0.1, position=normal * 9, velocity=-normal * 7)
        space = space_of(body, planes=[Plane("wall", normal=normal)], restitution=0)
        space.advance(5)
        assert space.collisions == 1
        assert space.velocities == pytest.approx(np.zeros((1, 3)), abs=1e-13)


def test_an_impact_passes_down_a_row_of_twenty_thousand_in_one_instant():
    places = np.arange(-1, 20_000)[:, None] * [1.0, 0, 0]
    space = Space.from_arrays(places, (places < 0) * 1.0)
    space.advance(1)
    assert (space.collisions, space.velocities[:, 0].nonzero()[0].tolist()) == (20_000, [20_000])


def test_energy_and_momentum_count_spin_and_gravity_and_leave_out_the_immovable():
    spinner = Body(radius=0.5, mass=2, position=(0, 0, 3), velocity=(1, 0, 0), spin=(0, 4, 0))
    space = space_of(spinner, ball("cart", 9, 5, mass=math.inf), gravity=(0, 0, -10))
    assert space.kinetic_energy == pytest.approx(1 + 0.5 * (0.4 * 2 * 0.25) * 16)
    space.advance(2)
    assert space.energy == pytest.approx(2.6 + 60)
    assert space.momentum.tolist() == [2, 0, -40]
    with pytest.raises(vm.BadInput, match="box"):
        _ = space.pressure


def mean_pressure(space, duration, steps):
    """Of its kinetic term, by the midpoint rule."""
    total, volume = 0.0, np.subtract(space.box.max, space.box.min).prod()
    for _ in range(steps):
        space.advance(duration / steps / 2)
        total += space.masses @ (space.velocities**2).sum(1)
        space.advance(duration / steps / 2)
    return total / steps / 3 / volume


def test_the_pressure_is_a_mean_over_falls_bounces_slides_and_rest():
    thrown = Body(radius=0.1, mass=3, position=(1, 1, 2), velocity=(2, 1, 0))
    settings = {"gravity": (0, 0, -10), "restitution": 0.5, "friction": 0.2, "rolling_resistance": 0.1}
    space, whole = (space_of(thrown, box=Box((0, 0, 0), (3, 3, 3)), **settings) for _ in range(2))
    assert space.pressure == pytest.approx(3 * 5 / 3 / 27)
    for each in (space, whole):
        each.advance(0.25)
        each.reset_pressure()
    assert mean_pressure(space, 4, 4096) == pytest.approx(space.pressure, rel=2e-3)
    whole.advance(4)
    assert whole.asleep.all() and whole.pressure == space.pressure


def test_the_pressure_counts_each_motion_for_as_long_as_it_lasted():
    space = space_of(ball("a", 0, 1, valid_until=4), box=Box((-50, -1, -1), (50, 1, 1)))
    space.advance(1)
    space.redirect("a", velocity=(2, 0, 0))
    space.add(ball("b", -9, mass=2, acceleration=(-3, 0, 0)), ball("cart", 20, 1, mass=math.inf))
    space.advance(1)
    space.remove("b")
    space.advance(until=10)
    assert space.pressure == pytest.approx((1 + 4 * 3 + 2 * 9 / 3) / 10 / 3 / 400, rel=1e-14)


@pytest.mark.parametrize("name", PRESSURES)
def test_an_older_snapshot_opens_with_the_pressure_that_it_had(name, tmp_path):
    space = Space.restore(SAMPLE.with_name(f"{name}.npz"))
    assert space.pressure == pytest.approx(PRESSURES[name], rel=1e-14)
    space.save(tmp_path / "new.npz")
    assert Space.restore(tmp_path / "new.npz").pressure == space.pressure


def test_another_thread_waits_for_an_advance_and_a_handler_does_not():
    space, seen = rally(), []
    readers = [
        threading.Thread(target=lambda read=read: seen.append(read()))
        for read in (
            lambda: space.time,
            lambda: space.positions[0, 0] + 6,
            lambda: space.cast((-1.5, 0, 0), (1, 0, 0)).distance + 5,
            lambda: copy.copy(space).time,
        )
    ]

    def start_reading(event):
        space.off(start_reading)
        for reader in readers:
            reader.start()
            reader.join(0.01)  # a chance to go wrong, which a right answer does not depend on

    space.on(start_reading)
    space.advance(6)
    for reader in readers:
        reader.join()
    assert seen == [6, 6, 6, 6]


def test_a_thread_that_reads_a_running_space_changes_no_bit():
    space, whole, done = Space(fluid(200, 0.3)), Space(fluid(200, 0.3)), threading.Event()

    def read():
        while not done.is_set():
            _ = space.cast((0, 0, 0), (1, 2, 3), 0.1), space.events, space.contacts, space.pressure

    (reader := threading.Thread(target=read)).start()
    try:
        for _ in range(50):
            space.advance(collisions=1000)
    finally:
        done.set()
        reader.join()
    whole.advance(collisions=50_000)
    assert (space.positions.tobytes(), space.pressure) == (whole.positions.tobytes(), whole.pressure)


@pytest.mark.parametrize("copied", [copy.copy, copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))])
def test_a_copy_goes_on_alone_with_the_same_bits_and_no_handlers(copied):
    space, heard = eventful(), []
    space.on(heard.append)
    space.score = 3
    other = copied(space)
    other.advance(9)
    assert (space.time, heard, other.score) == (0.5, [], 3)
    space.advance(9)
    assert (other.positions.tobytes(), other.pressure) == (space.positions.tobytes(), space.pressure)


def test_the_state_that_is_being_pickled_does_not_move_with_the_space():
    space = rally()
    taken = space.__getstate__()
    space.advance(2)
    assert taken.tables["body"]["velocity"].tolist() == [[1, 0, 0]]


def test_python_and_the_kernels_lay_out_the_header_alike_with_no_packing():
    kind = type(rally()._store.engine)
    assert {name: getattr(kind, name).offset for name in Engine.dtype.names} == {
        name: offset for name, (_, offset) in Engine.dtype.fields.items()
    }
    assert ctypes.sizeof(kind) == Engine.dtype.itemsize and not hasattr(kind, "_pack_")


def test_from_arrays_has_the_parameters_and_defaults_of_the_scenes_own():
    ours = dict(inspect.signature(Space.from_arrays).parameters)
    theirs = dict(inspect.signature(vm.scene.from_arrays).parameters)
    del ours["keep"], theirs["copy"]
    assert list(ours.values()) == list(theirs.values())
    with pytest.raises(vm.BadInput, match="restitution"):
        Space.from_arrays([(0, 0, 0)], restitusion=0.5)


@pytest.mark.parametrize("keep", [-1, 2.5, math.nan, math.inf, True, None])
def test_a_senseless_keep_is_refused(keep):
    with pytest.raises(vm.BadInput, match="keep"):
        rally(keep=keep)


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


def eventful():
    """Has something in every table of a snapshot."""
    bodies = [
        ball("gone", -4),
        ball("hub", 0, mass=math.inf, spin=(0, 0, 1), valid_until=30),
        ball("arm", 2, parent="hub"),
        ball("zone", 3, radius=2, mass=math.inf, sensor=True),
        Body("ball", radius=0.5, position=(3, 0.3, 1.2), velocity=(-1, 0.3, -0.2)),
        Body(radius=0.4, mass=2, position=(0, 3, 0), velocity=(1, 1, 0)),
    ]
    box = Box((-5, -5, -2), (5, 5, 2))
    space = space_of(
        *bodies, box=box, tethers=[Tether(("ball", "hub"), 4.5)], friction=0.1, gravity=(0, 0, -1)
    )
    space.advance(0.5)
    space.remove("gone")
    return space


def test_a_snapshot_goes_on_with_the_same_bits_in_another_process(tmp_path):
    space = eventful()
    space.save(tmp_path / "half")
    script = "import sys, verimove as vm; s = vm.space.Space.restore('half'); s.advance(9); s.save('whole')"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    space.advance(9)
    for other in (Space.restore(tmp_path / "whole"), pickle.loads(pickle.dumps(space))):
        assert (story(other), other.names, other.pressure) == (story(space), space.names, space.pressure)
        assert other.positions.tobytes() == space.positions.tobytes()
    assert {"contact", "enter", "leave", "taut"} <= set(space.events["kind"])


def test_a_snapshot_of_the_first_format_still_opens_whole():
    stored, space = Space.restore(SAMPLE), eventful()
    for each in (stored, space):
        each.advance(5)
    assert [row[1:] for row in story(stored)] == [row[1:] for row in story(space)]
    assert stored.positions == pytest.approx(space.positions, abs=1e-9)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("snapshot_version", lambda old: old + 3),
        ("header", lambda old: old[:-1]),
        ("body_id", lambda old: old[::-1]),
        ("body_position", lambda old: old * math.nan),
        ("body_radius", lambda old: -old),
        ("body_mass", lambda old: old[1:]),
        ("trait_parent", lambda old: np.where(np.arange(len(old)) == 0, 2, old)),
        ("trait_slot", lambda old: old + 1),
        ("tether_ends", lambda old: old + 99),
        ("overlap_partner", lambda old: old - 99),
        ("event_kind", lambda old: old + 9),
    ],
)
def test_a_damaged_snapshot_is_refused_by_name(name, change, tmp_path):
    arrays = dict(np.load(SAMPLE))
    np.savez(tmp_path / "damaged.npz", **arrays | {name: change(arrays[name])})
    with pytest.raises(vm.BadInput, match=r"damaged\.npz: "):
        Space.restore(tmp_path / "damaged.npz")


def test_a_body_too_far_off_to_have_a_place_in_a_periodic_box_is_refused():
    with pytest.raises(vm.BadInput, match=r"'lost'.*periodic boxes from the origin"):
        space_of(ball("lost", -(2.0**64)), box=Box((0, 0, 0), (4, 4, 4), periodic=True))


def test_a_sphere_of_a_fluid_takes_under_400_bytes():
    Space(fluid(100, 0.1)).advance(1)
    scene = fluid(100_000, 0.1)
    tracemalloc.start()
    Space(scene, keep=100_000).advance(collisions=100_000)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 400 * 100_000


def test_a_rod_between_two_parts_of_a_turning_hub_is_never_taut():
    hub = ball("hub", -6, 1, mass=math.inf, spin=(0, 0, math.pi))
    ends = ball("p", 1, parent="hub"), ball("q", -1, parent="hub")
    space = space_of(hub, *ends, tethers=[Tether(("p", "q"), 2)])
    space.advance(1)
    assert story(space) == []


def test_a_handler_that_keeps_a_body_expiring_at_one_instant_is_a_stall():
    space = space_of(ball("a", 0, valid_until=1))
    space.on(lambda event: space.redirect("a", valid_until=1), kinds="expire")
    with pytest.raises(Stalled, match=r"'a' .* handler"):
        space.advance(2)


def test_a_run_that_could_never_end_is_stopped_and_can_go_on_once_its_cause_is_gone():
    hub = Body("hub", radius=0, mass=math.inf, spin=(0, 0, 2e19))
    space = space_of(hub, Body("tip", parent="hub", radius=0.05, position=(1, 0, 0)), ball("far", 9))
    with pytest.raises(Stalled, match="'tip' moves so fast"):
        space.advance(0.03)
    space.redirect("hub", spin=(0, 0, 1))
    space.advance(until=0.03)
    assert space.time == 0.03


def test_a_speed_that_the_clock_cannot_follow_is_a_stall():
    space = space_of(ball("a", 0), ball("b", 9), box=Box((-20, -20, -20), (20, 20, 20), periodic=True))
    space.advance(1)
    space.redirect("a", velocity=(0, 1e59, 0))
    with pytest.raises(Stalled, match="'a' has gone too far or too fast"):
        space.advance(1)
    assert space.time == 1


def test_a_cast_from_too_far_outside_a_periodic_box_is_refused():
    space = space_of(ball("a", 0), box=Box((-2, -2, -2), (2, 2, 2), periodic=True))
    assert space.cast((4e11 - 1, 0, 0), (1, 0, 0)).distance == 0.5
    with pytest.raises(vm.errors.BadInput, match="boxes away"):
        space.cast((1e30, 0, 0), (1, 0, 0))


@pytest.mark.parametrize("turns", [0.1, 0.25, 0.4, 0.5, 0.8, 1.7, 123.456])
def test_a_part_is_where_the_systems_sines_put_it(turns):
    hub = Body("hub", radius=0, mass=math.inf, spin=(0, 0, math.tau))
    space = space_of(hub, Body("tip", parent="hub", radius=0.05, position=(1, 0, 0)))
    space.advance(turns)
    angle = math.tau * turns
    assert space.body("tip").position == pytest.approx(
        [math.cos(angle), math.sin(angle), 0], abs=4e-16 * (1 + angle)
    )


def test_a_fast_bullet_fired_late_in_a_periodic_box_hits():
    space = space_of(ball("target", 50, radius=0.2), box=Box((0, -9, -9), (100, 9, 9), periodic=True))
    space.advance(1e9)
    space.add(ball("bullet", 13.37, 1e6, radius=0.2))
    space.advance(5e-5)
    assert space.velocities[:, 0].tolist() == [1e6, 0]


def test_sensors_as_wide_as_a_periodic_box_leave_each_image_that_they_enter():
    one = Body(radius=1, position=(1, 1, 0), velocity=(0, 1, 0), sensor=True)
    other = Body(radius=1, position=(-1, -0.5, 0), velocity=(0, 2, 0), sensor=True)
    space = space_of(one, other, box=Box((-1, -1, -1), (1, 1, 1), periodic=True))
    space.advance(4)
    assert [kind for _, kind, *_ in story(space)].count("leave") == 2
