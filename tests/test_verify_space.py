"""The check of the event engine finds the faults that are planted in it."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest
from known_scenes import FOLDER

import verimove as vm
from verimove.cli import verify_space
from verimove.scene import Body, Scene
from verimove.space import Space, Stalled
from verimove.verify.space import campaign, physics, sides
from verimove.verify.space.checks import Measure, error_of, run_check
from verimove.verify.space.comparison import Case, compare
from verimove.verify.space.fluid import fluid
from verimove.verify.space.gates import GATES
from verimove.verify.space.gates.closed_forms import dropped
from verimove.verify.space.generators import FAMILIES, converted, generate
from verimove.verify.space.shrinking import shrink


def misreading(**changes):
    """An engine that has these fields of the scene wrong."""
    return lambda scene: Space(
        replace(scene, **{key: how(getattr(scene, key)) for key, how in changes.items()})
    )


def misreading_bodies(key, how):
    return misreading(
        bodies=lambda bodies: [replace(each, **{key: how(getattr(each, key))}) for each in bodies]
    )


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


class Unwrapped(Space):
    positions = Space.unwrapped_positions


class SpinsNaN(Space):
    spins = property(lambda self: np.full((len(self.names), 3), np.nan))


TOO_WIDE = misreading_bodies("radius", slightly_more)
NO_TETHERS = misreading(tethers=lambda _: ())
WEIGHTLESS = misreading(gravity=lambda _: (0, 0, 0))


def case(family, gravity=False):
    return Case(generate(family, 0, gravity=gravity), collisions=16)


@pytest.fixture
def faulty_command(monkeypatch):
    run = campaign.run
    monkeypatch.setattr(campaign, "run", lambda *given, **more: run(*given, **more, open_space=NO_TETHERS))
    monkeypatch.setattr(verify_space, "shrink", lambda case, found, _: shrink(case, found, NO_TETHERS))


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
    assert any(scene.gravity) and not any(generate(family, 3).gravity)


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


def test_a_stall_agrees_only_if_the_oracle_stops_there_too():
    scene = replace(dropped(2, 0.5), duration=4)
    assert compare(Case(scene)).ending == "both stopped"

    class StopsSoon(Space):
        def advance(self, *, until, **limits):
            super().advance(until=min(until, 1.9), **limits)
            if until > 1.9:
                raise Stalled("too soon", 1.9, ["ball", "floor"])

    assert compare(Case(scene), StopsSoon).difference.about == "stall"
    assert compare(case("box"), GivesUp).ending == "disagreed"


def test_an_engine_that_never_returns_fails_and_does_not_hang(monkeypatch):
    monkeypatch.setattr(sides, "_PATIENCE", 0.01)
    assert compare(case("box"), Loops).difference.about == "Runaway"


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
        ("a run stops when time does", misreading(planes=lambda _: ())),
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
    result = cli("verify", "space", FOLDER / "inelastic_collapse.toml", "--json")
    report = json.loads(result.out)
    assert (result.status, report["mismatches"], list(report["unsettled"])) == (1, 0, ["inelastic_collapse"])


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
