"""The log of events, and the handlers."""

import dataclasses
import math
import sys

import numpy as np
import pytest

import verimove as vm
from tests.space.small_scenes import FLOOR, ball, rally, space_of, story
from verimove.scene import Body
from verimove.space import Space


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


@pytest.mark.parametrize("keep", [-1, 2.5, math.nan, math.inf, True, None])
def test_a_senseless_keep_is_refused(keep):
    with pytest.raises(vm.BadInput, match="keep"):
        rally(keep=keep)
