"""The event engine's slow twins.

`Oracle` is exact for impacts: all pairs, fixed windows of time, and halving in place of roots.
`Stepper` takes fine steps through lasting contact, and `Survey` measures gaps.
"""

from verimove.oracles.space.events import Event, Unsettled
from verimove.oracles.space.oracle import Oracle
from verimove.oracles.space.pairs import Pairs
from verimove.oracles.space.stepper import Forces, Stepped, Stepper
from verimove.oracles.space.survey import Gaps, Survey

__all__ = ["Event", "Forces", "Gaps", "Oracle", "Pairs", "Stepped", "Stepper", "Survey", "Unsettled"]
