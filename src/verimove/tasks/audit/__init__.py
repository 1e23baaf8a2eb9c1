"""A mapper's questions: where the overbounces are, where a player gets stuck, and what needs a frame rate.

"How it searches" in docs/mappers.md defines the terms, and says which file does what.
"""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove.tasks.audit.findings import Audit, Finding, Overbounce, RateDifference, Trap
    from verimove.tasks.audit.frame_rates import USUAL_RATES, compare_frame_rates
    from verimove.tasks.audit.map_features import with_static_solids
    from verimove.tasks.audit.overbounces import find_overbounces
    from verimove.tasks.audit.traps import find_traps
else:
    __getattr__, __dir__ = on_first_use(__name__)


__all__ = [
    "Audit",
    "Finding",
    "Overbounce",
    "RateDifference",
    "Trap",
    "compare_frame_rates",
    "find_overbounces",
    "find_traps",
]
