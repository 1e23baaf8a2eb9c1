"""Differential testing of Urban Terror's movement bytecode against its oracles. See docs/verify-urt.md.

`stages.py` runs two stages: the `probes/` of single functions, through `probe_harness.py`; and
`whole_frames.py`, which plays the `scenarios.py`. Both record the module's calls and replay them through the
oracles, in `record_replay.py`.
"""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove.verify.urt.report import UrtReport
    from verimove.verify.urt.stages import SHA256, verify
else:
    __getattr__, __dir__ = on_first_use(__name__)


__all__ = ["SHA256", "UrtReport", "verify"]
