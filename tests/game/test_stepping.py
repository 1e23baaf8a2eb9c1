"""Steps and rewinding from compiled code."""

import numpy as np
import pytest

import verimove as vm
from tests.support import real_modules, toy_game
from verimove.compiled import entry
from verimove.game import DiffLine, SoloData, SoloGame, load_diff, play_step, rewind, solo_player
from verimove.layouts import Command, PlayerState
from verimove.lowlevel.pointers import copy
from verimove.lowlevel.structs import Ptr

ROOM = 2000


@entry("a test")
def hop(
    solo: SoloData, diff: Ptr[DiffLine], lines: int, commands: Ptr[Command], count: int, out: Ptr[PlayerState]
) -> int:
    load_diff(solo, diff, lines)
    for index in range(count):
        play_step(solo, commands[index])
        copy(out[index], solo_player(solo))
    return rewind(solo, diff, ROOM)


@pytest.mark.parametrize("module", ["toy", "interpreted toy", "baseq3"])
def test_hopping_between_states_gives_what_playing_straight_through_does(arena, module):
    source = real_modules.find(real_modules.BASEQ3) if module == "baseq3" else toy_game.build()
    game = vm.game.Game(source, arena, engine="interpreter" if "interpreted" in module else "jit")
    game.command(game.connect(), "give all")
    game.wait(96)
    scripts = "weapon 5 0.8s; attack forward 1.6s", "weapon 8 0.8s; attack back jump turn 90 1.6s"
    runs = [vm.movement.script(text, game.players) for text in scripts]
    solos = [SoloGame(game), SoloGame(game)]
    diffs = np.zeros((2, ROOM), DiffLine.dtype)
    lines = [0, 0]
    states = np.zeros((2, 300), PlayerState.dtype)
    for first in range(0, 300, 10):
        for run, commands in enumerate(runs):
            solo = solos[first // 10 % 2]
            lines[run] = hop.call(
                solo.data, diffs[run], lines[run], commands[0, first:], 10, states[run, first:]
            )
    for run, commands in enumerate(runs):
        assert states[run].tobytes() == game.fork().play(commands).tobytes()
    assert states[0].tobytes() != states[1].tobytes()
    assert solos[0].game.players.tobytes() == game.players.tobytes()
