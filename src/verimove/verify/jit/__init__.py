"""Random programs, on which the bytecode compiler is set against the interpreter."""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove.verify.jit import twins
else:
    __getattr__, __dir__ = on_first_use(__name__)
