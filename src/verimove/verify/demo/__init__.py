"""Checking a demo: recovering the commands between its snapshots, and replaying them.

`check.py` is the way in. `parts.py` cuts the demo where its map or physics changes, and `level.py` checks
each part with what `options.py` makes. `recovery.py` decides which of the gaps of `gaps.py` to search, and
the kernels of `search.py`, `proposals.py` and `crossover.py` search them. `hosting.py` and the files named
`game_*` replay the result in a whole game. `surroundings.py` finds excuses, `movement_faults.py` and
`server_faults.py` weigh the evidence, and `verdict.py` sums up. `docs/check-demo.md` explains how it works.
"""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove.verify.demo.check import check_demo
    from verimove.verify.demo.report import DemoReport, Stretch
else:
    __getattr__, __dir__ = on_first_use(__name__)
