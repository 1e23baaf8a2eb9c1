"""`find_overbounces`: the pairs of floors between which a fall keeps its speed."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from verimove import movement
from verimove.arguments import Array, Progress, flag, real
from verimove.maps import World
from verimove.movement import COMMAND, Model
from verimove.tasks.audit import grouping, map_features
from verimove.tasks.audit.budget import Budget
from verimove.tasks.audit.cells import CELL, STEPS_PER_UNIT
from verimove.tasks.audit.explorer import BATCH, bearings, unit_vectors
from verimove.tasks.audit.findings import Audit, Overbounce
from verimove.tasks.audit.floors import Floors
from verimove.tasks.audit.manoeuvres import towards
from verimove.tasks.audit.overbounce_heights import MAX_DROP, FreeFall
from verimove.tasks.audit.setting import Setting
from verimove.tasks.audit.simulator import Simulator
from verimove.tasks.places import Where

LEAST_DROP = 16  # that may be asked for
# The shares of the budget at which these stages end.
_FLOODING = 0.7
_EXPLORING = 0.4
_FLIGHT_SPEED = 450  # of a good jump from rest, which decides how far away a floor is still tried
_EYES = np.array([0, 0, 30])  # from where a player must be able to see the landing, over the edge
_LEAN = 1.5 * CELL
_LOOKOUTS = (0, 0.5, 1)  # as shares of the way to a landing
_AIM_SPREADS = (0.5, 0.5, 1, 4)  # of a target round a landing, in half cells
_TRIALS = 12  # of each pair of floors, in a round
_ROUNDS = 16
_MAX_RUN_UP = 256
_RUN_UP_SPREAD = 0.4  # of its direction, in radians
_ALIKE = np.array([256, 256, 0.5])  # takeoffs, and landings, that are nearer than this
_AFTER_MSEC = 1500  # for which a recording goes on after the overbounce
_VERTICAL, _HORIZONTAL = range(2)


class _Pair(NamedTuple):
    """A way from one floor down to another. `edges` has the nearest place above each of the `landings`."""

    jumps: bool
    edges: Array
    landings: Array  # the nearest first, and only those in sight if any is
    is_in_sight: bool  # if not, a fall would have to bend round something


class _Trial(NamedTuple):
    """A `manoeuvre` (1,) from the place `source` that gave a `Bounce`."""

    source: int
    manoeuvre: Array
    bounce: np.void


_Key = tuple[bool, int, int]  # whether it jumps, and the numbers of the two floors


def find_overbounces(
    world: World,
    model: Model | None = None,
    *,
    min_drop: float = 64,
    everywhere: bool = False,
    starts: Sequence[Where] = (),
    triggers: bool = True,
    budget: float = 60,
    frames: float = math.inf,
    msec: int = 8,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress = lambda done, total: None,
) -> Audit[Overbounce]:
    """Search `world` for pairs of level floors, `min_drop` or more apart, between which a fall overbounces.

    The floors are those that a player comes to from the starts and the items; or with `everywhere`, all on
    which one fits. `model`, `starts`, `triggers`, `budget`, `frames`, `msec`, `seed`, `threads`, `progress`
    and the errors are as for `find_traps`. The findings come with the greatest drop first.
    """
    min_drop = real(min_drop, "the least drop", LEAST_DROP, MAX_DROP)
    setting = Setting(world, model, starts, triggers, Budget(budget, frames, progress), seed, threads)
    setting.starts.append(map_features.item_starts(world))
    if flag(everywhere, "everywhere"):
        setting.starts.append(map_features.floor_starts(setting.world))
    explorer = setting.flooded(msec, _FLOODING)
    explorer.explore(_EXPLORING)
    floors = Floors(explorer)
    pairs: dict[_Key, _Pair] = {}
    for jumps in (False, True):
        pairs |= _pairs(floors, FreeFall(setting, msec, jumps), jumps, min_drop)
    simulator = explorer.roadmap.simulator
    shown, untried = _try_pairs(simulator, floors, pairs, setting.rng)
    findings = [_finding(simulator, floors, pairs[key], trials) for key, trials in shown.items()]
    findings = sorted(_without_repeats(findings), key=lambda each: -each.drop)
    places = explorer.roadmap.origins[explorer.roadmap.places]
    is_complete = explorer.is_flooded and not untried
    return Audit(findings, setting.world, places, is_complete, untried, setting.budget.played)


def _pairs(floors: Floors, fall: FreeFall, jumps: bool, min_drop: float) -> Iterator[tuple[_Key, _Pair]]:
    """The pairs whose drop may overbounce, and whose lower floor is near enough to fall to."""
    upper_levels = np.unique(floors.levels[floors.is_edge])
    steps = np.unique(np.subtract.outer(upper_levels, np.unique(floors.levels)))
    steps = steps[(steps >= min_drop * STEPS_PER_UNIT) & (steps <= MAX_DROP * STEPS_PER_UNIT)]
    steps = steps[fall.may_overbounce(steps)]
    for upper in floors.edges_by_floor():
        drops = floors.levels[upper[0]] - floors.levels
        landings = np.flatnonzero(np.isin(drops, steps, kind="table"))
        distances, nearest = KDTree(floors.origins[upper, :2]).query(floors.origins[landings, :2])
        near = np.flatnonzero(
            distances < _LEAN + _FLIGHT_SPEED * fall.seconds(drops[landings] / STEPS_PER_UNIT)
        )
        near = near[distances[near].argsort(kind="stable")]
        edges = upper[nearest[near]]
        landings = landings[near]
        in_sight = _in_sight(floors, edges, landings)
        for own in grouping.split(np.arange(len(landings)), floors.numbers[landings]):
            seen = own[in_sight[own]]
            rows = seen if len(seen) else own
            key = jumps, int(floors.numbers[upper[0]]), int(floors.numbers[landings[own[0]]])
            yield key, _Pair(jumps, edges[rows], landings[rows], len(seen) > 0)


def _in_sight(floors: Floors, edges: Array, landings: Array) -> Array:
    """Whether each landing can be seen from just beyond its edge, or from further out on the way to it."""
    eyes = floors.origins[edges] + _EYES
    ways = (floors.origins[landings] - eyes) * (1, 1, 0)
    least = _LEAN / np.maximum(np.linalg.norm(ways, axis=1, keepdims=True), _LEAN)
    lookouts = np.array([eyes + ways * np.maximum(least, share) for share in _LOOKOUTS])
    out = floors.world.trace(eyes, lookouts)
    down = floors.world.trace(lookouts, floors.origins[landings])
    return np.asarray(((out.fraction == 1) & (down.fraction == 1)).any(0))


def _try_pairs(
    simulator: Simulator, floors: Floors, pairs: dict[_Key, _Pair], rng: np.random.Generator
) -> tuple[dict[_Key, dict[int, _Trial]], int]:
    """Return the first trial of each kind that overbounced for each pair, and how many in sight got none."""
    shown: dict[_Key, dict[int, _Trial]] = {}
    untried = {key for key, pair in pairs.items() if pair.is_in_sight}
    in_order = sorted(pairs, key=lambda key: not pairs[key].is_in_sight)
    for _ in range(_ROUNDS):
        keys = [key for key in in_order if len(shown.get(key, ())) <= _HORIZONTAL]
        for first in range(0, len(keys), BATCH // _TRIALS):
            if simulator.budget.spent >= 1:
                return shown, len(untried)
            batch = keys[first : first + BATCH // _TRIALS]
            untried.difference_update(batch)
            sources, manoeuvres = _trials(floors, [pairs[key] for key in batch], rng)
            bounces = simulator.play(floors.standing(sources), manoeuvres)[1]["bounce"]
            rows = np.flatnonzero(bounces["frame"])
            rows = rows[floors.is_at_usual_height(bounces["takeoff"][rows])]
            left = floors.numbers_under(bounces["takeoff"][rows]).tolist()
            last_falls = bounces["fall_speed"][rows] * simulator.msec / 1000  # in case of sub-steps
            landed = floors.numbers_under(bounces["origin"][rows], last_falls).tolist()
            for row, upper, lower in zip(rows.tolist(), left, landed, strict=True):
                bounce = bounces[row].copy()
                key = bool(bounce["has_jumped"]), upper, lower
                if key in pairs:
                    kind = _HORIZONTAL if bounce["velocity"][:2].any() else _VERTICAL
                    shown.setdefault(key, {}).setdefault(
                        kind, _Trial(sources[row], manoeuvres[[row]], bounce)
                    )
    return shown, len(untried)


def _trials(floors: Floors, pairs: list[_Pair], rng: np.random.Generator) -> tuple[Array, Array]:
    """The places to start from, and the manoeuvres. Most aim at the nearer landings, and stop over them."""
    picks = [(each, (len(each.edges) * rng.random(_TRIALS) ** 3).astype(int)) for each in pairs]
    edges = np.concatenate([pair.edges[rows] for pair, rows in picks])
    landings = np.concatenate([pair.landings[rows] for pair, rows in picks])
    count = len(edges)
    targets = floors.origins[landings] + rng.normal(0, CELL / 2, (count, 3)) * rng.choice(
        _AIM_SPREADS, (count, 1)
    )
    is_gentle = rng.random(count) < 2 / 3
    courses = unit_vectors(rng.normal(bearings(targets - floors.origins[edges]), _RUN_UP_SPREAD))
    back = courses * rng.uniform(0, _MAX_RUN_UP, (count, 1))
    sources = np.where(is_gentle, edges, floors.nearest(floors.origins[edges] - back))
    manoeuvres = towards(
        targets,
        jumps=np.repeat([each.jumps for each in pairs], _TRIALS),
        run_up=np.where(is_gentle & (rng.random(count) < 1 / 2), 0, math.inf),
        is_gentle=is_gentle,
        strafes=~is_gentle & (rng.random(count) < 1 / 2),
        lands_running=~is_gentle | (rng.random(count) < 1 / 3),
    )
    return sources, manoeuvres


def _finding(simulator: Simulator, floors: Floors, pair: _Pair, trials: dict[int, _Trial]) -> Overbounce:
    ordered = [trials[kind] for kind in sorted(trials)]
    speeds = {kind: float(np.linalg.norm(each.bounce["velocity"])) for kind, each in trials.items()}
    start = floors.standing(np.array([each.source for each in ordered]))
    length = max(each.bounce["frame"] for each in ordered) + _AFTER_MSEC // simulator.msec
    commands = np.zeros((len(ordered), length), COMMAND)
    for run, (_, manoeuvre, bounce) in enumerate(ordered):
        played = simulator.commands(start[[run]], manoeuvre)[: bounce["frame"]]
        commands[run] = movement.idle(start[[run]], length, simulator.msec, model=simulator.model)[0]
        commands[run, : len(played)] = played
        commands["angles"][run, len(played) :] = played["angles"][-1]
    position = ordered[0].bounce["takeoff"]
    landing = ordered[0].bounce["origin"]
    return Overbounce(
        way="J" if pair.jumps else "G",
        drop=float(floors.origins[pair.edges[0], 2] - floors.origins[pair.landings[0], 2]),
        position=position,
        yaw=math.degrees(bearings(landing - position)),
        landing=landing,
        vertical=speeds.get(_VERTICAL),
        horizontal=speeds.get(_HORIZONTAL),
        area=np.vstack([landing, floors.origins[pair.landings[: None if pair.is_in_sight else 0]]]),
        ledge=floors.origins[np.unique(pair.edges)],
        start=start,
        commands=commands,
        world=simulator.world,
        model=simulator.model,
    )


def _without_repeats(findings: list[Overbounce]) -> Iterator[Overbounce]:
    """One of each group that a mapper would take for the same, such as from a floor and from its bevel."""
    ends = np.array([[each.position, each.landing] for each in findings]).reshape(-1, 2, 3) / _ALIKE
    points = np.column_stack([ends.reshape(-1, 6), [2 * (each.way == "J") for each in findings]])
    for alike in grouping.groups(np.arange(len(findings)), points, 1):
        group = [findings[each] for each in alike]
        area, ledge = (np.vstack([getattr(each, name) for each in group]) for name in ("area", "ledge"))
        yield replace(max(group, key=lambda each: len(each.start)), area=area, ledge=ledge)
