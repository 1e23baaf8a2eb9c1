"""Differential testing of someone's port of the movement or the collision. docs/ports.md is the manual.

The port and the *reference* (our own movement and traces, or a game module's) get the same *cases*: frames,
traces and points. Each case, and each result, is a row of 32-bit words (rows.py). `check_port`, in check.py,
goes through these stages:

    1. connect    adapters/            start the port, and read which requests and fields it declares
    2. guide      guided_search.py     find frames that take every branch of the reference: the corpus
    3. generate   case_generation.py   make batches of cases from the seed and the corpus
    4. compare    batches.py           ask the port and the reference (reference.py), and tally the answers
    5. diagnose   diagnosis/           group the mismatches by cause, by mutating the reference
    6. shrink     shrinking.py         make one case of each cause as simple as it can be
    7. report     findings.py          describe each cause, with steps.py; report.py adds counts and coverage
    8. save       saved_cases.py       write each finding's case, which `rerun` asks again later

Stages 2, 5 and 7 look inside the reference. For that it runs as instrumented bytecode: see bytecode/.
"""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove.verify.port.adapters.base import MOST_TIMEOUT, TIMEOUT
    from verimove.verify.port.adapters.line_protocol import program
    from verimove.verify.port.adapters.python_functions import functions
    from verimove.verify.port.check import check_port, reach
    from verimove.verify.port.comparison import FLOATS, tolerances
    from verimove.verify.port.findings import Finding
    from verimove.verify.port.report import NOTHING_COMPARED, Coverage, PortReport
    from verimove.verify.port.saved_cases import rerun
else:
    __getattr__, __dir__ = on_first_use(__name__)


__all__ = ["Finding", "PortReport", "check_port", "functions", "program", "reach", "rerun"]
