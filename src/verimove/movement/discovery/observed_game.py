"""Hosting a module's whole game, and playing it while each call of `Pmove` is logged."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from verimove.arguments import Array
from verimove.errors import BadInput, cause_of
from verimove.game import Ended, Game, SearchPath
from verimove.io import StrPath
from verimove.layouts import PlayerState
from verimove.lowlevel.structs import offset_of
from verimove.movement.discovery.instrumentation import InstrumentedEngine
from verimove.movement.discovery.obstacle_course import PLAYERS, STOREY, Exercise, course
from verimove.movement.quake3.codes import PM_NORMAL
from verimove.movement.typed_inputs import script
from verimove.qvm import Module
from verimove.qvm.naming import not_found

Files = Sequence[StrPath] | None  # the pk3s and folders that a game may read

_MAX_CALLS = 1 << 14
STEPS = 200_000_000  # the instructions that one call of the game may take: a second or two
_ALL_STEPS = 5_000_000_000  # of all its calls together
_USERINFO = {"cg_physics": 1}  # what a client sends unless its player has changed it
_NO_WARM_UP = {"g_doWarmup": "0", "g_warmup": "0"}
_MAX_ROUNDS = 3
_FILES_HINT = "If it needs its pk3s or other files, give them all (files=, --files)"
_JOIN_COMMANDS = ("team free", "team {colour}", "join", "ready")
_SECONDS_BETWEEN_JOINS = 6  # a game refuses to change a team again at once
_MAX_JOIN_SECONDS = 30  # of the game's clock, for a warm-up to end
_PLAYER_SPACING = 7  # each further player stands this much to the left, and faces this many degrees that way
_ORIGIN_OFFSET = offset_of(PlayerState, "origin")


class ObservedGame:
    """A game that has played the exercises, with the log of its `calls` of Pmove and their `accesses`.

    `game` is as the last exercise left it. `first_living_call` shows a player who has just spawned.
    """

    def __init__(
        self, module: Module, entry: int, cvars: dict[str, str], files: Files, exercises: Sequence[Exercise]
    ) -> None:
        self.module = module
        self.first_living_call: Any = None
        hashing = SearchPath(files or ()).hashing_steps
        self._engine = InstrumentedEngine(module, entry, _MAX_CALLS, _ALL_STEPS + _MAX_ROUNDS * hashing)
        cvars = _NO_WARM_UP | cvars
        steps = STEPS + hashing
        try:
            self.game = Game(
                module, course(), cvars=cvars, files=files, stand_in=True, engine=self._engine, steps=steps
            )
            for _ in range(_MAX_ROUNDS):
                self._play_round(entry, exercises)
                console = [each.text for each in self.game.messages if each.kind == "console"]
                if not any("map_restart" in text for text in console):
                    break
        except BadInput as error:
            cause = cause_of(error, module.source)
            if isinstance(error, Ended) and not hasattr(self, "game"):  # it did not start
                cause = f"{cause.rstrip('.')}. {_FILES_HINT}"
            raise not_found(module, f"its game cannot be watched: {cause}") from None
        self.calls = self._engine.calls
        self.accesses = self._engine.accesses()
        self.stride = self._engine.stride
        if (self.calls["state_offset"] < 0).any() or not len(self.living_calls):
            cause = f"its game does not go on calling instruction {entry} with living players' states"
            raise not_found(module, cause)

    @functools.cached_property
    def living_calls(self) -> Array:
        """The calls that moved a living player who was in play."""
        return np.extract(_is_living(self.calls), self.calls)

    def word(self, address: int) -> int:
        """The int32 at an address of the game's memory."""
        return int.from_bytes(self.game.memory[address : address + 4], "little", signed=True)

    def _play_round(self, entry: int, exercises: Sequence[Exercise]) -> None:
        """Join and play every exercise. It is repeated if the map restarts, since players may then meet."""
        self.game.clear_messages()
        for player in range(len(self.game.clients), PLAYERS):
            self.game.connect(f"Player{player}", _USERINFO)
        addresses = self._join(entry)
        self._engine.clear()
        for exercise in exercises:
            self._play(exercise, addresses)

    def _join(self, entry: int) -> list[int]:
        """Get the clients out of any spectating or warm-up, and return where their states are."""
        game = self.game
        game.wait(100)
        for second in range(_MAX_JOIN_SECONDS):
            calls = self._engine.calls
            addresses = np.unique(calls["state_at"][calls["state_offset"] >= 0]).tolist()
            latest = [np.flatnonzero(calls["state_at"] == address)[-1] for address in addresses]
            if len(addresses) == PLAYERS and _is_living(calls[latest]).all():
                if self.first_living_call is None:
                    self.first_living_call = calls[_is_living(calls).argmax()].copy()
                return list(addresses)
            attempt, since = divmod(second, _SECONDS_BETWEEN_JOINS)
            if not since and attempt < len(_JOIN_COMMANDS):
                for client in game.clients:
                    game.command(client, _JOIN_COMMANDS[attempt].format(colour=("red", "blue")[client % 2]))
            game.run(script("wait 0.9s; attack" if second else "wait 1s", self._current_players(), 50))
        if not len(calls):
            raise BadInput(f"it never calls instruction {entry}, which has the shape of Pmove")
        if not addresses:
            raise BadInput(f"the argument of instruction {entry} holds no pointer to a player's state")
        raise BadInput(f"its players are not in play {_MAX_JOIN_SECONDS} s after asking to join")

    def _current_players(self) -> Array:
        """The players' states, with no clock behind the game's."""
        states = self.game.players
        states["commandTime"] = np.maximum(states["commandTime"], self.game.time)
        return states

    def _play(self, exercise: Exercise, addresses: list[int]) -> None:
        for player, address in enumerate(addresses):
            origin = np.add(exercise.start, (0, _PLAYER_SPACING * player, STOREY * player))
            origin_and_velocity = np.array([origin, (exercise.speed, 0, 0)], np.float32)
            self.game._overwrite(address + _ORIGIN_OFFSET, origin_and_velocity.tobytes())
        states = self._current_players()
        states["viewangles"] = [(0, _PLAYER_SPACING * player, 0) for player in range(len(states))]
        self.game.run(script(exercise.inputs, states, exercise.msec))


def _is_living(calls: Array) -> Array:
    states = calls["state_in"]
    frozen = (states["gravity"] == 0) & (states["speed"] == 0)
    return np.asarray((calls["state_offset"] >= 0) & (states["pm_type"] == PM_NORMAL) & ~frozen)


def most_common_value(values: Array) -> int:
    """The mode of some integers."""
    kinds, counts = np.unique(values, return_counts=True)
    return int(kinds[counts.argmax()])
