"""The .qvm file format: finding and decoding a module, and what both engines need to know of its code."""

import functools
import hashlib
import struct
from collections.abc import Callable, Iterable

import numpy as np

from verimove.arguments import Array, integer
from verimove.compiled import entry
from verimove.errors import BadInput, reading
from verimove.io import Finder, StrPath
from verimove.lowlevel.structs import Ptr, UInt8
from verimove.qvm.opcodes import OPERAND_BYTES, POPS, PUSHES, Op

MAGIC = 0x12721444  # VM_MAGIC
MAGIC_WITH_TARGETS = 0x12721445  # VM_MAGIC_VER2, which adds a table of jump targets
MAX_MODULE_BYTES = 64 << 20
MAX_INSTRUCTIONS = 1 << 21
MAX_MEMORY = 1 << 28
MAX_OPERANDS = 255  # on one function's operand stack
STACK_BYTES = 1 << 16  # the program stack, at the top of memory
MAX_STACK_BYTES = 2 * STACK_BYTES  # if the rounding of memory leaves that much room

_OPCODES = len(Op)
_MODULES = Finder("module", "vm", ".qvm", MAX_MODULE_BYTES, default="qagame")


class Module:
    """A game module's code and initial memory, decoded from the bytes `file` as id's `VM_LoadQVM` does.

    `source` names it in messages. Bytes that are not a valid module raise `BadInput`. A module never changes,
    so threads may share it. Code is addressed by instruction number, and data by byte.

    - `ops`, `operands` and `depths` are arrays with a value for each instruction. A depth is the number of
      values on the function's operand stack before that instruction.
    - `functions` is an array of the ENTER instructions, at which functions start.
    - `data` holds the initialised words, and `literals` the bytes after them. `bss` counts the zeroed bytes
      that follow, with the stack.
    - `targets` is the table of jump targets, or None in the older format.
    - `memory_size` is the size of its memory in bytes, a power of two. The top `stack_bytes` are the stack.
    """

    def __init__(self, file: bytes, source: str = "the module's bytes") -> None:
        self.file = file
        self.source = source
        with reading(source):
            self._read(file)
        self.functions = np.flatnonzero(self.ops == Op.ENTER)
        self._lengths = np.diff(self.functions, append=len(self.ops))  # of the functions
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
        """The SHA-256 of the file, in hexadecimal."""
        return hashlib.sha256(self.file).hexdigest()

    @property
    def words(self) -> Array:
        """`data` as an array of signed 32-bit words."""
        return np.frombuffer(self.data, "<i4", len(self.data) // 4)

    def pairs(self, first: Op, second: Op) -> Array:
        """An array of the instructions that have the opcode `first` and are followed by `second`."""
        return np.flatnonzero((self.ops[:-1] == first) & (self.ops[1:] == second))

    def owners(self, instructions: Array) -> Array:
        """For each of `instructions`, the first instruction of the function that contains it."""
        return self.functions[np.searchsorted(self.functions, instructions, "right") - 1]

    def function_at(self, instruction: int) -> range:
        """The instructions of the function that contains `instruction`; `BadInput` if it is out of range."""
        instruction = integer(instruction, "an instruction", 0, len(self.ops) - 1)
        index = np.searchsorted(self.functions, instruction, "right") - 1
        return range(self.functions[index], self.functions[index] + self._lengths[index])

    def has_word(self, word: str) -> bool:
        """Whether one of the module's string literals is `word`, in any letter case."""
        return f"\0{word.lower()}\0".encode(errors="replace") in b"\0" + self.literals.lower()

    def is_function(self, instruction: int) -> bool:
        """Whether a function starts at `instruction`, which may be any integer."""
        instruction = integer(instruction, "an instruction", None)
        return 0 <= instruction < len(self.ops) and bool(self.ops[instruction] == Op.ENTER)

    def _checked_function(self, instruction: int) -> int:
        if not self.is_function(instruction):
            raise BadInput(f"{self.source}: instruction {instruction} is not the start of a function")
        return int(instruction)

    def _read(self, file: bytes) -> None:
        """Check the `vmHeader_t`, and decode the segments."""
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
        fields = header.unpack_from(file)
        count, code_at, code_size, data_at, data_size, literal_size, self.bss, *table = fields
        table_size = table[0] if table else 0
        literals_at = data_at + data_size
        targets_at = literals_at + literal_size
        end = max(code_at + code_size, targets_at + table_size)
        if end > len(file):
            raise BadInput(f"truncated: its header says {end:,} bytes, and it has {len(file):,}")
        if not 0 < count <= min(MAX_INSTRUCTIONS, code_size):
            raise BadInput(
                f"{count:,} instructions do not fit its code, or the limits of 1 to {MAX_INSTRUCTIONS:,}"
            )
        self.data = file[data_at:literals_at]
        self.literals = file[literals_at:targets_at]
        self.targets = np.frombuffer(file, "<i4", table_size // 4, targets_at) if table else None
        self.ops, self.operands, self.depths = np.zeros((3, count), np.int32)
        code = np.frombuffer(file, np.uint8, code_size, code_at)
        done = _decode.call(code, code_size, count, OPERAND_BYTES, self.ops, self.operands)
        if done < count:
            raise BadInput(f"instruction {done} has an unknown opcode, or runs past the end of the code")
        if self.ops[0] != Op.ENTER:
            raise BadInput("instruction 0 is not ENTER")
        _find_depths.call(count, self.ops, self.operands, PUSHES - POPS, self.depths)


@entry("the module reader")
def _decode(
    code: Ptr[UInt8], size: int, count: int, widths: Ptr[int], ops: Ptr[int], operands: Ptr[int]
) -> int:
    """Split the code segment into opcodes and operands. Returns how many instructions could be read."""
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
def _find_depths(count: int, ops: Ptr[int], operands: Ptr[int], changes: Ptr[int], depths: Ptr[int]) -> None:
    """Fill in the operand stack's depth before each instruction.

    After a JUMP or a LEAVE, the depth is that of the last earlier jump to there, or else 0.
    """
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


def load(path: StrPath | bytes, name: str | None = None) -> Module:
    """Read a module from `path`: a .qvm, a .pk3, a folder of them, or bytes.

    Of several modules, it takes the one called `name`, or else qagame. Raises `BadInput` if there is no such
    module, or if it is not valid.
    """
    found = _MODULES.one(path, name)
    return Module(found.read(), found.source)


def find(path: StrPath, sha256: str) -> Module | None:
    """The module in `path` with this hash, even if another of the same name hides it."""
    match = _MODULES.with_hash(path, sha256, "qagame")
    if not match:
        return None
    found, data = match
    return Module(data, found.source)


def reachable(roots: Iterable[int], callees: Callable[[int], Iterable[int]]) -> set[int]:
    """The functions of a call graph that can be reached from `roots`, which are included."""
    found = set()
    waiting = list(roots)
    while waiting:
        function = waiting.pop()
        if function not in found:
            found.add(function)
            waiting += callees(function)
    return found
