"""Deciding whether unexplained gaps show that the movement breaks the rules.

An unexplained gap alone shows nothing, since the search may have failed. Each test here needs positive
evidence, and looks only at gaps that have no excuse.
"""

import collections

import numpy as np

from verimove.arguments import Array
from verimove.maps import COLLISIONS
from verimove.verify.demo.candidates import FREE_GRAVITY, FREE_KEY_VALUES, FREE_SPEED
from verimove.verify.demo.gaps import durations
from verimove.verify.demo.recovery import Recovery, evenly

ROUNDING_MISS = 0.004  # other arithmetic misses by less, unless it rounds a velocity the other way
LEAST_GAPS = 6  # that must speak for a fault which is spread over many
_SAMPLE = 48
_SAMPLE_TRIALS = 2_000
_MOST_PAIRED_GAPS = 3_000
_PAIRED_TRIALS = 600
_LOSS = 3  # a gap that only the declared rule explains outweighs so many that only the other does
# The share of gaps that miss by more than rounding, from which they are no failures of the search.
_SHARE_OF_SINGLE = 0.1
_SHARE_OF_SEVERAL = 0.3
# One gap is a jump if it misses by so much. Honest ones miss by less than a third of it.
_JUMP_OF_SINGLE = 0.05
_JUMP_OF_SEVERAL = 0.5
_MOST_JUMPS = 8  # that are looked into
_JUMP_TRIALS = 20_000
_NUDGE = 0.002
_WELL_EXPLAINED = 0.9  # the share of gaps from which the model is surely the server's
_STRAY_PER_COMMAND = 0.35  # by its keys, from the line that a player's velocities give


def _suspects(recovery: Recovery, is_explained: Array) -> Array:
    indexes = np.array([index for index, cause in recovery.causes.items() if cause is None], int)
    return np.asarray(indexes[~is_explained[indexes]])


def bent_rule(recovery: Recovery) -> tuple[str, Array] | None:
    """A speed or gravity other than the states' own that explains the movement, and the gaps that show it.

    A search that may change the rule proposes a value. Then the same search, with the same luck, runs under
    each of the two values. The other value must win by a clear margin over some stretch of the demo.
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
        for change, count in collections.Counter(changes[changes != 0].tolist()).most_common(2):
            if count > 1 and len(shown := _wins(recovery, suspects, name, change)):
                said = int(recovery.states[name][gaps["start"][shown[0]] + 1])
                return f"a {name} of {said + change} explains {len(shown):,} gaps that {said} does not", shown
    return None


def _wins(recovery: Recovery, suspects: Array, name: str, change: int) -> Array:
    """The gaps that only a changed rule explains, in the stretch where it does best; none if too few."""
    excused = [index for index, cause in recovery.causes.items() if cause]
    between = np.setdiff1d(np.arange(suspects[0], suspects[-1] + 1), excused)
    if len(between) > _MOST_PAIRED_GAPS:  # then take the stretch where the suspects lie thickest
        counts = suspects.searchsorted(suspects + _MOST_PAIRED_GAPS) - np.arange(len(suspects))
        between = between[between >= suspects[counts.argmax()]][:_MOST_PAIRED_GAPS]
    states = recovery.states.copy()
    states[name] += change
    bent = Recovery(recovery.gaps, states, recovery.world, recovery.search, recovery.surroundings)
    ours, theirs = (each.tried(between, _PAIRED_TRIALS)["miss"] == 0 for each in (recovery, bent))
    is_win = theirs & ~ours & (recovery.gaps["miss"][between] != 0)
    totals = np.cumsum(np.append(0, is_win - _LOSS * (ours & ~theirs).astype(int)))
    margins = totals - np.minimum.accumulate(totals)
    end = int(margins.argmax())
    begin = int(totals[: end + 1].argmin())
    return between[begin:end][is_win[begin:end]] if margins[end] >= LEAST_GAPS else between[:0]


def widespread_misses(recovery: Recovery, is_explained: Array) -> tuple[str, Array] | None:
    """So many gaps that miss by more than rounding that the search cannot be to blame, and those gaps."""
    gaps = recovery.gaps
    suspects = _suspects(recovery, is_explained)
    far = suspects[~(gaps["miss"][suspects] < ROUNDING_MISS)]
    is_moving = recovery.states["velocity"][gaps["start"]].any(1)
    shares = np.where(_is_single(recovery), _SHARE_OF_SINGLE, _SHARE_OF_SEVERAL)
    if len(far) < max(2 * LEAST_GAPS, shares[is_moving].sum()):
        return None
    text = f"no input gives the movement of {len(far):,} gaps"
    paces = _paces(recovery, far)
    if len(paces) and np.mean(paces > 1.001) > 0.8:
        text += f": the player covers {np.median(paces) - 1:.1%} more ground than the clock allows"
    return text, far


def _is_single(recovery: Recovery) -> Array:
    """For each gap, whether it holds one command, so that only the keys are unknown."""
    return np.asarray(2 * durations(recovery.gaps, recovery.states) < 3 * recovery.gaps["frame_msec"])


def _travels(recovery: Recovery, indexes: Array) -> tuple[Array, Array, Array]:
    """Over the ground: how far the player went in each gap, and would at its first and last velocity."""
    gaps = recovery.gaps[indexes]
    old = recovery.states[gaps["start"]]
    new = recovery.states[gaps["start"] + 1]
    seconds = durations(gaps, recovery.states)[:, None] / 1000
    went = new["origin"][:, :2].astype(float) - old["origin"][:, :2]
    return went, old["velocity"][:, :2] * seconds, new["velocity"][:, :2] * seconds


def _paces(recovery: Recovery, indexes: Array) -> Array:
    went, first, last = (np.linalg.norm(each, axis=1) for each in _travels(recovery, indexes))
    return np.asarray((went / np.maximum(first, last))[np.minimum(first, last) > 1])


def jumps(recovery: Recovery, is_explained: Array, is_certain: bool) -> Array:
    """The gaps in which the player jumps to where no input leads, as at a splice of two runs.

    Unless it `is_certain` that the replay has all that the server had, no obstacle or push must explain it.
    """
    gaps = recovery.gaps
    suspects = _suspects(recovery, is_explained)
    excused = np.sum(~is_explained) - len(suspects)
    if np.sum(is_explained) < _WELL_EXPLAINED * (len(gaps) - excused):
        return suspects[:0]
    limits = np.where(_is_single(recovery), _JUMP_OF_SINGLE, _JUMP_OF_SEVERAL)
    far = suspects[~(gaps["miss"][suspects] < limits[suspects])]
    if not is_certain:
        far = far[_leaves_its_line(recovery, far)]
    far = np.sort(far[np.argsort(-gaps["miss"][far])[:_MOST_JUMPS]])
    return np.array([index for index in far if not _least_miss(recovery, index) < limits[index]], int)


def _leaves_its_line(recovery: Recovery, indexes: Array) -> Array:
    """Whether each gap ends away from all that a change from its first velocity to its last can reach."""
    went, first, last = _travels(recovery, indexes)
    change = last - first
    share = (((went - first) * change).sum(1) / np.maximum((change**2).sum(1), 1e-12)).clip(0, 1)
    stray = np.linalg.norm(went - first - share[:, None] * change, axis=1)
    commands = recovery.gaps["best"]["count"][indexes]
    old, new = (recovery.states[recovery.gaps["start"][indexes] + each] for each in (0, 1))
    is_slowed = np.linalg.norm(went, axis=1) < np.linalg.norm(first, axis=1)
    hits_wall = is_slowed & (np.linalg.norm(last, axis=1) < 0.9 * np.linalg.norm(first, axis=1))
    drop = old["origin"][:, 2] - new["origin"][:, 2]
    fall = np.maximum(abs(old["velocity"][:, 2]), abs(new["velocity"][:, 2])) * commands / 100
    return np.asarray((~(stray < _STRAY_PER_COMMAND * commands) & ~hits_wall) | (abs(drop) > fall + 20))


def _least_miss(recovery: Recovery, index: int) -> float:
    """After a long search with any keys, in each engine's collision, and from slightly different starts.

    A server with other arithmetic may take another branch, as for an overbounce, and then be far off.
    """
    gap = recovery.gaps[index : index + 1]
    start = int(gap["start"][0])
    nudges = _NUDGE * np.vstack([np.zeros(3), np.eye(3), -np.eye(3)])
    states = np.tile(recovery.states[start : start + 2], len(nudges))
    states["origin"][::2] += nudges
    copies = gap.repeat(len(nudges))
    copies["start"] = np.arange(0, len(states), 2)
    copies["freedom"] |= FREE_KEY_VALUES
    copies["trials"] += np.arange(len(nudges))  # for different luck
    for collision in COLLISIONS:
        recovery.search.improve(recovery.world.with_collision(collision), copies, states, _JUMP_TRIALS)
    return float(copies["miss"].min())
