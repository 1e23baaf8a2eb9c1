import functools

import pytest

import verimove as vm
from tests.movement.urban_terror.rules import record
from tests.support import real_modules
from verimove.recordings import with_switches


@pytest.fixture(scope="session", params=["built-in", "module"])
def urban_terror(request):
    """The built-in model, and then the game's module, each with the switches as settings."""
    if request.param == "built-in":
        return with_switches(vm.movement.UrbanTerror())
    path = real_modules.find(real_modules.URBAN_TERROR)
    return with_switches(vm.movement.from_qvm(path, cvars={"g_walljumps": 3}))


@pytest.fixture
def play(urban_terror):
    return functools.partial(record, urban_terror)
