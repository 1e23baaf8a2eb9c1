"""All that `verimove bench` times."""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove.bench import movement
    from verimove.bench.environments import CASES, time_environment
    from verimove.bench.games import time_game
    from verimove.bench.space import COUNTS, KINDS, MOST_BODIES, PACKINGS, SCENES, time_fluid, time_frames
else:
    __getattr__, __dir__ = on_first_use(__name__)
