"""Recovering the commands of all gaps with a model of movement: which gaps to search, and for how long."""

import collections
import functools
import math

import numpy as np

from verimove.arguments import Array, Progress
from verimove.maps import MASK_WATER, Solid, World
from verimove.verify.demo.candidates import FREE_AIM, FREE_KEY_VALUES, FREE_LENGTHS
from verimove.verify.demo.gaps import adopt, can_be_searched, durations, forget, same_movement
from verimove.verify.demo.joystick import KeySweep
from verimove.verify.demo.search import ModelSearch
from verimove.verify.demo.surroundings import Cause, Surroundings

USUAL_FRAME_MSEC = 8  # 125 frames a second
_OTHER_FRAME_MSECS = 4, 3, 5, 6, 7, 9, 10, 11, 12, 13, 16, 17, 20, 25, 33
_SAMPLE = 64  # gaps on which a choice is tried
_SAMPLE_TRIALS = 150
_COLLISION_SAMPLE = 4096
_GAPS_PER_FLUKE = 16  # by chance alone, one choice may explain so much more of a sample than another
_GOOD_SHARE = 0.6  # of a sample; a frame length that explains so much is kept
# The trials that each round gives to a gap that is still unexplained.
_FIRST_ROUNDS = 8, 300
# Later rounds take one class of gaps at a time. In a gap of one command only the keys are unknown, and a gap
# of many proves little.
ONE, FEW, MANY = range(3)
_CLASS_BOUNDS = 2, 6  # in commands
_LATER_ROUNDS = (
    *((kind, trials) for trials in (1_000, 4_000) for kind in (ONE, FEW, MANY)),
    *((ONE, 16_000), (FEW, 16_000), (FEW, 64_000), (MANY, 16_000)),
    *((FEW, 256_000), (MANY, 64_000), (FEW, 1_000_000), (MANY, 256_000)),
)
_PLAUSIBLE_TRIALS = 4_000  # after rounds up to this size, keys may have any value
# All later rounds together, at an effort of 1.
_BUDGET = 3_000_000
_BUDGET_PER_GAP = 600
# The trials that a sweep of a joystick's keys gives to a gap. The later ones have a second such budget.
_BRIEF_SWEEP = 4_000
_LATER_SWEEPS = 100_000, 2_100_000  # the rim with each upmove, and then all keys of the signs shown
_MOST_FAILED_SWEEPS = 16  # in a row and with no excuse, after which the keys are surely not what is missing
_CLUE_BUDGET = 200_000  # for `match_clues`
_GAPS_PER_REPORT = 256
_GAPS_PER_COPY = 16_384  # a search works on a copy of its gaps
_SEARCHED_ON = None, Cause.PLAYER, Cause.MOVER, Cause.TRIGGER, Cause.MAP, Cause.KNOCKBACK, Cause.JUMP_PAD
# An excuse is surely the cause of a far miss, after the round of so many trials for its class.
_FAR_MISS = 0.25
_NEAR_MISS = 0.008  # that of one unit of velocity, so with less the excuse has pushed nothing
_TRIALS_DESPITE_EXCUSE = 1_000, 4_000, 1_000


def evenly(indexes: Array, most: int) -> Array:
    """Up to so many of the indexes, spread over all of them."""
    return indexes[:: math.ceil(len(indexes) / most) or 1]


def _cut(indexes: Array, most: int) -> list[Array]:
    return np.split(indexes, range(most, len(indexes), most))


def _budget(effort: float, share: float, gaps: int) -> int:
    return int(effort * (share * _BUDGET + _BUDGET_PER_GAP * gaps))


class Recovery:
    """The search for the commands of the `gaps` between `states`, which it changes in place.

    `causes` has, by its index, the excuse of each gap that the first rounds left unexplained, or None.
    `solids` has the movers among which a gap was searched, for those that had any.
    """

    def __init__(
        self, gaps: Array, states: Array, world: World, search: ModelSearch, surroundings: Surroundings
    ) -> None:
        self.gaps = gaps
        self.states = states
        self.world = world
        self.search = search
        self.game_name = search.model._game
        self.surroundings = surroundings
        self.causes: dict[int, Cause | None] = {}
        self.solids: dict[int, tuple[Solid, ...]] = {}
        self.borrowed = np.zeros(0, int)
        self._searchable = np.flatnonzero(can_be_searched(gaps["start"], states))

    def command_counts(self) -> Array:
        """How many commands each gap has at its player's usual rate."""
        msec = self.gaps["frame_msec"]
        return np.asarray(np.maximum((durations(self.gaps["start"], self.states) + msec // 2) // msec, 1))

    def is_moving(self) -> Array:
        """For each gap, whether its player moves at its start."""
        return np.asarray(self.states["velocity"][self.gaps["start"]].any(1))

    def classes(self) -> Array:
        """For each gap, whether it has ONE command, a FEW or MANY."""
        return np.digitize(self.command_counts(), _CLASS_BOUNDS)

    def tried(self, indexes: Array, trials: int, world: World | None = None, **changes: object) -> Array:
        """A copy of some gaps, searched afresh with `changes` to their fields, perhaps in another `world`."""
        copies = self.gaps[indexes]
        forget(copies)
        for name, value in ({"trials": 0} | changes).items():
            copies[name] = value
        self.search_copies(indexes, copies, self.states, trials, world)
        return copies

    def search_copies(
        self, indexes: Array, copies: Array, states: Array, trials: int, world: World | None = None
    ) -> None:
        """Give more trials to `copies` of some gaps, which lie between `states`, each among its solids."""
        world = world or self.world
        groups = collections.defaultdict(list)
        for row, index in enumerate(indexes.tolist()):
            groups[self.solids.get(index, ())].append(row)
        for solids, rows in groups.items():
            group = copies[rows]
            self.search.improve(world.with_solids(solids) if solids else world, group, states, trials)
            copies[rows] = group

    def choose_frames(self, fixed_msec: int | None) -> None:
        """Set each player's usual length of a command: the `fixed_msec`, or the one that explains most."""
        gaps = self.gaps
        gaps["frame_msec"] = fixed_msec or USUAL_FRAME_MSEC
        if fixed_msec:
            return
        clients = self.states["clientNum"][gaps["start"][self._searchable]]
        for client in np.unique(clients):
            own = self._searchable[clients == client]
            sample = self._moving_sample(own, _SAMPLE)
            lengths = durations(gaps["start"][own], self.states)
            shortest = int(np.quantile(lengths, 0.25, method="lower"))
            most = -1
            for msec in dict.fromkeys((min(USUAL_FRAME_MSEC, shortest), shortest, *_OTHER_FRAME_MSECS)):
                freedom = FREE_LENGTHS if (lengths % msec).any() else 0
                exact = self._count_explained(sample, msec, freedom)
                if exact > most + len(sample) // _GAPS_PER_FLUKE or most < 0:
                    most = exact
                    gaps["frame_msec"][own] = msec
                    gaps["freedom"][own] = freedom
                if most >= _GOOD_SHARE * len(sample):
                    break

    def _count_explained(self, sample: Array, msec: int, freedom: int) -> int:
        """How many of some gaps frames of `msec` explain. Shorter frames must not pass for a joystick."""
        copies = self.tried(sample, _SAMPLE_TRIALS, frame_msec=msec, freedom=freedom)
        if np.sum(copies["miss"] == 0) < _GOOD_SHARE * len(sample):
            is_single = durations(copies["start"], self.states) == msec
            for row in np.flatnonzero(is_single & (copies["miss"] != 0)).tolist():
                self._sweep(int(sample[row]), copies[row : row + 1], _BRIEF_SWEEP)
        return int(np.sum(copies["miss"] == 0))

    def choose_collision(self, world: World) -> None:
        """Take the same map with another collision, if that explains clearly more gaps.

        It is tried on the gaps that are unexplained, and only if it wins there, on a sample of all.
        """
        for indexes in (self._unexplained(), self._searchable):
            sample = evenly(indexes, _COLLISION_SAMPLE)
            ours, theirs = (
                self.tried(sample, _FIRST_ROUNDS[-1], each)["miss"] == 0 for each in (None, world)
            )
            if np.sum(theirs & ~ours) <= 2 * np.sum(ours & ~theirs):
                return
        self.world = world
        forget(self.gaps)
        self.search_briefly()
        self.find_causes()

    def search_briefly(self) -> None:
        """The first rounds, which explain most gaps, and settle what the movement leaves open."""
        for trials in _FIRST_ROUNDS:
            self.improve(self._unsettled(), trials)

    def find_causes(self) -> None:
        """Look at the surroundings of each unexplained gap, and search again among any movers there."""
        self.solids = {}
        too_long = np.flatnonzero(~can_be_searched(self.gaps["start"], self.states))
        self.causes = dict.fromkeys(too_long.tolist(), Cause.LONG)
        for index in self._unexplained().tolist():
            start = int(self.gaps["start"][index])
            self.causes[index] = self.surroundings.cause(start)
            if solids := self.surroundings.standing_movers(start):
                self.solids[index] = solids
        unexplained = self._unexplained()
        origins = np.nan_to_num(self.states["origin"][self.gaps["start"][unexplained]])
        swims = self.world.contents(origins) & MASK_WATER != 0
        self.gaps["freedom"][unexplained[swims]] |= FREE_AIM  # a swimmer goes where the pitch points
        among_movers = np.array(list(self.solids), int)
        forget(self.gaps, among_movers)
        self.improve(among_movers, _FIRST_ROUNDS[-1])

    def search_on(self, effort: float, share: float, progress: Progress) -> None:
        """The later rounds, with a `share` of the fixed budget.

        One that explains nothing in a sample of many gaps is left out.
        """
        gaps = self.gaps
        budget = _budget(effort, share, len(gaps))
        left = budget
        hopeful = np.array([each for each in self._unexplained() if self.causes[each] in _SEARCHED_ON], int)
        is_excused = np.array([self.causes[each] is not None for each in hopeful.tolist()], bool)
        classes = self.classes()
        if self._needs_free_keys(hopeful[~is_excused]):
            gaps["freedom"] |= FREE_KEY_VALUES
        dropped = set()
        for kind, trials in _LATER_ROUNDS:
            misses = gaps["miss"][hopeful]
            is_given_up = is_excused & ~(misses < _FAR_MISS) & (trials > _TRIALS_DESPITE_EXCUSE[kind])
            chosen = hopeful[(classes[hopeful] == kind) & (misses != 0) & ~is_given_up]
            if kind in dropped or not len(chosen):
                continue
            if trials > _PLAUSIBLE_TRIALS:
                gaps["freedom"][chosen] |= FREE_KEY_VALUES
            sample = evenly(chosen, _SAMPLE // 2)
            rest = np.setdiff1d(chosen, sample)
            for part in (sample, *_cut(rest, _GAPS_PER_REPORT)):
                if left < trials:
                    return
                before = gaps["trials"][part].sum()
                self.improve(part, min(trials, left // max(len(part), 1) + 1))
                left -= int(gaps["trials"][part].sum() - before)
                progress(min(budget - left, budget), budget)
                if part is sample and len(rest) > len(sample) and gaps["miss"][sample].all():
                    if trials > _PLAUSIBLE_TRIALS:
                        dropped.add(kind)
                    break

    def sweep_briefly(self) -> None:
        """Try a joystick's likeliest keys on single commands that are unexplained, or unlike their states."""
        self._sweep_all(self._unsettled(), _BRIEF_SWEEP, _BRIEF_SWEEP * len(self.gaps))

    def sweep_on(self, effort: float, share: float) -> None:
        """Go on through all keys where a single command misses narrowly, with a `share` of the budget."""
        left = _budget(effort, share, len(self.gaps))
        for trials in _LATER_SWEEPS:
            unexplained = self._unexplained()
            limits = [_NEAR_MISS if self.causes[each] else _FAR_MISS for each in unexplained.tolist()]
            left = self._sweep_all(unexplained[self.gaps["miss"][unexplained] < limits], trials, left)

    def _sweep_all(self, indexes: Array, trials: int, left: int) -> int:
        """Sweep those of some gaps that have one command and may need no more. Returns the trials `left`."""
        credit = _MOST_FAILED_SWEEPS
        for index in indexes[self.classes()[indexes] == ONE].tolist():
            if left <= 0 or not credit:
                break
            cause = self.causes.get(index)
            if cause in _SEARCHED_ON:
                gap = self.gaps[index : index + 1]
                left -= self._sweep(index, gap, min(trials, left))
                credit = credit - (cause is None) if gap["miss"] != 0 else _MOST_FAILED_SWEEPS
        return left

    def _sweep(self, index: int, gap: Array, trials: int) -> int:
        """Give a `gap` (1,), or a copy of it, the first keys that explain it. Returns the count of trials."""
        target = self.states[gap["start"] + 1]
        sweep = KeySweep(gap, target["origin"], functools.partial(self.play_each, index))
        for commands, reached in sweep.batches(trials):
            if len(exact := commands[same_movement(reached, target, self.game_name)]):
                adopt(gap, exact[0])
                self.search_copies(np.array([index]), gap, self.states, 1)  # which weighs it
                break
        return sweep.trials

    def play_each(self, index: int, commands: Array) -> Array:
        """The state to which each of the `commands` alone leads from the start of a gap."""
        start = int(self.gaps["start"][index])
        states = self.states[start : start + 1].copy()
        for name in ("speed", "gravity"):  # the game sets these before a command
            states[name] = self.states[name][start + 1]
        solids = self.solids.get(index)
        world = self.world.with_solids(solids) if solids else self.world
        search = self.search
        return search.model.run(world, states.repeat(len(commands)), commands[:, None], 1, **search.settings)

    def borrow(self, world: World) -> None:
        """Let another engine's collision explain gaps that miss narrowly, and list them as `borrowed`."""
        unexplained = self._unexplained()
        near = unexplained[self.gaps["miss"][unexplained] < _FAR_MISS]
        self._learn_keys_before(near)
        copies = self.gaps[near]
        copies["miss"] = np.inf
        trials = min(_PLAUSIBLE_TRIALS, _BUDGET // max(len(near), 1) + 1)
        self.search_copies(near, copies, self.states, trials, world)
        is_exact = copies["miss"] == 0
        self.borrowed = near[is_exact]
        self.gaps[self.borrowed] = copies[is_exact]

    def match_clues(self, share: float) -> None:
        """Search on where a gap is exact with other keys than the states show, if those gaps are few."""
        gaps = self.gaps
        is_unlike = (gaps["miss"] == 0) & (gaps["wrong_clues"] != 0)
        trials = min(int(share * _CLUE_BUDGET) // max(int(is_unlike.sum()), 1), _PLAUSIBLE_TRIALS)
        if trials > _FIRST_ROUNDS[-1]:
            self.improve(np.flatnonzero(is_unlike), trials)

    def improve(self, indexes: Array, trials: int) -> None:
        """Give some gaps more trials."""
        self._learn_keys_before(indexes)
        for part in _cut(indexes, _GAPS_PER_COPY):
            copies = self.gaps[part]
            self.search_copies(part, copies, self.states, trials)
            self.gaps[part] = copies

    def _learn_keys_before(self, indexes: Array) -> None:
        """An explained gap's last command is the one before the gap that follows it."""
        gaps = self.gaps
        earlier = indexes[indexes > 0] - 1
        is_adjacent = gaps["start"][earlier] + 1 == gaps["start"][earlier + 1]
        earlier = earlier[is_adjacent & (gaps["miss"][earlier] == 0)]
        gaps["before"][earlier + 1] = gaps["best"]["commands"][earlier, gaps["best"]["count"][earlier] - 1]

    def _needs_free_keys(self, indexes: Array) -> bool:
        """Whether many of these gaps need keys of any value, as those of a player with a joystick do."""
        sample = evenly(indexes, _SAMPLE // 4)
        if len(indexes) < _SAMPLE:
            return False
        freedoms = [self.gaps["freedom"][sample] | each for each in (0, FREE_KEY_VALUES)]
        plain, free = (self.tried(sample, _PLAUSIBLE_TRIALS, freedom=each)["miss"] for each in freedoms)
        return bool(np.mean(free < plain / 4) > 0.5)

    def _unexplained(self) -> Array:
        return np.asarray(self._searchable[self.gaps["miss"][self._searchable] != 0])

    def _unsettled(self) -> Array:
        """The gaps that are unexplained, or explained by other keys than their states show."""
        is_open = (self.gaps["miss"] != 0) | (self.gaps["wrong_clues"] != 0)
        return np.asarray(self._searchable[is_open[self._searchable]])

    def _moving_sample(self, indexes: Array, count: int) -> Array:
        """Any length of command explains a player who stands still."""
        moving = indexes[self.is_moving()[indexes]]
        return evenly(moving if len(moving) else indexes, count)
