"""The typed scenes reach the engine's thresholds, and each relation fails on a fault that it is for."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest

import verimove as vm
from tests.support.faulty_spaces import misreading
from verimove.oracles.space import Oracle, Survey
from verimove.scene import Body, Plane, Scene
from verimove.space import Space, index
from verimove.space.contact import convergence, entry, island, piles, records, sleep, solver
from verimove.space.engine import chatter, obstacles
from verimove.verify.space import campaign
from verimove.verify.space.checks import run_check
from verimove.verify.space.comparison import Case
from verimove.verify.space.generators import TYPED, generate, typed
from verimove.verify.space.relations import AT_AN_IMPACT, DISTURBANCE, MOMENTUM, OVER_A_RUN, relate
from verimove.verify.space.series import series

FLOOR, WALL = Plane("floor", normal=(0, 0, 1)), Plane("wall", point=(3.5, 0, 0), normal=(-1, 0, 0))


def queue(restitution=1.0, friction=0.0, planes=(FLOOR,), drift=0.0):
    """Three balls in touch, and one that strikes them at 0.25."""
    row = [Body(f"b{x}", radius=0.5, position=(x, 0, 0.5), velocity=(0, drift, 0)) for x in range(3)]
    striker = Body("striker", radius=0.5, position=(-2, 0, 0.5), velocity=(4, drift, 0))
    return Scene(
        bodies=[*row, striker],
        planes=planes,
        gravity=(0, 0, -10),
        restitution=restitution,
        friction=friction,
        duration=1,
    )


FALLING = Scene(
    bodies=[Body(radius=0.5, position=(0, 0, 2))], planes=[FLOOR], gravity=(0, 0, -10), duration=1
)


def steering(change, after=0.0):
    """An engine that gives each body `change(velocity, duration)` at the end of each advance."""

    class Steers(Space):
        def advance(self, **limits):
            start = self.time
            super().advance(**limits)
            for name, velocity in zip(self.names, self.velocities, strict=True):
                if self.time > after:
                    self.redirect(name, velocity=change(velocity, self.time - start))

    return Steers


def when(condition, faulty):
    """An engine that has a fault only in some scenes."""
    return lambda scene: faulty(scene) if condition(scene) else Space(scene)


def larger_than(count):
    return lambda scene: len(scene.bodies) > count


PLASTIC = misreading(restitution=lambda _: 0)
STOPS_DRIFT = steering(lambda velocity, _: velocity * (1, 0, 1), after=0.9)


@pytest.mark.parametrize(
    ("scene", "engine", "about"),
    [
        (queue(), misreading(restitution=lambda _: 1 - 1e-11), AT_AN_IMPACT),
        (queue(), steering(lambda velocity, duration: velocity * (1 - 1e-4 * duration)), OVER_A_RUN),
        (FALLING, misreading(gravity=lambda _: (0, 0, -10.002)), OVER_A_RUN),
        (queue(0), steering(lambda velocity, duration: velocity * (1 + 1e-3 * duration)), OVER_A_RUN),
        (queue(0.5), misreading(bodies=lambda all: [*all[:3], replace(all[3], mass=9)]), AT_AN_IMPACT),
        (queue(0), misreading(bodies=lambda all: [*all[:3], replace(all[3], mass=1 + 1e-8)]), MOMENTUM),
        (queue(0, drift=1e-6), STOPS_DRIFT, MOMENTUM),
        (queue(0, planes=(FLOOR, WALL), drift=1e-6), STOPS_DRIFT, MOMENTUM),
        (queue(0.5), when(larger_than(4), misreading(restitution=lambda _: 0.501)), DISTURBANCE),
        (queue(0.5), when(lambda scene: scene.table.columns["position"].max() > 100, PLASTIC), DISTURBANCE),
    ],
    ids=[
        "an impact loses 1e-11",
        "drag",
        "gravity is too strong",
        "a lossy scene gains",
        "a lossy impact gains",
        "a mass is wrong by 1e-8",
        "a slow drift stops",
        "a slow drift along a wall stops",
        "one more body changes the law",
        "a far body changes the law",
    ],
)
def test_a_relation_fails_on_a_fault_that_it_is_for(scene, engine, about):
    assert relate(Case(scene, legs=4)).ending == "agreed"
    verdict = relate(Case(scene, legs=4), engine)
    assert (verdict.ending, verdict.difference.about) == ("disagreed", about)


@pytest.mark.parametrize(
    "scene",
    [queue(0.5, friction=0.2), replace(queue(), bodies=[*queue().bodies, Body(radius=0, mass=math.inf)])],
    ids=["friction on a floor", "an immovable body"],
)
def test_momentum_is_not_judged_where_something_outside_may_push_in_any_direction(scene):
    verdict = relate(Case(scene, legs=4))
    assert (verdict.ending, verdict.tally.shares[MOMENTUM].compared) == ("agreed", 0)


def test_energy_is_not_judged_where_an_immovable_body_does_work():
    bat = replace(queue().bodies[3], mass=math.inf, gravity_scale=0)
    verdict = relate(Case(replace(queue(), bodies=[*queue().bodies[:3], bat]), legs=4))
    assert (verdict.ending, verdict.tally.shares[OVER_A_RUN].compared) == ("agreed", 0)


def finer_than(triangles):
    return lambda scene: len(scene.obstacles[0].triangles) > triangles


@pytest.mark.parametrize(
    ("name", "engine"),
    [
        (
            "elastic energy is kept by any number of bodies",
            when(larger_than(128), misreading(restitution=lambda _: 1 - 1e-11)),
        ),
        ("an exact fit keeps elastic energy", when(larger_than(16), misreading(restitution=lambda _: 0.999))),
        ("the laws hold at any ratio of masses", when(lambda scene: scene.bodies[0].mass == 1e6, PLASTIC)),
        (
            "a drifting row keeps its momentum",
            when(larger_than(128), steering(lambda v, _: 0 * v, after=2.9)),
        ),
        ("idle neighbours change nothing", when(larger_than(16), PLASTIC)),
        ("an idle load changes no rebound", when(larger_than(17), PLASTIC)),
        ("a finer mesh converges", when(finer_than(10_000), misreading(rolling_resistance=lambda _: 0.003))),
    ],
)
def test_a_series_fails_if_size_changes_the_law(name, engine):
    check = run_check(name, lambda: series(soak=False)[name](engine))
    assert check.measures[0].passed and not check.error
    assert not check.passed


@pytest.mark.parametrize(
    "threshold",
    [
        entry._SETTLING,
        entry._MANY,
        records.FEW,
        records.MOST_IN_PIECES,
        records.MOST_SUPPORTS,
        chatter.CROWDED // chatter.LOSSY,
        obstacles._FEW,
        index._FEW,
        sleep._WHOLE,
        piles._SCATTERED,
        solver._MANY,
        island._BASE,
        convergence.MANY // 2,  # a ball in a row on a floor has two contacts
    ],
)
def test_the_counts_are_on_both_sides_of_each_threshold_of_the_engine(threshold):
    assert {threshold - 1, threshold, threshold + 1} <= {*typed.FEW, *typed.MANY}


def test_the_masses_are_on_both_sides_of_the_ratio_that_changes_the_solver_and_reach_a_million():
    assert {solver._CONTRAST, solver._CONTRAST + 1, 1e6, 1e-6} <= set(typed.ODD_MASSES)


@pytest.mark.parametrize("family", TYPED)
def test_a_typed_family_has_exact_fits_and_both_ends_of_restitution(family):
    scenes = [generate(family, seed, gravity=seed % 2 == 1) for seed in range(24)]
    assert {0, 1} < {scene.restitution for scene in scenes}
    nearest = [
        Survey(Oracle(scene).pairs, len(scene.bodies)).gaps(Space(scene).positions).gap.min()
        for scene in scenes
    ]
    assert min(nearest) > -1e-13
    assert np.count_nonzero(np.abs(nearest) < 1e-13) >= 4


def test_the_typed_families_are_held_to_the_relations(cli):
    report = json.loads(cli("verify", "space", "--family", "queue", "--scenes", 6, "--json", "--jobs", 1).out)
    assert report["endings"]["agreed"] == 6
    assert all(
        report["shares"][each]["compared"] for each in (AT_AN_IMPACT, OVER_A_RUN, MOMENTUM, DISTURBANCE)
    )
    assert campaign.families_named(["typed"]) == list(TYPED)


def test_a_file_that_fails_a_relation_is_shrunk_and_saved(cli, monkeypatch):
    vm.scene.save(queue(), "queue.toml")
    assert cli("verify", "space", "queue.toml", "--relations").status == 0
    monkeypatch.setattr("verimove.cli.verify.space.relate", lambda case, _: relate(case, PLASTIC))
    result = cli("verify", "space", "queue.toml", "--relations", "--json", "--jobs", 1)
    (finding,) = json.loads(result.out)["findings"]
    assert result.status == 1
    assert finding["difference"].startswith(AT_AN_IMPACT)
    assert len(vm.scene.load(finding["file"]).bodies) <= 2


def test_relations_need_a_file(cli):
    result = cli("verify", "space", "--relations")
    assert result.status == 2
    assert "--family typed" in result.err
