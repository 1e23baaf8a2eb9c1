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
        self._has_given_view = False

    def enter(self, commands: list[str], state: Array | None = None) -> None:
        """Join, come to rest, take any `state`, and send the commands. One that is `team` joins."""
        joining = [text for text in commands if text.lower().split()[:1] == ["team"]]
        for text in joining:
            self._send(text)
        self._idle_step()
        if not joining and self.game.players["pm_type"][0] == codes.PM_SPECTATOR:
            self.game.command(self._number, "team free")
        if not self._come_to_rest():
            self._notice(f"the player is not at rest on the ground after {_PATIENCE_SECONDS} s; going on")
        if state is not None:
            give_state(self.game, state)
            self._has_given_view = True
        for text in commands:
            if text not in joining:
                self._send(text)

    def start_state(self, yaw: float | None = None) -> Array:
        """The state to make commands from: on the game's clock, facing `yaw` or as the game has turned it."""
        state = self.game.players
        state["commandTime"] = self.game.time
        if not self._has_given_view:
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


def give_state(game: Game, state: Array) -> None:
    """Give a game's one client a state (1,). Raises `BadInput` if it is dead or only watches."""
    if game.players["pm_type"][0] not in (codes.PM_NORMAL, codes.PM_NOCLIP):
        raise BadInput(
            f"{game.module.source}: its client does not come into play, so it cannot be given a start"
        )
    game.set_state(game.clients[0], state)


def standing_at(state: Array, origin: Array) -> Array:
    """A copy of a state (1,) at an origin, with no velocity, and no timer under which it would slide."""
    state = state.copy()
    state["origin"] = origin
    state["velocity"] = 0
    state["pm_flags"] &= ~(codes.PMF_RESPAWNED | codes.PMF_ALL_TIMES)
    state["pm_time"] = 0
    return state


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
