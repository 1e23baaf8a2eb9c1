"""`Checkpoint`: keeping a long search in the cache, so that it can go on after its process is killed."""

import contextlib
import hashlib
import pickle
import time
from collections.abc import Callable
from typing import Literal, get_args

from verimove.io import cache
from verimove.tasks.reach.planner import Planner
from verimove.tasks.reach.problem import Problem

Keeping = Literal["off", "resume", "fresh"]
KEEPINGS = get_args(Keeping)
_LEAST_INTERVAL = 5  # seconds between two saves
_INTERVAL_PER_COST = 50  # so that saving takes a fiftieth of the time at most


class Checkpoint:
    """The saved state of the search of a `problem` with some `options`, which must have a `repr`.

    If `keeping` is "off", nothing is written or read, and it only says when a save would be due.
    """

    def __init__(self, problem: Problem, options: object, keeping: Keeping) -> None:
        self._file = cache.path("searches", (_fingerprint(problem), options)) if keeping != "off" else None
        if keeping == "fresh":
            self.remove()
        self._due = time.monotonic() + _LEAST_INTERVAL

    def resume(self, planner: Planner) -> bool:
        """Give a planner any saved state, and return whether there was one."""
        saved = self._file and cache.get(self._file)
        if saved:
            planner.restore(pickle.loads(saved))
        return bool(saved)

    def save_if_due(self, planner: Planner, also: Callable[[], object]) -> None:
        """Now and then, save the planner's state and call `also`."""
        if (began := time.monotonic()) >= self._due:
            if self._file:
                cache.put(self._file, pickle.dumps(planner.saved()))
            also()
            self._due = time.monotonic() + max(
                _LEAST_INTERVAL, _INTERVAL_PER_COST * (time.monotonic() - began)
            )

    def remove(self) -> None:
        """Forget a search that has ended."""
        with contextlib.suppress(OSError):
            if self._file:
                self._file.unlink()


def _fingerprint(problem: Problem) -> str:
    """A hash of all that makes it this problem."""
    world, game = problem.world, problem.game
    digest = hashlib.sha256(
        repr((world.sha256, world.collision, world.solids, problem.model._describe())).encode()
    )
    digest.update(repr((problem.msec, problem.limits, problem.goals.timed, problem.start.tobytes())).encode())
    digest.update(repr([shapes.tolist() for shapes in problem.goals.stages]).encode())
    if game:
        digest.update(
            repr(
                (game.module.sha256, game.seed, game.snap, game.cvars, game.userinfo(game.clients[0]))
            ).encode()
        )
        digest.update(game.entities.tobytes())
    return digest.hexdigest()
