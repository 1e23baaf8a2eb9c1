"""The one client of a hosted game, as `move --game` and `reach --game` get it into play."""

from collections.abc import Callable

import numpy as np

from verimove.arguments import Array, Progress
from verimove.errors import BadInput
from verimove.game import Game
from verimove.layouts import ANGLES
from verimove.movement.commands import at_rest, idle
from verimove.movement.quake3 import codes

STEPS_AT_ONCE = 20_000  # between two reports of progress
_PATIENCE_SECONDS = 20  # Urban Terror's reinforcements come every 15 s
_TELEPORT_SLACK = 2  # a teleport lifts the player by 1, and some modules read whole numbers only
_PRINT_COMMAND = 'print "'


class GameClient:
    """Connects to a game. It waits in commands of `msec`, and tells the user things through `notice`."""

    def __init__(
        self, game: Game, userinfo: dict[str, str], msec: int, notice: Callable[[str], object]
    ) -> None:
        self.game = game
        self._msec = msec
        self._notice = notice
        self._number = game.connect(userinfo.get("name", "Player"), userinfo)

    def enter(self, commands: list[str]) -> None:
        """Join, come to rest on the ground, and send the commands. A `team` among them is the way to join."""
        joining = [text for text in commands if text.lower().split()[:1] == ["team"]]
        for text in joining:
            self._send(text)
        self._idle_step()
        if not joining and self.game.players["pm_type"][0] == codes.PM_SPECTATOR:
            self.game.command(self._number, "team free")
        if not self._come_to_rest():
            self._notice(f"the player is not at rest on the ground after {_PATIENCE_SECONDS} s; going on")
        for text in commands:
            if text not in joining:
                self._send(text)

    def teleport(self, origin: Array, yaw: float) -> None:
        """Go to a place, by the module's own cheat. Raises `BadInput` if that does not work."""
        words = [np.format_float_positional(each, trim="-") for each in (*origin, yaw)]
        self._send(f"setviewpos {' '.join(words)}")
        if not (abs(self.game.players["origin"][0] - origin) <= _TELEPORT_SLACK).all():
            raise BadInput(
                f"{self.game.module.source}: --origin needs the module's setviewpos command, "
                "and this one has none or refused it"
            )

    def start_state(self, yaw: float | None = None) -> Array:
        """The state to make commands from: on the game's clock, facing `yaw` or as the game has turned it."""
        state = self.game.players
        state["commandTime"] = self.game.time
        state["viewangles"] = state["delta_angles"].astype(np.int16) * (360 / ANGLES)
        if yaw is not None:
            state["viewangles"][:, 1] = yaw
        return state

    def play(self, commands: Array, progress: Progress) -> Array:
        """As `Game.play`, for commands (1, F), with reports of progress."""
        parts = []
        for first in range(0, commands.size, STEPS_AT_ONCE):
            parts.append(self.game.play(commands[:, first : first + STEPS_AT_ONCE]))
            progress(first + parts[-1].size, commands.size)
        return np.concatenate(parts, 1)

    def _idle_step(self) -> Array:
        return self.game.run(idle(self.start_state(), 1, self._msec))

    def _come_to_rest(self) -> bool:
        for _ in range(1000 * _PATIENCE_SECONDS // self._msec):
            state = self._idle_step()
            if state["pm_type"][0] == codes.PM_NORMAL and at_rest(state)[0]:
                return True
        return False

    def _send(self, text: str) -> None:
        """Send a command and pass on the module's answer, which is the only sign of a mistyped one."""
        self.game.clear_messages()
        self.game.command(self._number, text)
        for _, kind, client, answer in self.game.messages:
            if kind == "command" and client == self._number and answer.startswith(_PRINT_COMMAND):
                printed = answer.removeprefix(_PRINT_COMMAND).rstrip().removesuffix('"').strip()
                self._notice(f"{text}: {printed}")


def retimed_commands(commands: Array, recorded_start: Array, yaw: float | None, start: Array) -> Array:
    """A recorded run's commands (1, F) for another start. They face as recorded, or begin at `yaw`."""
    commands = commands.copy()
    commands["server_time"] += start["commandTime"] - recorded_start["commandTime"]
    commands["angles"] += recorded_start["delta_angles"] - start["delta_angles"]
    if yaw is not None:
        turn = np.nan_to_num(yaw - recorded_start["viewangles"][:, 1], posinf=0, neginf=0) % 360
        commands["angles"][..., 1] += np.rint(turn * ANGLES / 360).astype(np.int32)
    commands["angles"] &= ANGLES - 1
    return commands
