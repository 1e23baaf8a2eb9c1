"""A set of recorded runs, and the chunks in which it is processed so that memory stays bounded.

A run is one player's starting state, a command for each frame, and any results that were recorded.
"""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from verimove import maps
from verimove.arguments import Array
from verimove.errors import BadInput
from verimove.movement import Model
from verimove.recordings.compare import recorded_names

MAX_STATES = 5_000_000  # in one set, with the starts; so many fit in the limit on a file's bytes
CHUNK_FRAMES = 1 << 14  # the most frames that are held as whole states at one time
ALL = slice(None)
FrameIndex = tuple[slice | Array, slice | Array]  # a NumPy index: which runs, and which frames


@dataclass(repr=False, eq=False)
class Runs:
    """One set of a movement recording: R runs of F frames.

    `start` (R) has the starting states and `commands` (R, F) the commands. `settings` has an array (R) for
    each setting. `results` has whichever fields of PLAYER_STATE and DETAILS the file holds, each (R, F) and
    masked where a value is missing. `extents` is the file's own `numbering`, if it has one.

    A set that was read from a table builds these arrays only when they are asked for. The methods build
    only what they return, so they are the way to read a set that may be large.
    """

    start: Array
    commands: Array
    settings: dict[str, Any]
    results: dict[str, Array]
    extents: Array | None = None

    __copy__ = copy.deepcopy

    def started_as(self, model: Model) -> "Runs":
        """The same runs, in which a starting state has that model's values in any fields that it lacks."""
        return self

    def _with(self, **attributes: Any) -> Self:
        """A set that shares all but those attributes with this one."""
        runs = object.__new__(type(self))
        vars(runs).update(vars(self), **attributes)
        return runs

    def _without_defaults(self, defaults: Mapping[str, Array]) -> "Runs":
        """The same runs, less each of those settings that has that value in all of them."""
        kept = {
            name: values
            for name, values in self.settings.items()
            if name not in defaults or np.any(values != defaults[name])
        }
        return self if len(kept) == len(self.settings) else self._with(settings=kept)

    def __repr__(self) -> str:
        return "<{:,} runs of {:,} frames>".format(*self.shape)

    @property
    def shape(self) -> tuple[int, int]:
        """R and F."""
        runs, frames = self.commands.shape
        return runs, frames

    def numbering(self) -> Array:
        """A row for each run: its number, that of its first frame, and its length without padding."""
        if self.extents is not None:
            return self.extents
        runs, frames = self.shape
        return np.column_stack([np.arange(runs), np.zeros(runs, int), np.full(runs, frames)])

    def lengths(self) -> Array:
        """For each run, how many frames must be replayed to reach all its results."""
        return np.full(*self.shape)

    def result_names(self) -> list[str]:
        """The names of the recorded fields. A field that is only partly recorded gives its flat names."""
        return list(recorded_names(self.results, 2))

    def part(self, runs: slice | Array) -> "Runs":
        """A set of only those runs, which keep their numbers."""
        commands = self.commands_at((runs, ALL))
        results = self.results_at((runs, ALL))
        return Runs(self.start_of(runs), commands, self.settings_of(runs), results, self.numbering()[runs])

    def start_of(self, runs: slice | Array) -> Array:
        """The starting states of those runs."""
        return self.start[runs]

    def settings_of(self, runs: slice | Array) -> dict[str, Any]:
        """Each of the `settings`, for those runs."""
        return {name: each[runs] for name, each in self.settings.items()}

    def commands_at(self, at: FrameIndex) -> Array:
        """The commands of those frames."""
        return self.commands[at]

    def results_at(self, at: FrameIndex) -> dict[str, Array]:
        """Each of the `results`, at those frames."""
        return {name: each[at] for name, each in self.results.items()}

    def expected_at(self, at: FrameIndex) -> dict[str, Array]:
        """As `results_at`, but a field may be split into its flat names, if that saves a copy."""
        return self.results_at(at)


def chunk_slices(count: int, frames_each: int = 1) -> list[slice]:
    """Split `count` items of `frames_each` frames into one or more slices of about CHUNK_FRAMES frames."""
    step = max(CHUNK_FRAMES // max(frames_each, 1), 1)
    return [slice(first, min(first + step, count)) for first in range(0, count or 1, step)]


def check_set_size(runs: int, frames: int) -> None:
    """Raise BadInput if a set of this shape is past the limit on states."""
    if max(runs, 1) * (frames + 1) > MAX_STATES:
        raise BadInput(f"{runs:,} runs of {frames:,} frames are past the limit of {MAX_STATES:,} states")


def state_at_rest(model: Model) -> Array:
    """One new player at the origin, without the flags and the timer that a spawn sets."""
    state = model.spawn(maps.arena(), origin=(0, 0, 0))
    state["pm_flags"] = 0
    state["pm_time"] = 0
    return state
