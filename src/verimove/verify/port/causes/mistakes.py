"""The mistakes that ports are known to make, as changes to the reference."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.qvm import Op
from verimove.verify.port.bytecode import watcher
from verimove.verify.port.bytecode.built_in import FORMULAS
from verimove.verify.port.bytecode.listing import Constant, Listing
from verimove.verify.port.bytecode.watching import Change
from verimove.verify.port.coverage import branch_name
from verimove.verify.port.wording import number_text

_ROUNDINGS = {
    watcher.EVEN: "to the nearest integer with ties to even",
    watcher.AWAY: "with ties away from zero, as C's round does",
    watcher.HALF_UP: "with ties upward, as Math.round and floor(x + 0.5) do",
    watcher.TOWARD_ZERO: "toward zero, as a cast to int does",
    watcher.DOWN: "downward",
}
_FUSIONS = (watcher.FUSE_LEFT, watcher.FUSE_RIGHT)
_MASKS = ("BUTTON_", "CONTENTS_", "EF_", "MASK_", "PMF_", "SURF_")
_HINTS = {  # by a constant of the line
    "the 0.001 in step": "the frame time is msec / 1000, or msec * 0.001 in double, "
    "where the game has float32(msec) * 0.001f",
    "RADIANS_PER_DEGREE": "degrees become radians in double, where the game has the binary32 0x3C8EFA35",
}


class Mistake(NamedTuple):
    kind: str  # doubles, fma, snap, trig, formula, constant or branch
    text: str
    change: Change


def everywhere(listing: Listing) -> Iterator[Mistake]:
    """Those of a language or a compiler, which touch all the code."""
    for way, text in _ROUNDINGS.items():
        for signed, zero in enumerate(("never gives -0", "keeps -0")):
            change = Change(fields=(("rounding", way), ("signed_zero", signed)))
            yield Mistake("snap", f"the port snaps the velocity {text}, and {zero}", change)
    unsnapped = Change(fields=(("rounding", watcher.UNSNAPPED), ("signed_zero", 1)))
    yield Mistake("snap", "the port does not snap the velocity to integers", unsnapped)
    for sinf, text in enumerate(("in double, and rounds them", "with sinf and cosf, not in double")):
        yield Mistake("trig", f"the port computes sines and cosines {text}", Change(fields=(("sinf", sinf),)))
    yield from _arithmetic(listing, "", np.array(list(listing.notes)))
    for constant in (each for name in FORMULAS for each in listing.constants if each.name == name):
        yield Mistake("formula", FORMULAS[constant.name], Change(constant.instructions, watcher.REPLACED, 1))


def _arithmetic(listing: Listing, where: str, instructions: Array) -> Iterator[Mistake]:
    ops = listing.model.module.ops[instructions]
    if np.isin(ops, (Op.ADDF, Op.SUBF, Op.MULF, Op.DIVF)).any():
        text = f"the port computes in doubles{where}"
        yield Mistake(
            "doubles",
            f"{text}, where the game rounds each step to binary32",
            Change(instructions, watcher.WIDE),
        )
        within = Change(instructions[ops != Op.STORE4], watcher.WIDE)
        yield Mistake("doubles", f"{text}, and rounds only what it stores", within)
    for fusion in _FUSIONS if np.isin(ops, (Op.ADDF, Op.SUBF)).any() else ():
        yield Mistake("fma", f"the port uses fused multiply-add{where}", Change(instructions, fusion))


def local(listing: Listing, ran: Array) -> Iterator[Mistake]:
    """Other arithmetic in one line or function of those that `ran`."""
    for by in ("line", "unit"):
        for name, instructions in listing.grouped(by).items():
            if len(own := np.array(instructions)) and ran[own].any():
                where = f" in {name}" if by == "unit" else f" in {listing.notes[own[0]].function} ({name})"
                named = {listing.notes[at].constant.partition(" (")[0] for at in instructions}
                hint = next((text for name, text in _HINTS.items() if name in named and len(named) <= 4), "")
                for mistake in _arithmetic(listing, where, own):
                    yield (mistake._replace(text=hint) if hint and mistake.kind == "doubles" else mistake)


def of_branches(listing: Listing, outcomes: Array) -> Iterator[Mistake]:
    """Each condition of a frame, decided otherwise."""
    for site, outcome in zip(listing.sites, outcomes.tolist(), strict=True):
        if outcome & watcher.TIED and re.search(r"[<>]|`[LG]", site.name):
            text = f"the port decides {site.name} the other way when the two are equal, as with < for <="
            yield Mistake("branch", text, Change(site.instructions, watcher.FLIP_EQUAL))
        if outcome & watcher.UNORDERED:
            text = (
                f"the port decides {site.name} the other way for NaN; bytecode tests the opposite, and skips"
            )
            yield Mistake("branch", text, Change(site.instructions, watcher.FLIP_NAN))
        for way, other, flag in (
            (watcher.JUMPED, watcher.STAYED, watcher.STAYS),
            (watcher.STAYED, watcher.JUMPED, watcher.JUMPS),
        ):
            if outcome & way:
                text = f"the port acts as if always: {branch_name(site, other)}"
                yield Mistake("branch", text, Change(site.instructions, flag))


def is_mask(constant: Constant) -> bool:
    return constant.name.startswith(_MASKS) and constant.value > 0


def of_mask(constant: Constant) -> Iterator[Mistake]:
    """With one bit more or less, or another bit altogether."""
    usual = int(constant.value)
    bits = [1 << bit for bit in range(31)]
    for value in sorted({*bits, *(usual ^ bit for bit in bits)} - {0, usual}):
        text = f"a wrong constant: for {constant.name} (0x{usual:X}), the port has 0x{value:X}"
        yield Mistake("constant", text, Change(constant.instructions, watcher.REPLACED, value))


def of_constant(constant: Constant, value: float, remark: str = "") -> Mistake:
    usual = "" if constant.name.startswith(("the ", "every ")) else f" ({number_text(constant.value)})"
    text = f"a wrong constant: for {constant.name}{usual}, the port has {number_text(value)}{remark}"
    return Mistake("constant", text, Change(constant.instructions, watcher.REPLACED, value))
