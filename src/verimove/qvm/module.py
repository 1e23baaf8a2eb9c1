"""A module: the .qvm format, and the little that both engines need to know of its code beforehand."""

import functools
import hashlib
import struct

import numpy as np

from verimove.arguments import Array, integer
from verimove.compiled import entry
from verimove.errors import BadInput, reading
from verimove.lowlevel.structs import Ptr, UInt8
from verimove.qvm.opcodes import LEAVES, OPERAND_BYTES, TAKES, Op

MAGIC = 0x12721444
MAGIC_WITH_TARGETS = 0x12721445
MAX_INSTRUCTIONS = 1 << 21
MAX_MEMORY = 1 << 28
MAX_OPERANDS = 255  # on one function's operand stack
STACK_BYTES = 1 << 16  # at the top of memory
MAX_STACK_BYTES = 2 * STACK_BYTES  # if the rounding of memory leaves that much room

_OPCODES = len(Op)


class Module:
    """Code and initial memory. It never changes. Code is addressed by instruction, and data by byte.

    `ops`, `operands` and `depths` have a value for each instruction; a depth is that of its function's
    operand stack before it. `functions` has the ENTER instructions. `data` is the words, and `literals` the
    bytes after them. `targets` is the table of jump targets, or None in the older format.
    """

    def __init__(self, file: bytes, source: str = "the module's bytes") -> None:
        self.file = file
        self.source = source
        with reading(source):
            self._read(file)
        self.functions = np.flatnonzero(self.ops == Op.ENTER)
        for table in (self.ops, self.operands, self.depths, self.functions):
            table.flags.writeable = False
        used = len(self.data) + len(self.literals) + max(self.bss, STACK_BYTES)
        self.memory_size = 1 << (used - 1).bit_length()
        has_room = self.memory_size - used >= MAX_STACK_BYTES - STACK_BYTES
        self.stack_bytes = MAX_STACK_BYTES if has_room else STACK_BYTES
        if self.memory_size > MAX_MEMORY:
            raise BadInput(
                f"{source}: its {used:,} bytes of memory are past the limit of {MAX_MEMORY >> 20} MiB"
            )

    def __repr__(self) -> str:
        return f"<Module {self.source}: {len(self.functions)} functions, {len(self.ops)} instructions>"

    def __reduce__(self) -> tuple[object, ...]:
        return Module, (self.file, self.source)

    @functools.cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.file).hexdigest()

    @property
    def words(self) -> Array:
        """Of `data`."""
        return np.frombuffer(self.data, "<i4", len(self.data) // 4)

    def pairs(self, first: Op, second: Op) -> Array:
        """Each instruction that has one opcode and is followed by the other."""
        return np.flatnonzero((self.ops[:-1] == first) & (self.ops[1:] == second))

    def owners(self, instructions: Array) -> Array:
        """The start of each one's function."""
        return self.functions[np.searchsorted(self.functions, instructions, "right") - 1]

    def function_at(self, instruction: int) -> range:
        """The instructions of the function that holds this one."""
        instruction = integer(instruction, "an instruction", 0, len(self.ops) - 1)
        index = int(np.searchsorted(self.functions, instruction, "right"))
        end = self.functions[index] if index < len(self.functions) else len(self.ops)
        return range(int(self.functions[index - 1]), int(end))

    def has_word(self, word: str) -> bool:
        """Whether one of its strings is this, in any letter case."""
        return f"\0{word.lower()}\0".encode(errors="replace") in b"\0" + self.literals.lower()

    def is_function(self, instruction: int) -> bool:
        instruction = integer(instruction, "an instruction", None)
        return 0 <= instruction < len(self.ops) and bool(self.ops[instruction] == Op.ENTER)

    def _read(self, file: bytes) -> None:
        magic = int.from_bytes(file[:4], "little")
        if file.startswith(b"NTVE"):
            raise BadInput(
                "it holds no bytecode: Debian's packages put this stub in place of the game's module"
            )
        if magic not in (MAGIC, MAGIC_WITH_TARGETS):
            raise BadInput("not a game module: it does not start with 0x12721444 or 0x12721445")
        header = struct.Struct("<4x8I" if magic == MAGIC_WITH_TARGETS else "<4x7I")
        if len(file) < header.size:
            raise BadInput(f"truncated: {len(file)} bytes are less than a module's header")
        count, code_at, code_size, data_at, data_size, literal_size, self.bss, *table = header.unpack_from(
            file
        )
        literals_at = data_at + data_size
        targets_at = data_at + data_size + literal_size
        if (end := max(code_at + code_size, targets_at + sum(table))) > len(file):
            raise BadInput(f"truncated: its header says {end:,} bytes, and it has {len(file):,}")
        if not 0 < count <= min(MAX_INSTRUCTIONS, code_size):
            raise BadInput(
                f"{count:,} instructions do not fit its code, or the limits of 1 to {MAX_INSTRUCTIONS:,}"
            )
        self.data = file[data_at:literals_at]
        self.literals = file[literals_at:targets_at]
        self.targets: Array | None = np.frombuffer(file, "<i4", table[0] // 4, targets_at) if table else None
        self.ops, self.operands, self.depths = np.zeros((3, count), np.int32)
        code = np.frombuffer(file, np.uint8, code_size, code_at)
        done = _decode.call(code, code_size, count, OPERAND_BYTES, self.ops, self.operands)
        if done < count:
            raise BadInput(f"instruction {done} has an unknown opcode, or runs past the end of the code")
        if self.ops[0] != Op.ENTER:
            raise BadInput("instruction 0 is not ENTER")
        _measure.call(count, self.ops, self.operands, LEAVES - TAKES, self.depths)


@entry("the module reader")
def _decode(
    code: Ptr[UInt8], size: int, count: int, widths: Ptr[int], ops: Ptr[int], operands: Ptr[int]
) -> int:
    """Return how many instructions could be read."""
    at = 0
    for index in range(count):
        if at >= size or code[at] >= _OPCODES or at + widths[code[at]] >= size:
            return index
        ops[index] = code[at]
        for byte in range(widths[code[at]]):
            operands[index] |= code[at + 1 + byte] << 8 * byte
        at += 1 + widths[code[at]]
    return count


@entry("the module checker")
def _measure(count: int, ops: Ptr[int], operands: Ptr[int], changes: Ptr[int], depths: Ptr[int]) -> None:
    """After a JUMP or a LEAVE, the depth is that of an earlier jump to there, or else 0."""
    depth = 0
    for index in range(count):
        if ops[index] == Op.ENTER:
            depth = 0
        elif ops[index - 1] == Op.JUMP or ops[index - 1] == Op.LEAVE:
            depth = depths[index]
        depths[index] = depth
        depth = max(depth + changes[ops[index]], 0)
        target = operands[index] if Op.EQ <= ops[index] <= Op.GEF else -1
        if ops[index] == Op.JUMP and ops[index - 1] == Op.CONST:
            target = operands[index - 1]
        if index < target < count:
            depths[target] = depth
