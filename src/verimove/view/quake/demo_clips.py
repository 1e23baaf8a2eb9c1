"""A demo as an animation: the recorded player, with the players, items and missiles that it was sent."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from verimove.arguments import Array
from verimove.demos import Demo
from verimove.errors import BadInput
from verimove.game import is_urban_terror
from verimove.layouts import ET_PLAYER
from verimove.maps import World
from verimove.movement import codes, state_bits
from verimove.recordings import fields
from verimove.view.quake import players
from verimove.view.render.animation import Animation, Clip, Layer, limit_notices

_MAX_ENTITIES = 1 << 20  # of all the frames together
_OTHER_PLAYERS = {"other player": (ET_PLAYER, (60, 110, 255), 20.0)}
_TR_LINEAR = 2
_TR_GRAVITY = 5
_GRAVITY = 800  # of a trajectory, whatever the server's


def shown_snapshots(demo: Demo, run: str | None) -> range:
    """Those of the game state whose number is `run`, or else of the first that has any."""
    choices = {str(number): each.snapshots for number, each in enumerate(demo.game_states) if each.snapshots}
    if not choices:
        raise BadInput(f"{demo.source}: it has no snapshot to show")
    if run is not None and run not in choices:
        raise BadInput(
            f"{demo.source}: it has no game state {run} with snapshots; the last is {[*choices][-1]}"
        )
    return choices[run] if run else next(iter(choices.values()))


def animate_demo(demo: Demo, world: World, snapshots: range) -> Animation:
    """Show the `snapshots` of one game state as they were recorded. A frame is a snapshot."""
    frames = np.array(snapshots[: players.MAX_FRAMES])
    states = fields(demo.states[frames])
    times = players.elapsed_seconds(demo.server_times[frames])
    track = players.player_track(
        "the player", world, states, _shown_keys(states, demo.server(int(frames[0])).mod), times
    )
    clip = Clip(track.name, players.viewpoint_of(track.positions), times, [track], frame_numbers=frames)
    with_entities = int((demo.entity_counts[frames].cumsum(dtype=np.int64) <= _MAX_ENTITIES).sum())
    notices = limit_notices("snapshots", len(frames), len(snapshots))
    notices += limit_notices("snapshots' entities", with_entities, len(frames))
    if len(snapshots) < len(demo):
        notices.append(f"one of its {len(demo.game_states):,} game states is shown; --run picks any")
    animation = players.on_map(Path(demo.source), world, [clip], notices)
    return replace(animation, layers=[*animation.layers, *_entity_layers(demo, frames, with_entities)])


def _shown_keys(states: dict[str, Array], mod: str) -> dict[str, Array]:
    """A demo has no commands, but a state's flags show these keys."""
    bits = state_bits("urt" if is_urban_terror(mod) else "quake3")
    return {
        "jump": states["pm_flags"] & bits.jump_held != 0,
        "crouch": states["pm_flags"] & codes.PMF_DUCKED != 0,
        "attack": states["eFlags"] & bits.firing != 0,
    }


def _entity_layers(demo: Demo, frames: Array, count: int) -> Iterator[Layer]:
    """Spheres for the entities of the first `count` frames."""
    parts = [
        (indexes, entities["eType"].copy(), _positions(entities["pos"], demo.server_times[indexes]))
        for indexes, entities in demo.entity_batches(frames[0], frames[0] + count)
    ]
    indexes, types, positions = map(np.concatenate, zip(*parts, strict=True))
    for name, (entity_type, colour, radius) in (players.ENTITY_STYLES | _OTHER_PLAYERS).items():
        present = types == entity_type
        if present.any():
            ranges = indexes[present].searchsorted(np.column_stack([frames, frames + 1]))
            yield Layer.spheres(name, colour, positions[present], radius, draw_ranges=ranges)


def _positions(trajectories: Array, times: Array) -> Array:
    """BG_EvaluateTrajectory, for the kinds that players, items and missiles have."""
    falls = trajectories["trType"] == _TR_GRAVITY
    moves = falls | (trajectories["trType"] == _TR_LINEAR)
    seconds = moves * (times.astype(float) - trajectories["trTime"]) / 1000
    with np.errstate(all="ignore"):
        positions = trajectories["trBase"] + seconds[:, None] * trajectories["trDelta"]
        positions[:, 2] -= falls * _GRAVITY * seconds**2 / 2
        return players.drawable(positions).astype(np.float32)
