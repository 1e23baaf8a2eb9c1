"""`compare_frame_rates`: the places that some frame rates reach and others do not.

Each rate has a roadmap of its own. A place of one roadmap that another lacks is only a candidate, since most
such are luck. The rate that missed it then copies the manoeuvres that got there, tries many others, and at
last has `reach.find` look for a route.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from verimove.arguments import Array, Progress, integer, require_type
from verimove.errors import BadInput
from verimove.geometry import distinct
from verimove.maps import MASK_WATER, PLAYER_MINS, World
from verimove.movement import Model
from verimove.tasks import places
from verimove.tasks.audit import grouping
from verimove.tasks.audit.budget import Budget
from verimove.tasks.audit.cells import CELL, cell_keys
from verimove.tasks.audit.explorer import BATCH, Explorer, bearings, unit_vectors
from verimove.tasks.audit.findings import Audit, RateDifference
from verimove.tasks.audit.playing import HANGS, STEP_HEIGHT
from verimove.tasks.audit.roadmap import NOWHERE, WAYPOINT, Roadmap
from verimove.tasks.audit.setting import MAX_MSEC, Setting
from verimove.tasks.places import Where

USUAL_RATES = (60, 90, 125, 250, 333)
_MAX_RATES = 16
# The shares of the budget at which these stages end.
_FLOODING = 0.7
_EXPLORING = 0.35
_NEAR = 2 * CELL  # a place counts as reached if a player stood so near, and could step across
_NEIGHBOURS = 4  # of which that is asked
_SAME_AREA = 3 * CELL
_MAX_REACH = 1024  # no manoeuvre is aimed at a place from further away
_MAX_THROWS = 3  # by jump pads, in one manoeuvre
_TRIES = (32, 256, BATCH)  # manoeuvres at a candidate, in its first rounds
_SEARCH_SECONDS = (4000, 16_000)  # of play, for `reach.find` in the next. The first of these confirms it
_CONFIRMED = len(_TRIES) + 1  # rounds
_ALL_ROUNDS = len(_TRIES) + len(_SEARCH_SECONDS)


class _Places:
    """The places with a footing of all the roadmaps, and what each rate has done about each.

    `owners` and `nodes` say whose each place is. `reached` and `rounds` have a column for each rate.
    """

    def __init__(self, roadmaps: list[Roadmap]) -> None:
        self.roadmaps = roadmaps
        self.owners = np.zeros(0, int)
        self.nodes = np.zeros(0, int)
        self.keys = np.zeros(0, np.int64)  # of their cells
        self.origins = np.zeros((0, 3), np.float32)
        self.reached = np.zeros((0, len(roadmaps)), bool)
        self.rounds = np.zeros((0, len(roadmaps)), int)
        self.parents = np.zeros(0, int)  # the last place on the way to each, or NOWHERE
        self._rows: list[list[int]] = [[] for _ in roadmaps]  # of each node, or of its last place

    def update(self) -> None:
        """Take in the new nodes, and see again which rates have reached the places that some had not."""
        for owner, (roadmap, rows) in enumerate(zip(self.roadmaps, self._rows, strict=True)):
            nodes: list[int] = []
            parents = []
            for kind, parent in roadmap.nodes[["kind", "parent"]][len(rows) :].tolist():
                row = NOWHERE if parent == NOWHERE else rows[parent]
                if kind not in (WAYPOINT, HANGS):
                    parents.append(row)
                    row = len(self.nodes) + len(nodes)
                    nodes.append(len(rows))
                rows.append(row)
            self.owners = np.append(self.owners, np.full(len(nodes), owner))
            self.nodes = np.append(self.nodes, np.array(nodes, int))
            self.parents = np.append(self.parents, np.array(parents, int))
            keys = cell_keys(roadmap.simulator.world, roadmap.origins[nodes], roadmap.nodes["kind"][nodes])
            self.keys = np.append(self.keys, keys)
            self.origins = np.vstack([self.origins, roadmap.origins[nodes]])
        more = (0, len(self.nodes) - len(self.reached)), (0, 0)
        self.rounds = np.pad(self.rounds, more)
        self.reached = np.pad(self.reached, more)
        self.reached[np.arange(len(self.nodes)), self.owners] = True
        for rate, roadmap in enumerate(self.roadmaps):
            missed = ~self.reached[:, rate]
            own = self.origins[self.owners == rate]
            in_same_cell = roadmap.places_in(self.keys[missed]) != NOWHERE
            self.reached[missed, rate] = in_same_cell | _is_beside(
                roadmap.simulator.world, self.origins[missed], own
            )

    def groups(self, rows: Array) -> list[Array]:
        """These places, split into areas. One that is only reached through another belongs to it."""
        links = np.stack([rows, self.parents[rows]])
        return grouping.groups(rows, self.origins, _SAME_AREA, links)

    def entries(self, rows: Array, rate: int) -> Array:
        """Those of these places to which a player came straight from one that this rate has reached."""
        parents = self.parents[rows]
        return np.asarray(rows[(parents == NOWHERE) | self.reached[parents, rate]])

    def takeoff_for(self, row: int) -> Array:
        """Where the player last stood before it came to a place."""
        return self.roadmaps[int(self.owners[row])].takeoff_for(self.nodes[row])


class _Candidate(NamedTuple):
    """The `rows` of an area that a `rate` has missed, after so many `rounds` of trying."""

    rounds: int
    rate: int
    rows: Array


def compare_frame_rates(
    world: World,
    model: Model | None = None,
    *,
    rates: Sequence[int] = USUAL_RATES,
    starts: Sequence[Where] = (),
    triggers: bool = True,
    budget: float = 120,
    frames: float = math.inf,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress = lambda done, total: None,
) -> Audit[RateDifference]:
    """Search `world` for places that a player gets to at some of the frame `rates`, but not at all.

    A rate is in frames a second, from 15 to 1,000, and as with com_maxfps a frame lasts 1000 // rate
    milliseconds. `model`, `starts`, `triggers`, `budget`, `frames`, `seed`, `threads`, `progress` and the
    errors are as for `find_traps`. `BadInput` is also raised unless the rates give 2 to 16 different lengths
    of frame, and for a model with pmove_fixed. The findings come with the largest area first.
    """
    setting = Setting(world, model, starts, triggers, Budget(budget, frames, progress), seed, threads)
    rates = _checked_rates(rates, setting.model)
    work = np.cumsum(rates) / sum(rates)
    explorers = [
        setting.flooded(1000 // rate, _FLOODING * done) for rate, done in zip(rates, work, strict=True)
    ]
    while sum(each.explore_once(_EXPLORING) for each in explorers):
        pass
    known = _Places([each.roadmap for each in explorers])
    candidates = _catch_up(explorers, known, setting.budget)
    unconfirmed = [each.rows for each in candidates if each.rounds < _CONFIRMED]
    doubtful = np.unique(np.concatenate([np.zeros(0, int), *unconfirmed]))
    rows = np.setdiff1d(np.flatnonzero(~known.reached.all(1)), doubtful)
    findings = sorted(_findings(known, rows, rates), key=lambda each: -len(each.area))
    is_complete = all(each.is_flooded for each in explorers) and not unconfirmed
    everywhere = _one_per_cell(known.origins)
    return Audit(
        findings, setting.world, everywhere, is_complete, len(known.groups(doubtful)), setting.budget.played
    )


def _checked_rates(rates: Sequence[int], model: Model) -> list[int]:
    require_type(rates, "rates", list, tuple, np.ndarray)
    checked = sorted(integer(each, "a frame rate", 1000 // MAX_MSEC, 1000) for each in rates)
    lengths = [1000 // each for each in checked]
    if not 2 <= len(set(lengths)) == len(lengths) <= _MAX_RATES:
        raise BadInput(
            f"give 2 to {_MAX_RATES} rates whose frames differ in length, not those of {lengths} ms"
        )
    if model.default_settings.get("pmove_fixed", 0):
        raise BadInput(
            "this module plays with pmove_fixed, under which every frame rate moves alike; "
            "for a server without it, set the cvar pmove_fixed=0"
        )
    return checked


def _is_beside(world: World, points: Array, others: Array) -> Array:
    """Whether each point is a few steps from one of the others, over no more than a stair."""
    if not len(others):
        return np.zeros(len(points), bool)
    distances, nearest = KDTree(others, balanced_tree=False).query(
        points, _NEIGHBOURS, distance_upper_bound=_NEAR
    )
    rows, columns = np.nonzero(np.isfinite(distances))
    ends = np.stack([points[rows], others[nearest[rows, columns]]])
    rises = abs(ends[0, :, 2] - ends[1, :, 2])
    is_clear = world.contents(ends[0]) & MASK_WATER != 0  # a swimmer's height is free
    for lift in (0, STEP_HEIGHT):
        raised = ends.copy()
        raised[..., 2] = ends[..., 2].max(0) + lift
        hits = world.trace(raised[0], raised[1], PLAYER_MINS, places.CROUCHED_MAXS)
        is_clear |= (hits.fraction == 1) & (rises <= STEP_HEIGHT)
    return np.asarray(np.bincount(rows[is_clear], minlength=len(points)) > 0)


def _catch_up(explorers: list[Explorer], known: _Places, budget: Budget) -> list[_Candidate]:
    """Give each rate rounds of effort at the areas that it has missed, and return those that it still has."""
    while True:
        for explorer in explorers:
            explorer.flood(1)
        known.update()
        candidates = [
            _Candidate(int(known.rounds[rows, rate].max()), rate, rows)
            for rate in range(len(explorers))
            for rows in known.groups(np.flatnonzero(~known.reached[:, rate]))
        ]
        candidates.sort(key=lambda each: -len(each.rows))
        least = min((each.rounds for each in candidates), default=_ALL_ROUNDS)
        if least == _ALL_ROUNDS or budget.spent >= 1:
            return [
                each._replace(rounds=each.rounds * explorers[each.rate].is_flooded) for each in candidates
            ]
        due = [each for each in candidates if each.rounds == least]
        if least >= len(_TRIES):  # searches are slow, so one area is settled at a time
            due = [each for each in due if np.isin(each.rows, due[0].rows).any()]
        for _, rate, rows in due:
            if budget.spent < 1:
                _make_effort(explorers[rate], known, known.entries(rows, rate), least)
                known.rounds[rows, rate] = least + (budget.spent < 1)


def _make_effort(explorer: Explorer, known: _Places, entries: Array, rounds: int) -> None:
    """One round of effort at an area, which other rates have come into at these places."""
    roadmap = explorer.roadmap
    rng = explorer.rng
    entries = entries[known.parents[entries] != NOWHERE]
    if not len(entries) or not len(roadmap.places):
        return
    if rounds >= len(_TRIES):
        entry = rng.choice(entries)
        source = roadmap.nearest(known.origins[[known.parents[entry]]], roadmap.places)[0]
        explorer.search(source, known.origins[entry], _SEARCH_SECONDS[rounds - len(_TRIES)])
        return
    count = _TRIES[rounds] // 2
    rows = rng.choice(entries, count)
    goals = known.origins[rows]
    starts = known.origins[known.parents[rows]]
    low, high = np.vstack([goals, starts]).min(0) - _MAX_REACH, np.vstack([goals, starts]).max(0) + _MAX_REACH
    nearby = roadmap.places[((low < roadmap.origins) & (roadmap.origins < high)).all(1)[roadmap.places]]
    noise = rng.normal(0, CELL, (3, count, 3)) * rng.random((count, 1)) * (1, 1, 0)
    copies = np.array(
        [known.roadmaps[known.owners[row]].nodes["manoeuvre"][known.nodes[row]] for row in rows]
    )
    copies["target"] += noise[0]
    copies["run_up"] += noise[1, :, 0]
    steered = rng.random(count) < 1 / 2  # a jump pad's throw differs from rate to rate
    copies["steered_throw"][steered] = rng.integers(1, _MAX_THROWS + 1, steered.sum())
    copies["later_target"][steered] = (goals + noise[0])[steered]
    copies["is_gentle"][steered] = rng.random(steered.sum()) < 1 / 2
    roadmap.extend(roadmap.nearest(starts + noise[2], nearby), copies)
    spreads = rng.choice([0.1, 0.4, math.pi], count)
    courses = unit_vectors(rng.normal(bearings(goals - starts), spreads))
    explorer.try_passing(
        nearby, goals - courses * CELL, goals + courses * rng.exponential(2 * CELL, (count, 1))
    )


def _findings(known: _Places, rows: Array, rates: list[int]) -> Iterator[RateDifference]:
    """A finding for each area that the same rates reach."""
    patterns = known.reached[rows] @ (1 << np.arange(len(rates)))
    for alike in grouping.split(rows, patterns):
        for area in known.groups(alike):
            reached = known.reached[area[0]]
            entries = area[~np.isin(known.parents[area], area)]
            row = entries[known.owners[entries].argmin()]
            roadmap = known.roadmaps[known.owners[row]]
            position = known.takeoff_for(row)
            x, y, z = known.origins[row] - position
            if math.hypot(x, y) < _NEAR and z <= STEP_HEIGHT:
                continue  # neither a ledge nor a gap, but a slot that it takes luck to drop into
            start, commands = roadmap.way_to(known.nodes[row])
            yield RateDifference(
                position=position,
                yaw=math.degrees(bearings(known.origins[row] - position)),
                landing=known.origins[row],
                reached=tuple(np.compress(reached, rates).tolist()),
                missed=tuple(np.compress(~reached, rates).tolist()),
                shown=rates[known.owners[row]],
                area=_one_per_cell(known.origins[area]),
                start=start,
                commands=commands,
                world=roadmap.simulator.world,
                model=roadmap.simulator.model,
            )


def _one_per_cell(origins: Array) -> Array:
    return np.asarray(origins[distinct(origins // CELL)[0]])
