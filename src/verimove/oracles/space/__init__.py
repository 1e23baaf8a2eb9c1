"""The event engine's slow twin: all pairs, fixed windows of time, and halving in place of roots."""

from verimove.oracles.space.events import Event, Unsettled
from verimove.oracles.space.oracle import Oracle

__all__ = ["Event", "Oracle", "Unsettled"]
