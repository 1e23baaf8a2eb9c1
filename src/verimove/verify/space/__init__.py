"""Setting the event engine against its oracle, and against what physics knows."""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove.verify.space import campaign
    from verimove.verify.space.campaign import Entry, Finding, Report
    from verimove.verify.space.checks import Check
    from verimove.verify.space.comparison import Case, compare
    from verimove.verify.space.hard_spheres import RIGHT_Z, compressibility, fluid
    from verimove.verify.space.mutants import CONTROL, MUTANTS, run
    from verimove.verify.space.relations import relate
    from verimove.verify.space.scales import Scales
    from verimove.verify.space.shrinking import shrink
    from verimove.verify.space.tally import ENDINGS, KINDS, Tally
else:
    __getattr__, __dir__ = on_first_use(__name__)
