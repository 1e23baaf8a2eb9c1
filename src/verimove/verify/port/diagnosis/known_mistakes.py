"""The mistakes that ports are known to make, each as a mutation of the reference.

A mistake in a formula is written as a variant in bytecode/quake3_module.py, and is picked up from there.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.qvm import Op
from verimove.verify.port.bytecode import instrumentation as flags
from verimove.verify.port.bytecode.debug_info import DebugInfo, NamedConstant, functions_of
from verimove.verify.port.bytecode.instrumented_reference import Mutation
from verimove.verify.port.bytecode.quake3_module import VARIANTS
from verimove.verify.port.rows import number_text

_ROUNDINGS = {
    flags.TIES_TO_EVEN: "to the nearest integer with ties to even",
    flags.TIES_AWAY: "with ties away from zero, as C's round does",
    flags.TIES_UP: "with ties upward, as Math.round and floor(x + 0.5) do",
    flags.TOWARD_ZERO: "toward zero, as a cast to int does",
    flags.DOWNWARD: "downward",
}
_MASK_PREFIXES = ("BUTTON_", "CONTENTS_", "EF_", "MASK_", "PMF_", "SURF_")
# Better words for "computes in doubles", where the code has this constant and few others.
_DOUBLES_HINTS = {
    "the 0.001 in PmoveSingle": "the frame time is msec / 1000, or msec * 0.001 in double, "
    "where the game has float32(msec) * 0.001f",
    "RADIANS_PER_DEGREE": "degrees become radians in double, where the game has the binary32 0x3C8EFA35",
}
_MOST_HINTED_CONSTANTS = 4


class Mistake(NamedTuple):
    """A mistake in words, and as the mutation that makes the reference commit it."""

    kind: str  # doubles, fma, snap, trig, formula, constant or branch
    text: str
    mutation: Mutation
    gain: int = 0  # how many failures it explains, once it has been tried


def global_mistakes(info: DebugInfo) -> Iterator[Mistake]:
    """Those of a language or a compiler, which touch all the code, and the variants of formulas."""
    for rounding, text in _ROUNDINGS.items():
        for signed_zero, zero in enumerate(("never gives -0", "keeps -0")):
            mutation = Mutation(fields={"rounding": rounding, "signed_zero": signed_zero})
            yield Mistake("snap", f"the port snaps the velocity {text}, and {zero}", mutation)
    mutation = Mutation(fields={"rounding": flags.NO_SNAP, "signed_zero": 1})
    yield Mistake("snap", "the port does not snap the velocity to integers", mutation)
    for sinf, text in enumerate(("in double, and rounds them", "with sinf and cosf, not in double")):
        yield Mistake("trig", f"the port computes sines and cosines {text}", Mutation(fields={"sinf": sinf}))
    yield from _other_arithmetic(info, "", np.array(list(info.notes)))
    for switch, text in VARIANTS.items():
        for constant in info.constants:
            if constant.name == switch:
                yield Mistake("formula", text, Mutation(constant.instructions, flags.REPLACE_VALUE, 1))


def local_arithmetic(info: DebugInfo, ran: Array) -> Iterator[Mistake]:
    """Doubles or fused multiply-add in just one line or one function, of those whose instructions `ran`."""
    for by in ("line", "unit"):
        for instructions in info.grouped(by).values():
            if not ran[instructions].any():
                continue
            notes = [info.notes[at] for at in instructions]
            function = functions_of(notes)
            where = f"{function} ({notes[0].line})" if by == "line" else notes[0].library or function
            hint = _doubles_hint({note.constant.partition(" (")[0] for note in notes})
            for mistake in _other_arithmetic(info, f" in {where}", np.array(instructions)):
                yield mistake._replace(text=hint) if hint and mistake.kind == "doubles" else mistake


def _doubles_hint(constants: set[str]) -> str:
    hints = [text for name, text in _DOUBLES_HINTS.items() if name in constants]
    return hints[0] if hints and len(constants) <= _MOST_HINTED_CONSTANTS else ""


def _other_arithmetic(info: DebugInfo, where: str, instructions: Array) -> Iterator[Mistake]:
    ops = info.model.module.ops[instructions]
    if np.isin(ops, (Op.ADDF, Op.SUBF, Op.MULF, Op.DIVF)).any():
        text = f"the port computes in doubles{where}"
        throughout = Mutation(instructions, flags.IN_DOUBLES)
        yield Mistake("doubles", f"{text}, where the game rounds each step to binary32", throughout)
        within_expressions = Mutation(instructions[ops != Op.STORE4], flags.IN_DOUBLES)
        yield Mistake("doubles", f"{text}, and rounds only what it stores", within_expressions)
    if np.isin(ops, (Op.ADDF, Op.SUBF)).any():
        for fusion in (flags.FUSE_LEFT, flags.FUSE_RIGHT):
            yield Mistake("fma", f"the port uses fused multiply-add{where}", Mutation(instructions, fusion))


def wrong_branches(info: DebugInfo, outcomes: Array) -> Iterator[Mistake]:
    """Each condition that one frame met, decided otherwise. `outcomes` are that frame's."""
    for condition, outcome in zip(info.conditions, outcomes.tolist(), strict=True):
        decides = f"the port decides {condition.name} the other way"
        always = "the port acts as if always"
        texts = {}
        is_inequality = re.search(r"[<>]|`[LG]", condition.name)  # in source, or an instruction such as LTF
        if outcome & flags.TIED and is_inequality:
            texts[flags.FLIP_IF_EQUAL] = f"{decides} when the two are equal, as with < for <="
        if outcome & flags.UNORDERED:
            texts[flags.FLIP_IF_NAN] = f"{decides} for NaN; bytecode tests the opposite, and skips"
        if outcome & flags.JUMPED:
            texts[flags.NEVER_JUMP] = f"{always}: {condition.branch_name(flags.FELL_THROUGH)}"
        if outcome & flags.FELL_THROUGH:
            texts[flags.ALWAYS_JUMP] = f"{always}: {condition.branch_name(flags.JUMPED)}"
        for flag, text in texts.items():
            yield Mistake("branch", text, Mutation(condition.instructions, flag))


def is_mask(constant: NamedConstant) -> bool:
    """Whether a constant is a set of flags, for which a nearby number means nothing."""
    return constant.name.startswith(_MASK_PREFIXES) and constant.value > 0


def wrong_masks(constant: NamedConstant) -> Iterator[Mistake]:
    """The mask with one bit more or less, or another bit altogether."""
    usual = int(constant.value)
    bits = [1 << bit for bit in range(31)]
    for value in sorted({*bits, *(usual ^ bit for bit in bits)} - {0, usual}):
        text = f"a wrong constant: for {constant.name} (0x{usual:X}), the port has 0x{value:X}"
        yield Mistake("constant", text, Mutation(constant.instructions, flags.REPLACE_VALUE, value))


def wrong_constant(constant: NamedConstant, value: float, remark: str = "") -> Mistake:
    """The constant with another value."""
    name_has_value = constant.name.startswith(("the ", "every "))
    usual = "" if name_has_value else f" ({number_text(constant.value)})"
    text = f"a wrong constant: for {constant.name}{usual}, the port has {number_text(value)}{remark}"
    return Mistake("constant", text, Mutation(constant.instructions, flags.REPLACE_VALUE, value))
