"""Searching a gap in a whole game, where a trial takes about a hundred times as long as with a model."""

import functools
from collections.abc import Iterator

import numpy as np

from verimove.arguments import Array
from verimove.arithmetic import DEGREES_PER_STEP
from verimove.game import GAME_CLIENT_THINK, Game
from verimove.layouts import ANGLES
from verimove.movement import codes
from verimove.verify.demo.candidates import FREE_AIM, PITCH, YAW
from verimove.verify.demo.game_schedule import Schedule
from verimove.verify.demo.gaps import adopt, commands_of, same_movement
from verimove.verify.demo.joystick import KeySweep
from verimove.verify.demo.recovery import ONE, Recovery
from verimove.verify.demo.search import OpenSearch
from verimove.verify.demo.surroundings import Cause, missiles, teleports

_MISSILE_WEAPONS = 4, 5, 8, 9  # grenades, rockets, plasma and the BFG
_MUZZLE_RANGE = 250  # a new missile or explosion further from the player is somebody else's
_MOST_AIMS = 3
_MISS_PER_UNIT = 0.004  # of a missile's place or velocity
_MISS_OF_WRONG_SHOT = 0.05
_GAME_CAUSES = Cause.TELEPORT, Cause.JUMP_PAD, Cause.MOVER, Cause.TRIGGER, Cause.SETTINGS
_ROUNDS = 60, 500, 4_000, 16_000  # in trials
_SWEEP_WITH_MODEL = 100_000
_SWEEP_IN_GAME = 1_000
_TRIALS_PER_HINT = 150
_HOPELESS_MISS = 0.5  # after the second round; or after the third, while the allowance is ample
_AMPLE_ALLOWANCE = 30_000


def fires(states: Array, starts: Array | int) -> Array:
    """Whether the player fired a missile after each of these states."""
    later = starts + 1
    has_missiles = np.isin(states["weapon"][later], _MISSILE_WEAPONS)
    msec = states["commandTime"][later] - states["commandTime"][starts]
    reloads = states["weaponTime"][later] > np.maximum(states["weaponTime"][starts] - msec, 0)
    return np.asarray(has_missiles & reloads & (states["weaponstate"][later] == codes.WEAPON_FIRING))


class GameSearch:
    """Searches the gaps of a `recovery` in a `game`. `allowance` is the count of trials that it has left."""

    def __init__(self, game: Game, recovery: Recovery, schedule: Schedule) -> None:
        self.allowance = 0.0
        self._game = game
        self._recovery = recovery
        self._schedule = schedule
        self._search = OpenSearch()
        self._is_single = recovery.classes() == ONE

    def improve(self, index: int) -> None:
        """Give a gap better commands, if the game may know better than the model. It must be at its start."""
        gaps = self._recovery.gaps
        start = int(gaps["start"][index])
        is_too_long = self._recovery.causes.get(index) == Cause.LONG
        if self.allowance <= 0 or is_too_long or not self._has_more_to_go_on(start):
            return
        trials = _GapTrials(self._game, self._recovery, self._schedule, start)
        known = gaps[index : index + 1]
        found = self._best_of_rounds(index, trials)
        is_known_exact = known["miss"] == 0 and trials.is_exact(commands_of(known))
        if not is_known_exact or trials.is_exact(commands_of(found)):  # no aim is worth a worse movement
            known["best"] = found["best"]
        self._game.restore(trials.before)

    def _has_more_to_go_on(self, start: int) -> bool:
        if fires(self._recovery.states, start):
            return True
        cause = self._recovery.surroundings.cause(start)
        if cause == Cause.KNOCKBACK:  # the game knows only the player's own missiles
            return len(_missiles_in(self._game)) > 0
        return cause in _GAME_CAUSES

    def _best_of_rounds(self, index: int, trials: "_GapTrials") -> Array:
        known = self._recovery.gaps[index : index + 1]
        if (
            known["miss"] != 0
            and self._is_single[index]
            and (swept := self._swept(index, trials)) is not None
        ):
            return swept
        gap = _unjudged(known)
        if known["miss"] != 0:  # the model has bent its best to make up for what it lacks
            gap["best"]["count"] = 0
        if trials.fires:
            gap["freedom"] |= FREE_AIM
        cause = self._recovery.surroundings.cause(int(known["start"][0]))
        is_in_fight = self._recovery.surroundings.is_fight and cause not in _GAME_CAUSES
        for number, count in enumerate(_ROUNDS[:1] if is_in_fight else _ROUNDS):  # others' shots are unknown
            self._run(gap, trials, min(count, int(self.allowance)))
            hints = trials.aimed(gap) if number == 0 else []
            for hint in [*hints, *trials.turned_for_teleport(gap)]:
                if gap["miss"] != 0:
                    self._run(hint, trials, _TRIALS_PER_HINT)
                    gap = hint if hint["miss"] < gap["miss"] else gap
            is_late = number >= (2 if self.allowance > _AMPLE_ALLOWANCE else 1)
            is_hopeless = is_late and not gap["miss"] < _HOPELESS_MISS
            if gap["miss"] == 0 or self.allowance <= 0 or is_hopeless:
                break
        return gap

    def _swept(self, index: int, trials: "_GapTrials") -> Array | None:
        """A copy of a gap of one command with a joystick's keys that explain it, if a sweep finds any.

        A blast or a pad acts after the move, and only on the velocity. So the game first tries the keys with
        which the model reaches the right place, and only then sweeps by itself, as among moving doors.
        """
        gap = self._recovery.gaps[index : index + 1].copy()
        target = self._recovery.states[gap["start"] + 1]
        for command in self._reaching_the_place(index, target):
            self.allowance -= 1
            if trials.is_exact(command[None]):
                adopt(gap, command)
                return gap
        if self._recovery.surroundings.is_fight:
            return None
        sweep = KeySweep(gap, target["origin"], trials.play_each)
        for commands, reached in sweep.batches(min(_SWEEP_IN_GAME, int(self.allowance))):
            self.allowance -= len(commands)
            if len(exact := commands[same_movement(reached, target, self._recovery.game_name)]):
                adopt(gap, exact[0])
                return gap
        return None

    def _reaching_the_place(self, index: int, target: Array) -> Iterator[Array]:
        """The keys that the states show; then one command for each velocity with which the model arrives."""
        gap = self._recovery.gaps[index : index + 1]
        yield gap["after"][0]
        seen = set()
        sweep = KeySweep(gap, target["origin"], functools.partial(self._recovery.play_each, index))
        for commands, reached in sweep.batches(_SWEEP_WITH_MODEL):
            for row in np.flatnonzero((reached["origin"] == target["origin"]).all(1)):
                if (velocity := reached["velocity"][row].tobytes()) not in seen:
                    seen.add(velocity)
                    yield commands[row]

    def _run(self, gap: Array, trials: "_GapTrials", count: int) -> None:
        for commands in self._search.trials(gap, self._recovery.states, max(count, 1)):
            self._search.tell(*trials.play(commands))
            self.allowance -= 1


def _unjudged(gap: Array) -> Array:
    """A copy of a gap whose best candidate is only where the next search begins."""
    copied = gap.copy()
    copied["miss"] = np.inf
    return copied


def _missiles_in(game: Game) -> Array:
    entities = game.entities
    return missiles(entities[entities["linked"] != 0])


class _GapTrials:
    """Plays commands from the start of one gap, and compares the missiles that they fire."""

    def __init__(self, game: Game, recovery: Recovery, schedule: Schedule, start: int) -> None:
        self._game_name = recovery.game_name
        self.before = game.snapshot()
        self.fires = bool(fires(recovery.states, start))
        self._game = game
        self._schedule = schedule
        self._start = start
        self._first, self._target = recovery.states[start : start + 2]
        self._plans: dict[bytes, tuple[Array, Array, Array]] = {}  # by the commands' times
        self._old_numbers = _missiles_in(game)["number"]
        earlier, shown = (missiles(recovery.surroundings.entities(each)) for each in (start, start + 1))
        is_near = np.linalg.norm(shown["pos"]["trBase"] - self._target["origin"], axis=1) < _MUZZLE_RANGE
        is_new = ~np.isin(shown["number"], earlier["number"]) & (shown["weapon"] == self._target["weapon"])
        self._shots = shown["pos"][is_near & is_new & self.fires]  # the trajectories that the demo shows

    def play(self, commands: Array) -> tuple[Array, float]:
        """The state after each command, with the frames that follow it; and the miss of any missile."""
        reached = self._states_after(commands)
        return reached, self._shot_miss(reached[-1]) if self.fires else 0.0

    def _states_after(self, commands: Array) -> Array:
        key = commands["server_time"].tobytes()
        if key not in self._plans:
            starts = np.full(len(commands), self._start)
            calls, _ = self._schedule.calls(self._start, self._start + 1, commands, starts)
            thinks = np.flatnonzero(calls["number"] == GAME_CLIENT_THINK)
            self._plans[key] = calls, thinks, np.append(thinks[1:], len(calls))
        calls, thinks, after = self._plans[key]
        calls["command"][thinks] = commands
        self._game.restore(self.before)
        return self._game.call_all(calls, after=after, clients=1)[1][:, 0]

    def play_each(self, commands: Array) -> Array:
        """The state to which each of the `commands` alone leads."""
        return np.concatenate([self._states_after(command) for command in commands[:, None]])

    def is_exact(self, commands: Array) -> bool:
        """Whether these commands give the movement of the next snapshot."""
        reached, _ = self.play(commands)
        return bool(same_movement(reached[-1:], self._target[None], self._game_name).all())

    def aimed(self, gap: Array) -> list[Array]:
        """Copies of the gap whose shot is aimed as a new missile of the demo's was, or at a new explosion."""
        if gap["miss"] == 0 or not len(self._shots):
            return []
        reached, _ = self.play(commands_of(gap))
        shot = int(np.diff(reached["weaponTime"], prepend=self._first["weaponTime"]).argmax())
        if shot == len(reached) - 1:  # the last command's view is known
            return []
        paths = self._shots[:_MOST_AIMS]
        eye = reached["origin"][shot] + np.array([0, 0, reached["viewheight"][shot]])
        flights = paths["trDelta"] + np.sign(paths["trDelta"]) / 2  # the game cuts off the fractions
        x, y, z = np.where(paths["trDelta"].any(1)[:, None], flights, paths["trBase"] - eye).T
        degrees = np.degrees([np.arctan2(-z, np.hypot(x, y)), np.arctan2(y, x)]).T
        copies = []
        for angles in (np.rint(degrees / DEGREES_PER_STEP) - reached["delta_angles"][shot, :2]) % ANGLES:
            for axes in ([PITCH], [PITCH, YAW]):
                copies.append(_unjudged(gap))
                copies[-1]["best"]["commands"]["angles"][0, shot, axes] = angles[axes]
        return copies

    def turned_for_teleport(self, gap: Array) -> list[Array]:
        """A copy of the gap with the view that the player had at a teleport, if there was one.

        A teleport sets `delta_angles` to the new view less the command's, which gives that command's away.
        """
        teleport_bit = gap["teleport_bit"].item()
        if gap["miss"] == 0 or not teleports(self._first, self._target, teleport_bit):
            return []
        reached, _ = self.play(commands_of(gap))
        teleported = np.flatnonzero(teleports(self._first, reached[:-1], teleport_bit))
        if not len(teleported):
            return []
        turned = _unjudged(gap)
        turn = reached["delta_angles"][-1] - self._target["delta_angles"]
        turned["best"]["commands"]["angles"][0, teleported[0]] += turn
        return [turned]

    def _shot_miss(self, reached: Array) -> float:
        miss = _MISS_OF_WRONG_SHOT if reached["weaponTime"] != self._target["weaponTime"] else 0.0
        if len(self._shots):
            ours = _missiles_in(self._game)
            for path in ours["pos"][~np.isin(ours["number"], self._old_numbers)]:
                units = sum(abs(self._shots[name] - path[name]).sum(1) for name in ("trBase", "trDelta"))
                miss += _MISS_PER_UNIT * float(np.min(units))
        return miss
