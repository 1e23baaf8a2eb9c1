"""Copies of the objects of `qvm` and `maps`, and the counts and flags that they take."""

import copy
import math
import pickle
import subprocess
import sys

import numpy as np
import pytest

import verimove as vm
from verimove.qvm import Fault, Instance, assemble, load
from verimove.qvm.probe import Argument, Probe

COUNTER = (
    "ENTER 8 / CONST 0 / CONST 0 / LOAD4 / CONST 1 / ADD / STORE4 / CONST 0 / LOAD4 / LEAVE 8 / .data 10"
)
ASKER = "ENTER 16 / CONST 100 / ARG 8 / CONST -26 / CALL / LEAVE 16"
COPIES = pytest.mark.parametrize(
    "copied",
    [copy.copy, copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))],
    ids=["copy", "deepcopy", "pickle"],
)


def module(text):
    return load(assemble(text.replace("/", "\n")))


@COPIES
@pytest.mark.parametrize("engine", ["jit", "interpreter"])
def test_a_copy_of_an_instance_goes_on_by_itself(copied, engine):
    first = Instance(module(COUNTER), engine)
    first.call(0)
    second = copied(first)
    assert [second.call(0), second.call(0), first.call(0)] == [12, 13, 12]


def test_instances_and_worlds_work_in_another_process(arena):
    instances = [Instance(module(COUNTER), engine) for engine in ("jit", "interpreter")]
    assert [each.call(0) for each in instances] == [11, 11]
    code = """import pickle, sys
*instances, world = pickle.load(sys.stdin.buffer)
print(*(each.call(0) for each in instances), world.trace((0, 0, 99), (0, 0, -99)).endpos[2])"""
    done = subprocess.run(
        [sys.executable, "-c", code], input=pickle.dumps([*instances, arena]), capture_output=True
    )
    assert done.stdout.split() == [b"12", b"12", b"0.125"]


@COPIES
def test_a_copy_of_a_probe_has_its_own_memory_and_its_own_place_in_the_answers(copied):
    first = Probe(module(ASKER))
    first.record(-26, [1, 2, 3], [{Argument(0): each} for each in (10, 20, 30)])
    run = first.call(0)
    second = copied(first)
    assert [second.call(0).result, second.call(0).result, first.call(0).result] == [2, 3, 2]
    assert (first.memory.word(100), second.memory.word(100)) == (20, 30)
    assert (copied(run).stores, copied(run).instructions) == (run.stores, run.instructions)
    memory = copied(first.memory)
    memory.write(104, 5)
    assert (memory.words(100, 2), first.memory.known(104, 4).any()) == ((20, 5), False)


@pytest.mark.parametrize("answer", [lambda call, memory: 1, (each for each in range(3))])
def test_a_probe_whose_answers_cannot_be_pickled_says_so(answer):
    (probe := Probe(module(ASKER))).record(-26, answer)
    with pytest.raises(TypeError, match="answers or callbacks"):
        pickle.dumps(probe)


@COPIES
@pytest.mark.parametrize(
    "fail",
    [
        lambda: Instance(module(ASKER), "interpreter").call(0),
        lambda: Probe(module(ASKER)).call(0),
        lambda: Probe(module(ASKER)).memory.word(100),
    ],
)
def test_a_copy_of_an_error_says_the_same(copied, fail):
    with pytest.raises(vm.BadInput) as caught:
        fail()
    (error := caught.value).add_note("in the third case")
    assert (type(other := copied(error)), str(other), vars(other)) == (type(error), str(error), vars(error))


@COPIES
def test_a_copy_of_a_builder_is_built_on_by_itself(copied):
    first = vm.maps.Builder()
    first.box((0, 0, 0), (8, 8, 8))
    first.model().box((0, 0, 0), (4, 4, 4))
    before, second = first.build().data, copied(first)
    assert second.build().data == before
    second.box((0, 0, 16), (8, 8, 24))
    second.spawn((0, 0, 50))
    assert (first.build().data, len(second.build().bsp.brushes)) == (before, 3)


@COPIES
def test_a_copy_of_a_world_shares_nothing_that_can_be_changed(copied, arena):
    first = vm.maps.load(arena.data).with_surface_flags(range(len(arena.bsp.shaders)), vm.maps.SURF_LADDER)
    assert first.entities and len(first.spawn_points)
    second = copied(first)
    second.entities.clear()
    second.spawn_points["origin"] = 0
    assert first.entities == arena.entities and (first.spawn_points == arena.spawn_points).all()
    assert second.trace((0, 0, 99), (0, 0, -99)).surface_flags == vm.maps.SURF_LADDER
    assert not second.bsp.planes.flags.writeable


@pytest.mark.parametrize("number", [2.5, -1.5, math.nan, math.inf, "3"])
@pytest.mark.parametrize(
    "use",
    [
        lambda n: Instance(module(COUNTER), "interpreter").call(0, steps=n),
        lambda n: Instance(module(COUNTER), "interpreter").call(n),
        lambda n: Probe(module(COUNTER)).call(0, steps=n),
        lambda n: Probe(module(COUNTER)).slice(0, n),
        lambda n: Probe(module(COUNTER)).slice(n),
        lambda n: Probe(module(COUNTER)).record(n),
        lambda n: Probe(module(COUNTER)).watch(n),
        lambda n: Probe(module(COUNTER)).follow(n),
        lambda n: Probe(module(COUNTER)).write(n, 0),
        lambda n: Probe(module(COUNTER)).memory.forget(0, n),
        lambda n: Probe(module(COUNTER), lenient=True).memory.words(0, n),
        lambda n: Probe(module(COUNTER), lenient=True).memory.floats(0, n),
        lambda n: vm.maps.Builder().box((0, 0, 0), (1, 1, 1), contents=n),
        lambda n: vm.maps.Builder().patch(np.zeros((3, 3, 3)), surface_flags=n),
    ],
)
def test_what_is_not_a_whole_number_is_refused(use, number):
    with pytest.raises(vm.BadInput, match="must be a whole number"):
        use(number)


def test_a_budget_may_be_written_as_a_float_or_be_zero_but_not_negative():
    instance = Instance(module(COUNTER), "interpreter")
    assert instance.call(0, steps=1e3) == 11
    with pytest.raises(Fault, match="budget"):
        instance.call(0, steps=0)
    with pytest.raises(vm.BadInput, match="steps must be from 0"):
        instance.call(0, steps=-1)


@pytest.mark.parametrize("value", ["no", (True, False), 0.5, None])
@pytest.mark.parametrize(
    "use",
    [
        lambda value: vm.maps.arena().trace((0, 0, 0), (1, 1, 1), capsule=value),
        lambda value: vm.maps.arena().trace((0, 0, 0), (1, 1, 1), nearby=value),
        lambda value: vm.maps.arena().contents((0, 0, 0), nearby=value),
        lambda value: Probe(module(COUNTER), lenient=value),
    ],
)
def test_what_is_not_a_flag_is_refused(use, value):
    with pytest.raises(TypeError, match="must be True or False"):
        use(value)
