"""Finding `Pmove` by its structure: it calls a trace through a pointer that its caller has filled in."""

from collections import Counter

import numpy as np

from verimove.arguments import Array
from verimove.errors import BadInput
from verimove.qvm.machine import FIRST_ARGUMENT
from verimove.qvm.module import Module
from verimove.qvm.opcodes import Op
from verimove.qvm.statements import ModuleCode, Statement
from verimove.qvm.symbols import system_call_names

TRACES = tuple(at for at, name in system_call_names("game").items() if name in ("Trace", "TraceCapsule"))
_TRACE_ARGUMENTS = 7
_LAST_OF_TRACE = FIRST_ARGUMENT + 4 * (_TRACE_ARGUMENTS - 1)  # the operand of its last ARG
_MOST_CANDIDATES = 32  # each costs a walk of the call graph. Real modules have one or two


def not_found(module: Module, what: str) -> BadInput:
    """The error for a module whose movement cannot be found, for this reason."""
    return BadInput(f"{module.source}: cannot find its movement: {what}")


def pmove_of(module: Module) -> int:
    """The first instruction of a module's `Pmove`. Raises `BadInput`, saying what is missing."""
    return find_pmove(ModuleCode(module))


def find_pmove(code: ModuleCode) -> int:
    """The outermost function that traces through a pointer, and does not itself provide that pointer."""
    module = code.module
    hint = "Is it a qagame.qvm?"
    trace_callers = _trace_callers(code)
    if not trace_callers:
        raise not_found(module, f"no function calls a trace through a pointer, as Pmove does. {hint}")
    providers = code.above(_trace_providers(code, trace_callers))
    if not providers:
        raise not_found(module, f"no function stores the trace system call in a pmove_t. {hint}")
    candidates = code.above(trace_callers) - providers
    callees = [target for provider in sorted(providers) for target in code.callees[provider]]
    calls = Counter(target for target in callees if target in candidates)
    if not calls:
        raise not_found(module, "no function fills in a pmove_t and then calls one that traces through it")
    likeliest = dict(calls.most_common(_MOST_CANDIDATES))
    return max(likeliest, key=lambda target: (len(code.below([target])), calls[target]))


def is_trace(call: Statement) -> bool:
    """Whether a statement is a call through a pointer, with as many arguments as a trace has."""
    return call.op == Op.CALL and call.parts[0].op == Op.LOAD4 and len(call.parts) == 1 + _TRACE_ARGUMENTS


def _trace_callers(code: ModuleCode) -> set[int]:
    """The functions that trace through a pointer in a struct. A weapon may take one as an argument."""
    module = code.module
    indirect = module.owners(module.pairs(Op.LOAD4, Op.CALL))
    return {
        function
        for function in np.intersect1d(indirect, module.owners(_last_arguments(module))).tolist()
        for call in filter(is_trace, code.statements(function))
        if call.parts[0].parts[0].op != Op.LOCAL
    }


def _last_arguments(module: Module) -> Array:
    """The instructions that may pass a trace its last argument."""
    return np.flatnonzero((module.ops == Op.ARG) & (module.operands == _LAST_OF_TRACE))


def _trace_providers(code: ModuleCode, trace_callers: set[int]) -> set[int]:
    """The functions that store the address of the trace system call, or else of a wrapper around it.

    Failing both, any system call with as many arguments will do, since some games renumber them.
    """
    module = code.module
    stored = module.pairs(Op.CONST, Op.STORE4)
    wrappers = [function for target in TRACES for function in code.callers.get(target, ()) if function]
    called = module.operands[np.intersect1d(_last_arguments(module) + 1, module.pairs(Op.CONST, Op.CALL))]
    for targets in (TRACES, wrappers, called[called < 0]):
        storing = module.owners(stored[np.isin(module.operands[stored], targets)])
        if found := set(storing.tolist()) - code.below(trace_callers):
            return found
    return set()
