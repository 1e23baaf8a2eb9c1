"""All that `verimove bench` times."""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove.bench import game_frame, movement, space
    from verimove.bench.demos import time_demo
    from verimove.bench.environments import (
        ENVIRONMENT_CASES,
        GAME_CASES,
        time_environment,
        time_game_environment,
    )
    from verimove.bench.games import time_game
    from verimove.bench.movement import time_wandering_crowd
else:
    __getattr__, __dir__ = on_first_use(__name__)
