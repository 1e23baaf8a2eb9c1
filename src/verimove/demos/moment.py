"""A moment of a demo, from which a player can go on."""

import copy
import math
from dataclasses import dataclass

import numpy as np

from verimove.arguments import Array
from verimove.demos.server import Server
from verimove.errors import BadInput
from verimove.game import is_urban_terror

PMF_FOLLOW = 0x1000  # the state is a copy that a spectator was sent, and some mods then ignore its commands
_URBAN_TERROR_FOLLOW = 0x400
_PW_HASTE = 3
_HASTE = 1.3  # times the speed, which the game then rounds down
_MOVING_TYPES = 0, 1  # PM_NORMAL and PM_NOCLIP


@dataclass(frozen=True, eq=False)
class Moment:
    """One `snapshot` of a demo, which comes so many `seconds` after its first. `Demo.at` finds one.

    `state` (1,) is the player's, made `playable`, and `server` is the demo's `Server` as it was then.
    """

    snapshot: int
    seconds: float
    state: Array
    server: Server

    __copy__ = copy.deepcopy

    @property
    def cvars(self) -> dict[str, str]:
        """The cvars of a `Game` in which to go on: the server's, with gravity and speed as the state shows.

        Cheats stay on, no score ends the match, and each command moves the player as it arrives. The game
        is free for all, except in Urban Terror, whose jump mode has movement of its own.
        """
        state = self.state[0]
        cvars = self.server.cvars
        shown = {"g_gravity": int(state["gravity"])}
        if not is_urban_terror(self.server.mod):
            shown["g_speed"] = math.ceil(state["speed"] / (_HASTE if state["powerups"][_PW_HASTE] else 1))
            cvars.pop("g_gametype", None)
        cvars = {name: str(value) for name, value in shown.items() if value} | cvars
        cvars.pop(
            "sv_mapchecksum", None
        )  # no rule reads it, and each set of cvars costs a search for `Pmove`
        return cvars | {"sv_cheats": "1", "fraglimit": "0", "g_synchronousclients": "0"}


def playable(states: Array, mod: str = "") -> Array:
    """A copy of a demo's `states` from which a player of one's own can go on.

    The flag `PMF_FOLLOW` is cleared, which is another bit if the server's `mod` is Urban Terror.
    `entityEventSequence`, which no demo holds, counts all events as sent.
    """
    states = states.copy()
    states["pm_flags"] &= ~(_URBAN_TERROR_FOLLOW if is_urban_terror(mod) else PMF_FOLLOW)
    states["entityEventSequence"] = states["eventSequence"]
    return states


def snapshot_at(source: str, elapsed: Array, states: Array, seconds: float) -> int:
    """The last snapshot by then, given each one's `elapsed` milliseconds. Its player must be in play."""
    in_play = np.flatnonzero(np.isin(states["pm_type"], _MOVING_TYPES))
    if not len(in_play):
        raise BadInput(f"{source}: it has no snapshot of a player who is in play")
    msec = round(seconds * 1000, 3)  # 1.001 * 1000 is below 1001
    if msec > elapsed[-1]:
        raise BadInput(f"{source}: it lasts {elapsed[-1] / 1000:.3f} s, so it has no moment at {seconds:g} s")
    snapshot = int(elapsed.searchsorted(msec, "right")) - 1
    if snapshot not in in_play:
        nearest = elapsed[in_play[abs(elapsed[in_play] - msec).argmin()]]
        raise BadInput(
            f"{source}: at {seconds:g} s its player is dead or only watching; "
            f"the nearest moment in play is at {nearest / 1000:.3f} s"
        )
    if not all(np.isfinite(states[name][snapshot]).all() for name in ("origin", "velocity", "viewangles")):
        raise BadInput(f"{source}: at {seconds:g} s its player's origin, velocity or view is not finite")
    return snapshot
