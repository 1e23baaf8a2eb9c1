"""`DepthCamera`: each player's depth image."""

import numpy as np
from gymnasium import spaces

from verimove.arguments import Array
from verimove.arithmetic import RADIANS_PER_DEGREE
from verimove.compiled import entry
from verimove.errors import BadInput
from verimove.game import SolidsScratch, SoloData, copy_solids
from verimove.layouts import MASK_PLAYERSOLID, PlayerState
from verimove.lowlevel.pointers import take_ticket
from verimove.lowlevel.structs import Int64, Ptr, UInt8
from verimove.lowlevel.vectors import f32, with_z
from verimove.maps import TraceScratch, World, sine_and_cosine, view_axes
from verimove.maps.collision import DepthBuffer, DepthScratch, Tracer, draw_depth
from verimove.tasks.environments.options import EnvOptions
from verimove.threads import thread_count, together

_PIXELS_PER_THREAD = 8192  # fewer are drawn before another thread would wake


class DepthCamera:
    """Draws what the players with these `states` see, each among the doors and lifts of its own of `games`.

    `space` is that of one image. It keeps the last images, so that only those that change need be drawn.
    """

    def __init__(
        self, world: World, options: EnvOptions, states: Array, threads: int | None, games: Array | None
    ) -> None:
        if not world._clip_map.regular:
            raise BadInput(
                f"{world.source}: no map compiler makes such planes, and no depth image can be drawn"
            )
        height, width = options.image_shape() or (0, 0)
        self.space = spaces.Box(0, 255, (height, width, 1), np.uint8)
        self._states = states
        self._games = games
        self._images = np.zeros((len(states), height, width, 1), np.uint8)
        self._is_drawn = False
        count = thread_count(threads, min(len(states), self._images.size // _PIXELS_PER_THREAD))
        self._tracers = [(TraceScratch if games is None else SolidsScratch)(world) for _ in range(count)]
        self._buffers = [
            DepthScratch(world._clip_map, height, width, options.field_of_view) for _ in range(count)
        ]

    def images(self, changed: Array | None = None) -> Array:
        """The images (N, height, width, 1). If only some players have changed, a mask of them saves time."""
        players = (
            np.flatnonzero(changed)
            if changed is not None and self._is_drawn
            else np.arange(len(self._states))
        )
        in_games = self._games is not None
        games = self._states if self._games is None else self._games  # any array will do if it is not read
        shared = np.zeros(1, np.int32), players.astype(np.int64), len(players), self._states, in_games, games
        scratches = zip(self._tracers[: max(len(players), 1)], self._buffers, strict=False)
        self._is_drawn = False
        together(
            _draw_all.call, [(one.tracer, other.buffer, *shared, self._images) for one, other in scratches]
        )
        self._is_drawn = True
        return self._images.copy()


@entry("depth images")
def _draw_all(
    tracer: Tracer,
    buffer: DepthBuffer,
    tickets: Ptr[int],
    players: Ptr[Int64],
    count: int,
    states: Ptr[PlayerState],
    in_games: bool,
    games: Ptr[SoloData],
    images: Ptr[UInt8],
) -> None:
    ticket = take_ticket(tickets)
    while ticket < count:
        player = players[ticket]
        ps = states[player]
        if in_games:
            copy_solids(games[player].server, tracer, MASK_PLAYERSOLID)
        radians = ps.viewangles * RADIANS_PER_DEGREE
        forward, right, up = view_axes(
            sine_and_cosine(radians.x), sine_and_cosine(radians.y), (f32(0), f32(1))
        )
        eye = with_z(ps.origin, ps.origin.z + f32(ps.viewheight))
        image = images + player * buffer.height * buffer.width
        draw_depth(tracer, buffer, eye, forward, right, up, MASK_PLAYERSOLID, image)
        ticket = take_ticket(tickets)
