"""Defrag's timer in the states agrees with the time that the server printed."""

import numpy as np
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
    assert run.msec == msec
    assert run.splits == sorted(run.splits) and all(0 < each < msec for each in run.splits)
    assert list(vm.demos.printed_times(demo)) == [(run.finish, msec)]


def test_a_plain_timer_is_never_taken_for_a_scrambled_one():
    states = np.zeros(2000, vm.movement.PLAYER_STATE)
    msec = 8 * np.arange(len(states))
    states["stats"][:, 8] = msec
    offline = vm.demos.Server("made", {0: r"\defrag_vers\19125\defrag_gametype\1\sv_cheats\1"})
    assert np.array_equal(vm.demos.timers(states, msec + 5000, offline), msec)


def test_a_scrambled_timer_with_a_wrong_checksum_gives_no_time():
    demo = vm.demos.load(real_demos.find("5a6a6a7f83"))
    states = demo.states.copy()
    states["stats"][:, 8] ^= 1
    assert vm.demos.timed_runs(states, demo.server_times, demo.server()) == []
