"""Knowing `Pmove` by its shape: it traces through a pointer, which its caller has filled in."""

from collections import Counter

import numpy as np

from verimove.errors import BadInput
from verimove.game import Trap
from verimove.movement.discovery.code import Code, Statement
from verimove.qvm import Module, Op

TRACES = (~Trap.TRACE, ~Trap.TRACE_CAPSULE)
CONTENTS = ~Trap.POINT_CONTENTS
_TRACE_ARGUMENTS = 7


def missing(module: Module, what: str) -> BadInput:
    return BadInput(f"{module.source}: cannot find its movement: {what}")


def pmove(code: Code) -> int:
    """The outermost function that traces through a pointer, and does not itself hand out the trace."""
    tracers = _tracers(code)
    if not tracers:
        raise missing(
            code.module, "no function calls a trace through a pointer, as Pmove does. Is it a qagame.qvm?"
        )
    givers = code.above(_givers(code))
    if not givers:
        raise missing(
            code.module, "no function stores the trace system call in a pmove_t. Is it a qagame.qvm?"
        )
    movers = code.above(tracers) - givers
    calls = Counter(target for giver in sorted(givers) for target in code.callees[giver] if target in movers)
    if not calls:
        raise missing(code.module, "no function fills in a pmove_t and then calls one that traces through it")
    return max(calls, key=lambda target: (len(code.below([target])), calls[target]))


def is_trace(call: Statement) -> bool:
    """Whether it calls through a pointer, with as many arguments as a trace has."""
    return call.op == Op.CALL and call.parts[0].op == Op.LOAD4 and len(call.parts) == 1 + _TRACE_ARGUMENTS


def _tracers(code: Code) -> set[int]:
    indirect = set(code.module.owners(code.module.pairs(Op.LOAD4, Op.CALL)).tolist())
    return {function for function in indirect if any(map(is_trace, code.statements(function)))}


def _givers(code: Code) -> set[int]:
    """The functions that store the trace's address, or else that of a function of their own around it."""
    module = code.module
    stored = code.module.pairs(Op.CONST, Op.STORE4)
    wrappers = [function for target in TRACES for function in code.callers.get(target, ()) if function]
    for targets in (TRACES, wrappers):
        storing = module.owners(stored[np.isin(module.operands[stored], targets)])
        if found := set(storing.tolist()) - code.below(_tracers(code)):
            return found
    return set()
