"""`find_symbols`, which gathers the names that a module's own code and data give away."""

import contextlib
import re
from collections import Counter

import numpy as np

from verimove.errors import BadInput
from verimove.qvm.cvars import VARIABLE_FIELDS, cvar_tables_at
from verimove.qvm.module import Module
from verimove.qvm.naming.entry_points import entry_points
from verimove.qvm.naming.pmove import find_pmove
from verimove.qvm.naming.signatures import movement_symbols, table
from verimove.qvm.naming.traits import MovementTraits
from verimove.qvm.opcodes import Op
from verimove.qvm.statements import ModuleCode
from verimove.qvm.symbols import Symbols, kind_of, system_call_names

# Limits on the code under Pmove, which keep the search short. Urban Terror has 67 and 22,355.
_MOST_FUNCTIONS = 2048
_MOST_INSTRUCTIONS = 1 << 18


def find_symbols(module: Module) -> Symbols:
    """Name what can be recognised in `module`, with no symbol file and without running it.

    That is `Pmove` and id's functions under it, their globals, `vmMain` and what it calls, and the cvars.
    The result has two dicts of names: `code`, by a function's first instruction, and `data`, by address.
    Whatever is in doubt is left out, so both may be empty.
    """
    code = ModuleCode(module)
    kind = kind_of(module, set(code.callers))
    found = _movement(code, kind)
    own = table("known_modules").get(module.sha256, {})
    found = found.filled_from(Symbols({int(entry): name for entry, name in own.items()}, {}))
    target = {name: at for at, name in system_call_names(kind).items()}.get("Cvar_Register")
    # Every module for the engine registers cvars. In other bytecode, instruction 0 need not be a vmMain.
    if target is not None and (registrars := code.callers.get(target)):
        found = found.filled_from(Symbols(entry_points(module, kind), _cvar_names(module, registrars)))
    return found


def _movement(code: ModuleCode, kind: str | None) -> Symbols:
    """The names under `Pmove`, if the module has one of a credible size."""
    with contextlib.suppress(BadInput):
        pmove = find_pmove(code)
        functions = code.below([pmove])
        sizes = (len(code.module.function_at(each)) for each in functions)
        if len(functions) <= _MOST_FUNCTIONS and sum(sizes) <= _MOST_INSTRUCTIONS:
            return movement_symbols(MovementTraits(code, pmove, kind))
    return Symbols({}, {})


def _cvar_names(module: Module, registrars: list[int]) -> dict[int, str]:
    """Name each `vmCvar_t`, and its fields, in the tables whose addresses these functions hold."""
    constants = np.flatnonzero(module.ops == Op.CONST)
    addresses = module.operands[constants[np.isin(module.owners(constants), registrars)]]
    rows = {(row.variable, row.name) for row in cvar_tables_at(module, addresses.tolist())}
    uses = Counter(part for row in rows for part in row)
    return {
        variable + offset: name + field
        for variable, name in sorted(rows)
        if uses[variable] == uses[name] == 1 and re.fullmatch(r"\w+", name, re.ASCII)
        for offset, field in [(0, ""), *((offset, f".{field}") for field, offset in VARIABLE_FIELDS.items())]
    }
