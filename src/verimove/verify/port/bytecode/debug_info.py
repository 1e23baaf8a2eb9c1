"""What a reference's instructions are called in reports: its functions, conditions and constants.

For the built-in movement these come from the translator's notes. A game module has no source, so there they
are instruction numbers and addresses.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.layouts import ANGLES
from verimove.movement import BuiltInModel, Model, ModuleModel
from verimove.movement.modules import lay_out
from verimove.movement.modules import profile as profiles
from verimove.oracles.urt import functions as urt
from verimove.qvm import BRANCHES, Module, ModuleCode, Op, find_symbols
from verimove.verify.port.bytecode import built_in_module
from verimove.verify.port.bytecode.emitter import SourceNote
from verimove.verify.port.bytecode.instrumentation import JUMPED
from verimove.verify.port.bytecode.statements import address_arithmetic, atoms_of
from verimove.verify.port.rows import STATE

# The roots of the code in Urban Terror's movement that moves nothing, by its purpose.
_URT_ASIDES = {
    "weapons": (urt.WEAPON_FIRST, urt.WEAPON_SECOND, urt.WEAPON_THIRD, urt.KICK),
    "printing": (urt.PRINT,),
}
# A word whose size as a float is in this range is taken for a float, since it is no address or count.
_LEAST_FLOAT = 1e-6
_GREATEST_FLOAT = 1e6
_BITWISE = (Op.BAND, Op.BOR, Op.BXOR)


class Condition(NamedTuple):
    """A test in the source. It has an instruction for each place where it was inlined."""

    name: str
    negated: bool  # the jump is taken when the condition is false
    instructions: list[int]

    def branch_name(self, way: int) -> str:
        """Describe one of the two ways that it can go, JUMPED or FELL_THROUGH."""
        if "(instruction " in self.name:  # a module's, whose source is not known
            return f"{self.name} {'jumps' if way == JUMPED else 'does not jump'}"
        return f"{self.name} is {'true' if (way == JUMPED) != self.negated else 'false'}"


class NamedConstant(NamedTuple):
    """A number that a port might have wrong."""

    name: str
    value: float  # an int, unless it is a binary32
    instructions: list[int]  # those that push it
    is_bitwise: bool = False  # it is an operand of &, |, ^ or ~


class DebugInfo(NamedTuple):
    """A reference as a module, with the names of its parts."""

    model: ModuleModel
    notes: dict[int, SourceNote]  # for each instruction of the movement
    addresses: dict[str, int]  # of the state, command, origin and velocity that it works on
    conditions: list[Condition]
    constants: list[NamedConstant]
    asides: dict[int, str]  # "weapons" or "printing", for each function that is known to serve only that

    def grouped(self, by: str) -> dict[str, list[int]]:
        """The instructions of each "function", "unit" or "line"."""
        return _by_key({at: getattr(note, by) for at, note in self.notes.items() if getattr(note, by)})


def _by_key(keys: dict[int, Any]) -> dict[Any, list[int]]:
    """Group instructions by their keys."""
    groups = defaultdict(list)
    for at, key in keys.items():
        groups[key].append(at)
    return groups


def debug_info_of(model: Model) -> DebugInfo:
    """Describe a module's movement, or the translation of the built-in one."""
    if isinstance(model, BuiltInModel):
        module, profile, all_notes, addresses = built_in_module.translate(model)
        notes = dict(enumerate(all_notes))
        translated = ModuleModel(module, profile, {}, "interpreter")
        return DebugInfo(translated, notes, addresses, _conditions(notes), _constants(module, notes), {})
    if not isinstance(model, ModuleModel):
        raise TypeError(f"the reference must be built in or come from from_qvm, not {type(model).__name__}")
    code = ModuleCode(model.module)
    is_urt = model.module.sha256 == profiles.known()["urt43"].sha256
    described = {at: each.name for at, each in urt.BY_TARGET.items()} if is_urt else {}
    names = described | find_symbols(model.module).code
    notes = {}
    starts = sorted(code.below([model.profile.entry]))
    own = {at for start in starts for at in model.module.function_at(start)}
    offsets = address_arithmetic(model.module, atoms_of(model.module, own))
    for start in starts:
        notes |= _module_notes(model.module, start, f"{names.get(start, 'function')} {start}", offsets)
    asides = _urt_asides(code, model.profile.entry) if is_urt else {}
    constants = _constants(model.module, notes)
    return DebugInfo(model, notes, _module_addresses(model), _conditions(notes), constants, asides)


def functions_of(notes: Iterable[SourceNote]) -> str:
    """Name the function that some instructions belong to. A shared helper belongs to several."""
    return " or ".join(sorted({note.function for note in notes}))


def _urt_asides(code: ModuleCode, entry: int) -> dict[int, str]:
    """Cut each purpose's roots out of the call graph, and see what can no longer be reached."""
    asides: dict[int, str] = {}
    for purpose, roots in _URT_ASIDES.items():
        targets = {each.target for each in roots}
        before = code.below([entry])
        code.callees |= {target: [] for target in targets}
        cut_off = before - code.below([entry])
        asides |= dict.fromkeys(cut_off | targets, purpose)
    return asides


def _module_addresses(model: ModuleModel) -> dict[str, int]:
    call = lay_out(model.module, model.profile)[0][0]
    state = int(call["state_address"])
    motion = {name: state + 4 * int(STATE.find([name])[0]) for name in ("origin", "velocity")}
    return {"state": state, "command": int(call["pmove_address"] + call["command_offset"]), **motion}


def _module_notes(module: Module, start: int, function: str, offsets: set[int]) -> dict[int, SourceNote]:
    """Notes for the function of a game module that begins at `start`. `offsets` compute addresses."""
    span = module.function_at(start)
    notes = {}
    ops = [*module.ops[start : span.stop].tolist(), Op.UNDEF]
    for at, op, following in zip(span, ops, ops[1:], strict=False):
        note = SourceNote(function, function)
        word = _pushed(module, at)
        is_integer = op == Op.CONST and at not in offsets
        is_amount = is_integer and 1 < abs(word) < _GREATEST_FLOAT
        if op in BRANCHES:
            note = note._replace(line=f"instruction {at}", condition=Op(op).name)
        elif is_integer and following in _BITWISE:
            note = note._replace(constant=f"the mask in {function} (instruction {at})")
        elif _is_float(word) or is_amount:
            where = f"in {function}" if op == Op.CONST else f"at address {module.operands[at - 1]}"
            note = note._replace(constant=f"the {_number(word, exact=False)!s} {where}")
        notes[at] = note
    return notes


def _pushed(module: Module, at: int) -> int:
    """The word that an instruction pushes, if that is in the code or the data, and otherwise 0."""
    if module.ops[at] == Op.CONST:
        return int(module.operands[at])
    address = int(module.operands[at - 1])
    if module.ops[at] == Op.LOAD4 and module.ops[at - 1] == Op.CONST and 0 <= address <= len(module.data) - 4:
        return int.from_bytes(module.data[address : address + 4], "little", signed=True)
    return 0


def _is_float(word: int) -> bool:
    return bool(_LEAST_FLOAT <= abs(np.int32(word).view(np.float32)) <= _GREATEST_FLOAT)


def _number(word: int, exact: bool = True) -> float:
    """A word as an integer or a float. Unless `exact`, a float is its shortest decimal."""
    if not _is_float(word):
        return word
    value = np.int32(word).view(np.float32)
    return float(value) if exact else float(str(value))


def _conditions(notes: dict[int, SourceNote]) -> list[Condition]:
    copies = _by_key({at: (note.condition, note.line) for at, note in notes.items() if note.condition})
    conditions = []
    for (text, line), instructions in copies.items():
        name = f"`{text}` in {functions_of(notes[at] for at in instructions)} ({line})"
        conditions.append(Condition(name, notes[instructions[0]].negated, instructions))
    return conditions


def _constants(module: Module, notes: dict[int, SourceNote]) -> list[NamedConstant]:
    """Each by its name, and then all floats of one value together, as a macro would have them."""
    named = _by_key({at: (note.constant, _pushed(module, at)) for at, note in notes.items() if note.constant})
    constants = []
    by_value = defaultdict(list)
    for (name, word), instructions in named.items():
        is_bitwise = any(module.ops[at + 1] in (*_BITWISE, Op.BCOM) for at in instructions)
        value = word if is_bitwise else _number(word)
        constants.append(NamedConstant(name, value, instructions, is_bitwise))
        if not is_bitwise:
            by_value[word].append(instructions)
    for word, groups in by_value.items():
        if len(groups) > 1 and _is_float(word):
            instructions = [at for group in groups for at in group]
            name = f"every {_number(word, exact=False)}"
            constants.append(NamedConstant(name, _number(word), instructions))
    return constants


def constants_as_doubles(module: Module) -> Array:
    """For each instruction, the double that its float constant would be in a source file, or else NaN."""
    values = np.full(len(module.ops), np.nan)
    words = module.operands.view(np.float32)
    with np.errstate(invalid="ignore"):
        floats = (module.ops == Op.CONST) & (abs(words) >= _LEAST_FLOAT) & (abs(words) <= _GREATEST_FLOAT)
    values[floats] = words[floats].astype(str).astype(float)
    for exact in (np.pi, np.pi / 180, 360 / ANGLES):
        values[floats & (words == np.float32(exact))] = exact
    return values
