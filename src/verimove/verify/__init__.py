"""Checking an engine: against recordings of the real game, and against its slow twin."""

import pkgutil
from typing import TYPE_CHECKING

from verimove.verify.compare import Mismatch, Report
from verimove.verify.recordings import MovementRecording, TraceRecording, export, load, save
from verimove.verify.replay import check

if TYPE_CHECKING:
    from verimove.verify import switches as switches
    from verimove.verify.games.recording import GameRecording
    from verimove.verify.games.saving import save_game

_ON_FIRST_USE = {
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


def __getattr__(name: str) -> object:
    """Import what needs games and modules on first use, so that checking a table does not wait for it."""
    if name in _ON_FIRST_USE:
        return pkgutil.resolve_name(f"{__name__}.{_ON_FIRST_USE[name]}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*globals().keys() | _ON_FIRST_USE.keys()]
