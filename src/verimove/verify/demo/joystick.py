"""Enumerating the keys of a gap of one command, which may have any values, as a joystick's do.

The view and the length of such a command are known. That leaves three bytes, whose signs the state shows.
Near the speed at which a push stops adding any, one step of a key leads from the whole push to none, so a
descent has no slope to follow. The push's direction still shows in the origin. So all keys are tried, in the
order of how nearly they push that way.
"""

import functools
from collections.abc import Callable, Iterator

import numpy as np

from verimove.arguments import Array
from verimove.movement import KEY
from verimove.movement.quake3 import JUMP_KEY

_FIRST_BATCH = 256  # in trials; it doubles after each turn
_LARGEST_BATCH = 8192


class KeySweep:
    """The commands that may fill one `gap` (1,), which ends at the origin `target`.

    `play` takes commands (N,), and returns the state after each of them alone. `trials` counts those.
    """

    def __init__(self, gap: Array, target: Array, play: Callable[[Array], Array]) -> None:
        self.trials = 0
        self._shown = gap["after"]
        self._are_keys_known = bool(gap["keys_known"][0])
        self._target = target
        self._play = play

    def batches(self, most: int) -> Iterator[tuple[Array, Array]]:
        """About so many commands, the likeliest first, in batches with the states that they lead to."""
        forward, right = (int(np.sign(self._shown[name][0])) for name in ("forwardmove", "rightmove"))
        rim, inside, nearest_on_rim = _stick_places(forward, right)
        ups = self._upmoves()
        commands, reached = self._played(rim, ups[:1])
        yield commands, reached
        _, coasted = self._played(np.zeros((1, 2), int), ups[:1])
        errors = _angles(reached["origin"] - coasted["origin"], self._target - coasted["origin"])
        rim = rim[errors.argsort(kind="stable")]
        inside = inside[errors[nearest_on_rim].argsort(kind="stable")]
        plain = np.unique([self._shown["upmove"][0], ups[0]])
        # A stick is mostly on its rim, or else the third key is plain. These sets take turns.
        sets = [(rim, ups[1:]), (inside, plain), (inside, np.setdiff1d(ups, plain))]
        size = _FIRST_BATCH
        while sets := [(places, upmoves) for places, upmoves in sets if len(places) and len(upmoves)]:
            for number, (places, upmoves) in enumerate(sets):
                if self.trials >= most:
                    return
                count = max(min(size, most - self.trials) // len(upmoves), 1)
                yield self._played(places[:count], upmoves)
                sets[number] = places[count:], upmoves
            size = min(2 * size, _LARGEST_BATCH)

    def _upmoves(self) -> Array:
        """The values of the third key. The first weakens the others least, so it pushes wherever any does."""
        sign = int(np.sign(self._shown["upmove"][0]))
        if sign > 0 and not self._are_keys_known:
            return np.arange(JUMP_KEY, KEY + 1)
        if sign > 0:
            return np.roll(np.arange(1, KEY + 1), 1 - JUMP_KEY)
        if sign < 0:
            return -np.arange(1, KEY + 1)
        return np.arange(1 if self._are_keys_known else KEY + 1)  # no state shows a jump that waits

    def _played(self, places: Array, upmoves: Array) -> tuple[Array, Array]:
        commands = self._shown.repeat(len(places) * len(upmoves))
        commands["forwardmove"], commands["rightmove"] = places.repeat(len(upmoves), 0).T
        commands["upmove"] = np.tile(upmoves, len(places))
        self.trials += len(commands)
        return commands, self._play(commands)


@functools.cache
def _stick_places(forward: int, right: int) -> tuple[Array, Array, Array]:
    """The pairs of keys with these signs: on the *rim*, where one is fully down, and inside it.

    The third array has, for each pair inside, the index of the pair on the rim with the nearest direction.
    """
    values = [np.unique(sign * np.arange(1, KEY + 1)) for sign in (forward, right)]
    places = np.stack(np.meshgrid(*values), -1).reshape(-1, 2)
    directions = np.arctan2(*abs(places).T)
    order = directions.argsort(kind="stable")
    places, directions = places[order], directions[order]
    is_on_rim = abs(places).max(1) == abs(places).max()
    bounds = (directions[is_on_rim][1:] + directions[is_on_rim][:-1]) / 2
    return places[is_on_rim], places[~is_on_rim], bounds.searchsorted(directions[~is_on_rim])


def _angles(pushes: Array, wanted: Array) -> Array:
    """The angle from each push to that `wanted`. It is infinite for a push that moves nothing."""
    pushes, wanted = pushes.astype(float), wanted.astype(float)
    angles = np.arctan2(np.linalg.norm(np.cross(pushes, wanted), axis=1), (pushes * wanted).sum(1))
    return np.where(pushes.any(1), angles, np.inf)
