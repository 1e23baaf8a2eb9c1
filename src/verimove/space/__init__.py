"""An event-driven engine in which nothing tunnels."""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove.space.casts import Hit
    from verimove.space.events import Event
    from verimove.space.frame_files import Frames, frames
    from verimove.space.readings import BodyState
    from verimove.space.sampling import FrameWriter, Sampler, play
    from verimove.space.space import Space, work_done
    from verimove.space.stalls import Crushed, Stalled
else:
    __getattr__, __dir__ = on_first_use(__name__)


__all__ = ["BodyState", "Crushed", "Event", "Frames", "Hit", "Space", "Stalled", "frames"]
