"""An event-driven engine in which nothing tunnels."""

from verimove.space.casts import Hit
from verimove.space.events import Event
from verimove.space.frames import Frames, frames
from verimove.space.readings import BodyState
from verimove.space.space import Space
from verimove.space.stalls import Crushed, Stalled

__all__ = ["BodyState", "Crushed", "Event", "Frames", "Hit", "Space", "Stalled", "frames"]
