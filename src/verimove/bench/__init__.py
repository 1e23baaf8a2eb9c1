"""All that `verimove bench` times."""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove.bench import movement
    from verimove.bench.demos import time_demo
    from verimove.bench.environments import ENVIRONMENT_CASES, time_environment
    from verimove.bench.games import time_game
    from verimove.bench.movement import time_wandering_crowd
    from verimove.bench.space import (
        CONTACT_KINDS,
        CONTACT_SIZES,
        FLUID_SIZES,
        PACKINGS,
        SCENES_OF_A_SIZE,
        time_fluid,
        time_frames,
    )
else:
    __getattr__, __dir__ = on_first_use(__name__)
