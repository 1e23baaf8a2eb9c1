"""The search for the commands of a gap: a randomised descent with restarts and crossover.

Its kernels propose a trial and judge the result, and know nothing of how the trial is played. `ModelSearch`
plays trials with a model of movement, in machine code. `OpenSearch` leaves the playing to its caller.
A gap's result depends only on that gap and on how many trials it is given.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from verimove.arguments import Array
from verimove.arithmetic import wrap
from verimove.compiled import entry, inline, kernel
from verimove.layouts import PlayerState
from verimove.lowlevel.pointers import copy, local
from verimove.lowlevel.structs import Ptr, allocate
from verimove.lowlevel.vectors import f32, with_z, zero
from verimove.maps import World
from verimove.movement import (
    COMMAND,
    NONE_REFUSED,
    PLAYER_STATE,
    TICKET_WORDS,
    Model,
    MoveJob,
    WorkShare,
    Workspace,
    play_one,
    shared_range,
)
from verimove.threads import MAX_THREADS, thread_count, together
from verimove.verify.demo import crossover, proposals
from verimove.verify.demo.candidates import (
    FREE_KEY_VALUES,
    MAX_COMMANDS,
    YAW,
    Gap,
    Search,
    copy_candidate,
    cost,
    miss,
    mixed,
    wrong_clues,
)
from verimove.verify.demo.crossover import NO_MATCH, Crossover
from verimove.verify.demo.proposals import below, chance

# These four are for each command of a gap.
_PATIENCE = 8  # trials without progress that end a descent
_GUESSES = 3  # the most from which a descent's start is chosen
_TRIALS_BEFORE_KICKS = 50
_TRIALS_FOR_CLUES = 60  # after an exact candidate is found

_PATIENCE_WITH_FREE_KEYS = 200  # in a gap of one or two commands, where the keys must do nearly all
_PROGRESS = f32(0.9)  # the share of its cost to which a descent must fall
_MOST_UPHILL_PERCENT = 150  # a descent accepts a trial that costs a random share more, up to this
_MEASURABLE_TURN = 8  # after a smaller turn and move, the rounding of the origin hides the slope
_MEASURABLE_MOVE = f32(0.0005)
_TRIALS_PER_CALL = 1 << 18  # Python sees Ctrl-C between calls
_TRIALS_PER_THREAD = 20_000  # fewer are done before another thread would wake


@kernel
def _begin(search: Search, pairs: Crossover, gap: Gap, states: Ptr[PlayerState], trials: int) -> None:
    """Take up a gap for so many more trials, and propose its best candidate."""
    search.gap = gap
    search.start = states[gap.start]
    search.target = states[gap.start + 1]
    search.seed = mixed(gap.trials << 32, search.start.commandTime)
    search.draws = 0
    search.last_trial = gap.trials + trials
    search.restarting = True
    search.first_changed = 0
    search.guesses_left = 2
    search.is_wild = False
    if gap.best.count:
        copy_candidate(search.trial, gap.best)
    else:
        proposals.propose_first(search)
    for index in range(MAX_COMMANDS):
        search.slopes[index] = zero()
    crossover.begin(pairs, search)


@kernel
def _propose(search: Search, pairs: Crossover) -> None:
    count = search.current.count
    is_up_to_keys = search.gap.freedom & FREE_KEY_VALUES != 0 and count <= 2
    patience = _PATIENCE_WITH_FREE_KEYS if is_up_to_keys else _PATIENCE * count
    search.restarting = search.stale_trials > patience
    search.first_changed = 0
    if search.restarting:
        joins = pairs.joined_miss < NO_MATCH and chance(search, 50)
    else:
        joins = pairs.joined_miss < search.current_cost and not search.guesses_left and chance(search, 20)
    if joins:
        copy_candidate(search.trial, pairs.joined)
        pairs.joined_miss = NO_MATCH
    elif search.restarting and search.gap.trials > _TRIALS_BEFORE_KICKS * count and chance(search, 30):
        proposals.propose_kick(search)
    elif search.restarting or search.guesses_left:
        if search.restarting:
            search.guesses_left = 1 + below(search, _GUESSES * count)
        search.guesses_left -= 1
        search.stale_trials = 0
        proposals.propose_guess(search)
    else:
        search.first_changed = proposals.propose_neighbour(search)


@inline
def _learn_slope(search: Search) -> None:
    first = search.first_changed
    old = search.current.commands[first]
    new = search.trial.commands[first]
    turn = new.angles[YAW] - old.angles[YAW]
    moved = search.trial_states[first + 1].origin - search.current_states[first + 1].origin
    is_measurable = abs(turn) >= _MEASURABLE_TURN or abs(moved.x) + abs(moved.y) > _MEASURABLE_MOVE
    if turn and is_measurable and proposals.differ_only_in_yaw(old, new):
        search.slopes[first] = with_z(moved, f32(0)) / f32(turn)


@kernel
def _judge(search: Search, other_miss: float) -> None:
    """Weigh the trial, whose states have been played, with `other_miss` added for what they do not show."""
    gap = search.gap
    trial = search.trial
    reached = search.trial_states[trial.count]
    distance = miss(reached, search.target, gap.movement_flags) + other_miss
    clues = wrong_clues(search)
    trial_cost = cost(distance, clues)
    gap.trials += 1
    if trial_cost < cost(gap.miss, gap.wrong_clues) or not gap.best.count:
        copy_candidate(gap.best, trial)
        gap.miss = distance
        gap.wrong_clues = clues
    if not search.is_wild:
        trial_cost *= f32(1) + proposals.oddness(search)
    search.stale_trials += 1
    if search.restarting or trial_cost < _PROGRESS * search.progress_cost:
        search.stale_trials = 0
        search.progress_cost = trial_cost
    if not search.restarting:
        _learn_slope(search)
    uphill = f32(1) + f32(below(search, _MOST_UPHILL_PERCENT)) / f32(100)
    if search.restarting or trial_cost <= search.current_cost * uphill:
        copy_candidate(search.current, trial)
        search.current_cost = trial_cost
        for index in range(search.first_changed, trial.count + 1):
            copy(search.current_states[index], search.trial_states[index])


@kernel
def _advance(search: Search, pairs: Crossover, other_miss: float) -> bool:
    """Judge the trial that has been played, and propose the next. Returns False if the search is over."""
    gap = search.gap
    was_exact = gap.miss == f32(0)
    crossover.remember(pairs, search)
    _judge(search, other_miss)
    if gap.miss == f32(0) and not gap.wrong_clues:
        return False
    if gap.miss == f32(0) and not was_exact:
        search.last_trial = min(search.last_trial, gap.trials + _TRIALS_FOR_CLUES * gap.best.count)
    if gap.trials >= search.last_trial:
        return False
    _propose(search, pairs)
    return True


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


@inline
def _turn_for_teleport(search: Search) -> bool:
    """If the trial teleports before its last command, give it the true view there. Returns whether it did.

    A teleport sets `delta_angles` to the new view less the command's, which gives that command's away.
    """
    states = search.trial_states
    if (search.start.eFlags ^ search.target.eFlags) & search.gap.teleport_bit:
        for index in range(search.first_changed, search.trial.count - 1):
            if (states[index].eFlags ^ states[index + 1].eFlags) & search.gap.teleport_bit:
                for axis in range(3):
                    turn = states[index + 1].delta_angles[axis] - search.target.delta_angles[axis]
                    search.trial.commands[index].angles[axis] += wrap(turn, 16)
                return True
    return False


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
    """Give each of this thread's gaps so many more trials. Returns one that the model refused, if any."""
    for index in shared_range(local(WorkShare), tickets, threads, job.thread, count, trials):
        _begin(search, pairs, gaps[index], states, trials)
        goes_on = True
        while goes_on:
            if not _play_trial(search, job, move_all):
                return index
            if _turn_for_teleport(search) and not _play_trial(search, job, move_all):
                return index
            goes_on = _advance(search, pairs, f32(0))
    return NONE_REFUSED


@entry("the search in a whole game")
def _step(
    search: Search, pairs: Crossover, gap: Gap, states: Ptr[PlayerState], trials: int, other_miss: float
) -> bool:
    """Begin a search of so many `trials`; or if that is 0, advance it."""
    if trials:
        _begin(search, pairs, gap, states, trials)
        return True
    return _advance(search, pairs, other_miss)


class ModelSearch:
    """Searches gaps with a `model` of movement and its `settings`, on up to so many `threads`."""

    def __init__(self, model: Model, settings: Mapping[str, int], threads: int | None) -> None:
        self.model = model
        self.settings: dict[str, Any] = dict(settings)
        self._threads = thread_count(threads, MAX_THREADS)
        self._scratch = [(allocate(Search, 1), allocate(Crossover, 1)) for _ in range(self._threads)]

    def improve(self, world: World, gaps: Array, states: Array, trials: int) -> None:
        """Give each of `gaps`, which lie between `states`, up to so many more `trials` in `world`."""
        threads = min(self._threads, len(gaps) * trials // _TRIALS_PER_THREAD + 1)
        world = self.model._in_world(world)
        kernel = self.model._borrow_kernel(threads, world._variant)
        table = self.model._settings_table(self.settings, 1)
        batch = np.zeros(1, PLAYER_STATE), np.zeros((1, 1), COMMAND), table
        workspace = Workspace(world)
        workspace.bind_in_place(world, kernel, batch, threads)
        at_once = threads * (_TRIALS_PER_CALL // trials + 1)
        for begin in range(0, len(gaps), at_once):
            part = gaps[begin : begin + at_once]
            tickets = np.zeros(TICKET_WORDS * threads, np.int32)
            shared = kernel.move_all.address, part, len(part), states, tickets, threads, trials
            calls = [(*self._scratch[each], workspace.jobs[each], *shared) for each in range(threads)]
            refused = max(together(_search_gaps.call, calls))
            if refused != NONE_REFUSED:
                raise self.model._refusal(kernel, 0, states[part["start"][refused]])
        self.model._give_back(kernel)


class OpenSearch:
    """A search whose caller plays each trial."""

    def __init__(self) -> None:
        self._search = allocate(Search, 1)
        self._pairs = allocate(Crossover, 1)
        self._trial = self._search["trial"][0]
        self._states = self._search["trial_states"][0]
        self._other_miss = 0.0

    def trials(self, gap: Array, states: Array, count: int) -> Iterator[Array]:
        """The commands of up to so many trials for one `gap` (1,). The caller must `tell` each result."""
        arguments = self._search, self._pairs, gap, states
        goes_on = _step.call(*arguments, count, 0.0)
        while goes_on:
            yield self._trial["commands"][: self._trial["count"]]
            goes_on = _step.call(*arguments, 0, self._other_miss)

    def tell(self, reached: Array, other_miss: float) -> None:
        """Take the state after each of the trial's commands, and the miss in what those do not show."""
        self._states[1 : len(reached) + 1] = reached
        self._other_miss = other_miss
