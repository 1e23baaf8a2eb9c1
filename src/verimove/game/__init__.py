"""Whole games, hosted with no server."""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove.game import batch, code, queries, records
    from verimove.game.batch import CALL
    from verimove.game.files import Shelf
    from verimove.game.game import CVARS, Game
    from verimove.game.many import run_all
    from verimove.game.queries import (
        POINT_CONTENTS,
        PRINT,
        SNAP_VECTOR,
        TRACE,
        TRACE_BYTES,
        VECTOR_BYTES,
        Host,
        Trace,
        pointed_to,
        vector,
    )
    from verimove.game.readings import ENTITY, Message
    from verimove.game.records import BEGIN, CONNECT, FRAME, HOST_VERSION, MAX_CLIENTS, THINK, NewRule
    from verimove.game.server import Ended
    from verimove.game.shortcuts import SAME_ANGLE
    from verimove.game.snapshot import Snapshot, last_name
    from verimove.game.texts import as_value
    from verimove.game.traps import Trap
else:
    __getattr__, __dir__ = on_first_use(__name__)


__all__ = ["CALL", "ENTITY", "Ended", "Game", "Message", "Snapshot", "run_all"]
