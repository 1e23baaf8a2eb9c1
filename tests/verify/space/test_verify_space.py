"""The check of the event engine finds the faults that are planted in it."""

import contextlib
import json
import math
from dataclasses import replace

import numpy as np
import pytest

import verimove as vm
from tests.support.faulty_spaces import misreading, misreading_bodies
from verimove.cli.verify import space as verify_space
from verimove.oracles.space import Oracle, Stepper
from verimove.scene import Block, Body, Scene
from verimove.space import Crushed, Space, Stalled
from verimove.verify.space import campaign, physics, sides
from verimove.verify.space.checks import Measure, error_of, run_check
from verimove.verify.space.comparison import Case, compare
from verimove.verify.space.gates import GATES
from verimove.verify.space.gates.closed_forms import dropped
from verimove.verify.space.gates.motions import ball, earthly, inclines, pendulums, resistances
from verimove.verify.space.generators import FAMILIES, LASTING, converted, generate
from verimove.verify.space.hard_spheres import fluid
from verimove.verify.space.lasting import WholeRun
from verimove.verify.space.shrinking import shrink
from verimove.verify.space.tally import Tally


def slightly_more(value):
    return np.multiply(value, 1 + 1e-8).tolist()


def reporting(change):
    """An engine that moves rightly, and gives its handlers `change(event)`, a list of events."""

    class Misreporting(Space):
        def on(self, handler):
            super().on(lambda event: [handler(each) for each in change(event)])

    return Misreporting


class EndsEarly(Space):
    def advance(self, *, until, **rest):
        super().advance(until=max(math.nextafter(until, 0), self.time), **rest)

    time = property(lambda self: round(Space.time.fget(self), 12))


class DisturbedByCasts(Space):
    def cast(self, *arguments, **keywords):
        self.redirect(0, velocity=np.nextafter(self.body(0).velocity, math.inf))


class PassesWhatItTouches(Space):
    def cast(self, origin, direction, *rest):
        hit = super().cast(origin, direction, *rest)
        return hit if hit.distance > 1e-12 else super().cast(origin + 0.1 * direction, direction, *rest)


class CannotGlide(Space):
    def cast(self, origin, direction, *rest):
        return super().cast(origin, direction - (0, 0, 1e-12), *rest)


class PresentPressure(Space):
    """It joins the kinetic energy of now to the mean virial."""

    @property
    def pressure(self):
        e, volume = self._state.e, np.prod(self.box.max)
        return (2 * self.kinetic_energy + e.virial / (e.now - e.virial_since)) / (3 * volume)


class GivesUp(Space):
    def advance(self, **limits):
        super().advance(**limits | {"collisions": 1})
        raise Stalled("it gives up", self.time, self.names)


class Loops(Space):
    def advance(self, progress, **limits):
        while True:
            progress(self)


class Crashes(Space):
    def advance(self, **limits):
        raise IndexError("planted")


class KeepsWhatIsRemoved(Space):
    def remove(self, body):
        pass


class Unwrapped(Space):
    positions = Space.unwrapped_positions


class SpinsNaN(Space):
    spins = property(lambda self: np.full((len(self.names), 3), np.nan))


TOO_WIDE = misreading_bodies("radius", slightly_more)
NO_TETHERS = misreading(tethers=lambda _: ())
WEIGHTLESS = misreading(gravity=lambda _: (0, 0, 0))
SLIPPERY = misreading(friction=lambda each: each * (1 - 1e-6))

ROLLING, SWINGING, HELD = next(resistances()).scene, next(pendulums()).scene, [*inclines()][-1].scene
SKIDDING = earthly(1, ball(velocity=(3, 0, 0), spin=(9, 0, 9)), friction=0.1, spinning_resistance=0.01)
SHOT = Scene(
    bodies=[Body("bullet", radius=0.01, velocity=(900, 0, 0))],
    obstacles=[Block("plate", (5, -1, -1), (5.001, 1, 1))],
    duration=1,
)


def case(family, gravity=False):
    return Case(generate(family, 0, gravity=gravity), collisions=16, legs=4)


@pytest.fixture
def faulty_command(monkeypatch):
    run = campaign.run
    monkeypatch.setattr(campaign, "run", lambda *given, **more: run(*given, **more, open_space=NO_TETHERS))
    monkeypatch.setattr(verify_space, "shrink", lambda case, found, *_: shrink(case, found, NO_TETHERS))


def test_the_default_run_passes_and_counts_what_ran(cli):
    result = cli("verify", "space", "--json", "--jobs", 1)
    report = json.loads(result.out)
    assert [check for check in report["checks"] if not check["passed"]] == report["findings"] == []
    assert result.status == 0
    assert report["scenes"] == sum(report["endings"].values()) >= 200
    assert report["errors"]["time"]["compared"] == sum(report["events"].values()) > 2000
    assert all(0 < errors["worst_share"] <= 1 for errors in report["errors"].values())
    assert set(GATES) < {check["name"] for check in report["checks"]}


@pytest.mark.parametrize("family", FAMILIES)
def test_a_scene_depends_on_its_seed_alone_and_survives_a_file(family):
    scene = generate(family, 3, gravity=True)
    assert vm.scene.loads(vm.scene.dumps(scene)) == generate(family, 3, gravity=True)
    assert scene != generate(family, 4, gravity=True)
    assert any(scene.gravity) and any(generate(family, 3).gravity) == (family in LASTING)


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
    assert compare(case(family)).ending == "agreed"
    verdict = compare(case(family), engine)
    assert (verdict.ending, verdict.difference.about) == ("disagreed", about)


@pytest.mark.parametrize(("length", "time"), [(1e-9, 1), (1e9, 1), (1, 1e-9), (1e-9, 1e9)])
def test_a_small_fault_is_found_in_any_units(length, time):
    scaled = Case(converted(generate("box", 0), length, time), collisions=16)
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
    budget = compare(Case(scene)).tally.errors["velocity"].widest_budget
    assert budget == pytest.approx(16 * 2 * step, rel=0.1)  # a step for each body


def test_an_engine_that_gives_up_disagrees():
    assert compare(case("box"), GivesUp).difference.about == "Stalled"


def test_the_exact_oracle_hands_over_where_bounces_die_out_and_not_before():
    tally = compare(Case(replace(dropped(2, 0.5), duration=4), legs=8)).tally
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
    assert compare(Case(scene, legs=16)).ending == "agreed"
    verdict = compare(Case(scene, legs=16), engine)
    assert verdict.ending == "disagreed"
    assert verdict.difference.about.startswith(about)


def changing_contacts(**changes):
    class Misreporting(Space):
        @property
        def contacts(self):
            contacts = super().contacts.copy()
            for key, how in changes.items():
                contacts[key] = how(contacts[key])
            return contacts

    return Misreporting


class Shoves(Space):
    def advance(self, **limits):
        super().advance(**limits)
        self.redirect(0, velocity=self.body(0).velocity * 1.001)


class Sleepwalks(Space):
    asleep = property(lambda self: np.ones(len(self.names), bool))


@pytest.mark.parametrize(
    ("scene", "engine", "about"),
    [
        (HELD, misreading_bodies("radius", lambda each: each * 0.998), "overlap"),
        (ROLLING, misreading(planes=lambda _: ()), "overlap"),
        (SHOT, misreading(obstacles=lambda _: ()), "overlap"),
        (SWINGING, misreading(tethers=lambda _: ()), "overlap"),
        (SWINGING, Shoves, "energy gain"),
        (SWINGING, Sleepwalks, "sleep"),
        (HELD, changing_contacts(force=np.negative), "excess of force"),
        (HELD, changing_contacts(force=lambda each: np.add(each, (0, 9, 0))), "excess of force"),
        (HELD, changing_contacts(torque=lambda each: each * 2), "excess of force"),
        (HELD, changing_contacts(torque=lambda each: np.add(each, (0.06, 0, 0.08))), "excess of force"),
        (HELD, changing_contacts(force=lambda each: each * 1.001), "imbalance"),
        (HELD, changing_contacts(torque=lambda each: each * 0.999), "imbalance"),
        (HELD, changing_contacts(tether=np.logical_not), "force"),
    ],
)
def test_an_invariant_fails_on_a_fault_that_it_is_for(scene, engine, about, monkeypatch):
    def run(open_space):
        return WholeRun(scene, Oracle(scene).pairs, open_space, Tally()).go(scene.duration, 7, math.inf)

    monkeypatch.setattr(WholeRun, "_step", lambda *_: None)
    assert run(Space) == "agreed"
    with pytest.raises(sides.Differs) as found:
        run(engine)
    assert found.value.args[0] == about


@pytest.mark.parametrize(("share", "passes"), [(1, True), (1.16, True), (1.19, False), (0.84, False)])
def test_a_body_that_a_stirring_pile_holds_still_must_be_nearly_in_balance(share, passes):
    class Holds(changing_contacts(force=lambda each: each * share)):
        asleep = property(lambda self: np.zeros(1, bool))
        piled = property(lambda self: np.ones(1, bool))
        pile_steps = property(lambda self: int(100 * self.time))
        accuracy = 0.4

    scene = earthly(1, ball())
    run = WholeRun(scene, Oracle(scene).pairs, Holds, Tally())
    with contextlib.nullcontext() if passes else pytest.raises(sides.Differs, match="imbalance"):
        run.go(1, 4, math.inf)


def test_a_force_across_a_gap_is_found():
    hovering = replace(ROLLING, planes=[replace(ROLLING.planes[0], point=(0, 0, -0.001))])
    with pytest.raises(sides.Differs, match="gap under a force"):
        WholeRun(hovering, Oracle(hovering).pairs, lambda _: Space(ROLLING), Tally()).go(1, 4, math.inf)


def test_a_body_that_jumps_an_obstacle_has_tunnelled():
    class Jumps(Space):
        unwrapped_positions = property(lambda self: np.array([[9.0 * (self.time > 0.4), 0, 0]]))

    with pytest.raises(sides.Differs, match=r"'bullet' passes through 'plate' at 0\.4"):
        WholeRun(SHOT, Oracle(SHOT).pairs, Jumps, Tally()).go(1, 4, math.inf)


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
    entry = campaign.generated(turn + 1, 0, soak=True, families=[family])[-1]
    assert compare(entry.make()).ending == "agreed"


@pytest.mark.parametrize("restitution", [0, 0.5, 1])
def test_a_crush_agrees_only_if_there_is_no_way_out(restitution):
    press = replace(ball((0, 0, 1.75), (0, 0, -1), name="press"), mass=math.inf)
    scene = earthly(2, ball(), press, restitution=restitution)
    assert compare(Case(scene, legs=7)).ending == "crushed"

    class CriesOut(Space):
        def advance(self, *, until, **limits):
            super().advance(until=min(until, 0.9), **limits)
            if until > 0.9:
                raise Crushed("too soon", 0.9, ["ball", "press", "floor"])

    assert compare(Case(scene, legs=7), CriesOut).difference.about == "crush"


def test_an_engine_that_never_returns_fails_and_does_not_hang(monkeypatch):
    monkeypatch.setattr(sides, "_PATIENCE", 1000)
    assert compare(case("box"), Loops).difference.about == "Runaway"


def test_a_run_that_works_without_colliding_is_stopped_by_the_count_of_its_work(monkeypatch):
    monkeypatch.setattr(sides, "_PATIENCE", 1 << 24)
    hub = Body("hub", radius=0, mass=math.inf, spin=(0, 0, 1e9))
    space = Space(Scene(bodies=[hub, Body(parent="hub", radius=0.05, position=(1, 0, 0)), ball((9, 0, 0))]))
    with pytest.raises(sides.Runaway, match="units of work"):
        sides.reach(space, 1)


def test_an_engine_that_wastes_work_is_counted_the_same_each_time():
    class Rebuilds(Space):
        def advance(self, **limits):
            for _ in range(20):
                self._index.ready = False
                self._index.prepare()
            super().advance(**limits)

    (entry,) = campaign.generated(1, 0)
    usual, again, wasteful = (campaign._counted(entry, each)[1] for each in (Space, Space, Rebuilds))
    assert usual == again
    assert [each.passed for work in (usual, wasteful) for each in campaign._thrifty(work)] == [True, False]


@pytest.mark.parametrize(("family", "engine", "bodies"), [("medley", NO_TETHERS, 3), ("giant", TOO_WIDE, 2)])
def test_a_disagreement_shrinks_to_a_few_bodies_that_still_show_it(family, engine, bodies):
    large = case(family, gravity=True)
    first = compare(large, engine).difference
    small, difference = shrink(large, first, engine)
    assert len(small.bodies) <= bodies < len(large.scene.bodies)
    assert small.duration < large.scene.duration
    assert compare(Case(small), engine).difference.about == difference.about == first.about
    assert compare(Case(small)).ending == "agreed"


@pytest.mark.parametrize(
    ("name", "engine"),
    [
        ("simultaneous events are all kept", misreading(box=lambda _: None)),
        ("an arm stops at its limit", misreading_bodies("valid_until", lambda _: math.inf)),
        ("a projectile follows its parabola", misreading(gravity=slightly_more)),
        ("bounces shrink by the restitution", misreading(restitution=slightly_more)),
        ("accelerated bodies meet on time", TOO_WIDE),
        ("accelerated bodies match the oracle", misreading_bodies("acceleration", slightly_more)),
        ("a moving parent does not shift an expiry", misreading_bodies("valid_until", slightly_more)),
        ("a steered parent does not shift an expiry", misreading_bodies("valid_until", slightly_more)),
        ("a falling tree carries its parts", WEIGHTLESS),
        ("an advance includes its end", EndsEarly),
        ("a closing touch collides at once", misreading_bodies("radius", lambda each: each - 1e-12)),
        ("units and origin do not matter", misreading_bodies("radius", lambda each: each and each + 1e-15)),
        ("bounces end in rest on time", misreading(restitution=slightly_more)),
        ("a ball slides until it rolls", SLIPPERY),
        ("resistances slow a ball and stop it", misreading(rolling_resistance=slightly_more)),
        ("a ball rolls, slides or stays on an incline", SLIPPERY),
        ("a ball runs down a groove", misreading(friction=lambda _: 0)),
        ("a ball leaves a sphere when it would pull", misreading(tolerance=lambda _: 1e-3)),
        ("a pendulum keeps time", misreading(tolerance=lambda _: 1e-3)),
        ("a seam makes no bump", misreading(obstacles=lambda each: each[:-1])),
        ("a support carries a ball and never pulls it", misreading_bodies("acceleration", slightly_more)),
        ("a collapse is passed", misreading(restitution=lambda _: 0.1)),
        ("a stack bears its weight", changing_contacts(force=lambda each: each * 1.001)),
        ("a ball wakes when hit or when its support goes", KeepsWhatIsRemoved),
        ("a crushed ball stops the run", misreading(obstacles=lambda _: ())),
        ("a cast and a real body on the same path agree", PassesWhatItTouches),
        ("a cast and a real body on the same path agree", CannotGlide),
        ("a cooling gas has Enskog's pressure", PresentPressure),
        ("a long run meets no limit", GivesUp),
        ("looking changes nothing", DisturbedByCasts),
        ("pressure at a packing of 0.2", misreading_bodies("radius", lambda each: each * 0.99)),
        ("two balls and a wall count out pi", misreading_bodies("mass", lambda each: each and each * 1.001)),
        ("an inelastic gas cools", misreading(restitution=lambda each: each**2)),
        ("an elastic ball keeps its height", misreading(restitution=lambda _: 1 - 1e-11)),
    ],
)
def test_a_named_check_fails_on_a_fault_that_it_is_for(name, engine):
    assert not run_check(name, lambda: (GATES | physics.answers(soak=False))[name](engine)).passed


@pytest.mark.parametrize("name", ["the stepper converges", "the stepper reaches the closed forms"])
def test_a_check_of_the_stepper_fails_if_its_error_stops_falling(name, monkeypatch):
    run = Stepper.run
    monkeypatch.setattr(Stepper, "run", lambda self, until, steps: run(self, until * (1 + 1e-4), steps))
    assert not run_check(name, lambda: GATES[name](Space)).passed


def test_a_check_fails_on_no_measures_a_nan_or_a_missing_number():
    for measures in ([], [Measure("x", math.nan, 0, 1)], [error_of("x", [], [1.0], 1)]):
        assert not run_check("x", measures.copy).passed


def test_the_report_is_the_same_for_any_number_of_jobs():
    entries = campaign.generated(12, seed=5)
    alone, shared = ([*campaign.run(entries, jobs=jobs)][-1] for jobs in (1, 2))
    assert alone == shared


def test_the_command_saves_a_small_scene_that_it_can_take_back(cli, faulty_command):
    vm.scene.save(generate("chain", 0), "chain.toml")
    first = cli("verify", "space", "chain.toml", "--json", "--out", "found")
    (finding,) = json.loads(first.out)["findings"]
    assert first.status == 1
    assert len(vm.scene.load(finding["file"]).bodies) == 2
    again = cli("verify", "space", finding["file"])
    assert again.status == 1
    assert finding["difference"] in again.out


def test_fail_fast_stops_at_the_first_failure(cli, faulty_command):
    result = cli("verify", "space", "--fail-fast", "--json", "--jobs", 1)
    passed = [check["passed"] for check in json.loads(result.out)["checks"]]
    assert result.status == 1
    assert passed.index(False) == len(passed) - 1


def test_a_scene_that_cannot_be_settled_does_not_pass(cli):
    passing = ball((-1, 0.5, 0), (1, 0, 0)), ball((0, 0, 0), name="other")
    vm.scene.save(Scene(bodies=passing, duration=2), "tangent.toml")
    result = cli("verify", "space", "tangent.toml", "--json")
    report = json.loads(result.out)
    assert (result.status, report["mismatches"], list(report["unsettled"])) == (1, 0, ["tangent"])


@pytest.mark.parametrize(
    ("text", "more", "complaint"),
    [
        ("[[body]]\nradius = 1", [], "duration"),
        ("duration = 1\n[[body]]\nradius = 1\n[[body]]\nradius = 1", [], "scene.toml"),
        ("duration = 1", ["--soak"], "--soak"),
    ],
)
def test_a_file_that_cannot_be_compared_is_bad_input(cli, tmp_path, text, more, complaint):
    (tmp_path / "scene.toml").write_text(text)
    result = cli("verify", "space", "scene.toml", *more)
    assert result.status == 2
    assert complaint in result.err


def test_a_family_can_be_run_by_itself(cli):
    report = json.loads(
        cli("verify", "space", "--family", "sliding", "--scenes", 3, "--json", "--jobs", 1).out
    )
    assert report["legs"]["stepped"] == report["counts"]["legs stepped in lasting contact"] > 20
    assert campaign.families_named(["lasting", "box"]) == [*LASTING, "box"]
    result = cli("verify", "space", "--family", "slidng")
    assert result.status == 2
    assert "sliding" in result.err


def test_a_scene_with_no_bodies_agrees():
    assert compare(Case(Scene(duration=1))).ending == "agreed"


@pytest.mark.parametrize("count", [108, 100])
def test_a_fluid_has_its_packing_and_temperature_and_no_momentum(count):
    space = Space(fluid(count, 0.49, seed=1))  # which refuses an overlap
    assert count * math.pi / 6 / np.prod(space.box.max) == pytest.approx(0.49)
    assert space.kinetic_energy == pytest.approx(1.5 * count)
    assert np.abs(space.momentum).max() < 1e-12


def test_a_fluid_that_does_not_fit_its_lattice_is_refused():
    with pytest.raises(vm.BadInput, match="do not fit"):
        fluid(109, 0.49)
