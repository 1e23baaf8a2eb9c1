"""A whole game as the demo of one client: the game is replayed, and what the server would send is written."""

import numpy as np

from verimove import game as host
from verimove.arguments import Progress
from verimove.demos import CS_SYSTEMINFO, Writer
from verimove.errors import BadInput
from verimove.game import GAME_CLIENT_BEGIN, GAME_INIT, GAME_RUN_FRAME, ClientView, Game
from verimove.recordings.games import CallScript
from verimove.recordings.to_game.server_info import CS_GAME_VERSION, SETTINGS, ServerFacts

_SNAPFLAG_SERVERCOUNT = 4  # flips at each restart
_LAST_TIME = (1 << 31) - 1
_FRAMES_PER_REPORT = 256


class _Recorder:
    """The server's side of one client's connection, which writes each message to a demo."""

    def __init__(self, game: Game, client: int, facts: ServerFacts) -> None:
        self.writer = Writer()
        self.view = ClientView(game, client)
        self.is_active = False  # the client has entered the world (CS_ACTIVE)
        self.has_snapshot = False
        self._client = client
        self._facts = facts
        self._flags = 0
        self._has_game_state = False
        self._strings: dict[int, str] = {}  # as the module has them
        self._sent: dict[int, str] = {}  # as the client has them

    def init(self, is_restart: bool) -> None:
        """The module has started. After a load of the map, the client needs a new game state."""
        self._flags ^= _SNAPFLAG_SERVERCOUNT
        self.is_active = False
        self._has_game_state &= is_restart

    def before_begin(self) -> None:
        """The client is about to enter the world: send the game state, or the news of a restart."""
        if not self._has_game_state:
            self.view.new_commands()  # a server sends none before the game state
            self._sent |= self._changed_strings()
            self.writer.game_state(self._sent, self.view.baselines(), client_number=self._client)
            self._has_game_state = True
        elif not self.is_active:
            self.send_commands()
            self.writer.command("map_restart\n")
        self.is_active = True

    def send_commands(self) -> None:
        """Send the config strings that have changed, and then the module's commands."""
        for index, text in self._changed_strings().items():
            self._sent[index] = text
            self.writer.config_string(index, text)
        for text in self.view.new_commands():
            self.writer.command(text)

    def send_snapshot(self, time: int) -> None:
        """SV_SendClientSnapshot."""
        self.send_commands()
        state, entities, area_mask = self.view.snapshot()
        self.writer.snapshot(time, state, entities, flags=self._flags, area_mask=area_mask)
        self.has_snapshot = True

    def _changed_strings(self) -> dict[int, str]:
        changed = self.view.changed_config_strings()
        self._strings |= changed
        has_new_info = any(index <= CS_SYSTEMINFO or index == CS_GAME_VERSION for index in changed)
        if self.view.cvars_have_changed() or has_new_info:
            cvars = {name: self.view.cvar(name) for name in SETTINGS}
            changed |= self._facts.config_strings(self._strings, cvars)
        return {index: text for index, text in changed.items() if text != self._sent.get(index, "")}


def game_demo(
    game: Game, script: CallScript, client: int, snapshot_msec: int, facts: ServerFacts, progress: Progress
) -> Writer:
    """Make the script's calls in a `game` that waits for its first. The demo ends if the client leaves."""
    recorder = _Recorder(game, client, facts)
    numbers = script.calls["number"]
    arguments = script.calls["arguments"]
    begins = (numbers == GAME_CLIENT_BEGIN) & (arguments[:, 0] == client)
    rows = np.flatnonzero(begins | np.isin(numbers, (GAME_INIT, GAME_RUN_FRAME)))
    done = 0  # the calls that have been made
    sent_at: int | None = None
    frame_time = 0

    def run_to(end: int) -> bool:
        """Make the calls before row `end`. Returns False if the client has left."""
        nonlocal done
        game.call_all(*script.part(done, end))
        done = end
        return recorder.view.is_connected or not recorder.has_snapshot

    for count, (row, number, first) in enumerate(
        np.column_stack([rows, numbers[rows], arguments[rows, 0]]).tolist()
    ):
        if number == GAME_RUN_FRAME:
            frame_time = first
            if not recorder.is_active or (sent_at is not None and 0 <= first - sent_at < snapshot_msec):
                continue
        if not run_to(row + (number != GAME_CLIENT_BEGIN)):
            break
        if number == GAME_INIT:
            recorder.init(bool(arguments[row, host.INIT_RESTART]))
        elif number == GAME_CLIENT_BEGIN:
            recorder.before_begin()
        elif recorder.view.is_connected:
            recorder.send_snapshot(first)
            sent_at = first
        if count % _FRAMES_PER_REPORT == 0:
            progress(done, len(numbers))
    else:
        if done < len(numbers) and run_to(len(numbers)) and recorder.is_active and recorder.view.is_connected:
            if (
                numbers[-1] != GAME_RUN_FRAME
            ):  # a server would have sent the last commands' results after its next frame
                frame_time = min(frame_time + recorder.view.frame_msec, _LAST_TIME)
                frame = host.calls_with(GAME_RUN_FRAME, [frame_time])
                game.call_all(frame)
            recorder.send_snapshot(frame_time)
    if not recorder.has_snapshot:
        raise BadInput(f"client {client} is in play during no frame")
    progress(len(numbers), len(numbers))
    return recorder.writer
