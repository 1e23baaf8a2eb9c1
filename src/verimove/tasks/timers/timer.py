"""`Timer`: enabling a game's own timer, and reading a run's time from it."""

from typing import Any, NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.compiled import entry
from verimove.demos import STAT_TIMER_FLAGS, TIMER_RUNNING
from verimove.errors import BadInput
from verimove.game import Game
from verimove.layouts import PlayerState
from verimove.lowlevel.bounds import address_of
from verimove.lowlevel.structs import allocate
from verimove.tasks.timers.bounds import bounds_of
from verimove.tasks.timers.course_finding import Course, courses
from verimove.tasks.timers.events import (
    CANCELLED,
    CHECKPOINT,
    FINISHED,
    LOG_LINE_BYTES,
    LOG_LINES,
    STARTED,
    TimerData,
    reported_msec,
    timer_events,
    timer_memo,
)
from verimove.tasks.timers.mods import URBAN_TERROR, mod_of

_READY_ANSWER = 'print "Your personal timer has been activated"'
_BEFORE_THE_COMMANDS = -1

_memo = entry("the timer's memo")(timer_memo)
_events = entry("the timer's events")(timer_events)
_msec = entry("the timer's reading")(reported_msec)


class TimedRun(NamedTuple):
    """A finished run: the module's own time `timer_msec`, and its `splits` at the checkpoints, in ms.

    `start_frame` and `finish_frame` index the commands that started and stopped the timer; the first is -1 if
    the timer was already running. `states` (F,) has the player's state after each command.
    """

    timer_msec: int
    splits: list[int]
    start_frame: int
    finish_frame: int
    states: Array


class Timer:
    """The timer of a `game` for one `course` of its map. It serves any game of that module and map.

    `data` is its `TimerData`, which is valid while the timer lives.
    """

    def __init__(self, game: Game, course: Course) -> None:
        self.course = course
        self._mod = mod_of(game.module)
        others = [each for each in courses(game.world, game.module) if each != course]
        starts = [bounds_of(game.world, each.starts, each.start_points) for each in (course, *others)]
        self._own_start_count = len(starts[0])
        self._starts = np.concatenate(starts)
        self._finishes = bounds_of(game.world, course.finishes, course.finish_points)
        self._fill_data()

    def _fill_data(self) -> None:
        self.data = allocate(TimerData, 1)
        self.data["starts"] = address_of(self._starts)
        self.data["finishes"] = address_of(self._finishes)
        self.data["own_start_count"] = self._own_start_count
        self.data["start_count"] = len(self._starts)
        self.data["finish_count"] = len(self._finishes)
        self.data["is_logged"] = self._mod == URBAN_TERROR
        self.data["way"] = self.course.way
        self.data["log_lines"] = np.array(LOG_LINES, f"S{LOG_LINE_BYTES}").view(np.uint8)

    def __setstate__(self, stored: dict[str, Any]) -> None:
        vars(self).update(stored)
        self._fill_data()

    def arm(self, game: Game) -> None:
        """Do what the game's one client must do to enable its timer, unless that is done. No cvar is set.

        In Urban Terror that is the command `ready`. Raises `BadInput` if the module does not take it.
        """
        client = _only_client(game)
        if self._mod != URBAN_TERROR:
            return
        for _ in range(2):  # the command is a toggle
            game.clear_messages()
            game.command(client, "ready")
            if any(message.text == _READY_ANSWER for message in game.messages):
                return
        raise BadInput(
            f"{game.module.source}: `ready` does not enable its timer. The client must be in play, "
            f"in a game that started with g_gametype {self._mod.cvars['g_gametype']}"
        )

    def is_running(self, game: Game) -> bool:
        """Whether Defrag's timer runs already, as on a map whose spawn point starts it."""
        return self._mod != URBAN_TERROR and bool(game.players["stats"][0, STAT_TIMER_FLAGS] & TIMER_RUNNING)

    def read(self, game: Game, commands: Array) -> TimedRun | None:
        """Play `commands` (1, F) on a fork of the game, and return the first run that they finish."""
        _only_client(game)
        game = game.fork()
        server = game._instance.context_array
        start = _BEFORE_THE_COMMANDS if self.is_running(game) else None
        splits: list[int] = []
        states = np.zeros(commands.shape[-1], PlayerState.dtype)
        for frame in range(len(states)):
            memo = _memo.call(self.data, server, game.players)
            states[frame : frame + 1] = state = game.run(commands[..., frame : frame + 1])
            events = _events.call(self.data, server, state, memo)
            if events & (STARTED | CANCELLED):
                start = frame if events & STARTED else None
                splits = []
            if events & CHECKPOINT:
                splits.append(_msec.call(self.data, server, state, memo))
            if events & FINISHED and start is not None:
                msec = _msec.call(self.data, server, state, memo)
                states[frame + 1 :] = game.play(commands[:, frame + 1 :])[0]
                return TimedRun(msec, splits, start, frame, states)
        return None


def _only_client(game: Game) -> int:
    if len(game.clients) != 1:
        raise BadInput(f"a timer needs a game with one client, and it has {len(game.clients)}")
    return game.clients[0]
