"""Runs that get nowhere."""

import math

import pytest

from tests.space.small_scenes import ball, space_of
from verimove.scene import Body, Box
from verimove.space import Stalled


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
