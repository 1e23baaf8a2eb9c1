"""Telling the functions that print or format text: those of `printf`'s family."""

import numpy as np

from verimove.qvm.machine import FIRST_ARGUMENT
from verimove.qvm.module import Module
from verimove.qvm.opcodes import Op
from verimove.qvm.statements import ModuleCode


def printing_functions(code: ModuleCode) -> set[int]:
    """The variadic functions that call a formatter or a wrapper of one, such as `Com_Printf` and `va`."""
    variadic = _variadic(code.module)
    formatters = _formatters(code.module)
    formatters |= {caller for each in formatters for caller in code.callers.get(each, ())} - variadic
    return {each for each in variadic if not formatters.isdisjoint(code.callees[each])}


def _formatters(module: Module) -> set[int]:
    """The functions that read bytes and look for a "%", as `vsprintf` does."""
    compared = np.concatenate([module.pairs(Op.CONST, Op.EQ), module.pairs(Op.CONST, Op.NE)])
    percent_signs = compared[module.operands[compared] == ord("%")]
    byte_loads = np.flatnonzero(module.ops == Op.LOAD1)
    return set(np.intersect1d(module.owners(percent_signs), module.owners(byte_loads)).tolist())


def _variadic(module: Module) -> set[int]:
    """The functions that keep the address of an argument, or of the next one, as `va_start` does."""
    after = np.append(module.ops[1:], [Op.UNDEF, Op.UNDEF])
    is_kept = np.isin(after[:-1], [Op.STORE4, Op.ARG]) | ((after[:-1] == Op.CONST) & (after[1:] == Op.ADD))
    sites = np.flatnonzero((module.ops == Op.LOCAL) & is_kept)
    owners = module.owners(sites)
    return set(owners[module.operands[sites] - FIRST_ARGUMENT >= module.operands[owners]].tolist())
