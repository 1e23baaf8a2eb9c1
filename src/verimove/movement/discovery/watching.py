"""Hosting a game, and playing it under the watcher."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from verimove.arguments import Array
from verimove.errors import BadInput, cause_of
from verimove.game import Ended, Game, Shelf
from verimove.io import StrPath
from verimove.layouts import PlayerState
from verimove.lowlevel.structs import offset_of
from verimove.movement.discovery.course import PLAYERS, SCENES, STOREY, Scene, course
from verimove.movement.discovery.shape import missing
from verimove.movement.discovery.watcher import Watcher
from verimove.movement.quake3.codes import PM_NORMAL
from verimove.movement.typed_inputs import script
from verimove.qvm import Module

Files = Sequence[StrPath] | None  # the pk3s and folders that a game may read

_CAPACITY = 1 << 14  # calls
STEPS = 200_000_000  # of one call of the game: a second or two
_ALL_STEPS = 5_000_000_000  # of all its calls together
_USERINFO = {"cg_physics": 1}  # what a client sends unless its player has changed it
_NO_WARM_UP = {"g_doWarmup": "0", "g_warmup": "0"}
_ROUNDS = 3
_FILES_CURE = "If it needs its pk3s or other files, give them all (files=, --files)"
_WAYS_IN = ("team free", "team {colour}", "join", "ready")
_SECONDS_BETWEEN = 6  # a game refuses to change a team again at once
_PATIENCE_SECONDS = 30  # of the game's clock, for a warm-up to end
_ASIDE = 7  # each further player stands this much to the left, and faces this many degrees that way
_MOTION = offset_of(PlayerState, "origin")


class Watched:
    """The `calls` of Pmove in the scenes, the `marks` of the words they touched, and the game afterwards.

    `newborn` is the first call for a living player.
    """

    def __init__(
        self,
        module: Module,
        entry: int,
        cvars: Mapping[str, str],
        files: Files,
        scenes: Sequence[Scene] = SCENES,
    ) -> None:
        self.newborn: Any = None
        hashing = Shelf(files or ()).hashing_steps
        self._watcher = Watcher(module, entry, _CAPACITY, _ALL_STEPS + _ROUNDS * hashing)
        try:
            self.game = Game(
                module,
                course(),
                cvars=_NO_WARM_UP | dict(cvars),
                files=files,
                stand_in=True,
                engine=self._watcher,
                steps=STEPS + hashing,
            )
            for _ in range(_ROUNDS):
                self._round(entry, scenes)
                if not any(
                    each.kind == "console" and "map_restart" in each.text for each in self.game.messages
                ):
                    break
        except BadInput as error:
            cause = cause_of(error, module.source)
            if isinstance(error, Ended) and not hasattr(self, "game"):  # it did not start
                cause = f"{cause.rstrip('.')}. {_FILES_CURE}"
            raise missing(module, f"its game cannot be watched: {cause}") from None
        self.calls, self.marks = self._watcher.sightings, self._watcher.marks()
        self.stride = self._watcher.stride
        if (self.calls["state_offset"] < 0).any() or not len(self.living):
            raise missing(
                module, f"its game does not go on calling instruction {entry} with living players' states"
            )

    @functools.cached_property
    def living(self) -> Array:
        return np.extract(_is_living(self.calls), self.calls)

    def word(self, address: int) -> int:
        return int.from_bytes(self.game.memory[address : address + 4], "little", signed=True)

    def _round(self, entry: int, scenes: Sequence[Scene]) -> None:
        """A restart in the middle of one may bring the players together."""
        self.game.clear_messages()
        for player in range(len(self.game.clients), PLAYERS):
            self.game.connect(f"Player{player}", _USERINFO)
        addresses = self._join(entry)
        self._watcher.forget()
        for scene in scenes:
            self._play(scene, addresses)

    def _join(self, entry: int) -> list[int]:
        """Get the clients out of any spectating or warm-up, and return where their states are."""
        game = self.game
        game.wait(100)
        for second in range(_PATIENCE_SECONDS):
            calls = self._watcher.sightings
            addresses = np.unique(calls["state_at"][calls["state_offset"] >= 0]).tolist()
            latest = [np.flatnonzero(calls["state_at"] == address)[-1] for address in addresses]
            if len(addresses) == PLAYERS and _is_living(calls[latest]).all():
                if self.newborn is None:
                    self.newborn = calls[_is_living(calls).argmax()].copy()
                return list(addresses)
            attempt, since = divmod(second, _SECONDS_BETWEEN)
            for client in game.clients if not since and attempt < len(_WAYS_IN) else ():
                game.command(client, _WAYS_IN[attempt].format(colour=("red", "blue")[client % 2]))
            game.run(script("wait 0.9s; attack" if second else "wait 1s", self._from_now(), 50))
        if not len(calls):
            raise BadInput(f"it never calls instruction {entry}, which has the shape of Pmove")
        if not addresses:
            raise BadInput(f"the argument of instruction {entry} holds no pointer to a player's state")
        raise BadInput(f"its players are not in play {_PATIENCE_SECONDS} s after asking to join")

    def _from_now(self) -> Array:
        states = self.game.players
        states["commandTime"] = np.maximum(states["commandTime"], self.game.time)
        return states

    def _play(self, scene: Scene, addresses: list[int]) -> None:
        for player, address in enumerate(addresses):
            origin = np.add(scene.start, (0, _ASIDE * player, STOREY * player))
            self._watcher.write(address + _MOTION, np.array([origin, (scene.speed, 0, 0)], np.float32))
        states = self._from_now()
        states["viewangles"] = [(0, _ASIDE * player, 0) for player in range(len(states))]
        self.game.run(script(scene.inputs, states, scene.msec))


def _is_living(calls: Array) -> Array:
    states = calls["state_in"]
    held = (states["gravity"] == 0) & (states["speed"] == 0)
    return np.asarray((calls["state_offset"] >= 0) & (states["pm_type"] == PM_NORMAL) & ~held)


def commonest(values: Array) -> int:
    kinds, counts = np.unique(values, return_counts=True)
    return int(kinds[counts.argmax()])
