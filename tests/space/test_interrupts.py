"""Ctrl-C at any point of any call leaves a space whole. The points are counted, so no timer is raced."""

import itertools
import math
import sys
from pathlib import Path

import numpy as np
import pytest

import verimove as vm
from verimove.scene import Block, Body, Box, Plane, Scene, Tether
from verimove.space import Space, advance, events
from verimove.verify.space.hard_spheres import fluid

PACKAGE = str(Path(vm.space.__file__).parent)
PURE = ("tuning.py", "scenery.py")  # these change nothing, so one point in them stands for all


def interrupted(action, count, first_visits=math.inf):
    """Raise KeyboardInterrupt before the count-th line that the engine runs. Returns whether it got there.

    With `first_visits`, a line counts only so many times.
    """
    visits = {}

    def trace(frame, event, _):
        nonlocal count
        file = frame.f_code.co_filename
        if not file.startswith(PACKAGE) or file.endswith(PURE):
            return None
        if event == "line":
            place = file, frame.f_lineno
            visits[place] = visits.get(place, 0) + 1
            count -= visits[place] <= first_visits
            if count < 0:
                raise KeyboardInterrupt
        return trace

    usual = sys.gettrace()
    sys.settrace(trace)
    try:
        action()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(usual)
    return False


def ball(name, x, y=0.0, z=0.5, **more):
    return Body(name, **{"radius": 0.5, "position": (x, y, z)} | more)


def busy(gone=0):
    """It has a tree, a sensor with something in it, a tether, a stack at rest, and a handler."""
    bodies = [
        ball("hub", 0, z=3, mass=math.inf, spin=(0.3, 0.1, 1)),
        ball("arm", 1.2, z=0, parent="hub"),
        ball("zone", 4, radius=1.5, mass=math.inf, sensor=True),
        ball("low", 4),
        ball("high", 4, z=1.5),
        ball("free", -3, 2, 1, velocity=(2, 0.3, 0)),
        ball("bob", -2, -2, 2.5, velocity=(0, -1, 0)),
        *(ball(None, 0, z=5, radius=0) for _ in range(gone)),
    ]
    scene = Scene(
        bodies=bodies,
        box=Box((-6, -6, 0), (6, 6, 6)),
        tethers=[Tether(("bob", "hub"), 3.2)],
        obstacles=[Block("step", (-3, 1, 0), (0, 3, 0.2))],
        gravity=(0, 0, -10),
        restitution=0.5,
    )
    space = Space(scene, keep=1000)
    space.remove(range(7, 7 + gone))
    space.heard = []
    space.on(space.heard.append, bodies=["free", "zone"])
    return space


def started(gone=0):
    space = busy(gone)
    space.advance(0.3)
    return space


def future(space):
    """All that can be read, and what comes of it."""
    before = (
        space.names,
        space.tethers,
        space.obstacles,
        space.gravity,
        space.contacts.tobytes(),
        [name in space for name in ("new", "tip", "arm")],
    )
    space.advance(until=0.8)
    space.add(ball(None, 5, 5, 5))
    arrays = space.positions, space.velocities, space.spins, space.events, space.ids
    return before, [each.tobytes() for each in arrays], space.pressure, [each[:4] for each in space.heard]


NEWCOMERS = [
    ball("new", 4, 1.2, 1, friction=0.3),
    ball("tip", 0, 1.2, 0, parent="arm"),
    *(ball(None, 4, -0.5, 0.2 + n / 20, radius=0.01, mass=math.inf, layer=1 << n, mask=0) for n in range(20)),
]


def refused(space):
    with pytest.raises(vm.BadInput, match="starts inside"):
        space.add(*NEWCOMERS, ball("clash", 4))
    assert "new" not in space


def misplaced(space):
    with pytest.raises(vm.BadInput, match="would be"):
        space.redirect(["low", "free", "bob"], position=[(0, 4, 1), (4, 1.1, 1), (5, -5, 1)])


CHANGES = {
    "add an obstacle": lambda space: space.add(Block("new", (1, 1, 0), (2, 3, 1), friction=1), NEWCOMERS[1]),
    "remove an obstacle": lambda space: space.remove(["step", "low"]),
    "place": lambda space: space.redirect(["low", "free"], position=[(0, 4, 1), (4, 1.1, 1)], spin=(0, 0, 1)),
    "place and be refused": misplaced,
    "untie": lambda space: space.untie("bob", "hub"),
    "gravity": lambda space: setattr(space, "gravity", (1, 0, -5)),
    "add": lambda space: space.add(*NEWCOMERS),
    "add and be refused": refused,
    "remove a tree": lambda space: space.remove("hub"),
    "remove a support": lambda space: space.remove("low"),
    "redirect a tree": lambda space: space.redirect("hub", velocity=(1, 0, 0), spin=(0, 2, 0)),
    "redirect": lambda space: space.redirect("free", velocity=(0, 1, 0), acceleration=(1, 0, 0)),
    "tie": lambda space: space.tie(Tether(("free", "bob"), 4.7, restitution=0.1)),
    "on": lambda space: space.on(space.heard.append, bodies=["bob", "box.-z"]),
    "off": lambda space: space.off(space.heard.append),
    "clear events": Space.clear_events,
    "reset pressure": Space.reset_pressure,
    "read": lambda space: (
        space.contacts,
        space.events,
        space.cast((0, 0, 5), (0, 0, -1)),
        space.overlapping((4, 0, 1)),
    ),
}


@pytest.mark.parametrize(("name", "gone"), [*((name, 0) for name in CHANGES), ("add", 1100)])
def test_an_interrupted_change_happens_wholly_or_not_at_all(name, gone):
    change, changed = CHANGES[name], started(gone)
    change(changed)
    futures = future(started(gone)), future(changed)
    for count in itertools.count():
        space = started(gone)
        if not interrupted(lambda space=space: change(space), count, first_visits=1 if gone else 2):
            break
        for again in range(count % 7, 60, 11):  # also while it is being mended
            interrupted(lambda space=space: space.time, again)
        assert future(space) in futures, count
    assert count > 3


def test_an_interrupted_advance_goes_on_with_the_same_bits_and_no_handler_misses_an_event():
    right = future(started())
    assert len(right[-1]) > 2
    for count in itertools.count():
        space = busy()
        if not interrupted(lambda space=space: space.advance(until=0.3), count, first_visits=3):
            break
        space.advance(until=0.3)
        assert future(space) == right, count


def test_a_change_after_an_interrupt_does_not_spoil_the_event_that_a_handler_is_owed():
    for count in itertools.count():
        space, heard = Space(Scene(bodies=[ball("a", 0, velocity=(1, 0, 0)), ball("b", 2)])), []
        space.on(heard.append, "contact")
        if not interrupted(lambda space=space: space.advance(until=2), count):
            break
        space.add(ball("zone", 1, radius=9, sensor=True))
        space.advance(until=2)
        assert [each[:4] for each in heard] == [(1, "contact", "a", "b")], count


def test_an_interrupted_crush_is_still_told():
    press = ball("press", 0, z=1.6, mass=math.inf, velocity=(0, 0, -1))
    scene = Scene(bodies=[ball("ball", 0), press], planes=[Plane("floor", normal=(0, 0, 1))], restitution=0)
    for count in itertools.count():
        space = Space(scene)
        with pytest.raises(vm.space.Crushed, match="'ball' is crushed") as caught:
            stopped = False
            stopped = interrupted(lambda space=space: space.advance(until=1), count, first_visits=1)
            space.advance(until=1)
        assert caught.value.time == pytest.approx(0.1, abs=0.01)
        if not stopped:
            break


def test_a_pile_that_is_interrupted_again_and_again_keeps_its_bits_and_its_size():
    places = np.indices((8, 8, 8)).reshape(3, -1).T[:500] * 1.1 + 0.6
    places += np.random.default_rng(0).uniform(-0.04, 0.04, places.shape)
    space, whole = (
        Space.from_arrays(places, box=(0, 9), gravity=(0, 0, -10), restitution=0.2, friction=0.3)
        for _ in range(2)
    )
    whole.advance(until=0.6)
    interrupts = 0
    for until in np.linspace(0, 0.6, 20):
        counts = itertools.count(5, 7)
        while interrupted(lambda until=until: space.advance(until=until), next(counts)):
            interrupts += 1
            assert space._index._link_capacity < 1 << 20
    assert interrupts > 50 and whole.pile_steps
    assert (space.positions.tobytes(), space.pressure) == (whole.positions.tobytes(), whole.pressure)


def test_a_rebuild_that_is_interrupted_again_and_again_grows_the_links_once():
    space = started()
    index = space._index
    skins = space._store.engine.skins
    rows = skins.link_capacity
    skins.link_count = rows
    space._store.index.broken = True
    index.all_predicted = False
    for count in itertools.count():
        if not interrupted(index.prepare, count):
            break
    assert skins.link_capacity <= 4 * rows and future(space) == future(started())


def test_a_rebuild_ends_though_no_try_is_long_enough_for_all_of_it():
    index = started()._index
    for whole in itertools.count():
        index.ready = False
        if not interrupted(index.prepare, whole):
            break
    index.ready = False
    assert [interrupted(index.prepare, whole - 10) for _ in range(2)] == [True, False]


def test_a_log_that_is_interrupted_as_it_grows_keeps_its_events(monkeypatch):
    monkeypatch.setattr(events, "_FIRST_ROWS", 50)
    monkeypatch.setattr(advance, "_SLICE", 1000)
    whole = Space(fluid(32, 0.3))
    whole.advance(until=1)
    for count in range(400):
        space = Space(fluid(32, 0.3))
        space.advance(until=0.1)
        interrupted(lambda space=space: space.advance(until=1), count, first_visits=8)
        space.advance(until=1)
        assert space.events.tobytes() == whole.events.tobytes(), count
