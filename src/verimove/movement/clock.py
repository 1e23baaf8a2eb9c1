"""The end of a player's clock, which counts milliseconds in 32 bits and so lasts 24.8 days.

`Pmove` adds the longest frame to a state's time. Once that overflows, every frame lasts a second, and once
the commands' own times do, they lie in the past and the player never moves again.
"""

import numpy as np

from verimove.arguments import Array
from verimove.compiled import inline
from verimove.errors import BadInput

MAX_FRAME_MSEC = 1000
LAST_START = (1 << 31) - 1 - MAX_FRAME_MSEC  # the latest time at which a frame can start
_MAX_GAP_MSEC = 60_000  # a command that is further ahead, modulo 2**32, counts as one from the past
_LOW_32_BITS = (1 << 32) - 1


@inline
def overflows(start: int, end: int) -> bool:
    """Whether a frame goes on past the end of the clock."""
    return (start > LAST_START or end < start) and end - start & _LOW_32_BITS <= _MAX_GAP_MSEC


def check_frames(player: int, state: Array, commands: Array) -> None:
    """Raise if one of a player's frames `overflows`."""
    times = np.concatenate([[state["commandTime"]], commands["server_time"]], dtype=np.int64)
    starts = times[:-1]
    steps = np.diff(times)
    if (((starts > LAST_START) | (steps < 0)) & (steps & _LOW_32_BITS <= _MAX_GAP_MSEC)).any():
        raise overflow_error(player, int(times[0])) from None


def overflow_error(player: int, time: int) -> BadInput:
    """The error for frames that go on from this time to past the end."""
    return BadInput(
        f"the clock of player {player} is at {time:,} ms, and would overflow in these frames: none can start "
        f"after {LAST_START:,} ms. Lower its commandTime first, or in a whole game, start a new game"
    )
