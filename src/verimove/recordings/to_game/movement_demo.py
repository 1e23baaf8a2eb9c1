"""One run of movement as a demo: the player alone on the map, with any solids that stand in it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from verimove import maps
from verimove.arguments import Array, Progress
from verimove.demos import CS_LEVEL_START_TIME, CS_PLAYERS, ENTITY_STATE, TRIGGERS_CVAR, Writer
from verimove.game import MAX_CLIENTS
from verimove.layouts import ET_MOVER, SOLID_BMODEL
from verimove.movement import codes
from verimove.recordings.to_game.server_info import (
    CS_GAME_VERSION,
    OPENARENA,
    ServerFacts,
    stops_openarena,
    with_openarena_stats,
)

_PLAYER_INFO = r"n\Player\t\0\model\sarge\hmodel\sarge\c1\4\c2\5\hc\100\w\0\l\0\tt\0\tl\0"
_DEFAULT_CVARS = {"sv_cheats": 0, "timescale": 1, "g_knockback": 1000, "g_synchronousClients": 0}
_DEFAULT_FRAME_MSEC = 8
_SNAPSHOTS_PER_REPORT = 4096


def movement_demo(
    states: Array,
    cvars: dict[str, Any],
    solids: Sequence[maps.Solid],
    snapshot_msec: int,
    facts: ServerFacts,
    progress: Progress,
) -> Writer:
    """The demo of `states`, of which the first is the start. A snapshot has the time of its last command."""
    times = states["commandTime"].tolist()
    rows = _snapshot_rows(times, snapshot_msec)
    intervals = np.diff([times[row] for row in rows])
    frame_msec = int(np.median(intervals)) if len(intervals) else _DEFAULT_FRAME_MSEC
    client = int(states["clientNum"][0]) % MAX_CLIENTS
    strings = facts.config_strings({}, {"sv_fps": max(1000 // frame_msec, 1)} | _DEFAULT_CVARS | cvars)
    if strings[CS_GAME_VERSION] == OPENARENA.game_version and stops_openarena(states):
        waits = states["stats"][:, codes.STAT_TRIGGER_WAITS :]
        states = with_openarena_stats(states)
        if TRIGGERS_CVAR in cvars:  # `check` looks for these where the model keeps them
            states["stats"][:, codes.STAT_TRIGGER_WAITS :] = waits
    strings |= {CS_LEVEL_START_TIME: str(times[0]), CS_PLAYERS + client: _PLAYER_INFO}
    entities = _movers(solids)
    writer = Writer()
    writer.game_state(strings, entities, client_number=client)
    for count, row in enumerate(rows):
        writer.snapshot(times[row], states[row : row + 1], entities)
        if count % _SNAPSHOTS_PER_REPORT == 0:
            progress(row, len(times))
    progress(len(times), len(times))
    return writer


def _snapshot_rows(times: list[int], snapshot_msec: int) -> list[int]:
    """The first state, each that is at least so long after the one chosen before, and the last."""
    rows = [0]
    for row, time in enumerate(times):
        least_msec = 1 if row == len(times) - 1 else snapshot_msec
        if time - times[rows[-1]] >= least_msec:
            rows.append(row)
    return rows


def _movers(solids: Sequence[maps.Solid]) -> Array | None:
    """The solids as entities that stand still."""
    if not solids:
        return None
    entities = np.zeros(len(solids), ENTITY_STATE)
    entities["number"], entities["modelindex"], origins, angles = zip(*solids, strict=True)
    entities["pos"]["trBase"] = origins
    entities["apos"]["trBase"] = angles
    entities["eType"] = ET_MOVER
    entities["solid"] = SOLID_BMODEL
    return entities
