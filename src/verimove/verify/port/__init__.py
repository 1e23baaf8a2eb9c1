"""Checking someone's port of the movement or the collision. docs/ports.md describes it."""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove.verify.port.asking.opening import MOST_TIMEOUT, TIMEOUT, functions, program
    from verimove.verify.port.checking import check_port, reach
    from verimove.verify.port.coverage import Coverage
    from verimove.verify.port.findings import Finding
    from verimove.verify.port.judging import FLOATS, tolerances
    from verimove.verify.port.report import NOTHING_COMPARED, PortReport
    from verimove.verify.port.rerunning import rerun
else:
    __getattr__, __dir__ = on_first_use(__name__)


__all__ = ["Finding", "PortReport", "check_port", "functions", "program", "reach", "rerun"]
