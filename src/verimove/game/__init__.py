"""Whole games, hosted with no server."""

from verimove.game.batch import CALL
from verimove.game.game import Game
from verimove.game.many import run_all
from verimove.game.readings import ENTITY, Message
from verimove.game.server import Ended
from verimove.game.snapshot import Snapshot

__all__ = ["CALL", "ENTITY", "Ended", "Game", "Message", "Snapshot", "run_all"]
