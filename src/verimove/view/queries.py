"""A recording of traces and points. A trace is a box that goes from its start to where it stops."""

from collections.abc import Mapping

import numpy as np

from verimove import maps
from verimove.arguments import Array
from verimove.errors import BadInput
from verimove.recordings import TRACE_RESULT, TraceRecording
from verimove.view import disputes, level, players
from verimove.view.disputes import MOST_TAKES
from verimove.view.stage import RIGHT, WRONG, Colour, Stage, Take, Track

_STEPS = 50


def stage(recorded: TraceRecording, world: maps.World, run: str | None = None) -> Stage:
    names = {str(row): ("trace", row) for row in range(len(recorded.queries[0]))}
    names |= {f"points:{row}": ("point", row) for row in range(len(recorded.points))}
    chosen = [each for name, each in names.items() if run in (None, name)]
    if not chosen:
        raise BadInput(f"{recorded.path}: it has no quer{f'y {run}' if run else 'ies'}")
    tracks = list[Track]()
    takes = list[Take]()
    for kind, row in chosen[:MOST_TAKES]:
        query, held, ours = (_trace if kind == "trace" else _point)(recorded, world, slice(row, row + 1))
        theirs = disputes.filled(held, ours)
        if recorded.port_answer:
            theirs = disputes.answered(recorded, theirs)
        take, own = _take(f"{kind} {row}", query, ours, theirs, recorded.port_answer, len(tracks))
        takes.append(take)
        tracks += own
    left_out = f"only the first {MOST_TAKES:,} of {len(chosen):,} queries are shown; --run picks any"
    title = f"{recorded.path.name} on {world.name}"
    return Stage(title, level.layers(world), takes, tracks, notices=[left_out] * (len(chosen) > MOST_TAKES))


_Asked = tuple[Array, dict[str, Array], dict[str, Array]]  # start, end, mins and maxs; held results; ours


def _trace(recorded: TraceRecording, world: maps.World, row: slice) -> _Asked:
    query = [each[row] for each in recorded.queries]
    hit = world.trace(*query)
    held = {name: each[row] for name, each in recorded.results.items()}
    return np.vstack(query[:4]), held, {name: np.array(hit[name]) for name in TRACE_RESULT}


def _point(recorded: TraceRecording, world: maps.World, row: slice) -> _Asked:
    point = recorded.points[row]
    held, ours = ({"point_contents": each} for each in (recorded.point_contents[row], world.contents(point)))
    return np.vstack([point, point, np.zeros((2, 3))]), held, ours


def _take(
    name: str, query: Array, ours: dict[str, Array], theirs: dict[str, Array], answer: str, first: int
) -> tuple[Take, list[Track]]:
    differences = disputes.first(ours, theirs)[1]
    other = "the port" if answer else "the file"
    times = np.linspace(0, 1, _STEPS + 1)
    if "fraction" in differences and not any(name.startswith("endpos") for name in differences):
        # The other side gave no end of its own, so each ends where its fraction says.
        ours, theirs = ({key: each[key] for key in each if key != "endpos"} for each in (ours, theirs))
    sides = [("verimove", ours, RIGHT), *[(other, theirs, WRONG)] * bool(differences)]
    stops = [float(np.nan_to_num(each.get("fraction", [1])[0]).clip(0, 1)) for _, each, _ in sides]
    times = np.union1d(times * max(stops), stops)
    tracks = [_track(*side, query, times, stop) for side, stop in zip(sides, stops, strict=True)]
    take = Take(
        name,
        players.sight(np.vstack([each.places for each in tracks])),
        times,
        list(range(first, first + len(tracks))),
        notes=disputes.told(differences, other),
        opening=len(times) - 1,
        clock="fraction {}",
        parting=int(times.searchsorted(min(stops))) if differences else None,
    )
    return take, tracks


def _track(
    name: str, results: Mapping[str, Array], colour: Colour, query: Array, times: Array, stop: float
) -> Track:
    start, end = players.drawable(query[:2].astype(float))
    places = start + times[:, None] * (end - start)
    places[times >= stop] = players.drawable(results.get("endpos", start + stop * (end - start)))
    readings = {field: each.repeat(len(times), 0) for field, each in results.items()}
    boxes = np.tile(players.drawable(query[2:]), (len(times), 1, 1))
    return Track(name, places, np.zeros(len(times)), np.zeros(len(times), bool), readings, colour, boxes)
