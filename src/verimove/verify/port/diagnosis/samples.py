"""Choosing frames from the evidence: the lead of a round, and those on which its mistakes are tried."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.verify.port.batches import PortCheck, RandomStream
from verimove.verify.port.diagnosis.evidence import Evidence
from verimove.verify.port.rows import MOVE_RESULT, frame_msec

LONGEST_MSEC = 100  # of a control or a neighbour, since long frames are slow to play
_NEIGHBOURS = 120  # variations on the lead, which the port is asked in each round
_OF_EACH_KIND = 32  # failures in a sample
_NEAR_CONTROLS = 60
_SHORT = 8192  # instructions: frames that take fewer are all as good
_FAR = 1e4  # a larger error says no more


class Sample(NamedTuple):
    """The rows of the evidence on which mistakes are tried. The most telling come first."""

    lead: int
    failures: Array
    controls: Array


def spaced(rows: Array, count: int) -> Array:
    """At most `count` of the rows, at even steps from the first."""
    return rows[:: max(-(-len(rows) // count), 1)]


class Sampler:
    """Chooses frames. `rounds` counts its samples."""

    def __init__(self, check: PortCheck, evidence: Evidence) -> None:
        self.check = check
        self.evidence = evidence
        self.rounds = 0
        self._is_stuck = check.reference.is_stuck(evidence.answered.cases)
        read = evidence.comparator.request.read
        owners = np.array(MOVE_RESULT.owners)[read]
        self._fields = np.flatnonzero(
            np.append(True, (owners[1:] != owners[:-1]) | ~MOVE_RESULT.floats[read[1:]])
        )

    def _symptoms(self, rows: Array) -> list[bytes]:
        """For each frame, which fields and flags are wrong. The lanes of a vector are not told apart."""
        return list(map(bytes, np.bitwise_or.reduceat(self.evidence.wrong[rows], self._fields, 1)))

    def _sizes(self, rows: Array) -> Array:
        return np.asarray(np.log2(self.evidence.lengths[rows].clip(_SHORT - 1)).astype(int))

    def simplest_first(self, rows: Array) -> Array:
        """Sort failures: the short ones first, and of those, the ones that start in the open."""
        return np.asarray(rows[np.lexsort((self._is_stuck[rows], self._sizes(rows)))])

    def lead(self, rows: Array) -> int:
        """The simplest failure of the commonest symptom."""
        symptoms = self._symptoms(rows)
        commonest = Counter(symptoms).most_common(1)[0][0]
        return int(self.simplest_first(rows[[each == commonest for each in symptoms]])[0])

    def other_lead(self, rows: Array, tried: list[int]) -> int:
        """First a frame that is far off, since one wrong last bit says little; then another symptom."""
        evidence = self.evidence
        if len(tried) == 1:
            rows = self.simplest_first(rows)[: len(rows) // 2 + 1]
            errors = evidence.comparator.errors(evidence.results[rows], evidence.answered.got[rows])
            return int(rows[np.where(evidence.wrong[tried[0]], errors.clip(max=_FAR), 0).sum(1).argmax()])
        known = set(self._symptoms(np.array(tried)))
        new = rows[[each not in known for each in self._symptoms(rows)]]
        return self.lead(new if len(new) else rows)

    def sample(self, lead: int, left: Array) -> Sample:
        """Ask the port some variations on a lead, and choose from those and the failures that are `left`."""
        evidence = self.evidence
        near = self._neighbours(lead)
        wrong = evidence.wrong != 0
        is_right = ~wrong.any(1)
        shares_a_word = wrong[:, wrong[lead]].any(1)
        left = self.simplest_first(left)
        symptom, *symptoms = self._symptoms(np.append(lead, left))
        same = np.array([each == symptom for each in symptoms], bool)
        visits = evidence.visits[:, evidence.visits[lead]]
        rarity = visits[left].astype(np.float32) @ (1 / visits.sum(0)).astype(np.float32)
        kinds = (
            left[same],
            left[np.argsort(-rarity.round(4), kind="stable")],  # those that run the lead's rarest code
            near[shares_a_word[near]],
            left[shares_a_word[left] & ~same],
        )
        failures = np.concatenate([[lead], *(each[:_OF_EACH_KIND] for each in kinds)])
        close = near[is_right[near]][:_NEAR_CONTROLS]
        others = np.flatnonzero(is_right[: len(evidence) - len(near)])
        others = others[np.argsort(self._sizes(others), kind="stable")]
        in_turn = np.argsort(np.concatenate([np.arange(len(close)), np.arange(len(others))]), kind="stable")
        return Sample(
            lead, np.array(list(dict.fromkeys(failures.tolist()))), np.append(close, others)[in_turn]
        )

    def _neighbours(self, lead: int) -> Array:
        generator = self.check.frame_generator(RandomStream.NEIGHBOURS, self.rounds)
        self.rounds += 1
        cases = generator.varied(self.evidence.answered.cases[[lead] * _NEIGHBOURS])
        cases = cases[frame_msec(cases) <= LONGEST_MSEC]
        tally = self.check.compare("move", *self.check.reference.playable(cases), _NEIGHBOURS)
        return self.evidence.add(tally.failures.plus(tally.controls))
