"""The search for the commands of each gap: a randomised descent with restarts.

`begin`, `propose` and `judge` know nothing of how a candidate is played. `search_gaps` plays them with a
model of movement in machine code, and `GameSearch` lets Python play them in a whole game.
"""

from collections.abc import Mapping

import numpy as np

from verimove.arguments import Array
from verimove.compiled import entry, inline, kernel
from verimove.layouts import PlayerState
from verimove.lowlevel.pointers import copy, local
from verimove.lowlevel.structs import Ptr, allocate
from verimove.lowlevel.vectors import f32, with_z, zero
from verimove.maps import World
from verimove.movement import COMMAND, PLAYER_STATE, TICKET_WORDS, Model, MoveJob, WorkShare, Workspace, shared_range
from verimove.movement.job import play_one
from verimove.threads import thread_count
from verimove.threads import together
from verimove.verify.demo import crossover, proposals
from verimove.verify.demo.crossover import Crossover, NO_MATCH
from verimove.verify.demo.candidates import MAX_COMMANDS, Gap, Search, copy_candidate, cost, miss, wrong_clues
from verimove.verify.demo.candidates import YAW

_PATIENCE = 24  # trials without progress that end a descent, for each command
_PROGRESS = f32(0.9)  # the share of its cost to which a descent must fall
_TRIALS_FOR_CLUES = 40  # after an exact candidate is found, for each command
_MEASURABLE_TURN = 8  # after a smaller one, the rounding of the origin hides the slope
_TRIALS_PER_CALL = 1 << 20  # Python sees Ctrl-C between calls
_TRIALS_PER_THREAD = 20_000  # fewer are done before another thread would wake


@kernel
def _begin(search: Search, gap: Gap, states: Ptr[PlayerState]) -> None:
    """Take up a gap, and propose its best candidate. The result depends on nothing but the gap."""
    search.gap = gap
    search.start = states[gap.start]
    search.target = states[gap.start + 1]
    search.random = gap.trials << 32 ^ search.start.commandTime
    search.restarting = True
    search.first_changed = 0
    search.guesses_left = 2
    if gap.trials:
        copy_candidate(search.trial, gap.best)
    else:
        proposals.propose_first(search)
    for index in range(MAX_COMMANDS):
        search.slopes[index] = zero()


@kernel
def _propose(search: Search, pairs: Crossover) -> None:
    count = search.current.count
    search.restarting = search.stale_trials > search.tune[6] * count
    is_promising = pairs.joined_miss < search.current_cost * search.tune[16] and not search.guesses_left and proposals.chance(search, int(search.tune[19]))
    if is_promising or (search.restarting and pairs.joined_miss < NO_MATCH and proposals.chance(search, int(search.tune[17]))):
        copy_candidate(search.trial, pairs.joined)
        search.first_changed = 0
        pairs.joined_miss = NO_MATCH
    elif search.restarting and search.gap.trials > 50 * count and proposals.chance(search, int(search.tune[7])):
        proposals.propose_kick(search)
    elif search.restarting or search.guesses_left:
        if search.restarting:
            search.guesses_left = 1 + proposals.below(search, int(search.tune[8]) * count)
        search.guesses_left -= 1
        search.stale_trials = 0
        proposals.propose_guess(search)
    else:
        proposals.propose_neighbour(search)


@inline
def _learn_slope(search: Search) -> None:
    first = search.first_changed
    old = search.current.commands[first]
    new = search.trial.commands[first]
    turn = new.angles[YAW] - old.angles[YAW]
    moved = search.trial_states[first + 1].origin - search.current_states[first + 1].origin
    if turn and proposals.differ_only_in_yaw(old, new):
        if abs(turn) >= _MEASURABLE_TURN or abs(moved.x) + abs(moved.y) > f32(0.0005):
            search.slopes[first] = with_z(moved, f32(0)) / f32(turn)


@kernel
def _judge(search: Search, other_miss: float) -> None:
    """Weigh the trial, whose states have been played, with `other_miss` added for what they do not show."""
    gap = search.gap
    trial = search.trial
    reached = search.trial_states[trial.count]
    distance = miss(reached, search.target) + other_miss
    clues = wrong_clues(reached, search.target)
    trial_cost = cost(distance, clues)
    gap.trials += 1
    if trial_cost < cost(gap.miss, gap.wrong_clues) or gap.best.count == 0:
        copy_candidate(gap.best, trial)
        gap.miss = distance
        gap.wrong_clues = clues
    trial_cost *= f32(1) + proposals.oddness(search)
    search.stale_trials += 1
    if search.restarting or trial_cost < _PROGRESS * search.progress_cost:
        search.stale_trials = 0
        search.progress_cost = trial_cost
    if not search.restarting:
        _learn_slope(search)
    slack = f32(1) + f32(proposals.below(search, 100)) * search.tune[9] / f32(100)
    if search.restarting or trial_cost <= search.current_cost * slack:
        copy_candidate(search.current, trial)
        search.current_cost = trial_cost
        for index in range(search.first_changed, trial.count + 1):
            copy(search.current_states[index], search.trial_states[index])


@inline
def _play_trial(search: Search, job: MoveJob, move_all: int) -> bool:
    """Play the trial from its first changed command. Returns False if the model refuses."""
    trial = search.trial
    first = search.first_changed
    states = search.trial_states + first
    copy(states[0], search.current_states[first] if first else search.start)
    states[0].speed = trial.speed
    states[0].gravity = trial.gravity
    return play_one(job, move_all, states, trial.commands + first, trial.count - first, states + 1)


@entry("the search for a demo's commands")
def _search_gaps(
    search: Search,
    pairs: Crossover,
    job: MoveJob,
    move_all: int,
    gaps: Ptr[Gap],
    count: int,
    states: Ptr[PlayerState],
    tickets: Ptr[int],
    threads: int,
    trials: int,
) -> int:
    """Give each of this thread's gaps so many more trials. Returns a gap that the model refused, or -1."""
    for index in shared_range(local(WorkShare), tickets, threads, job.thread, count, trials):
        gap = gaps[index]
        end = gap.trials + trials
        search.last_trial = end
        _begin(search, gap, states)
        crossover.begin(pairs, search)
        while True:
            if not _play_trial(search, job, move_all):
                return index
            if search.tune[10]:
                crossover.remember(pairs, search)
            _judge(search, f32(0))
            if gap.miss == f32(0):
                end = min(end, gap.trials + _TRIALS_FOR_CLUES * gap.best.count if gap.wrong_clues else 0)
            if gap.trials >= end:
                break
            _propose(search, pairs)
    return -1


TUNE = [0.1, 0.1, 0.1, 30, 5, 60, 8, 30, 10, 0.5, 128, 60, 4, 0, 60, 10, 1, 50, 0.5, 20, 50, 30, 30, 25]


class ModelSearch:
    """Searches gaps with a model of movement, on all cores."""

    def __init__(self, world: World, model: Model, settings: Mapping[str, int], threads: int | None) -> None:
        self.world = world
        self.model = model
        self._threads = thread_count(threads, 64)
        self._kernel = model._borrow_kernel(self._threads, world._variant)
        self._settings = model._settings_table(dict(settings), 1)
        self._workspace = Workspace(world)
        idle = np.zeros(1, PLAYER_STATE), np.zeros((1, 1), COMMAND)
        self._workspace.bind_in_place(world, self._kernel, (*idle, self._settings), self._threads)
        self._pairs = [allocate(Crossover, 1) for _ in range(self._threads)]
        self._searches = [allocate(Search, 1) for _ in range(self._threads)]

    def improve(self, gaps: Array, states: Array, trials: int) -> None:
        """Give each of `gaps` up to so many more `trials`."""
        for search in self._searches:
            search["tune"][0, :len(TUNE)] = TUNE
        at_once = self._threads * (_TRIALS_PER_CALL // trials + 1)
        for begin in range(0, len(gaps), at_once):
            part = gaps[begin : begin + at_once]
            threads = min(self._threads, len(part) * trials // _TRIALS_PER_THREAD + 1)
            tickets = np.zeros(TICKET_WORDS * threads, np.int32)
            shared = self._kernel.move_all.address, part, len(part), states, tickets, threads, trials
            calls = [(search, pairs, job, *shared) for search, pairs, job in zip(self._searches, self._pairs, self._workspace.jobs)]
            refused = max(together(_search_gaps.call, calls[:threads]))
            assert refused < 0
