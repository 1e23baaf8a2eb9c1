"""Replaying a demo in a whole game, where pads, teleporters, doors, weapons and timers act.

The game plays the commands that the model recovered. Where they do not lead to the next snapshot, the gap is
searched again in the game. If that fails too, the player is *reset*: given the snapshot's state.
"""

import contextlib

import numpy as np

from verimove.arguments import Array, Progress
from verimove.arithmetic import DEGREES_PER_STEP
from verimove.errors import BadInput
from verimove.game import (
    CALL,
    GAME_CLIENT_BEGIN,
    GAME_CLIENT_THINK,
    GAME_RUN_FRAME,
    Ended,
    Game,
    calls_with,
    state_calls,
)
from verimove.layouts import ANGLES, ET_GENERAL, ET_MISSILE
from verimove.movement import codes
from verimove.verify.demo.candidates import FREE_AIM, PITCH, YAW
from verimove.verify.demo.gaps import commands_of, is_living, same_movement
from verimove.verify.demo.recovery import USUAL_FRAME_MSEC, Recovery
from verimove.verify.demo.search import OpenSearch
from verimove.verify.demo.surroundings import Cause

_NO_GAP = -1
_MOST_FRAMES = 64  # between two snapshots; the clock leaps over any more
_SETTLING_FRAMES = 8  # before the first snapshot, in which movers reach their places
_MOST_EARLIER_FRAMES = 20_000  # from the level's start; with more, the clock leaps
_FULL_HEALTH = 100
_SMALLEST_BATCH = 16
_LARGEST_BATCH = 2048
_MISSILE_WEAPONS = 4, 5, 8, 9  # grenades, rockets, plasma and the BFG
_MUZZLE_RANGE = 250  # a new missile or explosion further from the player is somebody else's
_MISS_PER_UNIT = 0.004  # of a missile's place or velocity
_MISS_OF_WRONG_SHOT = 0.05
_HEALTH_DRIFT = 2  # health and armour may decay a few commands early or late
_GAME_CAUSES = Cause.TELEPORT, Cause.JUMP_PAD, Cause.KNOCKBACK, Cause.MOVER, Cause.TRIGGER, Cause.SETTINGS
# A trial in a game takes about a hundred times as long as one with the model.
_ROUNDS = 60, 500, 4_000, 16_000
_TRIALS_PER_AIM = 150
_FIRST_ALLOWANCE = 60_000
_ALLOWANCE_PER_SNAPSHOT = 15
_HOPELESS_MISS = 0.5  # after the second round


class GameReplay:
    """The replay of the states in the range `snapshots` of a `recovery`, in a `game` that has just begun.

    After `run`, `reached` has the game's state at each of those snapshots, and `resets` lists the snapshots
    at which it was reset. `is_exact` says for each of the recovery's gaps whether the game explained it.
    """

    def __init__(
        self, game: Game, recovery: Recovery, server_times: Array, snapshots: range, frame_msec: int
    ) -> None:
        self.game = game
        self.snapshots = snapshots
        self.reached = recovery.states[snapshots.start : snapshots.stop].copy()
        self.resets: list[int] = []
        self.is_exact = np.zeros(len(recovery.gaps), bool)
        self.gaps = recovery.gaps
        self._recovery = recovery
        self._states = recovery.states
        self._is_living = is_living(self._states)
        self._times = server_times.astype(np.int64)
        self._frame_msec = frame_msec
        # A real server sends a snapshot right after a frame. Otherwise, frames fall on multiples.
        steps = np.diff(self._times[snapshots.start : snapshots.stop])
        self._follows_frames = np.mean(steps % frame_msec == 0) > 0.5
        self._gap_after = np.full(len(self._states), _NO_GAP)
        self._gap_after[self.gaps["start"]] = np.arange(len(self.gaps))
        self._search = OpenSearch()
        self._allowance = 0.0

    def run(self, effort: float, progress: Progress) -> None:
        """Replay all. If the game ends, as when its time is up, the rest stays unexplained."""
        with contextlib.suppress(Ended):
            self._enter()
            self._replay(effort, progress)

    def _enter(self) -> None:
        """Bring the game to the first snapshot's time, and its player to that state."""
        game = self.game
        first = self.snapshots.start
        now = int(self._times[first])
        if not self._follows_frames:
            now -= now % self._frame_msec
        settled = now - _SETTLING_FRAMES * self._frame_msec
        if not 0 <= settled - game.time <= _MOST_EARLIER_FRAMES * self._frame_msec:
            game.call_all(calls_with(GAME_RUN_FRAME, [max(settled, 0)]))
        game.connect()
        for team in ("free", "red"):
            if not is_living(game.players).all():
                with contextlib.suppress(BadInput):
                    game.command(0, f"team {team}")
        self._match_decay(min(game.time, max(settled, 0)))
        if game.time < settled:  # Defrag marks the states of a game whose frames were uneven after its start
            game.wait(settled - game.time)
        frames = calls_with(GAME_RUN_FRAME, range(now, max(settled, 0), -self._frame_msec)[::-1])
        game.call_all(frames)
        game.set_state(0, self._states[first], shift=False)

    def _match_decay(self, now: int) -> None:
        """Set the clock by which spare health decays each second, which no state holds, to the demo's.

        It counts the time of a client's commands. So the player stands for a while, again and again at `now`.
        """
        states = self._states[self.snapshots.start : self.snapshots.stop]
        health = states["stats"][:, codes.STAT_HEALTH]
        decays = np.flatnonzero((np.diff(health) == -1) & (health[1:] >= _FULL_HEALTH))
        if not len(decays):
            return
        game = self.game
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
        theirs = (int(states["commandTime"][decays[0] + 1]) - now) // USUAL_FRAME_MSEC
        stand((ours - theirs) % period)

    def _replay(self, effort: float, progress: Progress) -> None:
        """Play snapshots in batches, and go back to take singly any that needs care."""
        gaps = self.gaps
        last = self.snapshots[-1]
        needs_care = (gaps["miss"] != 0) | (self._fires(gaps["start"]) & (gaps["best"]["count"] > 1))
        stops = np.append(gaps["start"][needs_care], len(self._states))
        at = self.snapshots.start
        batch = _LARGEST_BATCH // 8
        spent_up_to = at
        self._allowance = effort * _FIRST_ALLOWANCE
        while at < last:
            end = min(at + batch, int(stops[stops.searchsorted(at)]), last)
            if end > at:
                agreed = self._play_while_in_step(at, end)
                batch = min(2 * batch, _LARGEST_BATCH) if agreed == end else _SMALLEST_BATCH
                at = agreed
                if agreed == end:
                    continue
            self._allowance += effort * _ALLOWANCE_PER_SNAPSHOT * (at - spent_up_to)
            spent_up_to = at
            self._play_one(at)
            at += 1
            progress(at - self.snapshots.start, len(self.snapshots))

    def _play_while_in_step(self, begin: int, end: int) -> int:
        """Play from one snapshot towards another, and return the last that the game agrees with."""
        before = self.game.snapshot()
        reached = self._play(begin, end)
        is_wrong = self._is_living[begin + 1 : end + 1] & ~_in_step(
            reached, self._states[begin + 1 : end + 1]
        )
        if is_wrong.any():
            end = begin + int(is_wrong.argmax())
            self.game.restore(before)
            reached = self._play(begin, end)
        self._keep(begin, reached)
        return end

    def _play_one(self, start: int) -> None:
        """Play up to the next snapshot, with a search if that may help, and a reset if need be."""
        index = self._gap_after[start]
        target = self._states[start + 1 : start + 2]
        if index != _NO_GAP and self._is_worth_searching(start):
            self._search_gap(index)
        reached = self._play(start, start + 1)
        self._keep(start, reached)
        if self._is_living[start + 1] and not _in_step(reached, target).all():
            spawns = self._states["persistant"][start : start + 2, codes.PERS_SPAWN_COUNT]
            if (
                not is_living(reached).all() or spawns[0] != spawns[1]
            ):  # more than the state says who is alive
                self.game.call_all(calls_with(GAME_CLIENT_BEGIN, [0]))
            self.game.set_state(0, target, shift=False)
            self.resets.append(start + 1)

    def _keep(self, begin: int, reached: Array) -> None:
        end = begin + len(reached)
        offset = 1 - self.snapshots.start
        self.reached[begin + offset : end + offset] = reached
        indexes = self._gap_after[begin:end]
        is_same = same_movement(reached, self._states[begin + 1 : end + 1])
        self.is_exact[indexes[indexes != _NO_GAP]] = is_same[indexes != _NO_GAP]

    # Calls

    def _play(self, begin: int, end: int) -> Array:
        """Play the best commands from one snapshot to another, and return the state at each after it."""
        gaps = self.gaps[slice(*self.gaps["start"].searchsorted([begin, end]))]
        starts = gaps["start"].repeat(gaps["best"]["count"])
        calls, call_starts = self._calls(begin, end, commands_of(gaps), starts)
        after = call_starts.searchsorted(np.arange(begin, end), "right")
        return self.game.call_all(calls, after=after, clients=1)[1][:, 0]

    def _calls(self, begin: int, end: int, commands: Array, starts: Array) -> tuple[Array, Array]:
        """The thinks and frames between two snapshots, and for each the snapshot that it follows.

        A command is taken to reach the server as late as the last of its gap did.
        """
        times = self._times
        last_frames = times[begin + 1 : end + 1].copy()
        if not self._follows_frames:
            last_frames -= last_frames % self._frame_msec
        counts = (-((times[begin:end] - last_frames) // self._frame_msec)).clip(0, _MOST_FRAMES)
        frame_starts = np.arange(begin, end).repeat(counts)
        frames_to_go = counts.cumsum().repeat(counts) - np.arange(1, len(frame_starts) + 1)
        frame_times = last_frames.repeat(counts) - self._frame_msec * frames_to_go
        clocks = self._states["commandTime"]
        is_first = np.diff(starts, prepend=_NO_GAP) != 0
        begins_at = np.where(is_first, clocks[starts], np.roll(commands["server_time"], 1))
        arrivals = begins_at + (times[starts + 1] - clocks[starts + 1])
        calls = np.zeros(len(frame_times) + len(commands), CALL)
        calls["number"] = np.repeat([GAME_RUN_FRAME, GAME_CLIENT_THINK], [len(frame_times), len(commands)])
        calls["arguments"][: len(frame_times), 0] = frame_times
        calls["command"][len(frame_times) :] = commands
        call_starts = np.concatenate([frame_starts, starts])
        order = np.lexsort([np.concatenate([frame_times, arrivals]), call_starts])
        return calls[order], call_starts[order]

    # The search in the game

    def _fires(self, starts: Array | int) -> Array:
        """Whether the player fired a missile after each of these snapshots."""
        states = self._states
        has_missiles = np.isin(states["weapon"][starts + 1], _MISSILE_WEAPONS)
        msec = states["commandTime"][starts + 1] - states["commandTime"][starts]
        reloads = states["weaponTime"][starts + 1] > np.maximum(states["weaponTime"][starts] - msec, 0)
        return np.asarray(has_missiles & reloads & (states["weaponstate"][starts + 1] == codes.WEAPON_FIRING))

    def _is_worth_searching(self, start: int) -> bool:
        """The model has searched far longer, so the game must have something to add."""
        if self._fires(start):
            return bool(self._allowance > 0)
        cause = self._recovery.surroundings.cause(start)
        if cause == Cause.KNOCKBACK:  # by a missile of the player's own, if by any that the game knows
            return len(_missiles(self.game.entities)) > 0
        return cause in _GAME_CAUSES

    def _search_gap(self, index: int) -> None:
        """Find better commands for a gap, and leave the game at its start."""
        start = int(self.gaps["start"][index])
        trials = _GapTrials(self, start)
        known = self.gaps[index : index + 1].copy()
        gap = known.copy()
        gap["miss"] = np.inf
        if known["miss"] != 0:  # the model has bent its best to make up for what it lacks
            gap["best"]["count"] = 0
        if trials.fires:
            gap["freedom"] |= FREE_AIM
        for number, count in enumerate(_ROUNDS):
            self._improve(gap, trials, count if number == 0 else int(min(count, self._allowance)))
            if number == 0 and trials.fires and gap["miss"] != 0:
                gap = self._aimed(gap, trials)
            if gap["miss"] != 0:
                gap = self._turned_for_teleport(gap, trials)
            if gap["miss"] == 0 or (number and not gap["miss"] < _HOPELESS_MISS):
                break
        is_better = known["miss"] != 0 or trials.is_exact(commands_of(gap))
        if is_better or not trials.is_exact(commands_of(known)):
            self.gaps["best"][index] = gap["best"][0]
        self.game.restore(trials.before)

    def _improve(self, gap: Array, trials: "_GapTrials", count: int) -> None:
        if count > 0:
            for commands in self._search.trials(gap, self._states, count):
                self._search.tell(*trials.play(commands))
                self._allowance -= 1

    def _turned_for_teleport(self, gap: Array, trials: "_GapTrials") -> Array:
        """The better of the gap and of a search from the view that the player had at a teleport.

        A teleport sets `delta_angles` to the new view less the command's, which gives that command's away.
        """
        reached, _ = trials.play(commands_of(gap))
        old, new = self._states[gap["start"][0] + np.arange(2)]
        teleported = np.flatnonzero((reached["eFlags"] ^ old["eFlags"]) & codes.EF_TELEPORT_BIT)
        if not len(teleported) or teleported[0] == len(reached) - 1:
            return gap
        turned = gap.copy()
        turned["miss"] = np.inf
        turned["best"]["commands"]["angles"][0, teleported[0]] += (
            reached[-1]["delta_angles"] - new["delta_angles"]
        )
        self._improve(turned, trials, _TRIALS_PER_AIM)
        return turned if turned["miss"] < gap["miss"] else gap

    def _aimed(self, gap: Array, trials: "_GapTrials") -> Array:
        """The best of the gap and of searches that begin by aiming its shot at a missile of the demo's."""
        reached, _ = trials.play(commands_of(gap))
        weapon_times = np.append(self._states["weaponTime"][gap["start"]], reached["weaponTime"])
        shot = int(np.diff(weapon_times).argmax())
        if shot == len(reached) - 1:  # the last command's view is known
            return gap
        best = gap
        for angles in trials.aims(reached[shot]):
            for axes in ([PITCH], [PITCH, YAW]):
                if best["miss"] != 0:
                    aimed = gap.copy()
                    aimed["miss"] = np.inf
                    aimed["best"]["commands"]["angles"][0, shot, axes] = angles[axes]
                    self._improve(aimed, trials, _TRIALS_PER_AIM)
                    best = aimed if aimed["miss"] < best["miss"] else best
        return best


class _GapTrials:
    """Plays commands from the start of one gap, and compares the missiles that they fire."""

    def __init__(self, replay: GameReplay, start: int) -> None:
        self.before = replay.game.snapshot()
        self.fires = bool(replay._fires(start))
        self._replay = replay
        self._start = start
        self._target = replay._states[start + 1]
        self._plans: dict[bytes, tuple[Array, Array, Array]] = {}
        if self.fires:
            surroundings = replay._recovery.surroundings
            self._old_numbers = _missiles(replay.game.entities)["number"]
            earlier = _missiles(surroundings.entities(start))["number"]
            shown = _missiles(surroundings.entities(start + 1))
            is_near = np.linalg.norm(shown["pos"]["trBase"] - self._target["origin"], axis=1) < _MUZZLE_RANGE
            is_new = ~np.isin(shown["number"], earlier) & (shown["weapon"] == self._target["weapon"])
            self._shown = shown[is_near & is_new]

    def play(self, commands: Array) -> tuple[Array, float]:
        """The state after each command, with the frames that follow it; and the miss of any missile."""
        game = self._replay.game
        key = commands["server_time"].tobytes()
        if key not in self._plans:
            starts = np.full(len(commands), self._start)
            calls, _ = self._replay._calls(self._start, self._start + 1, commands, starts)
            thinks = np.flatnonzero(calls["number"] == GAME_CLIENT_THINK)
            self._plans[key] = calls, thinks, np.append(thinks[1:], len(calls))
        calls, thinks, after = self._plans[key]
        calls["command"][thinks] = commands
        game.restore(self.before)
        reached = game.call_all(calls, after=after, clients=1)[1][:, 0]
        return reached, self._shot_miss(reached[-1]) if self.fires else 0.0

    def is_exact(self, commands: Array) -> bool:
        """Whether these commands give the movement of the next snapshot."""
        return bool(same_movement(self.play(commands)[0][-1:], self._target[None]).all())

    def aims(self, shooter: Array) -> Array:
        """A command's angles with which a player in this state would aim as each new missile was."""
        paths = self._shown["pos"][:3]
        eye = shooter["origin"] + np.array([0, 0, shooter["viewheight"]])
        flights = paths["trDelta"] + np.sign(paths["trDelta"]) / 2  # the game cuts off the fractions
        x, y, z = np.where(paths["trDelta"].any(1)[:, None], flights, paths["trBase"] - eye).T
        degrees = np.degrees([np.arctan2(-z, np.hypot(x, y)), np.arctan2(y, x)]).T
        return np.asarray((np.rint(degrees / DEGREES_PER_STEP) - shooter["delta_angles"][:2]) % ANGLES)

    def _shot_miss(self, reached: Array) -> float:
        miss = _MISS_OF_WRONG_SHOT if reached["weaponTime"] != self._target["weaponTime"] else 0.0
        if len(self._shown):
            missiles = _missiles(self._replay.game.entities)
            for ours in missiles["pos"][~np.isin(missiles["number"], self._old_numbers)]:
                theirs = self._shown["pos"]
                units = sum(abs(theirs[name] - ours[name]).sum(1) for name in ("trBase", "trDelta"))
                miss += _MISS_PER_UNIT * float(np.min(units))
        return miss


def _missiles(entities: Array) -> Array:
    """The missiles, and the explosions that they have become."""
    armed = entities[entities["weapon"] != 0]
    is_missile = (armed["eType"] == ET_MISSILE) | (armed["eType"] == ET_GENERAL)
    return np.asarray(
        armed[is_missile & (armed["linked"] != 0 if "linked" in (armed.dtype.names or ()) else True)]
    )


def _in_step(ours: Array, theirs: Array) -> Array:
    """For each pair of states, whether they agree in the movement and in all that may bear on it later."""
    same = same_movement(ours, theirs)
    for name in ("pm_type", "speed", "gravity", "weapon", "weaponstate", "weaponTime"):
        same &= ours[name] == theirs[name]
    same &= (ours["powerups"] == theirs["powerups"]).all(1)
    same &= (ours["ammo"].astype(np.int16) == theirs["ammo"]).all(1)
    drift = abs(ours["stats"].astype(np.int16) - theirs["stats"])
    same &= (drift[:, [codes.STAT_HEALTH, codes.STAT_ARMOR]] <= _HEALTH_DRIFT).all(1)
    return np.asarray(same & ~drift[:, [codes.STAT_HOLDABLE_ITEM, codes.STAT_WEAPONS]].any(1))
