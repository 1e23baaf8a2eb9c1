"""`to_demo` and `to_script`, which take a recording in any of its forms."""

import copy
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from verimove import maps
from verimove.arguments import Progress, integer
from verimove.demos import Writer
from verimove.errors import BadInput
from verimove.game import Game
from verimove.io import StrPath
from verimove.movement import Model
from verimove.recordings.formats import AnyRecording, load
from verimove.recordings.games import CallScript, GameSetup
from verimove.recordings.recording import MovementRecording, Recording, TraceRecording
from verimove.recordings.to_game.players import MovementRun, Player, RecordedClient
from verimove.recordings.to_game.script import ConsoleScript, console_script
from verimove.recordings.to_game.server_info import ModName

if TYPE_CHECKING:
    from verimove.qvm import Module


def to_demo(
    recording: StrPath | AnyRecording | Game,
    where: StrPath | maps.World | None = None,
    *,
    run: int | str | None = None,
    snapshot_msec: int = 1,
    mod: ModName | None = None,
    info: Mapping[str, object] | None = None,
    model: Model | None = None,
    module: "StrPath | Module | None" = None,
    progress: Progress = lambda done, total: None,
    **game: Any,
) -> Writer:
    """Make the demo of one client of a game, or of one run of movement. Its `save` writes the file.

    `recording` is a file, what `load` returned, or a `Game` that records. `where`, `module`, `progress` and
    the keywords in `game` are as for `check`. A run keeps its recorded states, unless it lacks some or a
    `model` is given. `run` is the client, or the run as `check` numbers it; the default is the first.

    There is a snapshot after each frame that is at least `snapshot_msec` after the snapshot before, and one
    at the end. `mod` is the client that is to play the demo: "openarena", "quake3", "defrag" or "urt".
    `info` has cvars to put into config strings 0 and 1, over the true ones.

    Raises BadInput as `check` does, and if there is no such run or client. It warns if a game does not replay
    as it was recorded, or if the demo lacks its map's checksum.
    """
    snapshot_msec = integer(snapshot_msec, "snapshot_msec", 1)
    player = _player_of(recording, where, run, model, module, game)
    return player.demo(snapshot_msec, mod, info or {}, progress)


def to_script(
    recording: StrPath | AnyRecording | Game,
    where: StrPath | maps.World | None = None,
    *,
    run: int | str | None = None,
    module: "StrPath | Module | None" = None,
    **game: Any,
) -> ConsoleScript:
    """Make the console script that gives the real client the inputs of one client, or of one run.

    `recording`, `where`, `run`, `module`, `game` and the errors are as for `to_demo`. No map or module is
    needed, but with them a game is replayed, and the script also sets the cvars that the module chose.
    """
    return console_script(_player_of(recording, where, run, None, module, game).inputs())


def _player_of(
    recording: StrPath | AnyRecording | Game,
    where: StrPath | maps.World | None,
    run: int | str | None,
    model: Model | None,
    module: "StrPath | Module | None",
    game: dict[str, Any],
) -> Player:
    if not isinstance(recording, Recording | Game):
        recording = load(recording)
    if isinstance(recording, TraceRecording):
        raise BadInput(f"{recording.path}: it holds traces, and no player")
    if (module or game) if isinstance(recording, MovementRecording) else model:
        raise TypeError(
            "a game's recording takes a module and its keywords, and a movement recording a model"
        )
    if isinstance(recording, Game):
        if where is not None or module or game:
            raise TypeError("a Game has its own map, module and keywords")
        running = copy.copy(recording)  # another thread may play on meanwhile
        return RecordedClient(
            running.module.source, CallScript.of(*running.history), run, GameSetup.of(running)
        )
    found = where if where is None or isinstance(where, maps.World) else recording.find_map(where)
    if isinstance(recording, MovementRecording):
        return MovementRun(recording, run, found, model)
    setup = None
    if module or game:
        setup = recording.setup(recording.world(found or recording.find_map(None)), module, **game)
    return RecordedClient(recording.path, recording.script, run, setup, recording)
