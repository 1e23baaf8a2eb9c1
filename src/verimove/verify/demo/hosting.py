"""Hosting a game for each stretch of a demo between restarts, and reading what those games did."""

import collections
import functools
import itertools
import warnings
from collections.abc import Callable, Mapping

import numpy as np

from verimove.arguments import Array, Progress
from verimove.demos import SNAPFLAG_SERVERCOUNT, Run, Server, timed_runs, with_plain_timers
from verimove.game import LAST_TIME, Game
from verimove.movement import PLAYER_STATE
from verimove.verify.demo import server_faults
from verimove.verify.demo.game_replay import GameReplay
from verimove.verify.demo.game_schedule import Schedule
from verimove.verify.demo.gaps import is_living
from verimove.verify.demo.recovery import Recovery
from verimove.verify.demo.surroundings import Cause

_LEAST_SNAPSHOTS = 3  # for a game
_MOST_GAMES = 64  # the longest stretches get one each
_UNSENT_FIELDS = "pmove_framecount", "jumppad_frame", "externalEventTime", "ping", "entityEventSequence"
_SHORT_FIELDS = "stats", "persistant", "ammo", "pm_flags", "eFlags", "delta_angles", "eventSequence"


def spans_between_restarts(server_times: Array, snapshot_flags: Array) -> list[range]:
    """The ranges of snapshots that are worth a game, in order."""
    is_restart = np.diff(snapshot_flags & SNAPFLAG_SERVERCOUNT) != 0
    goes_back = np.diff(server_times.astype(np.int64)) < 0
    bounds = [0, *(np.flatnonzero(is_restart | goes_back) + 1).tolist(), len(server_times)]
    spans = [
        range(begin, end)
        for begin, end in itertools.pairwise(bounds)
        if end - begin >= _LEAST_SNAPSHOTS and 0 <= server_times[begin] <= server_times[end - 1] <= LAST_TIME
    ]
    return sorted(sorted(spans, key=len)[-_MOST_GAMES:], key=min)


class HostedGames:
    """The `replays` of the states of a `recovery`, which came from a `server` at `server_times`.

    `new_game` makes a `Game` of the module from a world and keywords. `cvars` go over the server's.
    """

    def __init__(
        self,
        recovery: Recovery,
        server: Server,
        server_times: Array,
        new_game: Callable[..., Game],
        cvars: Mapping[str, object],
    ) -> None:
        self.replays: list[GameReplay] = []
        self._recovery = recovery
        self._server = server
        self._server_times = server_times
        self._new_game = new_game
        self._given_cvars = cvars

    def replay(
        self, snapshots: range, level_start: int, is_alone: bool, effort: float, progress: Progress
    ) -> None:
        """Add the replay of a stretch, in a game that begins at `level_start`.

        Missiles and movers depend on the length of a frame, which not every demo gives. If the player
        `is_alone`, so that the game should explain all, a second length may be tried.
        """
        recovery = self._recovery
        time = min(max(level_start, 0), int(self._server_times[snapshots.start]))
        tried: list[GameReplay] = []
        for frame_msec in server_faults.likely_frame_msecs(self._server, self._server_times):
            if tried and not (is_alone and self._leaves_missiles_or_movers(tried[-1])):
                break
            cvars = {"sv_fps": 1000 // frame_msec, **self._cvars}
            with warnings.catch_warnings(action="ignore"):  # of cvars that the module insists on
                game = self._new_game(recovery.world, cvars=cvars, time=time)
            schedule = Schedule(recovery.states, self._server_times, snapshots, frame_msec)
            tried.append(GameReplay(game, recovery, schedule, snapshots))
            tried[-1].run(effort, progress)
        self.replays.append(max(tried, key=lambda each: len(each.explained)))

    @functools.cached_property
    def _cvars(self) -> dict[str, object]:
        states = self._recovery.states
        cvars: dict[str, object] = {"fraglimit": 0, **self._server.cvars}
        for name in ("g_speed", "g_gravity"):  # where the server is silent, the states show them
            others = server_faults.undeclared_values(states, name, [server_faults.FAIR_SETTINGS[name]])
            if name not in cvars and 2 * len(others) > len(states):
                cvars[name] = int(others[0])
        return cvars | dict(self._given_cvars)

    def _leaves_missiles_or_movers(self, replay: GameReplay) -> bool:
        causes = self._recovery.causes
        starts = self._recovery.gaps["start"]
        left = causes.keys() - set(replay.explained.tolist())
        return any(
            causes[each] in (Cause.KNOCKBACK, Cause.MOVER) and int(starts[each]) in replay.snapshots
            for each in left
        )

    def replayed(self, run: Run) -> Run | None:
        """The same run by a hosted game's timer, if that game played all of it with no reset."""
        for replay in self.replays:
            span = replay.snapshots
            if run.start is None or run.start not in span:
                continue
            if not any(run.start <= at <= run.finish for at in replay.resets):
                runs = timed_runs(replay.reached, self._server_times[span.start : span.stop], self._server)
                return next((each for each in runs if abs(span.start + each.finish - run.finish) <= 1), None)
        return None

    def differing_fields(self) -> collections.Counter[str]:
        """For each field that a demo holds, the snapshots at which a game's state differs without a reset."""
        counts: collections.Counter[str] = collections.Counter()
        for replay in self.replays:
            span = slice(replay.snapshots.start, replay.snapshots.stop)
            theirs = self._recovery.states[span]
            if self._server.mod == "defrag":  # a hosted game is online
                theirs = with_plain_timers(theirs, self._server_times[span], self._server)
            is_compared = is_living(theirs)
            is_compared[np.array(replay.resets, int) - span.start] = False
            for name in PLAYER_STATE.names or ():
                if name not in (*_UNSENT_FIELDS, "clientNum"):
                    pair = [each[name][is_compared] for each in (replay.reached, theirs)]
                    ours, sent = (each.astype(np.int16) if name in _SHORT_FIELDS else each for each in pair)
                    counts[name] += int((ours != sent).any(tuple(range(1, ours.ndim))).sum())
        return +counts
