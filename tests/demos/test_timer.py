"""Defrag's timer in the states agrees with the time that the server printed."""

import pytest

import verimove as vm
from tests.support import real_demos

# Offline demos, whose timers are scrambled, of versions 1.9 to 1.91.25; and then online ones.
RUNS = {"5a6a6a7f83": 10_600, "7bd40aae6f": 65_904, "26507aaa58": 16_912, "d7578e91a0": 25_488}
RUNS |= {"20dda1a9fe": 14_752, "685b28c63b": 49_216, "b3627f9d43": 385_832}


@pytest.mark.parametrize(("name", "msec"), RUNS.items())
def test_the_timer_shows_the_time_that_was_printed_for_the_player(name, msec):
    demo = vm.demos.load(real_demos.find(name))
    (run,) = vm.demos.timed_runs(demo.states, demo.server_times, demo.server())
    assert (
        run.msec == msec and run.splits == sorted(run.splits) and all(0 < each < msec for each in run.splits)
    )
    assert list(vm.demos.printed_times(demo)) == [(run.finish, msec)]
