"""`find_traps`: where a player gets stuck, or out of the map."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from verimove.arguments import Array, Progress
from verimove.maps import World
from verimove.movement import Model
from verimove.tasks.audit import grouping
from verimove.tasks.audit.budget import Budget
from verimove.tasks.audit.cells import CELL
from verimove.tasks.audit.explorer import BATCH, Explorer, bearings
from verimove.tasks.audit.findings import Audit, Trap
from verimove.tasks.audit.map_features import DESTINATION, GIVEN, SPAWN_POINT
from verimove.tasks.audit.playing import HANGS
from verimove.tasks.audit.roadmap import WAYPOINT, Roadmap, is_in_solid
from verimove.tasks.audit.setting import Setting
from verimove.tasks.places import Where

_KINDS = ("solid", "fall", "outside", "pit", "wedge")  # the most serious first
# The shares of the budget at which these stages end.
_FLOODING = 0.8
_EXPLORING = 0.5
_LEAST_HOME = 0.1  # of the largest area round a spawn point. A smaller one is no part of the playing area
_SAME_TRAP = 2 * CELL  # places that are nearer than this
_SAME_GAP = 4 * CELL  # likewise for where players leave the map
_TRIES_PER_PLACE = 16
_LEAST_TRIES = 256
_SEARCH_SECONDS = 2000  # of play, for `reach.find` to get out of each trap


def find_traps(
    world: World,
    model: Model | None = None,
    *,
    starts: Sequence[Where] = (),
    triggers: bool = True,
    budget: float = 60,
    frames: float = math.inf,
    msec: int = 8,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress = lambda done, total: None,
) -> Audit[Trap]:
    """Search `world` for places that a player can get to and not leave, and for ways out of the map.

    Players come in at the spawn points, the teleporters' destinations, and any more `starts`, each of which
    is three coordinates or an entity's name. `model` is by default `Quake3()`. With `triggers`, jump pads,
    teleporters and deadly triggers count. A frame lasts `msec` milliseconds, from 1 to 66.

    The audit ends when it has tried all that it means to, or after `budget` seconds or so many `frames`. With
    an infinite budget, the same `seed` gives the same result for any number of `threads`, which is by default
    all cores. `progress` is called with the work done and the total.

    Raises `BadInput` for a limit that is out of range, a start that is unknown or in solid, or a map that has
    no spawn point and is given no start.
    """
    setting = Setting(world, model, starts, triggers, Budget(budget, frames, progress), seed, threads)
    explorer = setting.flooded(msec, _FLOODING)
    explorer.explore(_EXPLORING)
    confirmed, unconfirmed = _confirmed_traps(explorer, setting.budget)
    roadmap = explorer.roadmap
    findings = [*(_trap(roadmap, setting, each) for each in confirmed), *_ways_out(roadmap)]
    findings.sort(key=lambda trap: _KINDS.index(trap.kind))
    is_complete = explorer.is_flooded and not unconfirmed
    places = roadmap.origins[roadmap.places]
    return Audit(findings, setting.world, places, is_complete, unconfirmed, setting.budget.played)


def _confirmed_traps(explorer: Explorer, budget: Budget) -> tuple[list[Array], int]:
    """Try to get out of each candidate. Return the places of those that hold, and how many were not tried."""
    roadmap = explorer.roadmap
    tried: set[int] = set()
    searched: set[int] = set()
    while True:
        candidates = _candidates(explorer)
        untried = [each for each in candidates if tried.isdisjoint(each.tolist())]
        unsearched = [each for each in candidates if searched.isdisjoint(each.tolist())]
        if budget.spent >= 1 or not unsearched:
            return [each for each in candidates if not searched.isdisjoint(each.tolist())], len(unsearched)
        for nodes in untried or unsearched[:1]:
            if budget.spent >= 1:
                break
            first = _first_reached(roadmap, nodes)
            if untried:
                explorer.try_from(nodes, min(_LEAST_TRIES + _TRIES_PER_PLACE * len(nodes), BATCH))
                explorer.struggle(first)
                tried.update(nodes.tolist())
            if is_in_solid(roadmap.simulator.world, roadmap.origins[nodes]).all():
                searched.update(nodes.tolist())
            elif not untried:
                _search_for_way_out(explorer, first)
                searched.update(nodes.tolist())
        explorer.flood(1)


def _search_for_way_out(explorer: Explorer, node: int) -> None:
    """The goal is the nearest place that is known to be safe, and is well clear of the trap."""
    roadmap = explorer.roadmap
    safe = np.flatnonzero(_is_safe(explorer) & (roadmap.nodes["kind"] != WAYPOINT))
    safe = safe[np.linalg.norm(roadmap.origins[safe] - roadmap.origins[node], axis=1) > _SAME_TRAP]
    safe = safe[~is_in_solid(roadmap.simulator.world, roadmap.origins[safe])]
    if len(safe):
        goal = roadmap.origins[roadmap.nearest(roadmap.origins[[node]], safe)[0]]
        explorer.search(node, goal, _SEARCH_SECONDS)


def _is_safe(explorer: Explorer) -> Array:
    """For each node, whether it is known to lead to the playing area, to death or to a zone, or still may."""
    roadmap = explorer.roadmap
    links = np.array(roadmap.edges())
    labels = grouping.components(len(roadmap), links, strong=True)
    kinds = {each.kind for each in roadmap.starts.values()}
    entry_kind = SPAWN_POINT if SPAWN_POINT in kinds else GIVEN
    entries = [node for node, start in roadmap.starts.items() if start.kind == entry_kind]
    landings = links[1, np.isin(links[0], entries)]
    homes = labels[landings[roadmap.nodes["kind"][landings] != HANGS]]
    sizes = np.bincount(labels)[homes]
    goals = np.isin(labels, homes[sizes >= _LEAST_HOME * sizes.max(initial=0)]) | roadmap.nodes["has_exit"]
    goals[explorer.flooded :] = True
    return grouping.leading_to(goals, links)


def _candidates(explorer: Explorer) -> list[Array]:
    """The groups of places from which no way is known."""
    roadmap = explorer.roadmap
    trapped = np.flatnonzero(~_is_safe(explorer) & (roadmap.nodes["kind"] != WAYPOINT))
    return grouping.groups(trapped, roadmap.origins, _SAME_TRAP, np.array(roadmap.edges()))


def _first_reached(roadmap: Roadmap, nodes: Array) -> int:
    return int(nodes[roadmap.nodes["frames"][nodes].argmin()])


def _trap(roadmap: Roadmap, setting: Setting, nodes: Array) -> Trap:
    first = _first_reached(roadmap, nodes)
    position = roadmap.origins[first].copy()
    parent = int(roadmap.nodes["parent"][first])
    entrance = roadmap.takeoff_for(first)
    cause = roadmap.starts[parent].kind if parent in roadmap.starts else None
    kind = "wedge" if (roadmap.nodes["kind"][nodes] == HANGS).mean() > 1 / 2 else "pit"
    if is_in_solid(setting.world, position):
        kind = "solid"
        for each in setting.starts[1]:
            if each.kind == DESTINATION and math.dist(each.origin, position) < CELL:
                entrance, cause = each.origin, each.kind
    start, commands = roadmap.way_to(first)
    return Trap(
        kind=kind,
        position=position,
        yaw=math.degrees(bearings(entrance - position)),
        entrance=entrance,
        cause=cause,
        area=roadmap.origins[nodes],
        start=start,
        commands=commands,
        world=setting.world,
        model=setting.model,
    )


def _ways_out(roadmap: Roadmap) -> Iterator[Trap]:
    """A finding for each group of departures, shown by the one that goes out nearest to its takeoff."""
    departures = list(roadmap.departures.values())
    count = len(departures)
    descents, takeoffs = (
        np.array([each.outcome[name] for each in departures]) for name in ("descent", "takeoff")
    )
    points = np.concatenate([descents, takeoffs])
    for members in grouping.groups(
        np.arange(2 * count), points, _SAME_GAP, np.arange(2 * count).reshape(2, -1)
    ):
        own = members[members < count]
        best = own[np.linalg.norm(descents[own] - takeoffs[own], axis=1).argmin()]
        source, manoeuvre, _, has_landed = departures[best]
        start, commands = roadmap.way_to(source, manoeuvre)
        yield Trap(
            kind="outside" if has_landed else "fall",
            position=takeoffs[best],
            yaw=math.degrees(bearings(descents[best] - takeoffs[best])),
            entrance=takeoffs[best],
            cause=roadmap.starts[source].kind if source in roadmap.starts else None,
            area=descents[own],
            start=start,
            commands=commands,
            world=roadmap.simulator.world,
            model=roadmap.simulator.model,
        )
