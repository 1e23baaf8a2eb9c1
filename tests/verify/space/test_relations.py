"""Each relation fails on a fault that it is for, and is skipped where its law does not hold."""

import json
import math
from dataclasses import replace

import pytest

import verimove as vm
from tests.support.faulty_spaces import misreading
from tests.verify.space.planted_faults import PLASTIC, larger_than, steering, when
from verimove.scene import Body, Plane, Scene
from verimove.verify.space import suite
from verimove.verify.space.budgets import AT_AN_IMPACT, DISTURBANCE, MOMENTUM, OVER_A_RUN
from verimove.verify.space.comparison import Scenario
from verimove.verify.space.generators import TYPED
from verimove.verify.space.relations import check_relations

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
    assert check_relations(Scenario(scene, intervals=4)).ending == "agreed"
    verdict = check_relations(Scenario(scene, intervals=4), engine)
    assert (verdict.ending, verdict.difference.about) == ("disagreed", about)


@pytest.mark.parametrize(
    "scene",
    [queue(0.5, friction=0.2), replace(queue(), bodies=[*queue().bodies, Body(radius=0, mass=math.inf)])],
    ids=["friction on a floor", "an immovable body"],
)
def test_momentum_is_not_judged_where_something_outside_may_push_in_any_direction(scene):
    verdict = check_relations(Scenario(scene, intervals=4))
    assert (verdict.ending, verdict.tally.shares[MOMENTUM].compared) == ("agreed", 0)


def test_energy_is_not_judged_where_an_immovable_body_does_work():
    bat = replace(queue().bodies[3], mass=math.inf, gravity_scale=0)
    verdict = check_relations(Scenario(replace(queue(), bodies=[*queue().bodies[:3], bat]), intervals=4))
    assert (verdict.ending, verdict.tally.shares[OVER_A_RUN].compared) == ("agreed", 0)


def test_the_typed_families_are_held_to_the_relations(cli):
    report = json.loads(cli("verify", "space", "--family", "queue", "--scenes", 6, "--json", "--jobs", 1).out)
    assert report["endings"]["agreed"] == 6
    assert all(
        report["shares"][each]["compared"] for each in (AT_AN_IMPACT, OVER_A_RUN, MOMENTUM, DISTURBANCE)
    )
    assert suite.families_named(["typed"]) == list(TYPED)


def test_a_file_that_fails_a_relation_is_shrunk_and_saved(cli, monkeypatch):
    vm.scene.save(queue(), "queue.toml")
    assert cli("verify", "space", "queue.toml", "--relations").status == 0
    monkeypatch.setattr(
        "verimove.verify.space.suite.check_relations", lambda scenario, _: check_relations(scenario, PLASTIC)
    )
    result = cli("verify", "space", "queue.toml", "--relations", "--json", "--jobs", 1)
    (finding,) = json.loads(result.out)["findings"]
    assert result.status == 1
    assert finding["difference"].startswith(AT_AN_IMPACT)
    assert len(vm.scene.load(finding["file"]).bodies) <= 2


def test_relations_need_a_file(cli):
    result = cli("verify", "space", "--relations")
    assert result.status == 2
    assert "--family typed" in result.err
