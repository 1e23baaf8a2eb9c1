"""An argument of the wrong type raises TypeError, with the argument's name or what was expected."""

import pytest

import verimove as vm
from verimove.tasks import reach

CALLS = {
    "world must": lambda world, model: model.spawn(None),
    "text must be of the type str, not int": lambda world, model: vm.movement.script(3, model.spawn(world)),
    "text must": lambda world, model: vm.qvm.assemble(3),
    "World or Game": lambda world, model: reach.find(3, None, (0, 0, 24)),
    "model must": lambda world, model: reach.survey(world, model=3),
    "type World": lambda world, model: vm.view.plot(3, model.spawn(world), "a.png"),
    "frames must": lambda world, model: vm.view.plot(world, 3, "a.png"),
    "space must": lambda world, model: vm.view.plot_run(3, 1, "a.png"),
    "two corners": lambda world, model: vm.maps.Builder().box("a", (1, 1, 1)),
    "an origin": lambda world, model: vm.maps.Builder().spawn("here"),
    "classname must": lambda world, model: vm.maps.Builder().entity(3),
    "name must": lambda world, model: vm.maps.load(world.data, 3),
}


@pytest.mark.parametrize("message", CALLS)
def test_a_wrong_type_is_named(arena, model, message):
    with pytest.raises(TypeError, match=message):
        CALLS[message](arena, model)
