"""The event engine's slow twins.

`Oracle` is exact for impacts: all pairs, fixed windows of time, and halving in place of roots.
`Stepper` takes fine steps through lasting contact, and `Survey` measures gaps.
"""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove.oracles.space.events import Event, Unsettled
    from verimove.oracles.space.oracle import Oracle
    from verimove.oracles.space.pairs import Pair, Pairs
    from verimove.oracles.space.stepper import Forces, Stepped, Stepper
    from verimove.oracles.space.survey import Gaps, Survey
else:
    __getattr__, __dir__ = on_first_use(__name__)


__all__ = ["Event", "Forces", "Gaps", "Oracle", "Pairs", "Stepped", "Stepper", "Survey", "Unsettled"]
