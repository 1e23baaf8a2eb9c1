"""Finding the movement in a module that no profile describes.

`search.py` takes these steps in order:

1. `qvm/naming/` finds `Pmove` by the structure of its code, and `static_analysis.py` what that may access.
2. `observed_game.py` plays the module's whole game on `obstacle_course.py`, while `instrumentation.py` logs
   each call of `Pmove` and the memory that it accesses.
3. `pmove_layout.py` infers the offsets in the pmove_t from that log.
4. `conditions.py` collects the globals and other values that the game gave `Pmove`.
5. `experiments.py` identifies the settings, and any cvar that switches the physics.
6. `proof.py` replays every logged call with `Pmove` alone, and compares the bits.
"""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove.movement.discovery.proof import ProfileProof
    from verimove.movement.discovery.search import ProfileSearch, find_profile
else:
    __getattr__, __dir__ = on_first_use(__name__)
