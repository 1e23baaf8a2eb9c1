"""The grammar of random programs. They do only what docs/bytecode.md defines, faults included.

The generator knows neither engine. Two rules keep its programs defined. An address is either forced below the
stack or known to be inside a live frame. And the result of float arithmetic, whose bits are unspecified if it
is NaN, is only compared, converted, or stored and then replaced if it is NaN.
"""

from verimove.qvm import MAX_ARGUMENTS
from verimove.verify.jit import builder, calls, expressions, statements
from verimove.verify.jit.builder import FunctionBuilder, Production, ProgramBuilder, Signature
from verimove.verify.jit.choices import Choices, weighted
from verimove.verify.jit.linking import RandomProgram

_STEPS = 3000
_FEW_STEPS = 150  # now and then a budget is below this, so that it runs out anywhere
# The productions of each symbol, with their weights.
_INTEGERS: dict[Production, int] = {
    FunctionBuilder.leaf: 18,
    expressions.zero: 1,
    expressions.load: 6,
    expressions.unary: 5,
    expressions.binary: 10,
    expressions.divide: 3,
    expressions.truncate: 3,
    expressions.conditional: 2,
    expressions.across_statement: 2,
    calls.call: 1,
}
_REALS: dict[Production, int] = {
    expressions.real_leaf: 4,
    FunctionBuilder.integer: 1,
    expressions.real_binary: 5,
    expressions.negate: 1,
    calls.mathematics: 2,
}
_STATEMENTS: dict[Production, int] = {
    statements.assign: 12,
    statements.assign_real: 4,
    statements.assign_by_arg: 1,
    statements.assign_call: 5,
    statements.discard: 1,
    statements.no_operation: 1,
    statements.copy: 4,
    statements.if_then: 3,
    statements.if_then_else: 2,
    statements.leave_early: 1,
    statements.loop: 4,
    statements.repeat: 1,
    statements.switch: 3,
    statements.faulting_statement: 3,
}
_GRAMMAR = builder.Grammar(weighted(_INTEGERS), weighted(_REALS), weighted(_STATEMENTS))


def generate(choices: Choices) -> RandomProgram:
    """Make the program that `choices` describes."""
    program = ProgramBuilder(choices, _GRAMMAR)
    count = choices.pick((0, 1, 2, 2, 3, 3, 4, MAX_ARGUMENTS))
    arguments = [builder.edge_case(choices) for _ in range(count)]
    steps = choices.below(_FEW_STEPS) if choices.one_in(25) else _STEPS
    calls.function_body(FunctionBuilder(program, Signature(count), builder.DEPTH))
    code = [item for function in program.functions for item in function.code]
    return RandomProgram(code, program.tables, arguments, steps, program.size)
