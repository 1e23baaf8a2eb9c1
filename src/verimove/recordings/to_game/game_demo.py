"""A whole game as the demo of one client: the game is replayed, and what the server would send is written."""

import numpy as np

from verimove import game as host
from verimove.arguments import Array, Progress
from verimove.demos import CS_SYSTEMINFO, SNAPFLAG_SERVERCOUNT, Writer, finish_print
from verimove.errors import BadInput
from verimove.game import GAME_CLIENT_BEGIN, GAME_CLIENT_THINK, GAME_INIT, GAME_RUN_FRAME, ClientView, Game
from verimove.recordings.games import CallScript
from verimove.recordings.to_game.script import presses_a_key
from verimove.recordings.to_game.server_info import (
    CS_GAME_VERSION,
    OPENARENA,
    SETTINGS,
    ServerFacts,
    with_openarena_stats,
)

_STOPS_PER_REPORT = 256
_MSEC_AFTER_FINISH = 500  # a client quits at the last snapshot without showing it


class _Recorder:
    """The server's side of one client's connection, which writes each message to a demo."""

    def __init__(self, game: Game, client: int, facts: ServerFacts) -> None:
        self.writer = Writer()
        self.view = ClientView(game, client)
        self.sent_at: int | None = None  # the time of the last snapshot
        self.finished_at: int | None = None  # and of the last before a timer's finish was printed
        self._is_active = False  # the client has entered the world (CS_ACTIVE)
        self._client = client
        self._facts = facts
        self._flags = 0
        self._has_game_state = False
        self._strings: dict[int, str] = {}  # as the module has them
        self._sent: dict[int, str] = {}  # as the client has them

    @property
    def has_left(self) -> bool:
        """Whether the client has been in the game, and is gone."""
        return self._has_game_state and not self.view.is_connected

    def is_due(self, time: int, least_msec: int) -> bool:
        """Whether the client is to get a snapshot of the frame at this time. Its clock never goes back."""
        return self._is_active and (self.sent_at is None or time - self.sent_at >= least_msec)

    def init(self, *, is_restart: bool) -> None:
        """The module has started. After a load of the map, the client needs a new game state."""
        self._flags ^= SNAPFLAG_SERVERCOUNT
        self._is_active = False
        self._has_game_state &= is_restart

    def before_begin(self) -> None:
        """The client is about to enter the world: send the game state, or the news of a restart."""
        if not self._has_game_state:
            self.view.new_commands()  # a server sends none before the game state
            self._sent |= self._changed_strings()
            self.writer.game_state(self._sent, self.view.baselines(), client_number=self._client)
            self._has_game_state = True
        elif not self._is_active:
            self.send_commands()
            self.writer.command("map_restart\n")
        self._is_active = True

    def send_commands(self) -> None:
        """Send the config strings that have changed, and then the module's commands."""
        for index, text in self._changed_strings().items():
            self._sent[index] = text
            self.writer.config_string(index, text)
        for text in self.view.new_commands():
            self.writer.command(text)
            if finish_print(text):
                self.finished_at = self.sent_at

    def send_snapshot(self, time: int) -> None:
        """SV_SendClientSnapshot."""
        self.send_commands()
        state, entities, area_mask = self.view.snapshot()
        if self._strings.get(CS_GAME_VERSION) != self._sent.get(CS_GAME_VERSION) == OPENARENA.game_version:
            state = with_openarena_stats(state)
        self.writer.snapshot(time, state, entities, flags=self._flags, area_mask=area_mask)
        self.sent_at = time

    def _changed_strings(self) -> dict[int, str]:
        changed = self.view.changed_config_strings()
        self._strings |= changed
        has_new_info = any(index <= CS_SYSTEMINFO or index == CS_GAME_VERSION for index in changed)
        if self.view.cvars_have_changed() or has_new_info:
            cvars = {name: self.view.cvar(name) for name in SETTINGS}
            changed |= self._facts.config_strings(self._strings, cvars)
        return {index: text for index, text in changed.items() if text != self._sent.get(index, "")}


class _Replay:
    """Makes a script's calls a few at a time, and compares one client's states with any `recorded` ones."""

    def __init__(self, game: Game, script: CallScript, recorded: Array | None, client: int) -> None:
        self.done = 0  # the calls that have been made
        self.is_as_recorded = True
        self._game = game
        self._script = script
        self._client = client
        self._recorded = recorded[:, client] if recorded is not None and client < recorded.shape[1] else None

    def run_to(self, end: int) -> None:
        """Make the calls before the row `end`."""
        script = self._script
        calls, texts = script.part(self.done, end)
        if self._recorded is None:
            self._game.call_all(calls, texts)
        else:
            samples = script.samples_between(self.done, end)
            after = script.sample_points[samples] - self.done
            _, states = self._game.call_all(calls, texts, after=after, clients=self._client + 1)
            self.is_as_recorded &= states[:, -1].tobytes() == self._recorded[samples].tobytes()
        self.done = end


def _start_row(calls: Array, is_own: Array) -> int:
    """The call that last gives the client a state before its first key, or 0.

    A demo that began earlier would show the leap to that start, which no input explains.
    """
    presses = (calls["number"] == GAME_CLIENT_THINK) & is_own & presses_a_key(calls["command"])
    is_given = (calls["number"] == host.HOST_SET_PLAYER_STATE) & is_own
    return int(np.flatnonzero(is_given[: presses.argmax()]).max(initial=0))


def _show_finish(game: Game, recorder: _Recorder, snapshot_msec: int) -> None:
    """If the script ends at a timer's finish, play on with no keys for long enough to read the time."""
    if recorder.finished_at is None:
        return
    frame_msec = recorder.view.frame_msec
    end = min(recorder.finished_at + _MSEC_AFTER_FINISH, host.LAST_TIME - frame_msec)
    for _ in range(game.time, end, frame_msec):
        game.wait(frame_msec)
        if recorder.is_due(game.time, snapshot_msec) and not recorder.has_left:
            recorder.send_snapshot(game.time)


def game_demo(
    game: Game,
    script: CallScript,
    recorded: Array | None,
    client: int,
    snapshot_msec: int,
    facts: ServerFacts,
    progress: Progress,
) -> tuple[Writer, bool]:
    """Make the script's calls in a `game` that waits for its first. The demo ends if the client leaves.

    Returns the demo, and whether the client's states were the `recorded` ones (samples, clients).
    """
    recorder = _Recorder(game, client, facts)
    replay = _Replay(game, script, recorded, client)
    numbers = script.calls["number"]
    arguments = script.calls["arguments"]
    is_own = arguments[:, 0] == client
    is_shown = numbers == GAME_RUN_FRAME
    is_shown[: _start_row(script.calls, is_own)] = False
    is_stop = is_shown | (numbers == GAME_INIT) | ((numbers == GAME_CLIENT_BEGIN) & is_own)
    last_frame = int(script.frames[-1]) - 1 if len(script.frames) else 0
    for count, row in enumerate(np.flatnonzero(is_stop).tolist()):
        number = numbers[row]
        time = int(arguments[row, 0])
        if number == GAME_RUN_FRAME and not recorder.is_due(time, 1 if row == last_frame else snapshot_msec):
            continue
        replay.run_to(row if number == GAME_CLIENT_BEGIN else row + 1)
        if recorder.has_left:
            break
        if number == GAME_INIT:
            recorder.init(is_restart=bool(arguments[row, host.INIT_RESTART]))
        elif number == GAME_CLIENT_BEGIN:
            recorder.before_begin()
        else:
            recorder.send_snapshot(time)
        if count % _STOPS_PER_REPORT == 0:
            progress(replay.done, len(numbers))
    late_thinks = np.flatnonzero(
        (numbers == GAME_CLIENT_THINK) & is_own & (np.arange(len(numbers)) > last_frame)
    )
    if len(late_thinks) and not recorder.has_left:  # a server would send their results after its next frame
        replay.run_to(max(int(late_thinks[-1]) + 1, replay.done))
        time = min(int(arguments[last_frame, 0]) + recorder.view.frame_msec, max(host.INT32_RANGE))
        game.call_all(host.calls_with(GAME_RUN_FRAME, [time]))
        if recorder.is_due(time, 1) and not recorder.has_left:
            recorder.send_snapshot(time)
    if recorder.sent_at is None:
        raise BadInput(f"client {client} is in play during no frame")
    if not recorder.has_left:
        _show_finish(game, recorder, snapshot_msec)
    progress(len(numbers), len(numbers))
    return recorder.writer, replay.is_as_recorded
