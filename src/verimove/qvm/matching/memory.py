"""What a word may mean in one module. Bytecode has no types, so these are guesses."""

from typing import NamedTuple

import numpy as np

from verimove.qvm.disassembler import GREATEST_FLOAT, LEAST_ADDRESS, LEAST_FLOAT
from verimove.qvm.module import Module

MAX_STRING_BYTES = 1024  # the game's own limit; what follows is not compared
_MAX_CVARS = 4096
_CVAR_VALUE_OFFSETS = 8, 12  # of `value` and `integer` in a vmCvar_t


class Cvar(NamedTuple):
    name: str
    default: str


class Memory:
    """`cvars` is by the address at which code reads a cvar's value."""

    def __init__(self, module: Module) -> None:
        self._image = module.data + module.literals
        self._literals = len(module.data)
        self._end = len(self._image) + module.bss
        self._strings: dict[int, str] = {}
        self.entries = {entry: index for index, entry in enumerate(module.functions.tolist())}
        self.cvars = self._cvar_table()

    def initial(self, address: int, size: int = 4) -> int | None:
        """None for zeroed memory, which says nothing of what a variable will hold."""
        if not 0 <= address <= len(self._image) - size:
            return None
        return int.from_bytes(self._image[address : address + size], "little", signed=size == 4)

    def string(self, address: int) -> str | None:
        if address <= 0 or not self._literals <= address < len(self._image):
            return None
        if address > self._literals and self._image[address - 1]:
            return None
        if address not in self._strings:
            text = self._image[address : address + MAX_STRING_BYTES].partition(b"\0")[0]
            self._strings[address] = text.decode("latin-1")
        return self._strings[address]

    def holds(self, word: int) -> bool:
        return LEAST_ADDRESS <= word < self._end

    def is_address(self, word: int) -> bool:
        """Whether it is likelier a place, of data or of a function, than a number."""
        if word < LEAST_ADDRESS or _is_round(word):
            return False
        in_data = word < self._end and (word % 4 == 0 or self._literals <= word < len(self._image))
        return in_data or word in self.entries

    def _cvar_table(self) -> dict[int, Cvar]:
        """A row of the game's table starts with the addresses of a variable, its name and its default."""
        words = np.frombuffer(self._image, "<i4", self._literals // 4)
        zeroed = (words >= len(self._image)) & (words < self._end)
        literal = (words >= self._literals) & (words < len(self._image))
        rows = np.flatnonzero(zeroed[:-2] & literal[1:-1] & literal[2:])[:_MAX_CVARS]
        cvars: dict[int, Cvar] = {}
        for row in rows.tolist():
            variable, name, default = words[row : row + 3].tolist()
            if (title := self.string(name)) and (text := self.string(default)) is not None:
                cvars |= {variable + offset: Cvar(title, text) for offset in _CVAR_VALUE_OFFSETS}
        return cvars


def is_float(word: int) -> bool:
    return LEAST_FLOAT <= word & 0x7FFFFFFF <= GREATEST_FLOAT


def _is_round(word: int) -> bool:
    """People choose such numbers, and a linker seldom does."""
    return word % 100 == 0 or word.bit_count() == 1
