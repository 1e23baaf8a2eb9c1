"""The one client of `move --game`: into the game, onto the ground, and to its starting place."""

import numpy as np

from verimove import movement
from verimove.arguments import Array
from verimove.cli.output import notice
from verimove.errors import BadInput
from verimove.game import Game
from verimove.layouts import ANGLES
from verimove.movement import at_rest, codes

_PATIENCE_MSEC = 20_000  # Urban Terror's reinforcements come every 15 s
_TELEPORT_SLACK = 2  # a teleport lifts the player by 1, and some modules read whole numbers only
_PRINT = 'print "'
_END = '"'


class Client:
    """Until the inputs begin it faces wherever the game has turned it."""

    def __init__(self, game: Game, userinfo: dict[str, str], msec: int) -> None:
        self.game = game
        self._msec = msec
        self._number = game.connect(userinfo.get("name", "Player"), userinfo)

    def enter(self, commands: list[str]) -> None:
        """A `team` among the commands takes the place of the usual way to join."""
        joining = [text for text in commands if text.lower().split()[:1] == ["team"]]
        for text in joining:
            self._send(text)
        self._wait()
        if not joining and self.game.players["pm_type"][0] == codes.PM_SPECTATOR:
            self.game.command(self._number, "team free")
        if not self._settle():
            notice(f"the player is not at rest on the ground after {_PATIENCE_MSEC // 1000} s; going on")
        for text in commands:
            if text not in joining:
                self._send(text)

    def teleport(self, place: Array, yaw: float) -> None:
        words = [np.format_float_positional(each, trim="-") for each in (*place, yaw)]
        self._send(f"setviewpos {' '.join(words)}")
        if not (abs(self.game.players["origin"][0] - place) <= _TELEPORT_SLACK).all():
            raise BadInput(
                f"{self.game.module.source}: --origin needs the module's setviewpos command, "
                "and this one has none or refused it"
            )

    def aimed(self, yaw: float | None = None) -> Array:
        """The state to make commands from: on the game's clock, and without any tilt of the view."""
        state = self.game.players
        state["commandTime"] = self.game.time
        state["viewangles"] = state["delta_angles"].astype(np.int16) * (360 / ANGLES)
        if yaw is not None:
            state["viewangles"][:, 1] = yaw
        return state

    def _wait(self) -> Array:
        return self.game.run(movement.idle(self.aimed(), 1, self._msec))

    def _settle(self) -> bool:
        for _ in range(_PATIENCE_MSEC // self._msec):
            state = self._wait()
            if state["pm_type"][0] == codes.PM_NORMAL and at_rest(state)[0]:
                return True
        return False

    def _send(self, text: str) -> None:
        """The module's answer is the only sign of a mistyped command."""
        self.game.clear_messages()
        self.game.command(self._number, text)
        for _, kind, client, answer in self.game.messages:
            if kind == "command" and client == self._number and answer.startswith(_PRINT):
                notice(f"{text}: {answer.removeprefix(_PRINT).rstrip().removesuffix(_END).strip()}")
