"""A game's recording as an animation: a clip for each client, with the items and missiles round them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from verimove.arguments import Array
from verimove.errors import BadInput
from verimove.game import GAME_CLIENT_BEGIN, GAME_CLIENT_THINK
from verimove.maps import World
from verimove.movement import pressed
from verimove.recordings.games import GameRecording
from verimove.view.quake import players
from verimove.view.render.animation import Animation, Clip, Layer, Track, limit_notices


def animate_game(recorded: GameRecording, world: World, run: str | None = None) -> Animation:
    """Show every client as it was recorded, or the one whose number is `run`. A frame is a sample."""
    samples, clients = recorded.states.shape
    if not recorded.states.size:
        raise BadInput(f"{recorded.path}: it holds no players' states; `move --game` with --out adds them")
    chosen = [client for client in range(clients) if run in (None, str(client))]
    if not chosen:
        raise BadInput(f"{recorded.path}: it has the clients 0 to {clients - 1}, not {run}")
    sample_points = recorded.script.sample_points[: players.MAX_FRAMES // len(chosen)]
    times = players.elapsed_seconds(recorded.script.times[sample_points - 1])
    tracks = [_client_track(recorded, world, client, sample_points, times) for client in chosen]
    clips = []
    for number, track in enumerate(tracks):
        own_first = tracks[number:] + tracks[:number]
        viewpoint = players.viewpoint_of(track.positions)
        clips.append(Clip(track.name, viewpoint, times, own_first, frame_numbers=np.arange(len(times))))
    animation = players.on_map(recorded.path, world, clips, limit_notices("steps", len(times), samples))
    return replace(animation, layers=[*animation.layers, *_entity_layers(recorded, sample_points)])


def _client_track(recorded: GameRecording, world: World, client: int, samples: Array, times: Array) -> Track:
    """`samples` has, for each frame, the number of the script's calls that come before it."""
    calls = recorded.script.calls
    is_move = np.isin(calls["number"], (GAME_CLIENT_BEGIN, GAME_CLIENT_THINK))
    own_calls = np.flatnonzero(is_move & (calls["arguments"][:, 0] == client))
    latest_call = np.append(0, own_calls)[own_calls.searchsorted(samples)]
    states = {name: recorded.states[name][: len(times), client].copy() for name in players.TRACK_FIELDS}
    states["origin"][latest_call == 0] = np.nan  # it has not entered the game yet
    return players.player_track(
        f"client {client}", world, states, pressed(calls["command"][latest_call]), times
    )


def _entity_layers(recorded: GameRecording, sample_points: Array) -> Iterator[Layer]:
    """Spheres for the entities of every game frame. Each sample draws those of the latest frame."""
    if not {"entity_type", "entity_origin"} <= recorded.entities.keys():
        return
    frames_done = recorded.script.frames.searchsorted(sample_points, "right")
    types, origins = (recorded.entities[name][: frames_done[-1]] for name in ("entity_type", "entity_origin"))
    for name, (entity_type, colour, radius) in players.ENTITY_STYLES.items():
        present = types == entity_type
        if present.any():
            ends = np.concatenate([[0, 0], present.sum(1).cumsum()])
            centres = players.drawable(origins[present])
            ranges = np.column_stack([ends[frames_done], ends[frames_done + 1]])
            yield Layer.spheres(name, colour, centres, radius, draw_ranges=ranges)
