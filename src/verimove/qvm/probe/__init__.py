"""Running one function of a module on chosen memory, and reporting what it did."""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove.qvm.probe import file
    from verimove.qvm.probe.probe import (
        Argument,
        Call,
        Memory,
        Probe,
        ProbeError,
        Run,
        Store,
        to_float,
        to_word,
    )
else:
    __getattr__, __dir__ = on_first_use(__name__)
