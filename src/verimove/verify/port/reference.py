"""The right answers."""

from typing import Any

import numpy as np

from verimove.arguments import Array
from verimove.maps import PLAYER_MAXS, PLAYER_MINS, World
from verimove.movement import COMMAND, Model
from verimove.qvm import Fault
from verimove.recordings import at_rest
from verimove.verify.port import words
from verimove.verify.port.words import HELD, HIT, MOVED, POINT, TRACE


def plain_frame(model: Model, frames: words.Words, settings: dict[str, Any]) -> Array:
    """The case that others are made from and shrunk to: a new player who presses nothing for 8 ms."""
    state = at_rest(model)
    command = np.zeros(1, COMMAND)
    state["delta_angles"] = 0
    command["server_time"], command["weapon"] = state["commandTime"] + 8, state["weapon"]
    return np.array(words.frame_rows(frames, state, command, settings)[0])


class Reference:
    def __init__(self, model: Model, world: World) -> None:
        self.model = model
        self.world = world
        self.words = words.frame_words(model.default_settings)

    def plain(self) -> Array:
        return plain_frame(self.model, self.words, dict(self.model.default_settings))

    def frames(self, cases: Array) -> Array:
        states, commands, settings = words.frame_arguments(self.words, cases)
        both = self.model.record(
            self.world, states, commands[:, None], 1, details=True, overflow=True, **settings
        )
        return np.hstack([each.view(np.int32) for each in both])

    def is_stuck(self, cases: Array) -> Array:
        """Whether each frame starts with a standing player inside something."""
        at = self.words.view(cases)["origin"]
        return np.asarray(self.world.trace(at, at, PLAYER_MINS, PLAYER_MAXS).startsolid)

    def playable(self, cases: Array) -> tuple[Array, Array]:
        """The cases on which a module does not fault, and their results."""
        try:
            return cases, self.frames(cases)
        except Fault:
            if len(cases) == 1:
                return cases[:0], np.zeros((0, len(MOVED)), np.int32)
        halves = [self.playable(half) for half in np.array_split(cases, 2)]
        return np.vstack([half[0] for half in halves]), np.vstack([half[1] for half in halves])

    def answered(self, kind: str, cases: Array) -> tuple[Array, Array]:
        """The cases that have an answer, and those answers."""
        return self.playable(cases) if kind == "move" else (cases, self.answer(kind, cases))

    def answer(self, kind: str, cases: Array) -> Array:
        if kind == "move":
            return self.frames(cases)
        if kind == "trace":
            queries = TRACE.view(cases)
            return HIT.pack(
                self.world.trace(*(queries[name] for name in TRACE.record.names or ())), len(cases)
            )
        return HELD.pack({"point_contents": self.world.contents(POINT.view(cases)["point"])}, len(cases))
