"""The assembler, which turns text into a module's file. docs/modules.md describes the text.

main:   ENTER 8                 ; a label stands for whatever comes next
        CONST table+4
        LOAD4
        LEAVE 8
table:  .data 1, -0x10, 2.5, main       ; words
hello:  .literal "text\\n", 0            ; bytes
buffer: .bss 1024                       ; zeroed bytes, to which 64 KiB of stack are added
        .targets main                   ; the table of jump targets, and so the newer format
"""

import contextlib
import hashlib
import math
import re
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from verimove.arguments import require_type
from verimove.errors import BadInput, reading
from verimove.io import cache, read_text
from verimove.qvm.module import MAGIC, MAGIC_WITH_TARGETS, MAX_INSTRUCTIONS, MAX_MEMORY, STACK_BYTES, Module
from verimove.qvm.opcodes import OPERAND_BYTES, Op

MAX_TEXT_BYTES = 128 << 20
MAX_LINES = 2 * MAX_INSTRUCTIONS
MAX_LINE = 1 << 20  # characters
NAME = r"[A-Za-z_$][\w$.]*"
_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"')
_TOKEN = re.compile(rf'{_STRING.pattern}|;.*|{NAME}\s*:|[^\s,;"]+|".*')
_REFERENCE = re.compile(rf"({NAME})([-+]\w+)?")
_INTEGER = re.compile(r"[-+]?(?:(0x[0-9a-f]+)|[0-9]{1,30})", re.IGNORECASE)
_FLOAT = re.compile(r"[-+]?(?:(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[-+]?[0-9]+)?|(inf|nan))", re.IGNORECASE)
_ESCAPE = re.compile(rb"\\(x[0-9a-fA-F]{2}|.)")
_ESCAPES = {b"n": b"\n", b"r": b"\r", b"t": b"\t", b"0": b"\0", b'"': b'"', b"\\": b"\\"}
_OPCODES = {op.name: (int(op), int(OPERAND_BYTES[op])) for op in Op}


def encode(
    ops: ArrayLike,
    operands: ArrayLike,
    data: bytes = b"",
    literals: bytes = b"",
    bss: int = STACK_BYTES,
    targets: Sequence[int] | None = None,
) -> bytes:
    """A module's file, from an opcode and an operand for each instruction. `bss` includes the stack."""
    opcodes = np.asarray(ops, np.uint8)
    words = np.asarray(operands, np.int64).astype("<u4")
    rows = np.column_stack([opcodes, words.view(np.uint8).reshape(-1, 4)])
    code = rows[np.arange(5) <= OPERAND_BYTES[opcodes, None]].tobytes()  # without unused operands
    code += bytes(-len(code) % 4)
    table = _words(targets or ())
    magic, header_size = (MAGIC, 32) if targets is None else (MAGIC_WITH_TARGETS, 36)
    data_at = header_size + len(code)
    # The older header is cut off before its last field, the size of the table.
    header = magic, len(opcodes), header_size, len(code), data_at, len(data), len(literals), bss, len(table)
    return _words(header)[:header_size] + code + data + literals + table


def assemble(text: str) -> bytes:
    """Assemble `text` into the bytes of a .qvm file. A mistake raises `BadInput`, which names its line."""
    require_type(text, "text", str)
    return Assembly(text).file


class _Fixup(NamedTuple):
    """A use of a label: `words[position]` becomes the label's value plus `offset`, once that is known."""

    line: int
    words: list[int]
    position: int
    label: str
    offset: int


class Assembly:
    """An assembled text. `file` is the module's bytes, and `labels` has each one's instruction or address."""

    def __init__(self, text: str) -> None:
        self._ops: list[int] = []
        self._operands: list[int] = []
        self._data: list[int] = []
        self._literals = bytearray()
        self._bss = 0
        self._stack = STACK_BYTES
        self._targets: list[int] | None = None
        self._places: dict[str, tuple[str, int]] = {}  # a label's section, and its offset there
        self._waiting: list[str] = []  # labels that have nothing after them yet
        self._fixups: list[_Fixup] = []
        self._line = 0
        if max(map(text.count, "\r\n")) > MAX_LINES:
            raise BadInput(f"it is past the limit of {MAX_LINES:,} lines")
        try:
            for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
                self._line = number
                self._read(line)
            self._place("code", len(self._ops))
            self.labels = self._resolve()
        except BadInput as error:
            raise BadInput(f"line {self._line}: {error}") from None
        if not self._ops:
            raise BadInput("there are no instructions")
        data = _words(self._data)
        bss = self._bss + self._stack
        self.file = encode(self._ops, self._operands, data, bytes(self._literals), bss, self._targets)

    def _read(self, line: str) -> None:
        if len(line) > MAX_LINE:
            raise BadInput(f"it is past the limit of {MAX_LINE:,} characters")
        tokens = _TOKEN.findall(line)
        if tokens and tokens[-1][0] == ";":
            tokens.pop()
        labels = 0
        while labels < len(tokens) and tokens[labels][-1] == ":":
            self._label(tokens[labels][:-1].rstrip())
            labels += 1
        del tokens[:labels]
        if tokens and tokens[0][0] == ".":
            self._directive(tokens[0].lower(), tokens[1:])
        elif tokens:
            self._instruction(tokens[0].upper(), tokens[1:])

    def _label(self, name: str) -> None:
        if not re.fullmatch(NAME, name) or _FLOAT.fullmatch(name):
            raise BadInput(f"{name!r:.80} cannot be a label: start with a letter, and avoid inf and nan")
        if name in self._places:
            raise BadInput(f"the label {name} is already in use")
        self._places[name] = "code", 0
        self._waiting.append(name)

    def _place(self, section: str, offset: int) -> None:
        """Bind the waiting labels to what comes next."""
        while self._waiting:
            self._places[self._waiting.pop()] = section, offset

    def _instruction(self, name: str, operands: list[str]) -> None:
        if name not in _OPCODES:
            raise BadInput(f"{name!r:.80} is no opcode")
        op, width = _OPCODES[name]
        if len(operands) != bool(width):
            raise BadInput(f"{name} takes {'one' if width else 'no'} operand, not {len(operands)}")
        if len(self._ops) == MAX_INSTRUCTIONS:
            raise BadInput(f"it is past the limit of {MAX_INSTRUCTIONS:,} instructions")
        self._place("code", len(self._ops))
        self._ops.append(op)
        if width == 4:
            self._word(self._operands, operands[0])
        else:
            self._operands.append(_integer(operands[0], 0, 255) if width else 0)

    def _directive(self, name: str, values: list[str]) -> None:
        if name in (".bss", ".stack") and len(values) != 1:
            raise BadInput(f"{name} takes one number of bytes")
        if name == ".data":
            self._place("data", 4 * len(self._data))
            for value in values:
                self._word(self._data, value)
        elif name == ".literal":
            self._place("literals", len(self._literals))
            for value in values:
                if value[0] == '"':
                    self._literals += _string(value)
                else:
                    self._literals.append(_integer(value, -128, 255) & 255)
        elif name == ".bss":
            self._place("bss", self._bss)
            self._bss += _integer(values[0], 0, MAX_MEMORY - self._bss)
        elif name == ".stack":
            self._stack = _integer(values[0], 0, MAX_MEMORY)
        elif name == ".targets":
            self._targets = self._targets or []
            for value in values:
                self._word(self._targets, value)
        else:
            raise BadInput(
                f"{name!r:.80} is no directive. They are .data, .literal, .bss, .stack and .targets"
            )

    def _word(self, words: list[int], token: str) -> None:
        """Append a float's bits, a label's value or an integer to `words`."""
        if not token.lstrip("+-").isdigit() and (number := _FLOAT.fullmatch(token)):
            words.append(_float_bits(token, bool(number[1])))
        elif reference := _REFERENCE.fullmatch(token):
            offset = _integer(reference[2] or "0")
            self._fixups.append(_Fixup(self._line, words, len(words), reference[1], offset))
            words.append(0)
        else:
            words.append(_integer(token))

    def _resolve(self) -> dict[str, int]:
        literals = 4 * len(self._data)
        starts = {"code": 0, "data": 0, "literals": literals, "bss": literals + len(self._literals)}
        labels = {name: starts[section] + offset for name, (section, offset) in self._places.items()}
        for fixup in self._fixups:
            self._line = fixup.line
            if fixup.label not in labels:
                raise BadInput(f"there is no label {fixup.label}")
            fixup.words[fixup.position] = labels[fixup.label] + fixup.offset
        return labels


class AssemblySource:
    """A file of assembler text, and the record of the module that was last assembled beside it.

    The record keeps an edited disassembly from overwriting the original module by accident.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._record = cache.lasting_path("assembled", str(path.resolve()))

    @property
    def default_output(self) -> Path:
        """The .qvm file beside the text."""
        return self.path.with_suffix(".qvm")

    def assemble(self) -> Assembly:
        """Read the text and assemble it."""
        with reading(self.path):
            return Assembly(read_text(self.path, MAX_TEXT_BYTES))

    def owns_default_output(self, new: Module) -> bool:
        """Whether the default output is absent or came from this text.

        If it came from elsewhere and `new` would change its bytes, this raises `BadInput`.
        """
        out = self.default_output
        if not out.is_file():
            return True
        with reading(out), out.open("rb") as stream:
            old = hashlib.file_digest(stream, "sha256").hexdigest()
        if cache.get(self._record) == old.encode():
            return True
        if old != new.sha256:
            raise BadInput(
                f"{out}: it is not known to come from {self.path}, so it was not replaced. "
                f"Give --out another name, or --out {out} to replace it"
            )
        return False

    def remember(self, module: Module, out: Path) -> None:
        """Record that `module` came from this text, if `out` is the default output."""
        if out.resolve() == self.default_output.resolve():
            cache.put(self._record, module.sha256.encode())

    def forget(self) -> None:
        """Record that no module came from this text, as when a disassembly has replaced it."""
        with contextlib.suppress(OSError):
            self._record.unlink()


def _words(values: Sequence[int]) -> bytes:
    return np.array(values, np.int64).astype("<u4").tobytes()


def _integer(token: str, least: int = -(1 << 31), most: int = (1 << 32) - 1) -> int:
    if match := _INTEGER.fullmatch(token):
        value = int(token, 16 if match[1] else 10)
        if least <= value <= most:
            return value
    raise BadInput(f"{token!r:.80} is not a whole number from {least} to {most}")


def _float_bits(token: str, spelled_out: bool) -> int:
    """`spelled_out` says that the token is inf or nan, and not a number that overflows to one."""
    with contextlib.suppress(OverflowError):
        if spelled_out or math.isfinite(float(token)):
            return int.from_bytes(struct.pack("<f", float(token)), "little")
    raise BadInput(f"{token} is too large for a float")


def _string(token: str) -> bytes:
    def unescape(match: re.Match[bytes]) -> bytes:
        if len(match[1]) == len("xNN"):
            return bytes([int(match[1][1:], 16)])
        if match[1] not in _ESCAPES:
            raise BadInput(r"a string's escapes are \n, \r, \t, \0, \", \\ and \xNN")
        return _ESCAPES[match[1]]

    if not _STRING.fullmatch(token):
        raise BadInput("a string has no closing quote")
    return _ESCAPE.sub(unescape, token[1:-1].encode(errors="replace"))
