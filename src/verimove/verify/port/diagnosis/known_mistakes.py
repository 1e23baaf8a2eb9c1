"""The mistakes that ports are known to make, each as a mutation of the reference.

A mistake in a formula is written as a variant in bytecode/built_in_module.py, and is picked up from there.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.game import SNAP_VECTOR
from verimove.qvm import Op
from verimove.verify.port.bytecode import instrumentation as flags
from verimove.verify.port.bytecode.built_in_module import VARIANTS
from verimove.verify.port.bytecode.debug_info import DebugInfo, NamedConstant, functions_of
from verimove.verify.port.bytecode.instrumented_reference import Mutation
from verimove.verify.port.rows import MOVE_RESULT, number_text

ARITHMETIC = ("doubles", "fma", "trig", "snap")  # kinds of mistake whose results are near to each other
PROBABLY = "probably, "  # before the text of a mistake that does not fit every frame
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
_EQUALITIES = Op.EQ, Op.NE, Op.EQF, Op.NEF
_WORD = 0xFFFFFFFF


class Mistake(NamedTuple):
    """A mistake in words, and as the mutation that makes the reference commit it."""

    kind: str  # the finding's `mistake`
    text: str
    mutation: Mutation
    function: str = ""  # where it is, unless it is everywhere
    line: str = ""
    identity: object = None  # mistakes that have the same one are parts of one
    rivals: tuple[str, ...] = ()  # the texts of others that explain as much

    @property
    def is_of_flags(self) -> bool:
        """Whether it holds single bits of a word of flags."""
        held = self.mutation.held
        return bool(held and MOVE_RESULT.flags[held.words[0]] and held.never_set | held.never_cleared != -1)


class Parameter(NamedTuple):
    """A number that a port may have another value for."""

    usual: float
    instructions: list[int]  # those that push it, if it is a constant
    mutation: Callable[[float], Mutation]
    template: Mistake  # whose text goes on with the value

    def mistake(self, value: float, remark: str = "") -> Mistake:
        """The mistake of having this value."""
        text = f"{self.template.text} {number_text(value)}{remark}"
        return self.template._replace(
            text=text, mutation=self.mutation(value), identity=(abs(self.usual), abs(value))
        )


def global_mistakes(info: DebugInfo) -> Iterator[Mistake]:
    """Those of a language or a compiler, which touch all the code, and the variants of formulas."""
    module = info.model.module
    calls = module.pairs(Op.CONST, Op.CALL)
    snaps = [at for at in calls[module.operands[calls] == ~SNAP_VECTOR].tolist() if at in info.notes]
    function = functions_of(info.notes[at] for at in snaps[:1])  # any others are variants
    for rounding, text in _ROUNDINGS.items():
        for signed_zero, zero in enumerate(("never gives -0", "keeps -0")):
            mutation = Mutation(fields={"rounding": rounding, "signed_zero": signed_zero})
            yield Mistake("snap", f"the port snaps the velocity {text}, and {zero}", mutation, function)
    mutation = Mutation(fields={"rounding": flags.NO_SNAP, "signed_zero": 1})
    yield Mistake("snap", "the port does not snap the velocity to integers", mutation, function)
    for sinf, text in enumerate(("in double, and rounds them", "with sinf and cosf, not in double")):
        yield Mistake("trig", f"the port computes sines and cosines {text}", Mutation(fields={"sinf": sinf}))
    yield from _other_arithmetic(info, "", np.array(list(info.notes)))
    for switch, text in VARIANTS.items():
        for constant in info.constants:
            if constant.name == switch:
                yield Mistake("formula", text, Mutation(constant.instructions, flags.REPLACE_VALUE, 1))


def local_arithmetic(info: DebugInfo) -> Iterator[Mistake]:
    """Doubles or fused multiply-add in just one line or one function."""
    for by in ("line", "unit"):
        for instructions in info.grouped(by).values():
            notes = [info.notes[at] for at in instructions]
            function = functions_of(notes)
            where = f"{function} ({notes[0].line})" if by == "line" else notes[0].library or function
            hint = _doubles_hint({note.constant.partition(" (")[0] for note in notes})
            for mistake in _other_arithmetic(info, f" in {where}", np.array(instructions)):
                text = hint if hint and mistake.kind == "doubles" else mistake.text
                yield mistake._replace(text=text, function=notes[0].library or function)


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
        is_inequality = info.model.module.ops[condition.instructions[0]] not in _EQUALITIES
        if outcome & flags.TIED and is_inequality:
            texts[flags.FLIP_IF_EQUAL] = f"{decides} when the two are equal, as with < for <="
        if outcome & flags.UNORDERED:
            texts[flags.FLIP_IF_NAN] = f"{decides} for NaN; bytecode tests the opposite, and skips"
        if outcome & flags.JUMPED:
            texts[flags.NEVER_JUMP] = f"{always}: {condition.branch_name(flags.FELL_THROUGH)}"
        if outcome & flags.FELL_THROUGH:
            texts[flags.ALWAYS_JUMP] = f"{always}: {condition.branch_name(flags.JUMPED)}"
        if outcome:
            texts[flags.FLIP] = f"the port has the opposite of {condition.name}"
        if outcome and is_inequality:
            texts[flags.FLIP | flags.FLIP_IF_EQUAL] = (
                f"the port turns {condition.name} around, as with > for <"
            )
        place = place_of(info, condition.instructions) if texts else ("", "")
        for flag, text in texts.items():
            identity = (
                (info.notes[condition.instructions[0]].condition, flag)
                if "(instruction" not in text
                else None
            )
            yield Mistake("branch", text, Mutation(condition.instructions, flag), *place, identity)


def wrong_tests_of_a_mask(info: DebugInfo, ran: Array) -> Iterator[Mistake]:
    """All of a function's tests of one mask, turned around. A port may have them as one test in a loop."""
    tests = defaultdict(list)
    for condition in info.conditions:
        note = info.notes[condition.instructions[0]]
        _, has_mask, mask = note.condition.rpartition(" & ")
        if has_mask:
            tests[note.function, mask].append(condition.instructions)
    for (function, mask), copies in tests.items():
        instructions = [at for each in copies for at in each]
        if len(copies) > 1 and ran[instructions].any():
            text = f"the port has the opposite of every test of {mask} in {function}"
            yield Mistake("branch", text, Mutation(instructions, flags.FLIP), *place_of(info, instructions))


def place_of(info: DebugInfo, instructions: Sequence[int]) -> tuple[str, str]:
    """The functions that some instructions are in, and the line of the first."""
    first = instructions[0]
    return functions_of(info.notes[at] for at in instructions), info.notes[
        first
    ].line or f"instruction {first}"


def constants_and_their_uses(info: DebugInfo) -> list[NamedConstant]:
    """Each constant, and then each single use of those that have several."""
    constants = [each for each in info.constants if each.name not in VARIANTS]
    for constant in list(constants):
        uses = defaultdict(list)
        for at in constant.instructions:
            uses[info.notes[at].line or f"instruction {at}"].append(at)
        if len(uses) > 1 and not constant.name.startswith("every "):
            for line, instructions in uses.items():
                function = place_of(info, instructions)[0]
                name = (
                    f"{constant.name} ({line})"
                    if function in constant.name
                    else f"{constant.name} in {function} ({line})"
                )
                constants.append(constant._replace(name=name, instructions=instructions))
    return constants


def is_mask(constant: NamedConstant) -> bool:
    """Whether a constant is a set of flags, for which a nearby number means nothing."""
    is_amount = not constant.name.startswith("the ")  # a named one may be an event or an animation
    return constant.name.startswith(_MASK_PREFIXES) or (constant.is_bitwise and not is_amount)


def wrong_mask(constant: NamedConstant, value: int, place: tuple[str, str] = ("", "")) -> Mistake:
    """The mask with another value."""
    usual = int(constant.value)
    text = f"a wrong constant: for {constant.name} (0x{usual & _WORD:X}), the port has 0x{value & _WORD:X}"
    mutation = Mutation(constant.instructions, flags.REPLACE_VALUE, value)
    return Mistake("constant", text, mutation, *place, (max(usual, ~usual), max(value, ~value)))


def wrong_masks(info: DebugInfo, constant: NamedConstant) -> Iterator[Mistake]:
    """The mask with one bit more or less, or another bit altogether. One that clears bits is negative."""
    usual = int(constant.value)
    bits = [1 << bit for bit in range(31)]
    others = [bit if usual >= 0 else ~bit for bit in bits]
    place = place_of(info, constant.instructions)
    for value in sorted({*others, *(usual ^ bit for bit in bits)} - {usual}, key=abs):
        yield wrong_mask(constant, value, place)


def of_constant(info: DebugInfo, constant: NamedConstant) -> Parameter:
    """A constant of the code as a parameter."""
    name_has_value = constant.name.startswith(("the ", "every "))
    usual = "" if name_has_value else f" ({number_text(constant.value)})"
    text = f"a wrong constant: for {constant.name}{usual}, the port has"
    template = Mistake("constant", text, Mutation(), *place_of(info, constant.instructions))
    mutation = partial(Mutation, np.array(constant.instructions), flags.REPLACE_VALUE)
    return Parameter(constant.value, constant.instructions, mutation, template)


def of_undeclared(name: str, word: int, usual: float) -> Parameter:
    """The value with which an undeclared word of the state starts each frame, as a parameter."""

    def mutation(value: float) -> Mutation:
        return Mutation(
            start=(word, int(np.float32(value).view(np.int32) if isinstance(usual, float) else value))
        )

    text = f"{name} is not declared, so frames start with a new player's {number_text(usual)}; the port has"
    return Parameter(usual, [], mutation, Mistake("undeclared", text, Mutation()))
