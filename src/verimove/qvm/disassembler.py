"""The disassembler. Its text is for people to read, and assembles to the same code and data."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from verimove.arguments import Array
from verimove.errors import BadInput
from verimove.qvm.module import STACK_BYTES, Module
from verimove.qvm.opcodes import BRANCHES, LOADS, OPERAND_BYTES, Op
from verimove.qvm.symbols import Symbols, kind_of, system_call_names

_NAMES = [op.name for op in Op]
_HAS_OPERAND = OPERAND_BYTES.astype(bool).tolist()
_BITWISE = {Op.BAND, Op.BOR, Op.BXOR}
_RESERVED = re.compile(r"[fL]\d+|(?i:inf|nan)|\d.*")  # our own labels, and what reads as a number
_ESCAPES = {n: f"\\x{n:02x}" for n in range(256) if not 32 <= n < 127} | str.maketrans(
    {"\n": r"\n", "\r": r"\r", "\t": r"\t", "\0": r"\0", '"': r"\"", "\\": r"\\"}
)
_LIKELY_FLOATS = range(0x33000000, 0x4F800000 + 1)  # the bits of magnitudes from 2^-25 to 2^32
LEAST_ADDRESS = 1024  # a smaller constant is more likely a plain number
_SHOWN_BYTES = 80
_LITERAL = re.compile(rb"[^\0]{1,4096}\0{0,4096}|\0{1,4096}")  # within the assembler's limit on a line
_WORDS_A_LINE = 8
_LEAST_HEXADECIMAL = 1 << 24


def looks_like_float(word: int) -> bool:
    """Whether a constant is more likely a float's bits than an integer. Bytecode has no types."""
    return word & 0x7FFFFFFF in _LIKELY_FLOATS


def literal_at(module: Module, address: int, most: int) -> bytes | None:
    """Up to `most` bytes of the string literal that starts at `address`, or None if none starts there."""
    literals = module.literals
    start = address - len(module.data)
    if address <= 0 or not 0 <= start < len(literals) or (start and literals[start - 1]):
        return None
    return literals[start : start + most].partition(b"\0")[0]


def disassemble(module: Module, symbols: Symbols | None = None) -> str:
    """The text of a whole module."""
    return Listing(module, symbols).whole()


class Listing:
    """A module's disassembly.

    `names` has each function's label, by its first instruction. `callers` has the functions that call each
    target directly, and `system_calls` the names of the negative targets.
    """

    def __init__(self, module: Module, symbols: Symbols | None = None) -> None:
        self.module = module
        self._symbols = symbols or Symbols({}, {})
        self._ops: list[int] = [*module.ops.tolist(), Op.UNDEF]  # so that the last instruction has a next
        self._operands: list[int] = module.operands.tolist()
        self.names = _labels(module.functions.tolist(), self._symbols.code)
        self.callers = _callers(module)
        self.kind = kind_of(module, set(self.callers))
        known = system_call_names(self.kind) | self._symbols.code
        self.system_calls = {
            target: _sanitised(known.get(target, "unknown"))
            for target in sorted(self.callers, reverse=True)
            if target < 0
        }
        self._labels = {target: f"L{target}" for target in _jump_targets(module)} | self.names

    def find(self, function: str) -> int:
        """The start of a function, from its name or the number of any of its instructions."""
        for entry, name in self.names.items():
            if name == function:
                return entry
        if re.fullmatch(r"f\d{1,9}", function) and int(function[1:]) in self.names:
            return int(function[1:])  # its label where it has no name
        if re.fullmatch(r"\d{1,9}|0x[0-9a-fA-F]{1,8}", function):
            instruction = int(function, 16 if "x" in function else 10)
            if instruction < len(self.module.ops):
                return self.module.function_at(instruction).start
        raise BadInput(
            f"{self.module.source}: {function!r} is neither a function's name nor an instruction "
            f"from 0 to {len(self.module.ops) - 1}"
        )

    def whole(self) -> str:
        """The text of all functions, and then of the data."""
        directives = "".join(f"{line}\n" for line in self._directives())
        return "\n".join([*map(self.function, self.names), directives])

    def function(self, entry: int) -> str:
        """The text of the function that starts at `entry`."""
        callers = ", ".join(self.names[caller] for caller in self.callers.get(entry, ()))
        lines = [f"; called by {callers}" if callers else "; no direct callers"]
        for index in self.module.function_at(entry):
            if index in self._labels:
                lines.append(f"{self._labels[index]}:")
            operand, note = self._operand(index)
            lines.append(f"    {_NAMES[self._ops[index]] + ' ' + operand:27} ; {index}  {note}".rstrip())
        return "\n".join(lines) + "\n"

    def _operand(self, index: int) -> tuple[str, str]:
        """An instruction's operand as text, and a comment on what it seems to mean."""
        op = self._ops[index]
        value = self._operands[index]
        following = self._ops[index + 1]
        if op in BRANCHES or (op == Op.CONST and following == Op.JUMP):
            return self._labels.get(value, str(value)), ""
        if op != Op.CONST:
            return str(value) if _HAS_OPERAND[op] else "", ""
        if following == Op.CALL:
            return self.names.get(value, str(value)), self.system_calls.get(value, "")
        if looks_like_float(value):
            bits = np.uint32(value & 0xFFFFFFFF)
            return f"0x{bits:08x}", "" if following in _BITWISE else str(bits.view(np.float32))
        is_loaded = following in LOADS
        name = self._symbols.data.get(value)
        if name and (is_loaded or value >= LEAST_ADDRESS):
            return str(value), ".".join(map(_sanitised, name.split(".")))
        return str(value), "" if is_loaded else self._string_at(value)

    def _string_at(self, address: int) -> str:
        if (text := literal_at(self.module, address, _SHOWN_BYTES + 1)) is None:
            return ""
        shown = _quoted(text[:_SHOWN_BYTES])
        return f"{shown}..." if len(text) > _SHOWN_BYTES else shown

    def _directives(self) -> Iterator[str]:
        module = self.module
        words = module.words.tolist()
        for first in range(0, len(words), _WORDS_A_LINE):
            row = words[first : first + _WORDS_A_LINE]
            shown = (str(n) if abs(n) < _LEAST_HEXADECIMAL else f"0x{n & 0xFFFFFFFF:08x}" for n in row)
            yield f"    .data {', '.join(shown)}  ; at {4 * first}"
        start = 4 * len(words)
        for string in re.finditer(_LITERAL, module.data[start:] + module.literals):
            yield f"    .literal {_quoted(string[0])}  ; at {start + string.start()}"
        if module.bss > STACK_BYTES:
            yield f"    .bss {module.bss - STACK_BYTES}  ; at {len(module.data) + len(module.literals)}"
        elif module.bss < STACK_BYTES:
            yield f"    .stack {module.bss}"
        if module.targets is not None:
            targets = [self._labels.get(target, str(target)) for target in module.targets.tolist()]
            for first in range(0, max(len(targets), 1), _WORDS_A_LINE):
                yield f"    .targets {', '.join(targets[first : first + _WORDS_A_LINE])}".rstrip()


def _quoted(text: bytes) -> str:
    return f'"{text.decode("latin-1").translate(_ESCAPES)}"'


def _sanitised(name: str) -> str:
    """Make a name from a file harmless, so that it cannot end a comment or steer the terminal."""
    return re.sub(r"\W", "_", name, flags=re.ASCII)


def _labels(entries: Iterable[int], symbols: dict[int, str]) -> dict[int, str]:
    """A unique label for each function. C lets static functions share a name, and the assembler does not."""
    entry_of: dict[str, int] = {}
    for entry in entries:
        name = _sanitised(symbols[entry]) if entry in symbols else f"f{entry}"
        if entry in symbols and _RESERVED.fullmatch(name):
            name = f"_{name}"
        entry_of[f"{name}.{entry}" if name in entry_of else name] = entry
    return {entry: name for name, entry in entry_of.items()}


def _callers(module: Module) -> dict[int, list[int]]:
    sites = module.pairs(Op.CONST, Op.CALL)
    callers = defaultdict(list)
    calls = zip(module.operands[sites].tolist(), module.owners(sites).tolist(), strict=True)
    for target, caller in dict.fromkeys(calls):
        callers[target].append(caller)
    return dict(callers)


def _jump_targets(module: Module) -> list[int]:
    branches = module.operands[np.isin(module.ops, list(BRANCHES))]
    cases = _likely_cases(module) if module.targets is None else module.targets
    targets = np.concatenate([branches, module.operands[module.pairs(Op.CONST, Op.JUMP)], cases])
    return [target for target in targets.tolist() if 0 <= target < len(module.ops)]


def _likely_cases(module: Module) -> Array:
    """Guess the targets of switch statements, which the older format does not list.

    They are the data words that point at the start of a statement in a function with a computed jump.
    """
    computed = np.flatnonzero((module.ops[:-1] != Op.CONST) & (module.ops[1:] == Op.JUMP))
    words = module.words
    words = words[(words > 0) & (words < len(module.ops))]
    near = np.isin(module.owners(words), module.owners(computed))
    return np.extract(near & (module.depths[words] == 0), words)
