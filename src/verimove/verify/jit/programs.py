"""Random programs that do only what docs/bytecode.md defines, faults included. This knows no engine.

Two rules keep them defined. An address is either forced below the stack or known to be inside a live frame.
And the result of float arithmetic, whose bits are open if it is NaN, is only compared, converted, or stored
and then replaced if it is NaN.
"""

from verimove.qvm import MAX_ARGUMENTS
from verimove.verify.jit import calls, faults, statements, values
from verimove.verify.jit.choices import Choices
from verimove.verify.jit.function import DEPTH, Function, Grammar, Signature, Whole, awkward, weighted
from verimove.verify.jit.linking import Program

_STEPS = 3000
_GRAMMAR = Grammar(
    integers=weighted(
        {
            Function.leaf: 18,
            values.zero: 1,
            values.fetch: 6,
            values.unary: 5,
            values.binary: 10,
            values.divide: 3,
            values.truncate: 3,
            values.choose: 2,
            values.interrupt: 2,
            calls.call: 1,
        }
    ),
    reals=weighted(
        {
            values.real_leaf: 4,
            Function.integer: 1,
            values.real_binary: 5,
            values.negate: 1,
            calls.mathematics: 2,
        }
    ),
    statements=weighted(
        {
            statements.assign: 12,
            statements.assign_real: 4,
            statements.assign_by_arg: 1,
            statements.keep_call: 5,
            statements.discard: 1,
            statements.idle: 1,
            statements.copy: 4,
            statements.maybe: 3,
            statements.one_or_other: 2,
            statements.leave_early: 1,
            statements.loop: 4,
            statements.repeat: 1,
            statements.switch: 3,
            faults.misbehave: 3,
        }
    ),
)


def generate(choices: Choices) -> Program:
    whole = Whole(choices, _GRAMMAR)
    count = choices.pick((0, 1, 2, 2, 3, 3, 4, MAX_ARGUMENTS))
    arguments = [awkward(choices) for _ in range(count)]
    steps = choices.below(150) if choices.one_in(25) else _STEPS
    calls.write(Function(whole, Signature(count), DEPTH))
    code = [item for function in whole.functions for item in function.code]
    return Program(code, whole.tables, arguments, steps, whole.size)
