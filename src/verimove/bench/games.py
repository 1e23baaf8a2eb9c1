"""Timing the host on a recording's calls."""

import time

import numpy as np

from verimove.bench.movement import cpu_seconds
from verimove.game import GAME_CLIENT_THINK
from verimove.recordings.games import CallScript, GameSetup

_PLAY_MSEC = 1000


def time_game(setup: GameSetup, script: CallScript, repeats: int) -> dict[str, float]:
    """Time a recording's calls, and a rewind. Each figure is the best of several runs, after a first."""
    thinks = np.flatnonzero(script.calls["number"] == GAME_CLIENT_THINK)
    if not len(thinks):
        raise ValueError("timing needs a client that thinks")
    times = [cpu_seconds(setup.start().call_all, script.calls, script.texts) for _ in range(repeats + 1)]
    rewind = _rewind(setup, script, int(thinks[len(thinks) // 2]), repeats)
    return {"thinks_per_second": len(thinks) / min(times[1:]), "rewind_microseconds": 1e6 * rewind}


def _rewind(setup: GameSetup, script: CallScript, first: int, repeats: int) -> float:
    """Going back to the call `first` after a second of play, or after the rest of a shorter game."""
    end = first + int(script.times[first:].searchsorted(script.times[first] + _PLAY_MSEC))
    game = setup.start()
    times = []
    game.call_all(*script.part(0, first))
    before = game.snapshot()
    for _ in range(repeats + 1):
        game.call_all(*script.part(first, end))
        start = time.perf_counter()
        game.restore(before)
        times.append(time.perf_counter() - start)
    return min(times[1:])
