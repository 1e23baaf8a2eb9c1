"""What the engine says at one time, beside the oracle's own measurements of it."""

from typing import NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.oracles.space import Gaps, Pairs, Survey
from verimove.scene import Scene
from verimove.space import Space
from verimove.verify.space.sides import Differs, State

IN_STEPS = 0.4  # the accuracy of a pile


class Moment(NamedTuple):
    time: float
    state: State
    gaps: Gaps
    contacts: Array
    bearing: list[int]  # for each of the contacts, the number of its pair
    asleep: Array
    piled: Array
    pile_steps: int
    accuracy: float  # as the engine states it, since the moment before
    under_way: float  # and that of the pieces and steps which reach past this moment

    @classmethod
    def of(cls, space: Space, survey: Survey) -> "Moment":
        state = State.of(space)
        contacts = space.contacts
        if not np.isfinite(state).all():
            raise Differs("state", f"the engine's state is not finite at {space.time!r}")
        gaps = survey.gaps(state.position)
        bearing = [_pair_of(contact, space, survey, gaps) for contact in contacts]
        piles = (space.piled, space.pile_steps)
        accuracy = space.accuracy
        space.reset_accuracy()
        return cls(space.time, state, gaps, contacts, bearing, space.asleep, *piles, accuracy, space.accuracy)

    def sides(self, pairs: Pairs) -> Array:
        """A column with 1 for each contact that names its bodies in the order of its pair, and else -1."""
        return np.where(self.contacts["a"] == pairs.watches["a"][self.bearing], 1, -1)[:, None]

    def tolerance(self, scene: Scene) -> float:
        """What the leg that ends here is held to. The steps of a pile loosen no invariant."""
        stated = (each for each in (self.accuracy, self.under_way) if each != IN_STEPS)
        return next(stated, scene.tolerance)


def _pair_of(contact: np.void, space: Space, survey: Survey, gaps: Gaps) -> int:
    """Of several pieces or tethers, the one that is most like it."""
    a = space.name(int(contact["a"]))
    b = space.name(int(contact["b"]))
    numbers = survey.pairs.between("taut" if contact["tether"] else "contact", a, b)
    if not numbers or not survey.pairs[numbers[0]].pushes:
        raise Differs("force", f"{a!r} and {b!r} cannot meet, and have a force at {space.time!r}")
    if len(numbers) == 1:
        return numbers[0]
    apart = np.abs(gaps.gap[numbers]) / survey.pairs.watches["size"][numbers]
    return numbers[np.argmin(apart + 1 - np.abs(gaps.normal[numbers] @ contact["normal"]))]
