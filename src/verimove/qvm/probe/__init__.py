"""Probes: running one function of a module on chosen memory, and reporting what it did.

`Probe` is the interface. For each run it makes a `ProbeRunner`, which drives the instrumented interpreter in
`observer` and answers the calls at which that pauses. docs/probes.md is the manual.
"""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove.qvm.probe.memory import Memory, to_float, to_word
    from verimove.qvm.probe.probe import Argument, Probe
    from verimove.qvm.probe.results import Call, Run, Store
    from verimove.qvm.probe.runner import ProbeError
    from verimove.qvm.probe.toml_file import evaluate_probe_file, load_probe_file
else:
    __getattr__, __dir__ = on_first_use(__name__)


__all__ = ["Argument", "Call", "Memory", "Probe", "ProbeError", "Run", "Store", "to_float", "to_word"]
