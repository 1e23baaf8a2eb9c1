"""Recordings as files for the real game: a demo that its client plays, or a script that its console runs.

`players.py` picks one player out of a recording. `game_demo.py` and `movement_demo.py` write its demo, with
the config strings of `server_info.py`. `script.py` writes its inputs as console commands, after the frames of
`placement.py` that put the player at its start.
"""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove.recordings.to_game.exports import to_demo, to_script
    from verimove.recordings.to_game.players import WEAPON_LAG, MovementRun, Player, RecordedClient
    from verimove.recordings.to_game.script import ConsoleScript, console_script
    from verimove.recordings.to_game.server_info import CS_GAME_VERSION, OPENARENA, ModName
else:
    __getattr__, __dir__ = on_first_use(__name__)
