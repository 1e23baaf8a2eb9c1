"""An event-driven engine in which nothing tunnels."""

from verimove.space.casts import Hit
from verimove.space.events import Event
from verimove.space.frames import Frames, frames
from verimove.space.readings import BodyState
from verimove.space.runner import Crushed, Stalled
from verimove.space.space import Space

__all__ = ["BodyState", "Crushed", "Event", "Frames", "Hit", "Space", "Stalled", "frames"]
