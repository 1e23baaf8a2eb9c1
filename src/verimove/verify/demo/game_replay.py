"""Replaying a demo in a whole game, where pads, teleporters, doors, weapons and timers act.

The game plays the commands that the model recovered. Where they do not lead to the next snapshot, the gap is
searched again in the game. If that fails too, the player is *reset*: given the snapshot's state.
"""

import contextlib
from typing import NamedTuple

import numpy as np

from verimove.arguments import Array, Progress
from verimove.game import (
    GAME_CLIENT_BEGIN,
    GAME_CLIENT_THINK,
    GAME_RUN_FRAME,
    Ended,
    Game,
    atoi,
    calls_with,
    state_calls,
)
from verimove.maps import GameName
from verimove.movement import codes
from verimove.verify.demo.game_schedule import Schedule
from verimove.verify.demo.game_search import GameSearch, fires
from verimove.verify.demo.gaps import commands_of, is_living, same_movement
from verimove.verify.demo.recovery import USUAL_FRAME_MSEC, Recovery

_SETTLING_FRAMES = 8  # before the first snapshot, in which movers reach their places
_MOST_EARLIER_FRAMES = 20_000  # from the level's start; with more, the clock leaps
_FULL_HEALTH = 100
_HEALTH_DRIFT = 2  # health and armour may decay a few commands early or late
_SMALLEST_BATCH = 16  # in snapshots
_LARGEST_BATCH = 2048
# The trials that the search in the game is given, at an effort of 1.
_FIRST_ALLOWANCE = 60_000
_ALLOWANCE_PER_SNAPSHOT = 15


class Replay(NamedTuple):
    """What a game did: the `snapshots` that it replayed, and the state that it `reached` at each.

    `resets` has those of them at which it was reset, and `explained` the indexes of the gaps it explained.
    """

    snapshots: range
    reached: Array
    resets: Array
    explained: Array


class GameReplay:
    """Replays the states in the range `snapshots` of a `recovery`, in a `game` that has just begun."""

    def __init__(self, game: Game, recovery: Recovery, schedule: Schedule, snapshots: range) -> None:
        self._game = game
        self._snapshots = snapshots
        self._resets: list[int] = []
        self._gaps = recovery.gaps
        self._starts = recovery.gaps["start"].astype(int)  # NumPy would copy them for each search among them
        self._states = recovery.states
        self._game_name = recovery.game_name
        self._schedule = schedule
        self._search = GameSearch(game, recovery, schedule)
        self._batches = [self._states[snapshots.start : snapshots.start + 1]]  # of the states reached

    def run(self, effort: float, share: float, progress: Progress) -> Replay:
        """Replay all, or up to where the game ends. The search begins with a `share` of its allowance."""
        self._search.allowance = effort * share * _FIRST_ALLOWANCE
        with contextlib.suppress(Ended):
            self._enter()
            self._replay(effort, progress)
        reached = np.concatenate(self._batches)
        played = self._snapshots[: len(reached)]
        indexes = np.arange(*self._starts.searchsorted([played.start, played[-1]]))
        ends = self._starts[indexes] + 1
        is_exact = same_movement(reached[ends - played.start], self._states[ends], self._game_name)
        return Replay(played, reached, np.array(self._resets, int), indexes[is_exact])

    def _enter(self) -> None:
        """Bring the game to the first snapshot's time, and its player to that state."""
        game = self._game
        frame_msec = self._schedule.frame_msec
        now = int(self._schedule.frame_times[self._snapshots.start])
        settled = max(now - _SETTLING_FRAMES * frame_msec, 0)
        if not 0 <= settled - game.time <= _MOST_EARLIER_FRAMES * frame_msec:
            game.call_all(calls_with(GAME_RUN_FRAME, [settled]))
        game.connect()
        for team in ("free", "red"):
            if not is_living(game.players).all():
                game.command(0, f"team {team}")
        cvars = {name.lower(): value for name, value in game.cvars.items()}
        is_synchronous = atoi(cvars.get("g_synchronousclients", "")) != 0  # each frame then runs a command
        self._match_decay(min(game.time, settled), 0 if is_synchronous else now - settled)
        if game.time < settled:  # Defrag marks the states of a game whose frames were uneven after its start
            game.wait(settled - game.time)
        game.call_all(calls_with(GAME_RUN_FRAME, range(now, settled, -frame_msec)[::-1]))
        game.set_state(0, self._states[self._snapshots.start], shift=False)

    def _match_decay(self, now: int, silent_msec: int) -> None:
        """Set the clock by which spare health decays each second, which no state holds, to the demo's.

        It counts the time of a client's commands. So the player stands for a while, again and again at `now`.
        Between then and the first snapshot, `silent_msec` pass with no command.
        """
        states = self._states[self._snapshots.start : self._snapshots.stop]
        health = states["stats"][:, codes.STAT_HEALTH]
        decays = np.flatnonzero((np.diff(health) == -1) & (health[1:] >= _FULL_HEALTH))
        if not len(decays):
            return
        game = self._game
        standing = game.players
        standing["commandTime"] = now - USUAL_FRAME_MSEC
        standing["stats"][:, codes.STAT_HEALTH] = _FULL_HEALTH + 1
        calls, (text,) = state_calls(0, standing)
        calls = np.concatenate([calls, calls_with(GAME_CLIENT_THINK, [0]), calls_with(GAME_RUN_FRAME, [now])])
        calls["command"][1] = calls["command"][0]
        calls["command"]["server_time"][1] = now

        def stand(commands: int) -> Array:
            rows = np.arange(commands) * len(calls)
            texts = dict.fromkeys(rows.tolist(), text)
            return game.call_all(np.tile(calls, commands), texts, after=rows + len(calls), clients=1)[1][:, 0]

        period = 1000 // USUAL_FRAME_MSEC
        ours = int(stand(period)["stats"][:, codes.STAT_HEALTH].argmin()) + 1
        theirs = (int(states["commandTime"][decays[0] + 1]) - now - silent_msec) // USUAL_FRAME_MSEC
        stand((ours - theirs) % period)

    def _replay(self, effort: float, progress: Progress) -> None:
        """Play snapshots in batches, and go back to take singly any that needs care."""
        gaps = self._gaps
        last = self._snapshots[-1]
        needs_care = (gaps["miss"] != 0) | (fires(self._states, gaps["start"]) & (gaps["best"]["count"] > 1))
        stops = np.append(gaps["start"][needs_care], last)
        batch = _SMALLEST_BATCH
        at = self._snapshots.start
        while at < last:
            end = min(at + batch, int(stops[stops[:-1].searchsorted(at)]), last)
            agreed = self._play_while_in_step(at, end) if end > at else at
            batch = min(2 * batch, _LARGEST_BATCH) if agreed == end else _SMALLEST_BATCH
            if agreed < end or end == at:
                self._play_one(agreed)
                agreed += 1
            self._search.allowance += effort * _ALLOWANCE_PER_SNAPSHOT * (agreed - at)
            at = agreed
            progress(at - self._snapshots.start, len(self._snapshots) - 1)

    def _play_while_in_step(self, begin: int, end: int) -> int:
        """Play from one snapshot towards another, and return the last that the game agrees with."""
        before = self._game.snapshot()
        reached = self._play(begin, end)
        is_wrong = ~_in_step(reached, self._states[begin + 1 : end + 1], self._game_name)
        if is_wrong.any():
            end = begin + int(is_wrong.argmax())
            self._game.restore(before)
            reached = self._play(begin, end)
        self._batches.append(reached)
        return end

    def _play_one(self, start: int) -> None:
        """Play up to the next snapshot, with a search if that may help, and a reset if need be."""
        for index in range(*self._starts.searchsorted([start, start + 1])):
            self._search.improve(index)
        reached = self._play(start, start + 1)
        self._batches.append(reached)
        target = self._states[start + 1 : start + 2]
        if _in_step(reached, target, self._game_name).all():
            return
        spawns = self._states["persistant"][start : start + 2, codes.PERS_SPAWN_COUNT]
        if not is_living(reached).all() or spawns[0] != spawns[1]:  # a state alone revives nobody
            self._game.call_all(calls_with(GAME_CLIENT_BEGIN, [0]))
        self._game.set_state(0, target, shift=False)
        self._resets.append(start + 1)

    def _play(self, begin: int, end: int) -> Array:
        """Play the best commands from one snapshot to another, and return the state at each after it."""
        gaps = self._gaps[slice(*self._starts.searchsorted([begin, end]))]
        starts = gaps["start"].repeat(gaps["best"]["count"])
        calls, call_starts = self._schedule.calls(begin, end, commands_of(gaps), starts)
        after = call_starts.searchsorted(np.arange(begin, end), "right")
        return self._game.call_all(calls, after=after, clients=1)[1][:, 0]


def _in_step(ours: Array, theirs: Array, game: GameName) -> Array:
    """For each pair, whether ours can go on in place of theirs: all agrees that may bear on movement."""
    same = same_movement(ours, theirs, game)
    for name in ("pm_type", "speed", "gravity", "weapon", "weaponstate", "weaponTime"):
        same &= ours[name] == theirs[name]
    same &= (ours["powerups"] == theirs["powerups"]).all(1)
    same &= (ours["ammo"].astype(np.int16) == theirs["ammo"]).all(1)
    drift = abs(ours["stats"].astype(np.int16) - theirs["stats"])
    same &= (drift[:, [codes.STAT_HEALTH, codes.STAT_ARMOR]] <= _HEALTH_DRIFT).all(1)
    same &= ~drift[:, [codes.STAT_HOLDABLE_ITEM, codes.STAT_WEAPONS]].any(1)
    return np.asarray(same | ~is_living(theirs))
