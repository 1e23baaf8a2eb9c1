"""One sweep: a crowd goes forward a stride at a time, and only its most promising players have children."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from verimove import maps
from verimove.arguments import Array
from verimove.tasks.reach import judging, piloting
from verimove.tasks.reach.atlas import Atlas
from verimove.tasks.reach.crowd import Crowd, Players
from verimove.tasks.reach.guides import Guiding
from verimove.tasks.reach.outposts import Outposts
from verimove.tasks.reach.records import NEVER, NO_CELL, Node
from verimove.tasks.reach.trails import Lineage, Trail

_NOTICING_STRIDES = 3
_VISITS_A_PLAYER = 2048
_MOST_VISITS = 1 << 22


class Plan(NamedTuple):
    guiding: Guiding
    width: int  # how many go on
    branches: int  # children of each
    crowding: Array
    trail: Trail  # one player follows it to its end
    first: int  # the stride of the trail at which the others branch off
    last: int  # the stride at which to give up
    patience: int  # strides in which nobody comes to a cell that is new to this sweep
    outposts: Outposts | None = None  # to tell of new situations


@dataclass
class Outcome:
    trace: Callable[[], Trail]
    frames: float = math.inf
    gap: float = math.inf
    last_cell: int = NO_CELL  # before the goal

    @functools.cached_property
    def trail(self) -> Trail:
        """To the goal if that took `frames`, and otherwise as near as anybody came."""
        return self.trace()


def sweep(
    players: Players, atlas: Atlas, plan: Plan, rng: np.random.Generator, is_over: Callable[[], bool]
) -> Outcome:
    root = plan.trail.cut(plan.first)
    guide = plan.guiding.guide
    crowd = _first_player(players, atlas, plan, root)
    lineage = Lineage(root)
    outcome = Outcome(lambda: root)
    visits = np.zeros(min(1 << (plan.width * _VISITS_A_PLAYER).bit_length(), _MOST_VISITS), np.int32)
    last_news = plan.first
    for stride in range(plan.first, plan.last):
        following = stride < len(plan.trail.actions)
        nodes = _proposals(players, crowd, plan, rng)
        if following:
            nodes["action"][0] = plan.trail.actions[stride]
        children = players.advance(crowd, nodes, guide, atlas.chart)
        chosen, keys = _choose(children, plan, visits, following)
        real = players.settle(crowd, children, chosen, guide, atlas.chart)
        took = children.msec - crowd.msec
        atlas.note(crowd.nodes, crowd.states, nodes, children.states, real, children.msec, took)
        if _note_best(outcome, lineage, crowd, children, real, stride):
            break
        living = nodes["cost"][chosen] < NEVER
        last_news = last_news if visits[keys[chosen, 0]].all() else stride
        if is_over() or not living.any() or (stride - last_news > plan.patience and not following):
            break
        np.add.at(visits, keys[chosen, :2].ravel(), np.int32(1))
        crowd = players.survivors(children, chosen, living)
        lineage.add(crowd.nodes, crowd.commands)
        if plan.outposts and stride % _NOTICING_STRIDES == 0:
            plan.outposts.notice(crowd, lineage.trails)
    return outcome


def _first_player(players: Players, atlas: Atlas, plan: Plan, root: Trail) -> Crowd:
    crowd = players.alone(root.commands.ravel())
    nodes = crowd.nodes
    states = crowd.states
    if plan.guiding.on_track:
        nodes["mark"] = root.commands.size
    judging.judge.call(players.pilot, plan.guiding.guide, atlas.chart, nodes, states, 1, crowd.msec)
    atlas.note(nodes.copy(), states, nodes, states, np.ones(1, bool), crowd.msec, 0)
    return crowd


def _proposals(players: Players, crowd: Crowd, plan: Plan, rng: np.random.Generator) -> Array:
    """A small crowd has more children each."""
    branches = plan.branches * max(plan.width // (2 * len(crowd.nodes)), 1)
    nodes = np.empty(branches * len(crowd.nodes), Node.dtype)
    wet = players.world.contents(crowd.states["origin"]) & maps.MASK_WATER != 0
    dice = rng.random((len(nodes), piloting.DICE), np.float32)
    piloting.propose.call(
        players.pilot, plan.guiding.guide, crowd.nodes, crowd.states, wet, dice, nodes, len(nodes), branches
    )
    return nodes


def _choose(children: Crowd, plan: Plan, visits: Array, following: bool) -> tuple[Array, Array]:
    """The rows that go on, in rising order, and each child's places in `visits`."""
    nodes = children.nodes
    count = len(children.nodes)
    keys = np.empty((count, judging.KEYS), np.int32)
    scores = np.empty(count, np.float32)
    order = nodes["cost"].argsort()
    mask = len(visits) - 1
    judging.crowd.call(plan.crowding, nodes, children.states, order, count, visits, mask, keys, scores)
    scores = np.where(nodes["arrival"] < NEVER, nodes["arrival"] - 1000, scores)
    if following:
        scores[0] = -np.inf
    return np.sort(scores.argpartition(min(plan.width, count) - 1)[: plan.width]), keys


def _note_best(
    outcome: Outcome, lineage: Lineage, parents: Crowd, children: Crowd, real: Array, stride: int
) -> bool:
    """Whether somebody has arrived."""
    arrivals, gaps = (np.where(real, children.nodes[name], NEVER) for name in ("arrival", "nearest"))
    arrived = bool(arrivals.min() < NEVER)
    row = int(arrivals.argmin() if arrived else gaps.argmin())
    if arrived or gaps[row] < min(outcome.gap, NEVER):
        outcome.trace = lineage.tracer(children.nodes, children.commands, row)
        outcome.gap = float(gaps[row])
    if arrived:
        outcome.frames = stride * children.commands.shape[1] + float(arrivals[row])
        outcome.last_cell = int(parents.nodes["cell"][children.nodes["parent"][row]])
    return arrived
