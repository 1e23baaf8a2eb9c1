"""Who came from whom in a sweep, and the inputs that lead to any one of them."""

import copy
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.movement import COMMAND
from verimove.tasks.reach.records import Action

_PRUNING_STRIDES = 16


class Trail(NamedTuple):
    actions: Array  # (strides,)
    commands: Array  # (strides, frames of a stride)

    @classmethod
    def empty(cls, stride: int) -> "Trail":
        return cls(np.zeros(0, Action.dtype), np.zeros((0, stride), COMMAND))

    def cut(self, strides: int) -> "Trail":
        return Trail(self.actions[:strides], self.commands[:strides])

    def then(self, actions: Array, commands: Array) -> "Trail":
        return Trail(np.concatenate([self.actions, actions]), np.concatenate([self.commands, commands]))


class _Generation(NamedTuple):
    parents: Array
    actions: Array
    commands: Array


class Lineage:
    """Lines that have died out are dropped, so that a long sweep stays small."""

    def __init__(self, root: Trail) -> None:
        self._root = root
        self._generations = list[_Generation]()

    def add(self, nodes: Array, commands: Array) -> None:
        self._generations.append(_Generation(nodes["parent"].copy(), nodes["action"].copy(), commands))
        if len(self._generations) % _PRUNING_STRIDES == 0:
            self._prune()

    def trails(self, rows: Array) -> list[Trail]:
        """To some of the last generation."""
        root = self._root
        count = len(self._root.actions)
        actions = np.empty((count + len(self._generations), len(rows)), Action.dtype)
        commands = np.empty((*actions.shape, root.commands.shape[1]), COMMAND)
        actions[:count], commands[:count] = root.actions[:, None], root.commands[:, None]
        for index, generation in reversed(list(enumerate(self._generations, count))):
            generation.actions.take(rows, 0, actions[index], "clip")
            generation.commands.take(rows, 0, commands[index], "clip")
            rows = generation.parents[rows]
        return [Trail(actions[:, each].copy(), commands[:, each].copy()) for each in range(len(rows))]

    def tracer(self, nodes: Array, commands: Array, row: int) -> Callable[[], Trail]:
        """For a child of the last generation, whose trail is slow to make and may never be wanted."""
        frozen = copy.copy(self)
        node = nodes[row : row + 1]
        frozen._generations = self._generations.copy()
        return lambda: frozen.trails(node["parent"])[0].then(node["action"], commands[row : row + 1])

    def _prune(self) -> None:
        generations = self._generations
        for index in range(len(generations) - 1, 0, -1):
            living, parents = np.unique(generations[index].parents, return_inverse=True)
            if (
                len(living) == len(generations[index - 1].parents)
                and index < len(generations) - _PRUNING_STRIDES
            ):
                break
            generations[index] = generations[index]._replace(parents=parents)
            generations[index - 1] = _Generation(*(each.take(living, 0) for each in generations[index - 1]))
