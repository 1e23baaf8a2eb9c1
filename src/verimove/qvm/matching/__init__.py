"""Binary diffing of two modules, called A and B. docs/match.md is the manual.

`lifting` turns each function into expression trees, and fingerprints them. `pairing` decides which function
of A is which of B. `alignment` lines up the uses of constants within a pair, and `constants` tells which of
those really changed. `shared_names` passes names between partners. `diff` runs these steps.
"""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove.qvm.matching.constants import Constant
    from verimove.qvm.matching.diff import FunctionPair, ModuleDiff, match
else:
    __getattr__, __dir__ = on_first_use(__name__)
