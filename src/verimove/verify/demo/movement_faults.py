"""Deciding whether unexplained gaps show that the movement breaks the rules.

An unexplained gap alone shows nothing, since the search may have failed. Each test here needs positive
evidence, and looks only at gaps that have no excuse.
"""

import collections
import itertools

import numpy as np
from numpy.linalg import norm

from verimove.arguments import Array
from verimove.layouts import ENTITY_NONE
from verimove.maps import COLLISIONS
from verimove.verify.demo.candidates import FREE_AIM, FREE_GRAVITY, FREE_KEY_VALUES, FREE_LENGTHS, FREE_SPEED
from verimove.verify.demo.gaps import durations, forget
from verimove.verify.demo.recovery import MANY, ONE, Recovery, evenly
from verimove.verify.demo.surroundings import STEP, Cause

ROUNDING_MISS = 0.004  # other arithmetic misses by less, unless it rounds a velocity the other way
LEAST_GAPS = 6  # that must speak for a fault which is spread over many
_SAMPLE = 48
_SAMPLE_TRIALS = 2_000
_MOST_PAIRED_GAPS = 3_000
_PAIRED_TRIALS = 600
_LOSS = 3  # a gap that only the declared rule explains outweighs so many that only the other does
_CLOCK_ERRORS = 1, 2, 3, 4, 8, 16, -1, -2, -8  # in ms, that are tried on a gap
# The share of gaps that miss by more than rounding, from which they are no failures of the search.
_SHARE_OF_SINGLE = 0.1
_SHARE_OF_FEW = 0.6
_LEAST_MISSED = 2 * LEAST_GAPS
_MOST_MENDED = 0.3  # the share of a sample of them that a long search with any keys may mend
_MENDING_TRIALS = 80_000
# One gap is a jump if it misses by so much, and the replay has all that the server had.
_JUMP_PER_COMMAND = 0.05, 0.04, 0.4  # in a gap of ONE command, a FEW and MANY
_MOST_JUMPS = 4  # that are looked into
_JUMP_TRIALS = 20_000
_NUDGES = 0.002 * np.vstack([np.zeros(3), np.eye(3), -np.eye(3)])
# The model is surely the server's if it explains so many gaps, and this share of those with no excuse.
LEAST_EXPLAINED = 25
_WELL_EXPLAINED = 0.9
# How far a player can stray, in a gap of t seconds, from the line that the velocities at its ends give.
_LEAST_STRAY = 0.35
_HARDEST_ACCELERATION = 8000  # by keys and friction together
_STRAY_BY_KEYS = _HARDEST_ACCELERATION / 4  # times t * t
_STRAY_BY_PUSH = 2000  # times t: a pad or an explosion, and then a wall
_MOVES_THE_PLAYER = Cause.LONG, Cause.RESPAWN, Cause.TELEPORT, Cause.MOVER


def _suspects(recovery: Recovery, is_explained: Array) -> Array:
    indexes = np.array(sorted(index for index, cause in recovery.causes.items() if cause is None), int)
    return np.asarray(indexes[~is_explained[indexes]])


def bent_rule(recovery: Recovery) -> tuple[str, Array] | None:
    """A speed or gravity other than the states' own that explains the movement, and the gaps that show it.

    A search that may change the rule proposes a value. Then the same search, with the same luck, runs under
    each of the two values. The other value must win by a clear margin over some span of the demo.
    """
    gaps = recovery.gaps
    suspects = _suspects(recovery, gaps["miss"] == 0)
    if len(suspects) < LEAST_GAPS:
        return None
    sample = evenly(suspects, _SAMPLE)
    for name, freedom in (("speed", FREE_SPEED), ("gravity", FREE_GRAVITY)):
        free = recovery.tried(sample, _SAMPLE_TRIALS, freedom=gaps["freedom"][sample] | freedom)
        declared = recovery.states[name][free["start"] + 1]
        changes = (free["best"][name] - declared)[free["miss"] == 0]
        is_bent = changes > 0 if name == "speed" else changes != 0  # a joystick gives any lower speed
        for change, count in collections.Counter(changes[is_bent].tolist()).most_common(2):
            if count > 1 and len(shown := _wins(recovery, suspects, name, change)):
                said = int(recovery.states[name][gaps["start"][shown[0]] + 1])
                return f"a {name} of {said + change} explains {len(shown):,} gaps that {said} does not", shown
    return None


def _wins(recovery: Recovery, suspects: Array, name: str, change: int) -> Array:
    """The gaps that only a changed rule explains, in the span where it does best; none if too few."""
    excused = [index for index, cause in recovery.causes.items() if cause]
    between = np.setdiff1d(np.arange(suspects[0], suspects[-1] + 1), excused)
    if len(between) > _MOST_PAIRED_GAPS:  # then take the span where the suspects lie thickest
        counts = suspects.searchsorted(suspects + _MOST_PAIRED_GAPS) - np.arange(len(suspects))
        between = between[between >= suspects[counts.argmax()]][:_MOST_PAIRED_GAPS]
    ours = recovery.tried(between, _PAIRED_TRIALS)["miss"] == 0
    copies, states = _with_own_states(recovery, between)
    copies["trials"] = 0
    states[name] += change
    recovery.search_copies(between, copies, states, _PAIRED_TRIALS)
    theirs = copies["miss"] == 0
    is_win = theirs & ~ours & (recovery.gaps["miss"][between] != 0)
    totals = np.cumsum(np.append(0, is_win - _LOSS * (ours & ~theirs).astype(int)))
    margins = totals - np.minimum.accumulate(totals)
    end = int(margins.argmax())
    begin = int(totals[: end + 1].argmin())
    return between[begin:end][is_win[begin:end]] if margins[end] >= LEAST_GAPS else between[:0]


def _with_free_keys(recovery: Recovery, indexes: Array, trials: int) -> Array:
    """The misses of a fresh search in which keys may have any value."""
    freedom = recovery.gaps["freedom"][indexes] | FREE_KEY_VALUES
    return np.asarray(recovery.tried(indexes, trials, freedom=freedom)["miss"])


def wrong_clock(recovery: Recovery) -> tuple[str, Array] | None:
    """Gaps that are explained only if they lasted longer or shorter than the player's clock says.

    Only gaps in the air count. There the fall tells the time, whatever the keys were.
    """
    gaps = recovery.gaps
    suspects = _suspects(recovery, gaps["miss"] == 0)
    grounds = recovery.states["groundEntityNum"][gaps["start"][suspects, None] + [0, 1]]
    sample = evenly(suspects[(grounds == ENTITY_NONE).all(1)], _SAMPLE)
    if len(sample) < LEAST_GAPS:
        return None
    errors = np.zeros(len(sample), int)
    for error in _CLOCK_ERRORS:
        is_open = (errors == 0) & (durations(gaps["start"][sample], recovery.states) + error > 0)
        copies, states = _with_own_states(recovery, sample[is_open])
        states["commandTime"][1::2] += error
        copies["freedom"] |= FREE_LENGTHS
        recovery.search_copies(sample[is_open], copies, states, _PAIRED_TRIALS)
        errors[np.flatnonzero(is_open)[copies["miss"] == 0]] = error
    shown = errors != 0
    if abs(np.sign(errors).sum()) < LEAST_GAPS:
        return None
    error = int(np.median(errors[shown]))
    pace = "longer" if error > 0 else "shorter"
    return f"{shown.sum():,} gaps lasted about {abs(error)} ms {pace} than the clock says", sample[shown]


def _with_own_states(recovery: Recovery, indexes: Array) -> tuple[Array, Array]:
    """Copies of some gaps that are still to be searched, and a copy of the two states of each."""
    gaps = recovery.gaps[indexes]
    states = recovery.states[(gaps["start"][:, None] + [0, 1]).ravel()]
    gaps["start"] = np.arange(0, len(states), 2)
    forget(gaps)
    return gaps, states


def widespread_misses(recovery: Recovery, is_explained: Array) -> tuple[str, Array] | None:
    """So many gaps that miss by more than rounding that the search cannot be to blame, and those gaps."""
    gaps = recovery.gaps
    suspects = _suspects(recovery, is_explained)
    far = suspects[~(gaps["miss"][suspects] < ROUNDING_MISS)]
    is_moving = recovery.is_moving()
    shares = np.choose(recovery.classes(), [_SHARE_OF_SINGLE, _SHARE_OF_FEW, 1])
    impossible = far[_leaves_its_line(recovery, far)]
    if len(far) >= max(_LEAST_MISSED, shares[is_moving].sum()):
        misses = _with_free_keys(recovery, evenly(far, _LEAST_MISSED), _MENDING_TRIALS)
        if np.mean(misses < ROUNDING_MISS) < _MOST_MENDED:
            impossible = far
    if len(impossible) < max(_LEAST_MISSED, _SHARE_OF_SINGLE * is_moving.sum()):
        return None
    return f"no input gives the movement of {len(impossible):,} gaps", impossible


def jumps(recovery: Recovery, is_explained: Array, is_certain: bool) -> Array:
    """The gaps in which the player jumps to where no input leads, as at a splice of two runs.

    Unless it `is_certain` that the replay has all that the server had, no obstacle must explain it. A gap
    with an excuse counts only if no push could.
    """
    gaps = recovery.gaps
    suspects = _suspects(recovery, is_explained)
    explained = np.sum(is_explained)
    if explained < max(LEAST_EXPLAINED, _WELL_EXPLAINED * (explained + len(suspects) - _MOST_JUMPS)):
        return suspects[:0]
    limits = np.choose(recovery.classes(), _JUMP_PER_COMMAND) * recovery.command_counts()
    far = suspects[~(gaps["miss"][suspects] < limits[suspects])]
    is_plain = is_certain & (recovery.classes()[far] != MANY)
    far = far[is_plain | _leaves_its_line(recovery, far)]
    far = far[np.argsort(-gaps["miss"][far])[:_MOST_JUMPS]]
    confirmed = [index for index in far if not _comes_within(recovery, index, limits[index])]
    excused = [index for index, cause in recovery.causes.items() if cause and cause not in _MOVES_THE_PLAYER]
    pushed = np.array([index for index in excused if not is_explained[index]], int)
    return np.sort([*confirmed, *pushed[_outruns_any_push(recovery, pushed)]]).astype(int)[:_MOST_JUMPS]


def small_pushes(recovery: Recovery, is_explained: Array) -> Array:
    """Many gaps of one command that miss by a little, where the replay has all that the server had."""
    suspects = _suspects(recovery, is_explained)
    far: Array = suspects[
        (recovery.classes()[suspects] == ONE) & ~(recovery.gaps["miss"][suspects] < ROUNDING_MISS)
    ]
    if len(far) < _LEAST_MISSED or np.sum(is_explained) < _WELL_EXPLAINED * (np.sum(is_explained) + len(far)):
        return far[:0]
    sample = evenly(far, 4 * _LEAST_MISSED)
    unmended = (index for index in sample if not _comes_within(recovery, index, ROUNDING_MISS))
    return far if len(list(itertools.islice(unmended, _LEAST_MISSED))) == _LEAST_MISSED else far[:0]


def missed_share(recovery: Recovery, is_explained: Array) -> float:
    """The share of the short gaps of a moving player that miss by more than rounding, with no excuse."""
    suspects = _suspects(recovery, is_explained)
    is_counted = recovery.is_moving() & (recovery.classes() != MANY)
    is_far = is_counted[suspects] & ~(recovery.gaps["miss"][suspects] < ROUNDING_MISS)
    return float(is_far.sum() / max(is_counted.sum(), 1))


def _travels(recovery: Recovery, indexes: Array) -> tuple[Array, Array, Array, Array]:
    """Each gap's seconds, and how far the player went in it, and would at its first and its last velocity."""
    starts = recovery.gaps["start"][indexes]
    old = recovery.states[starts]
    new = recovery.states[starts + 1]
    seconds = durations(starts, recovery.states) / 1000
    went = new["origin"].astype(float) - old["origin"]
    return seconds, went, old["velocity"] * seconds[:, None], new["velocity"] * seconds[:, None]


def _outruns_any_push(recovery: Recovery, indexes: Array) -> Array:
    seconds, went, first, last = _travels(recovery, indexes)
    reach = np.maximum(norm(first, axis=1), norm(last, axis=1)) + _STRAY_BY_PUSH * seconds
    stairs = STEP * recovery.command_counts()[indexes]
    return np.asarray((norm(went[:, :2], axis=1) > reach) | (abs(went[:, 2]) > reach + stairs))


def _leaves_its_line(recovery: Recovery, indexes: Array) -> Array:
    """Whether each gap ends away from all that a change from its first velocity to its last can reach.

    A wall can cut a move short, and a slope or an overbounce can turn a fall into a move over the ground.
    """
    seconds, *travels = _travels(recovery, indexes)
    went, first, last = (each[:, :2] for each in travels)
    fell, first_fall, last_fall = (-each[:, 2] for each in travels)
    most = np.maximum(_LEAST_STRAY, _STRAY_BY_KEYS * seconds**2)
    drops = (np.minimum(first_fall, last_fall) > 0) & (fell > np.maximum(first_fall, last_fall) + most)
    is_astray = ~(_distances_to_segments(went, first, last) < most)
    is_turned = norm(last - first, axis=1) > _HARDEST_ACCELERATION * seconds**2
    meets_obstacle = is_turned & (norm(went, axis=1) < norm(travels[1], axis=1) + _LEAST_STRAY)
    return np.asarray((is_astray & ~meets_obstacle) | drops | _outruns_any_push(recovery, indexes))


def _distances_to_segments(points: Array, begins: Array, ends: Array) -> Array:
    along = ends - begins
    shares = np.nan_to_num(((points - begins) * along).sum(1) / (along**2).sum(1)).clip(0, 1)
    return np.asarray(norm(points - begins - shares[:, None] * along, axis=1))


def _comes_within(recovery: Recovery, index: int, miss: float) -> bool:
    """After a long search with any keys, in each engine's collision, and from slightly different starts.

    A server with other arithmetic may take another branch, as for an overbounce, and then be far off.
    """
    indexes = np.array([index])
    for number, nudge in enumerate(_NUDGES):
        copies, states = _with_own_states(recovery, indexes)
        states["origin"][0] += nudge
        copies["freedom"] |= FREE_KEY_VALUES | (FREE_AIM if number % 2 else 0)
        copies["trials"] += number  # for different luck
        for world in map(recovery.world.with_collision, COLLISIONS):
            recovery.search_copies(indexes, copies, states, _JUMP_TRIALS, world)
            if copies["miss"] < miss:
                return True
    return False
