"""Checking an engine: against recordings of the real game, and against its slow twin."""

from verimove.verify.compare import Mismatch, Report
from verimove.verify.games.recording import GameRecording
from verimove.verify.games.saving import save_game
from verimove.verify.recordings import MovementRecording, TraceRecording, export, load, save
from verimove.verify.replay import check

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
