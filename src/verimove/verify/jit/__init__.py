"""`verify jit`: differential testing of the bytecode compiler against the interpreter, on random programs.

`programs` has the grammar, whose productions are in `expressions`, `calls` and `statements`. They write code
with `builder`, and take every decision from `choices`. `linking` puts programs into a module, and
`differential` runs that on both engines.
"""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove.verify.jit import differential
else:
    __getattr__, __dir__ = on_first_use(__name__)
