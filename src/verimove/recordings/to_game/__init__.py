"""Recordings as files for the real game: a demo that its client plays, or a script that its console runs."""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove.recordings.to_game.demo import to_demo
    from verimove.recordings.to_game.server_info import ModName
else:
    __getattr__, __dir__ = on_first_use(__name__)
