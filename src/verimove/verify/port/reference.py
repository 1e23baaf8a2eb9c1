"""The reference: the model and the world that give the right answer to each case."""

from typing import Any

import numpy as np

from verimove.arguments import Array
from verimove.errors import BadInput
from verimove.maps import MASK_PLAYERSOLID, PLAYER_MAXS, PLAYER_MINS, World
from verimove.movement import COMMAND, BuiltInModel, Model
from verimove.qvm import Fault
from verimove.recordings import state_at_rest
from verimove.verify.port import rows

USUAL_FRAME_MSEC = 8
PLAYER_BOX = {"mins": PLAYER_MINS, "maxs": PLAYER_MAXS, "mask": MASK_PLAYERSOLID}
_DEFAULT_QUERY = {"point": 0, "start": 0, "end": 0, **PLAYER_BOX}


def default_frame(model: Model, layout: rows.RowLayout, settings: dict[str, Any]) -> Array:
    """The frame that others are made from and shrunk toward: a new player presses nothing for 8 ms."""
    state = state_at_rest(model)
    state["delta_angles"] = 0
    command = np.zeros(1, COMMAND)
    command["server_time"] = state["commandTime"] + USUAL_FRAME_MSEC
    command["weapon"] = state["weapon"]
    return np.array(rows.pack_frames(layout, state, command, settings)[0])


class Reference:
    """A movement model in a world. `layout` is that of its frames, with all the model's settings."""

    def __init__(self, model: Model, world: World) -> None:
        if isinstance(model, BuiltInModel) and model.triggers:
            raise BadInput("a port is checked on Pmove alone, so its reference cannot have triggers")
        self.model = model
        self.world = model._in_world(world)
        self.layout = rows.frame_layout(model.default_settings)

    def default_case(self, kind: str) -> Array:
        """The simplest case of a kind, toward which the others shrink."""
        if kind == "move":
            return default_frame(self.model, self.layout, dict(self.model.default_settings))
        return np.asarray(rows.QUERIES[kind][0].pack(_DEFAULT_QUERY, 1)[0])

    def frames(self, cases: Array) -> Array:
        """Play each frame, and return rows of MOVE_RESULT."""
        states, commands, settings = rows.unpack_frames(self.layout, cases)
        states_and_details = self.model.record(
            self.world, states, commands[:, None], 1, details=True, overflow=True, **settings
        )
        return np.hstack([each.view(np.int32) for each in states_and_details])

    def is_stuck(self, cases: Array) -> Array:
        """Whether each frame starts where a standing player would be inside a solid."""
        origins = self.layout.view(cases)["origin"]
        return np.asarray(self.world.trace(origins, origins, PLAYER_MINS, PLAYER_MAXS).startsolid)

    def playable(self, cases: Array) -> tuple[Array, Array]:
        """The frames on which a module does not fault, found by bisection, and their results."""
        try:
            return cases, self.frames(cases)
        except Fault:
            if len(cases) == 1:
                return cases[:0], np.zeros((0, len(rows.MOVE_RESULT)), np.int32)
        halves = [self.playable(half) for half in np.array_split(cases, 2)]
        return np.vstack([half[0] for half in halves]), np.vstack([half[1] for half in halves])

    def answer(self, kind: str, cases: Array) -> Array:
        """The results of cases of any kind."""
        if kind == "move":
            return self.frames(cases)
        if kind == "trace":
            queries = rows.TRACE_QUERY.view(cases)
            hits = self.world.trace(*(queries[name] for name in rows.TRACE_QUERY.record.names or ()))
            return rows.TRACE_RESULT.pack(hits, len(cases))
        contents = self.world.contents(rows.POINT_QUERY.view(cases)["point"])
        return rows.POINT_RESULT.pack({"point_contents": contents}, len(cases))
