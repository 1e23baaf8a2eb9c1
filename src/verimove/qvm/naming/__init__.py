"""Names for a module that has no symbol file. docs/names.md is the manual.

`pmove` finds `Pmove` by its structure. `traits` describes each function under it, and `signatures` names
those that fit a description in `signatures.toml`. `entry_points` names what the engine calls, and `printing`
tells the functions that only format text. `symbol_search` puts it all together.
"""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove.qvm.naming.pmove import TRACES, find_pmove, is_trace, not_found, pmove_of
    from verimove.qvm.naming.printing import printing_functions
    from verimove.qvm.naming.symbol_search import find_symbols
else:
    __getattr__, __dir__ = on_first_use(__name__)
