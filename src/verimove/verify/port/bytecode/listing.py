"""What a reference's instructions are called: its functions, branches and constants."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.movement import Model, ModuleModel, Quake3
from verimove.movement.discovery import Code
from verimove.movement.modules import lay_out
from verimove.movement.modules import profile as profiles
from verimove.oracles.urt import functions as urt
from verimove.qvm import BRANCHES, Module, Op
from verimove.verify.port.bytecode import built_in
from verimove.verify.port.bytecode.emitter import Note
from verimove.verify.port.words import STATE

_URT_ASIDES = {
    "weapons": (urt.WEAPON_FIRST, urt.WEAPON_SECOND, urt.WEAPON_THIRD, urt.KICK),
    "printing": (urt.PRINT,),
}
# a word in this range as a float is no address or count
_LEAST_FLOAT = 1e-6
_GREATEST_FLOAT = 1e6
_USES_OF_A_NUMBER = {*BRANCHES, Op.STORE4}


class Site(NamedTuple):
    """A condition, which one instruction tests, or its copies do."""

    name: str
    negated: bool  # the jump is taken when the condition is false
    instructions: list[int]


class Constant(NamedTuple):
    name: str
    value: float  # an int, unless it is a binary32
    instructions: list[int]  # which push it


@dataclass(frozen=True)
class Listing:
    model: ModuleModel
    notes: dict[int, Note]  # for each instruction of the movement
    addresses: dict[str, int]  # of the state, command, origin and velocity that it works on
    sites: list[Site]
    constants: list[Constant]
    asides: dict[int, str]  # functions that serve only weapons, or only printing, where that is known

    def grouped(self, by: str) -> dict[str, list[int]]:
        """The instructions of each function, unit or line."""
        groups = defaultdict(list)
        for at, note in self.notes.items():
            groups[getattr(note, by)].append(at)
        return {name: each for name, each in groups.items() if name}


def listing_of(model: Model) -> Listing:
    if isinstance(model, Quake3):
        module, profile, all_notes, addresses = built_in.translate(model)
        notes = dict(enumerate(all_notes))
        own = ModuleModel(module, profile, {}, "interpreter")
        return Listing(own, notes, addresses, _sites(notes), _constants(module, notes), {})
    if not isinstance(model, ModuleModel):
        raise TypeError(f"the reference must be Quake3 or come from from_qvm, not {type(model).__name__}")
    code = Code(model.module)
    entry = model.profile.entry
    known = profiles.known()["urt43"].sha256
    names = {at: each.name for at, each in urt.BY_TARGET.items() if model.module.sha256 == known}
    functions = code.below([entry])
    notes = {}
    for start in sorted(functions):
        notes |= _notes(model.module, start, f"{names.get(start, 'function')} {start}")
    asides: dict[int, str] = {}
    for purpose, roots in _URT_ASIDES.items() if names else ():
        before = code.below([entry])
        code.callees |= {each.target: [] for each in roots}
        asides |= dict.fromkeys(before - code.below([entry]) | {each.target for each in roots}, purpose)
    return Listing(model, notes, _addresses(model), _sites(notes), _constants(model.module, notes), asides)


def _addresses(model: ModuleModel) -> dict[str, int]:
    call = lay_out(model.module, model.profile)[0][0]
    state = int(call["state_at"])
    motion = {name: state + 4 * int(STATE.find([name])[0]) for name in ("origin", "velocity")}
    return {"state": state, "command": int(call["frame_at"] + call["command"]), **motion}


def _notes(module: Module, start: int, function: str) -> dict[int, Note]:
    span = module.function_at(start)
    notes = {}
    ops = [*module.ops[start : span.stop].tolist(), Op.UNDEF]
    for at, op, following in zip(span, ops, ops[1:], strict=False):
        note = Note(function, function)
        word = _pushed(module, at)
        if op in BRANCHES:
            note = note._replace(line=f"instruction {at}", condition=Op(op).name)
        elif word is not None and (
            _is_float(word)
            or (op == Op.CONST and 1 < abs(word) < _GREATEST_FLOAT and following in _USES_OF_A_NUMBER)
        ):
            where = f"in {function}" if op == Op.CONST else f"at address {module.operands[at - 1]}"
            note = note._replace(constant=f"the {_number(word, False)!s} {where}")
        notes[at] = note
    return notes


def _pushed(module: Module, at: int) -> int | None:
    """The word that an instruction pushes, if that is in the code or the data."""
    if module.ops[at] == Op.CONST:
        return int(module.operands[at])
    address = int(module.operands[at - 1])
    if module.ops[at] == Op.LOAD4 and module.ops[at - 1] == Op.CONST and 0 <= address <= len(module.data) - 4:
        return int.from_bytes(module.data[address : address + 4], "little", signed=True)
    return None


def _is_float(word: int) -> bool:
    return bool(_LEAST_FLOAT <= abs(np.int32(word).view(np.float32)) <= _GREATEST_FLOAT)


def _number(word: int, exact: bool = True) -> float:
    value = np.int32(word).view(np.float32)
    return (float(value) if exact else float(str(value))) if _is_float(word) else word


def _sites(notes: dict[int, Note]) -> list[Site]:
    sites: dict[str, Site] = {}
    for at, note in notes.items():
        if note.condition:
            name = f"`{note.condition}` in {note.function} ({note.line})"
            sites.setdefault(name, Site(name, note.negated, [])).instructions.append(at)
    return list(sites.values())


def _constants(module: Module, notes: dict[int, Note]) -> list[Constant]:
    """Each by its name, and then all floats of one value together, as a macro would have them."""
    named = defaultdict(list)
    alike = defaultdict(list)
    for at, note in notes.items():
        if note.constant:
            named[note.constant, _pushed(module, at) or 0].append(at)
    for (_, word), instructions in named.items():
        alike[word].append(instructions)
    constants = [Constant(name, _number(word), instructions) for (name, word), instructions in named.items()]
    return constants + [
        Constant(f"every {_number(word, False)}", _number(word), [at for group in groups for at in group])
        for word, groups in alike.items()
        if len(groups) > 1 and _is_float(word)
    ]


def decimals(module: Module) -> Array:
    """For each instruction, the double that its constant would be in a source file, or else NaN."""
    values = np.full(len(module.ops), np.nan)
    words = module.operands.view(np.float32)
    with np.errstate(invalid="ignore"):
        floats = (module.ops == Op.CONST) & (abs(words) >= _LEAST_FLOAT) & (abs(words) <= _GREATEST_FLOAT)
    values[floats] = words[floats].astype(str).astype(float)
    for exact in (np.pi, np.pi / 180, 360 / 65536):
        values[floats & (words == np.float32(exact))] = exact
    return values
