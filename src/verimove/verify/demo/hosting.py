"""Hosting a game for each span of a demo between restarts, and reading what those games did."""

import collections
import functools
import itertools
import math
import warnings

import numpy as np

from verimove.arguments import Array, Progress
from verimove.demos import SNAPFLAG_SERVERCOUNT, Demo, Run, Server, timed_runs, with_plain_timers
from verimove.game import LAST_TIME, Game
from verimove.movement import PLAYER_STATE
from verimove.verify.demo import server_faults
from verimove.verify.demo.game_replay import GameReplay, Replay
from verimove.verify.demo.game_schedule import Schedule
from verimove.verify.demo.gaps import is_living
from verimove.verify.demo.options import Options, share_of_budget
from verimove.verify.demo.recovery import Recovery
from verimove.verify.demo.surroundings import Cause

_LEAST_SNAPSHOTS = 3  # for a game
_MOST_GAMES = 64  # the longest spans get one each
_UNSENT_FIELDS = "pmove_framecount", "jumppad_frame", "externalEventTime", "ping", "entityEventSequence"
_SHORT_FIELDS = "stats", "persistant", "ammo", "pm_flags", "eFlags", "delta_angles", "eventSequence"
_BYTE_FIELDS = "damageEvent", "damageYaw", "damagePitch", "damageCount"
_SENT_TYPES = dict.fromkeys(_SHORT_FIELDS, "i2") | dict.fromkeys(_BYTE_FIELDS, "u1")


def _spans_between_restarts(server_times: Array, snapshot_flags: Array, most: int) -> list[range]:
    """Up to so many ranges of snapshots that are worth a game, in order."""
    is_restart = np.diff(snapshot_flags & SNAPFLAG_SERVERCOUNT) != 0
    goes_back = np.diff(server_times.astype(np.int64)) < 0
    bounds = [0, *(np.flatnonzero(is_restart | goes_back) + 1).tolist(), len(server_times)]
    spans = [
        range(begin, end)
        for begin, end in itertools.pairwise(bounds)
        if end - begin >= _LEAST_SNAPSHOTS and 0 <= server_times[begin] <= server_times[end - 1] <= LAST_TIME
    ]
    return sorted(sorted(spans, key=len)[-most:], key=lambda span: span.start)


class HostedGames:
    """The `replays` of the states of a `recovery`, which came from a `server` at `server_times`.

    `longest_game` is that of the longest replay, if the `options` ask for a recording. No other is kept.
    """

    def __init__(
        self, recovery: Recovery, server: Server, server_times: Array, options: Options, is_alone: bool
    ) -> None:
        self.replays: list[Replay] = []
        self.longest_game: Game | None = None
        self._recovery = recovery
        self._server = server
        self._server_times = server_times
        self._options = options
        self._is_alone = is_alone

    def replay(self, demo: Demo, snapshots: range, effort: float, share: float, progress: Progress) -> None:
        """Replay the states, which are these `snapshots` of the `demo`, with a `share` of the budgets."""
        flags = demo.snapshot_flags[snapshots.start : snapshots.stop]
        spans = _spans_between_restarts(self._server_times, flags, math.ceil(share * _MOST_GAMES))
        share *= share_of_budget(len(spans))
        for span in spans:
            level_start = demo.server(snapshots[span.start]).level_start_time
            time = min(max(level_start, 0), int(self._server_times[span.start]))
            replay, game = self._best_replay(span, time, effort, share, progress)
            is_longest = all(len(each.snapshots) < len(replay.snapshots) for each in self.replays)
            if self._options.record and is_longest:
                self.longest_game = game
            self.replays.append(replay)

    def _best_replay(
        self, span: range, time: int, effort: float, share: float, progress: Progress
    ) -> tuple[Replay, Game]:
        """Missiles and movers depend on the length of a frame, which not every demo gives.

        If the player is alone, so that the game should explain all, a second length may be tried.
        """
        recovery = self._recovery
        tried = []
        for frame_msec in server_faults.likely_frame_msecs(self._server, self._server_times):
            cvars = {"sv_fps": 1000 // frame_msec, **self._cvars}
            with warnings.catch_warnings(action="ignore"):  # of cvars that the module insists on
                game = self._options.new_game(recovery.world, cvars, time)
            schedule = Schedule(recovery.states, self._server_times, span, frame_msec)
            replay = GameReplay(game, recovery, schedule, span).run(effort, share, progress)
            tried.append((replay, game))
            if not (self._is_alone and self._leaves_missiles_or_movers(replay)):
                break
        return max(tried, key=lambda each: len(each[0].explained))

    @functools.cached_property
    def _cvars(self) -> dict[str, object]:
        states = self._recovery.states
        cvars: dict[str, object] = {"fraglimit": 0, **self._server.cvars}
        for name in ("g_speed", "g_gravity"):  # where the server is silent, the states show them
            others = server_faults.undeclared_values(states, name, [server_faults.FAIR_SETTINGS[name]])
            if name not in cvars and 2 * len(others) > len(states):
                cvars[name] = int(others[0])
        return cvars

    def _leaves_missiles_or_movers(self, replay: Replay) -> bool:
        causes = self._recovery.causes
        left = np.setdiff1d(self._gaps_in(replay), replay.explained)
        return any(causes.get(each) in (Cause.KNOCKBACK, Cause.MOVER) for each in left.tolist())

    def _gaps_in(self, replay: Replay) -> Array:
        starts = self._recovery.gaps["start"]
        return np.arange(*starts.searchsorted([replay.snapshots.start, replay.snapshots[-1]]))

    def played(self) -> Array:
        """For each gap, whether a game played it."""
        is_played = np.zeros(len(self._recovery.gaps), bool)
        for replay in self.replays:
            is_played[self._gaps_in(replay)] = True
        return is_played

    def explained(self) -> Array:
        """For each gap, whether a game explained it."""
        is_explained = np.zeros(len(self._recovery.gaps), bool)
        for replay in self.replays:
            is_explained[replay.explained] = True
        return is_explained

    def replayed_msec(self, run: Run) -> int | None:
        """The time of the same run by a hosted game's timer, if that game played all of it with no reset.

        The game's run may start and finish one snapshot earlier or later.
        """
        if run.start is None or self._resets_before[run.start] != self._resets_before[run.finish + 1]:
            return None
        ends = itertools.product(range(run.start - 1, run.start + 2), range(run.finish - 1, run.finish + 2))
        return next(filter(None, map(self._run_msecs.get, ends)), None)

    @functools.cached_property
    def _resets_before(self) -> Array:
        """For each state, and for the end, how many resets came before it."""
        counts = np.zeros(len(self._server_times) + 1, int)
        for replay in self.replays:
            counts[replay.resets + 1] = 1
        return counts.cumsum()

    @functools.cached_property
    def _run_msecs(self) -> dict[tuple[int, int], int]:
        """The time of each run in the games, by the states of its start and its finish."""
        msecs = {}
        for span, reached, _, _ in self.replays:
            for run in timed_runs(reached, self._server_times[span.start : span.stop], self._server):
                if run.start is not None:
                    msecs[span[run.start], span[run.finish]] = run.msec
        return msecs

    def differing_fields(self) -> collections.Counter[str]:
        """For each field that a demo holds, the snapshots at which a game's state differs without a reset."""
        counts: collections.Counter[str] = collections.Counter()
        for replay in self.replays:
            span = slice(replay.snapshots.start, replay.snapshots.stop)
            theirs = self._recovery.states[span]
            if self._server.mod == "defrag":  # a hosted game is online
                theirs = with_plain_timers(theirs, self._server_times[span], self._server)
            is_compared = is_living(theirs)
            is_compared[replay.resets - span.start] = False
            for name in PLAYER_STATE.names or ():
                if name not in (*_UNSENT_FIELDS, "clientNum"):
                    pair = [each[name][is_compared] for each in (replay.reached, theirs)]
                    ours, sent = (each.astype(_SENT_TYPES.get(name, each.dtype)) for each in pair)
                    counts[name] += int((ours != sent).any(tuple(range(1, ours.ndim))).sum())
        return +counts
