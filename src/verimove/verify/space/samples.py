"""Samples of a run: what the engine reports at one time, beside the gaps that the twins measure then."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.oracles.space import ForceHints, GapMeter, Gaps, PairTable
from verimove.scene import Scene
from verimove.space import Space
from verimove.verify.space.budgets import PILE_ACCURACY, CheckFailed
from verimove.verify.space.simulators import BodyStates, SpaceFactory, advance_to, space_at


class EngineSample(NamedTuple):
    """The engine at one time. Two samples in a row bound an interval."""

    time: float
    state: BodyStates
    gaps: Gaps
    contacts: Array
    contact_pairs: list[int]  # for each of the contacts, its number in the `PairTable`
    asleep: Array
    piled: Array
    pile_steps: int
    accuracy: float  # as the engine states it, since the sample before
    pending_accuracy: float  # that of the arcs and time steps which reach past this sample

    @classmethod
    def of(cls, space: Space, meter: GapMeter) -> "EngineSample":
        """Read the engine, and reset its accuracy for the next interval."""
        state = BodyStates.of(space)
        contacts = space.contacts
        if not np.isfinite(state).all():
            raise CheckFailed("state", f"the engine's state is not finite at {space.time!r}")
        gaps = meter.gaps(state.position)
        pairs = [_pair_of(contact, space, meter.pairs, gaps) for contact in contacts]
        piles = (space.piled, space.pile_steps)
        accuracy = space.accuracy
        space.reset_accuracy()
        return cls(space.time, state, gaps, contacts, pairs, space.asleep, *piles, accuracy, space.accuracy)

    def signs(self, pairs: PairTable) -> Array:
        """A column with 1 for each contact that names its bodies in the order of its pair, and else -1."""
        return np.where(self.contacts["a"] == pairs.records["a"][self.contact_pairs], 1, -1)[:, None]

    def normals(self, pairs: PairTable) -> Array:
        """The twins' normal for each contact, pointing towards the contact's first body."""
        return np.asarray(self.gaps.normal[self.contact_pairs] * self.signs(pairs))

    def tolerance(self, scene: Scene) -> float:
        """The tolerance for the interval that ends here. The steps of a pile loosen no invariant."""
        stated = (each for each in (self.accuracy, self.pending_accuracy) if each != PILE_ACCURACY)
        return next(stated, scene.tolerance)


def _pair_of(contact: np.void, space: Space, pairs: PairTable, gaps: Gaps) -> int:
    """Of several pieces or tethers, this picks the one whose gap and normal fit the contact best."""
    a = space.name(int(contact["a"]))
    b = space.name(int(contact["b"]))
    numbers = pairs.between("taut" if contact["tether"] else "contact", a, b)
    if not numbers or not pairs[numbers[0]].pushes:
        raise CheckFailed("force", f"{a!r} and {b!r} cannot meet, and have a force at {space.time!r}")
    if len(numbers) == 1:
        return numbers[0]
    apart = np.abs(gaps.gap[numbers]) / pairs.records["size"][numbers]
    return numbers[np.argmin(apart + 1 - np.abs(gaps.normal[numbers] @ contact["normal"]))]


class Resampler(NamedTuple):
    """Runs the engine again, to look inside an interval. Reading changes nothing, so the bits repeat."""

    make_space: SpaceFactory
    scene: Scene
    meter: GapMeter

    def sample(self, time: float) -> EngineSample:
        """The engine at that time."""
        return EngineSample.of(space_at(self.make_space, self.scene, time), self.meter)

    def event_times(self, until: float) -> Array:
        """The times of all the events up to `until`."""
        return np.asarray(space_at(self.make_space, self.scene, until).events["time"])

    def forces(self, start: float, end: float, steps: int) -> Iterator[ForceHints]:
        """The engine's contact forces in the middle of each of so many equal steps."""
        space = self.make_space(self.scene)
        for early, late in pairwise(np.linspace(start, end, steps + 1).tolist()):
            advance_to(space, (early + late) / 2)
            now = EngineSample.of(space, self.meter)
            signs = now.signs(self.meter.pairs)
            contacts = now.contacts
            yield ForceHints(late, now.contact_pairs, contacts["force"] * signs, contacts["torque"] * signs)
