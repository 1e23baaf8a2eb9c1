"""A game's recording: its clients, with the items and missiles round them."""

from collections.abc import Iterator

import numpy as np

from verimove import maps
from verimove.arguments import Array
from verimove.errors import BadInput
from verimove.game import BEGIN, THINK
from verimove.verify import GameRecording
from verimove.view import level, players
from verimove.view.runs import MOST_FRAMES
from verimove.view.stage import Layer, Stage, Take, Track

# Each with its eType, colour and radius.
_THINGS = {"item": (2, (20, 170, 90), 10.0), "missile": (3, (255, 60, 60), 8.0)}


def stage(recorded: GameRecording, world: maps.World, run: str | None = None) -> Stage:
    script = recorded.script
    (count, clients) = recorded.states.shape
    if not recorded.states.size:
        raise BadInput(f"{recorded.path}: it holds no players' states; `move --game` with --out adds them")
    chosen = [client for client in range(clients) if run in (None, str(client))]
    if not chosen:
        raise BadInput(f"{recorded.path}: it has the clients 0 to {clients - 1}, not {run}")
    looks = script.looks[: MOST_FRAMES // len(chosen)]
    times = players.seconds(script.times[looks - 1])
    tracks = [_client(recorded, world, client, looks, times) for client in chosen]
    everyone = range(len(tracks))
    takes = [
        Take(
            each.name,
            players.sight(each.places),
            times,
            [*everyone[at:], *everyone[:at]],
            np.arange(len(looks)),
        )
        for at, each in enumerate(tracks)
    ]
    return Stage(
        f"{recorded.path.name} on {world.name}",
        [*level.layers(world), *_things(recorded, looks)],
        takes,
        tracks,
        players.scale(tracks),
        notices=[f"only the first {len(looks):,} of {count:,} steps are shown"] * (len(looks) < count),
    )


def _client(recorded: GameRecording, world: maps.World, client: int, looks: Array, times: Array) -> Track:
    calls = recorded.script.calls
    own = np.flatnonzero(np.isin(calls["number"], (BEGIN, THINK)) & (calls["arguments"][:, 0] == client))
    latest = np.append(0, own)[own.searchsorted(looks)]
    states = {name: recorded.states[name][: len(looks), client].copy() for name in players.SHOWN}
    states["origin"][latest == 0] = np.nan  # it has not come yet
    return players.track(f"client {client}", world, states, calls["command"][latest], times)


def _things(recorded: GameRecording, looks: Array) -> Iterator[Layer]:
    if not {"entity_type", "entity_origin"} <= recorded.entities.keys():
        return
    done = recorded.script.frames.searchsorted(looks, "right")  # game frames, at each look
    types, origins = (recorded.entities[name][: done[-1]] for name in ("entity_type", "entity_origin"))
    for name, (kind, colour, radius) in _THINGS.items():
        if (there := types == kind).any():
            ends = np.concatenate([[0, 0], there.sum(1).cumsum()])
            places = players.drawable(origins[there])
            ranges = np.column_stack([ends[done], ends[done + 1]])
            yield Layer(name, colour, places[:, None], radii=np.full(len(places), radius), ranges=ranges)
