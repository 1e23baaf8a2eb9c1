"""Checking an engine: against recordings of the real game, and against its slow twin."""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use
from verimove.verify.compare import Mismatch, Report
from verimove.verify.recordings import MovementRecording, TraceRecording, export, load, save
from verimove.verify.replay import check

if TYPE_CHECKING:
    from verimove.verify import switches as switches
    from verimove.verify.games.recording import GameRecording
    from verimove.verify.games.saving import save_game

_HOMES = {
    "GameRecording": "games.recording:GameRecording",
    "save_game": "games.saving:save_game",
    "switches": "switches:",
}

__all__ = [
    "GameRecording",
    "Mismatch",
    "MovementRecording",
    "Report",
    "TraceRecording",
    "check",
    "export",
    "load",
    "save",
    "save_game",
]

__getattr__, __dir__ = on_first_use(__name__, _HOMES)
