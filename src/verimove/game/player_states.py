"""Giving a client a player's state: the call that does it, and what it must know of the module.

The state travels as the call's text, so histories and recordings hold it as they do any other.
"""

import collections
import weakref

import numpy as np

from verimove.arguments import Array, integer
from verimove.arithmetic import DEGREES_PER_STEP
from verimove.errors import WrongType
from verimove.game.calls import calls_with
from verimove.game.constants import HOST_SET_PLAYER_STATE, MAX_CLIENTS, WORD_BYTES
from verimove.layouts import ANGLES, URBAN_TERROR_PITCH_OFFSET, Entity, PlayerState
from verimove.lowlevel.structs import offset_of
from verimove.qvm import Module, Op

_STATS = offset_of(PlayerState, "stats")
_STATS_END = _STATS + PlayerState.dtype["stats"].itemsize
_FOR_EVER = (1 << 31) - 1  # when a flag runs out, which a player holds as a powerup
# What lcc makes of `ent->client->ps.stats[STAT_HEALTH] = ent->health`.
_STAT_ADDRESS = Op.CONST, Op.ADD, Op.LOAD4, Op.CONST, Op.ADD
_ENTITY_FIELD = Op.LOCAL, Op.LOAD4, Op.CONST, Op.ADD, Op.LOAD4
_HEALTH_COPY = (*_STAT_ADDRESS, *_ENTITY_FIELD, Op.STORE4)
_CONSTANTS = np.flatnonzero(
    np.array(_HEALTH_COPY) == Op.CONST
)  # the offsets of `client`, the stat and `health`
_health_fields: weakref.WeakKeyDictionary[Module, tuple[int, int]] = weakref.WeakKeyDictionary()


def state_calls(client: int, states: Array, pitch_offset: int = 0) -> tuple[Array, list[str]]:
    """For `Game.call_all`: a call that gives `client` each of `states` (N,) as it is, and each call's text.

    `states` has the dtype `vm.movement.PLAYER_STATE`, or else `TypeError` is raised. Each call's command
    holds the state's view, in a game that adds `pitch_offset` to a command's pitch, as a `Model` names it.
    """
    if not isinstance(states, np.ndarray) or states.dtype != PlayerState.dtype or states.ndim != 1:
        raise WrongType("states must be a one-dimensional array of dtype vm.movement.PLAYER_STATE")
    calls = calls_with(HOST_SET_PLAYER_STATE, [integer(client, "client", 0, MAX_CLIENTS - 1)] * len(states))
    with np.errstate(over="ignore", invalid="ignore"):  # a state may hold any floats
        view = np.nan_to_num(np.rint(states["viewangles"] / DEGREES_PER_STEP) % ANGLES).astype(np.int32)
    calls["command"]["server_time"] = states["commandTime"]
    calls["command"]["angles"] = (view - states["delta_angles"] - (pitch_offset, 0, 0)) % ANGLES
    calls["command"]["weapon"] = 0 if pitch_offset == URBAN_TERROR_PITCH_OFFSET else states["weapon"]
    return calls, [state.tobytes().hex() for state in states]


def is_urban_terror(game_name: str) -> bool:
    """Whether the cvar `gamename` is that of Urban Terror, which uses a state's fields in its own way."""
    return game_name.lower().startswith(("q3ut", "q3urt"))


def shifted(states: Array, time: int, urban_terror: bool) -> Array:
    """A copy of the states with `time` as their `commandTime`, and their other times moved by as much."""
    states = states.copy()
    shift = time - states["commandTime"][:, None].astype(np.int64)
    states["commandTime"] = time
    clocks = [states["externalEventTime"][:, None]]
    if not urban_terror:  # which keeps weapons there
        clocks.append(states["powerups"])
    for times in clocks:
        times[:] = np.where(
            (times > 0) & (times < _FOR_EVER), np.clip(times + shift, 0, _FOR_EVER - 1), times
        )
    return states


def health_fields(module: Module) -> tuple[int, int]:
    """Which of `stats` shows the health, and the offset in the module's gentity_t of the health itself.

    Both differ between modules, so they are read from the statement that copies one to the other in each
    frame. The offset is 0 in a module that has none.
    """
    if module not in _health_fields:
        starts = np.arange(len(module.ops) - len(_HEALTH_COPY))
        for index, op in enumerate(_HEALTH_COPY):
            starts = starts[module.ops[starts + index] == op]
        copies = collections.Counter(
            ((stat - _STATS) // WORD_BYTES, health)
            for client, stat, health in module.operands[starts[:, None] + _CONSTANTS].tolist()
            if _STATS <= stat < _STATS_END and min(client, health) >= Entity.dtype.itemsize
        )
        _health_fields[module] = max(copies, key=copies.__getitem__, default=(0, 0))
    return _health_fields[module]
