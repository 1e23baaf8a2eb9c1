"""Checking an engine: against recordings of the real game, and against its slow twin."""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove.recordings import (
        Mismatch,
        MovementRecording,
        Report,
        TraceRecording,
        check,
        export,
        export_demo,
        load,
        save,
    )
    from verimove.recordings.games import GameRecording, save_game
    from verimove.recordings.to_game import ConsoleScript, to_demo, to_script
    from verimove.verify import campaign, port
    from verimove.verify.campaign import (
        MOST_SAVED,
        Campaign,
        JUnitCase,
        connect_to_scheduler,
        save_finding,
        write_junit,
    )
    from verimove.verify.demo import DemoReport, Stretch, check_demo
else:
    __getattr__, __dir__ = on_first_use(__name__)


__all__ = [
    "ConsoleScript",
    "DemoReport",
    "GameRecording",
    "Mismatch",
    "MovementRecording",
    "Report",
    "Stretch",
    "TraceRecording",
    "check",
    "check_demo",
    "export",
    "export_demo",
    "load",
    "port",
    "save",
    "save_game",
    "to_demo",
    "to_script",
]
