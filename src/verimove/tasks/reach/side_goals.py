"""Side goals: the items, buttons, checkpoints and triggers that may have to be visited on the way."""

from typing import NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.maps import entities, spawning
from verimove.tasks import places
from verimove.tasks.reach.archive import Archive
from verimove.tasks.reach.goals import brushes_shape, course_shapes, item_shape
from verimove.tasks.reach.problem import Problem

_TOUCH_MARGIN = 8  # within which a niche counts as having touched a side goal
_USEFUL_WEAPONS = ("weapon_rocketlauncher", "weapon_plasmagun", "weapon_grenadelauncher", "weapon_bfg")
_USEFUL_AMMO = ("ammo_rockets", "ammo_cells", "ammo_grenades", "ammo_bfg")
_USEFUL_POWERUPS = ("item_haste", "item_flight", "item_enviro", "item_quad")
_OPENING_CLASSES = ("func_", "target_give", "target_relay", "target_delay")  # that a useful trigger fires
_MOST_SIDE_GOALS = 64


class SideGoal(NamedTuple):
    """Something that may open a way: an item, a button, a checkpoint or a trigger."""

    name: str
    shapes: Array
    is_needed_again: bool  # as a button is, whose door shuts


class SideGoals:
    """Those of a problem, and how often each has been tried."""

    def __init__(self, problem: Problem) -> None:
        self._goals = _side_goals(problem)
        self._tries = np.zeros(len(self._goals))

    def choose(self, archive: Archive, rng: np.random.Generator) -> SideGoal | None:
        """One that has seldom been tried. Once it has been touched, it is chosen only once more."""
        if np.isinf(self._tries).all():
            return None
        index = int((np.log1p(self._tries) - rng.gumbel(size=len(self._tries))).argmin())
        goal = self._goals[index]
        self._tries[index] += 1 if goal.is_needed_again or not _is_touched(goal, archive) else np.inf
        return goal

    def untouched(self, archive: Archive) -> list[str]:
        """The names of those that no player has come to."""
        return [goal.name for goal in self._goals if not _is_touched(goal, archive)]


def _is_touched(goal: SideGoal, archive: Archive) -> bool:
    origins = archive.niches["origin"][:, None]
    is_within = (origins >= goal.shapes["low"] - _TOUCH_MARGIN) & (
        origins <= goal.shapes["high"] + _TOUCH_MARGIN
    )
    return bool(is_within.all(2).any())


def _side_goals(problem: Problem) -> list[SideGoal]:
    if not problem.game:
        return []
    world = problem.world
    openers = {
        each["targetname"].lower()
        for each in world.entities
        if "targetname" in each and spawning.class_of(each).startswith(_OPENING_CLASSES)
    }
    found = []
    for model in problem.timer.course.checkpoints[:_MOST_SIDE_GOALS] if problem.timer else ():
        found.append(_named("the checkpoint", course_shapes(world, [model], []), False))
    for point in (
        problem.timer.course.checkpoint_points[: _MOST_SIDE_GOALS - len(found)] if problem.timer else ()
    ):
        found.append(_named("the checkpoint", course_shapes(world, [], [point]), False))
    for entity in world.entities:
        kind = spawning.class_of(entity)
        opens = kind == "func_button" or (
            kind == "trigger_multiple" and entity.get("target", "").lower() in openers
        )
        if len(found) == _MOST_SIDE_GOALS:
            break
        if kind in (*_USEFUL_WEAPONS, *_USEFUL_AMMO, *_USEFUL_POWERUPS) and "targetname" not in entity:
            found.append(_named(kind, item_shape(world, entity), False))
        elif opens and entities.brush_bounds(entity, world.model_bounds) is not None:
            found.append(_named(kind, brushes_shape(world, entity), kind == "func_button"))
    return found


def _named(kind: str, shapes: Array, is_needed_again: bool) -> SideGoal:
    return SideGoal(f"{kind} at {places.text(shapes['point'][0].round())}", shapes, is_needed_again)
