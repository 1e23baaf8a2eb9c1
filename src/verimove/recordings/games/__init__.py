"""Recordings of whole games: reading, replaying, comparing, writing and timing them."""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove.recordings.games import checking, recording, saving, setup
    from verimove.recordings.games.recording import GameRecording, holds_game
    from verimove.recordings.games.saving import save_game
    from verimove.recordings.games.script import Script, joined, observe
    from verimove.recordings.games.setup import Setup
else:
    __getattr__, __dir__ = on_first_use(__name__)
