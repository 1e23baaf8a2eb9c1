"""Text to a module's file. docs/modules.md describes the text.

main:   ENTER 8                 ; a label stands for whatever comes next
        CONST table+4
        LOAD4
        LEAVE 8
table:  .data 1, -0x10, 2.5, main       ; words
hello:  .literal "text\\n", 0            ; bytes
buffer: .bss 1024                       ; zeroed bytes, to which 64 KiB of stack are added
        .targets main                   ; the table of jump targets, and so the newer format
"""

import math
import re
import struct
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from verimove.errors import BadInput
from verimove.qvm.module import MAGIC, MAGIC_WITH_TARGETS, MAX_INSTRUCTIONS, MAX_MEMORY, STACK_BYTES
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
    code = rows[np.arange(5) <= OPERAND_BYTES[opcodes, None]].tobytes()
    code += bytes(-len(code) % 4)
    magic, start = (MAGIC, 32) if targets is None else (MAGIC_WITH_TARGETS, 36)
    table = _words(targets or ())
    header = (
        magic,
        len(opcodes),
        start,
        len(code),
        start + len(code),
        len(data),
        len(literals),
        bss,
        len(table),
    )
    return _words(header)[:start] + code + data + literals + table


def assemble(text: str) -> bytes:
    return Assembly(text).file


class Assembly:
    """`file` is the module, and `labels` has each label's instruction or address."""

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
        self._references: list[tuple[int, list[int], int, str, int]] = []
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
        labels = 0
        if tokens and tokens[-1][0] == ";":
            tokens.pop()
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
                self._literals.extend(
                    _string(value) if value[0] == '"' else [_integer(value, -128, 255) & 255]
                )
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
        if not token.lstrip("+-").isdigit() and (number := _FLOAT.fullmatch(token)):
            words.append(_float_bits(token, bool(number[1])))
        elif reference := _REFERENCE.fullmatch(token):
            self._references.append(
                (self._line, words, len(words), reference[1], _integer(reference[2] or "0"))
            )
            words.append(0)
        else:
            words.append(_integer(token))

    def _resolve(self) -> dict[str, int]:
        literals = 4 * len(self._data)
        starts = {"code": 0, "data": 0, "literals": literals, "bss": literals + len(self._literals)}
        labels = {name: starts[section] + offset for name, (section, offset) in self._places.items()}
        for line, words, index, name, offset in self._references:
            self._line = line
            if name not in labels:
                raise BadInput(f"there is no label {name}")
            words[index] = labels[name] + offset
        return labels


def _words(values: Sequence[int]) -> bytes:
    return np.array(values, np.int64).astype("<u4").tobytes()


def _integer(token: str, least: int = -(1 << 31), most: int = (1 << 32) - 1) -> int:
    if match := _INTEGER.fullmatch(token):
        value = int(token, 16 if match[1] else 10)
        if least <= value <= most:
            return value
    raise BadInput(f"{token!r:.80} is not a whole number from {least} to {most}")


def _float_bits(token: str, spelled_out: bool) -> int:
    try:
        if spelled_out or math.isfinite(float(token)):
            return int.from_bytes(struct.pack("<f", float(token)), "little")
    except OverflowError:
        pass
    raise BadInput(f"{token} is too large for a float")


def _string(token: str) -> bytes:
    def unescape(match: re.Match[bytes]) -> bytes:
        if len(match[1]) == 3:
            return bytes([int(match[1][1:], 16)])
        if match[1] not in _ESCAPES:
            raise BadInput(r"a string's escapes are \n, \r, \t, \0, \", \\ and \xNN")
        return _ESCAPES[match[1]]

    if not _STRING.fullmatch(token):
        raise BadInput("a string has no closing quote")
    return _ESCAPE.sub(unescape, token[1:-1].encode(errors="replace"))
