"""The comparisons with the twins, and the invariants, find the faults that are planted in the engine."""

import contextlib
import math
from dataclasses import replace

import numpy as np
import pytest

from tests.support.faulty_spaces import misreading, misreading_bodies
from tests.verify.space.planted_faults import NO_TETHERS, TOO_WIDE, GivesUp, changing_contacts, slightly_more
from verimove.oracles.space import Oracle
from verimove.scene import Block, Body, Scene
from verimove.space import Crushed, Space
from verimove.verify.space import simulators, suite
from verimove.verify.space.budgets import CheckFailed, Tally
from verimove.verify.space.checks.closed_forms import dropped
from verimove.verify.space.checks.lasting import ball, inclines, pendulums, resistances, under_gravity
from verimove.verify.space.comparison import IntervalRun, Scenario, compare
from verimove.verify.space.generators import converted, generate
from verimove.verify.space.shrinking import shrink


def reporting(change):
    """An engine that moves rightly, and gives its handlers `change(event)`, a list of events."""

    class Misreporting(Space):
        def on(self, handler):
            super().on(lambda event: [handler(each) for each in change(event)])

    return Misreporting


class Loops(Space):
    def advance(self, progress, **limits):
        while True:
            progress(self)


class Crashes(Space):
    def advance(self, **limits):
        raise IndexError("planted")


class Unwrapped(Space):
    positions = Space.unwrapped_positions


class SpinsNaN(Space):
    spins = property(lambda self: np.full((len(self.names), 3), np.nan))


ROLLING, SWINGING, HELD = next(resistances()).scene, next(pendulums()).scene, [*inclines()][-1].scene
SKIDDING = under_gravity(1, ball(velocity=(3, 0, 0), spin=(9, 0, 9)), friction=0.1, spinning_resistance=0.01)
SHOT = Scene(
    bodies=[Body("bullet", radius=0.01, velocity=(900, 0, 0))],
    obstacles=[Block("plate", (5, -1, -1), (5.001, 1, 1))],
    duration=1,
)


def scenario(family, gravity=False):
    return Scenario(generate(family, 0, gravity=gravity), collisions=16, intervals=4)


@pytest.mark.parametrize(
    ("family", "engine", "about"),
    [
        ("box", TOO_WIDE, "time"),
        ("bullet_centred", misreading_bodies("velocity", slightly_more), "position"),
        ("box", misreading(restitution=lambda each: each - 1e-8), "velocity"),
        ("tree", misreading_bodies("spin", slightly_more), "position"),
        ("friction", misreading_bodies("spin", slightly_more), "spin"),
        ("chain", NO_TETHERS, "events"),
        ("planes", misreading(planes=lambda planes: planes[1:]), "events"),
        ("layers", misreading_bodies("mask", lambda _: 0), "events"),
        ("sensors", reporting(lambda event: [event] * (event.kind != "leave")), "events"),
        ("simultaneous", reporting(lambda event: [event, event]), "events"),
        ("box", reporting(lambda event: [event._replace(time=event.time + 1e-8)]), "time"),
        ("box", reporting(lambda event: [event._replace(point=event.point + 1e-8)]), "contact position"),
        ("materials", misreading_bodies("restitution", lambda _: None), "position"),
        ("obstacles", misreading(obstacles=lambda _: ()), "events"),
        ("thin_obstacle", TOO_WIDE, "position"),
        ("periodic", Unwrapped, "position"),
        ("box", SpinsNaN, "spin"),
        ("box", Crashes, "IndexError"),
    ],
)
def test_a_planted_fault_is_a_disagreement(family, engine, about):
    assert compare(scenario(family)).ending == "agreed"
    verdict = compare(scenario(family), engine)
    assert (verdict.ending, verdict.difference.about) == ("disagreed", about)


@pytest.mark.parametrize(("length", "time"), [(1e-9, 1), (1e9, 1), (1, 1e-9), (1e-9, 1e9)])
def test_a_small_fault_is_found_in_any_units(length, time):
    scaled = Scenario(converted(generate("box", 0), length, time), collisions=16)
    assert compare(scaled).ending == "agreed"
    assert compare(scaled, TOO_WIDE).ending == "disagreed"


def test_the_budget_of_a_graze_is_what_rounding_does_to_the_closed_form():
    speed, reach, depth = 500.0, 0.02, 1e-6
    bullet = Body(radius=0.01, position=(990, reach * (1 - depth), 0), velocity=(speed, 0, 0))
    scene = Scene(bodies=[bullet, Body(radius=0.01, position=(1000, 0, 0))], duration=0.05)

    def recoil(aside):
        return speed * math.sqrt(1 - (aside / reach) ** 2)

    aside = bullet.position[1]
    step = abs(recoil(aside + math.ulp(1000)) - recoil(aside))
    budget = compare(Scenario(scene)).tally.errors["velocity"].widest_budget
    assert budget == pytest.approx(16 * 2 * step, rel=0.1)  # a step for each body


def test_an_engine_that_gives_up_disagrees():
    assert compare(scenario("box"), GivesUp).difference.about == "Stalled"


def test_the_exact_oracle_hands_over_where_bounces_die_out_and_not_before():
    tally = compare(Scenario(replace(dropped(2, 0.5), duration=4), intervals=8)).tally
    assert tally.events["contact"] == 13  # the next rebound is lower than 16 times the resting gap
    assert tally.counts["legs stepped in lasting contact"] >= 2


@pytest.mark.parametrize(
    ("scene", "engine", "about"),
    [
        (SKIDDING, misreading(friction=lambda each: each * 1.001), "stepped"),
        (SKIDDING, misreading(spinning_resistance=lambda _: 0), "stepped"),
        (ROLLING, misreading(rolling_resistance=lambda each: each * 0.99), "stepped"),
        (SWINGING, misreading(gravity=lambda each: np.multiply(each, 0.999).tolist()), "stepped"),
        (SWINGING, misreading(tolerance=lambda _: 1e-2), ""),
        (generate("stairs", 1), misreading(obstacles=lambda each: each[:-1]), ""),
    ],
)
def test_a_fault_in_lasting_contact_is_a_disagreement(scene, engine, about):
    assert compare(Scenario(scene, intervals=16)).ending == "agreed"
    verdict = compare(Scenario(scene, intervals=16), engine)
    assert verdict.ending == "disagreed"
    assert verdict.difference.about.startswith(about)


class GainsEnergy(Space):
    def advance(self, **limits):
        super().advance(**limits)
        self.redirect(0, velocity=self.body(0).velocity * 1.001)


class MovesAsleep(Space):
    asleep = property(lambda self: np.ones(len(self.names), bool))


@pytest.mark.parametrize(
    ("scene", "engine", "about"),
    [
        (HELD, misreading_bodies("radius", lambda each: each * 0.998), "overlap"),
        (ROLLING, misreading(planes=lambda _: ()), "overlap"),
        (SHOT, misreading(obstacles=lambda _: ()), "overlap"),
        (SWINGING, misreading(tethers=lambda _: ()), "overlap"),
        (SWINGING, GainsEnergy, "energy gain"),
        (SWINGING, MovesAsleep, "sleep"),
        (HELD, changing_contacts(force=np.negative), "excess of force"),
        (HELD, changing_contacts(force=lambda each: np.add(each, (0, 9, 0))), "excess of force"),
        (HELD, changing_contacts(torque=lambda each: each * 2), "excess of force"),
        (HELD, changing_contacts(torque=lambda each: np.add(each, (0.06, 0, 0.08))), "excess of force"),
        (HELD, changing_contacts(force=lambda each: each * 1.001), "imbalance"),
        (HELD, changing_contacts(torque=lambda each: each * 0.999), "imbalance"),
        (HELD, changing_contacts(tether=np.logical_not), "force"),
    ],
)
def test_an_invariant_fails_on_a_fault_that_it_is_for(scene, engine, about):
    def run(make_space):
        return IntervalRun(scene, Oracle(scene).pairs, make_space, Tally()).run(scene.duration, 7, None)

    assert run(Space) == "agreed"
    with pytest.raises(CheckFailed) as found:
        run(engine)
    assert found.value.about == about


@pytest.mark.parametrize(("share", "passes"), [(1, True), (1.16, True), (1.19, False), (0.84, False)])
def test_a_body_that_a_moving_pile_holds_still_must_be_nearly_in_balance(share, passes):
    class Holds(changing_contacts(force=lambda each: each * share)):
        asleep = property(lambda self: np.zeros(1, bool))
        piled = property(lambda self: np.ones(1, bool))
        pile_steps = property(lambda self: int(100 * self.time))
        accuracy = 0.4

    scene = under_gravity(1, ball())
    run = IntervalRun(scene, Oracle(scene).pairs, Holds, Tally())
    with contextlib.nullcontext() if passes else pytest.raises(CheckFailed, match="imbalance"):
        run.run(1, 4, math.inf)


def test_a_force_across_a_gap_is_found():
    hovering = replace(ROLLING, planes=[replace(ROLLING.planes[0], point=(0, 0, -0.001))])
    with pytest.raises(CheckFailed, match="gap under a force"):
        IntervalRun(hovering, Oracle(hovering).pairs, lambda _: Space(ROLLING), Tally()).run(1, 4, math.inf)


def test_a_body_that_jumps_an_obstacle_has_tunnelled():
    class Jumps(Space):
        unwrapped_positions = property(lambda self: np.array([[9.0 * (self.time > 0.4), 0, 0]]))

    with pytest.raises(CheckFailed, match=r"'bullet' passes through 'plate' at 0\.4"):
        IntervalRun(SHOT, Oracle(SHOT).pairs, Jumps, Tally()).run(1, 4, math.inf)


@pytest.mark.parametrize(
    ("family", "turn"),
    [("dropping", 105), ("sliding", 132), ("support_removed", 363), ("heap", 426), ("hanging_chain", 20)],
    ids=[
        "a slip that a slope keeps steady",
        "a slip that starts from rest",
        "a slip that may go on or jam",
        "a pile that mends its overlaps",
        "a tether that is jerked twice at the start",
    ],
)
def test_a_scene_of_the_soak_that_once_disagreed_agrees(family, turn):
    task = suite.generated_tasks(turn + 1, 0, soak=True, families=[family])[-1]
    assert compare(task.make()).ending == "agreed"


@pytest.mark.parametrize("restitution", [0, 0.5, 1])
def test_a_crush_agrees_only_if_there_is_no_way_out(restitution):
    press = replace(ball((0, 0, 1.75), (0, 0, -1), name="press"), mass=math.inf)
    scene = under_gravity(2, ball(), press, restitution=restitution)
    assert compare(Scenario(scene, intervals=7)).ending == "crushed"

    class CrushedTooSoon(Space):
        def advance(self, *, until, **limits):
            super().advance(until=min(until, 0.9), **limits)
            if until > 0.9:
                raise Crushed("too soon", 0.9, ["ball", "press", "floor"])

    assert compare(Scenario(scene, intervals=7), CrushedTooSoon).difference.about == "crush"


def test_an_engine_that_never_returns_fails_and_does_not_hang(monkeypatch):
    monkeypatch.setattr(simulators, "_MAX_WORK", 1000)
    assert compare(scenario("box"), Loops).difference.about == "Runaway"


def test_a_run_that_works_without_colliding_is_stopped_by_the_count_of_its_work(monkeypatch):
    monkeypatch.setattr(simulators, "_MAX_WORK", 1 << 24)
    hub = Body("hub", radius=0, mass=math.inf, spin=(0, 0, 1e9))
    space = Space(Scene(bodies=[hub, Body(parent="hub", radius=0.05, position=(1, 0, 0)), ball((9, 0, 0))]))
    with pytest.raises(simulators.Runaway, match="units of work"):
        simulators.advance_to(space, 1)


@pytest.mark.parametrize(("family", "engine", "bodies"), [("medley", NO_TETHERS, 3), ("giant", TOO_WIDE, 2)])
def test_a_disagreement_shrinks_to_a_few_bodies_that_still_show_it(family, engine, bodies):
    large = scenario(family, gravity=True)
    first = compare(large, engine).difference
    small, difference = shrink(large, first, engine)
    assert len(small.bodies) <= bodies < len(large.scene.bodies)
    assert small.duration < large.scene.duration
    assert compare(Scenario(small), engine).difference.about == difference.about == first.about
    assert compare(Scenario(small)).ending == "agreed"


def test_a_scene_with_no_bodies_agrees():
    assert compare(Scenario(Scene(duration=1))).ending == "agreed"
