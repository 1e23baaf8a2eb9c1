"""Where the harness puts a player in a module's memory, and snapshots of the bytes that it watches.

The watched bytes are all those that an oracle can name: the playerState_t, the pmove_t, and some globals.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from verimove.oracles.urt import FIELDS, values
from verimove.qvm.probe import Memory

STATE_BYTES = 468
PMOVE_BYTES = 288
_SCRATCH_BYTES = values.TRACE.size
STATE_ADDRESS = 63 << 20  # between the module's variables and its stack
PMOVE_ADDRESS = STATE_ADDRESS + STATE_BYTES
SCRATCH_ADDRESS = PMOVE_ADDRESS + PMOVE_BYTES  # for what an argument points to

ADDRESSES = {
    name: field.offset + {"state": STATE_ADDRESS, "frame": PMOVE_ADDRESS, "globals": 0}[field.base]
    for name, field in FIELDS.items()
}
_WATCHED_SPANS = [
    (STATE_ADDRESS, SCRATCH_ADDRESS + _SCRATCH_BYTES - STATE_ADDRESS),
    (ADDRESSES["forward"], ADDRESSES["frame"] + 4 - ADDRESSES["forward"]),
    *((ADDRESSES[name], 4) for name in ("sub_steps", "wall_jump_limit", "stamina_rule")),
]
WATCHED_ADDRESSES = [address for start, size in _WATCHED_SPANS for address in range(start, start + size)]
WATCHED_INDEX = {address: index for index, address in enumerate(WATCHED_ADDRESSES)}


class MemorySnapshot(NamedTuple):
    """A byte for each of WATCHED_ADDRESSES, and whether its value is known. An unknown byte is 0."""

    data: bytes
    known: bytes

    def word(self, index: int) -> str:
        """The word at an index, for a message."""
        return hex_words(self.data[index : index + 4]) if any(self.known[index : index + 4]) else "nothing"

    def differences(self, other: "MemorySnapshot") -> list[int]:
        """The index at which each word that differs begins."""
        mine = np.frombuffer(self.data + self.known, np.int32)
        others = np.frombuffer(other.data + other.known, np.int32)
        differs = (mine != others).reshape(2, -1).any(0)  # in its value, or in being known
        return [4 * int(word) for word in np.flatnonzero(differs)]


class PlayerMemory:
    """A probe's memory, by the names of its fields."""

    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        self.read = memory.read
        self.write = memory.write
        self._addresses = np.array(WATCHED_ADDRESSES) & (memory.size - 1)
        self._all_known = b"\1" * len(WATCHED_ADDRESSES)

    def get(self, name: str) -> Any:
        """Read a field."""
        return FIELDS[name].codec.decode(self.read(ADDRESSES[name], FIELDS[name].codec.size))

    def set(self, fields: dict[str, object]) -> None:
        """Write fields, given by name."""
        for name, value in fields.items():
            self.write(ADDRESSES[name], FIELDS[name].codec.encode(value))

    def forget(self) -> None:
        """Make every watched byte unknown, so that reading one is an error."""
        for span in _WATCHED_SPANS:
            self.memory.forget(*span)

    def snapshot(self) -> MemorySnapshot:
        """A copy of the watched bytes."""
        data = self.memory.array[self._addresses]
        if self.memory.lenient:
            return MemorySnapshot(data.tobytes(), self._all_known)
        known = np.concatenate([self.memory.known(*span) for span in _WATCHED_SPANS])
        return MemorySnapshot(np.where(known, data, np.uint8(0)).tobytes(), known.tobytes())


def hex_words(data: bytes) -> str:
    """Bytes as words in hexadecimal. What is left after the whole words has fewer digits."""
    return " ".join(data[at : at + 4][::-1].hex() for at in range(0, len(data), 4))


@functools.cache
def name_of(address: int) -> str:
    """The smallest field that holds the word, as in `velocity+8`."""
    holders = [
        (field.codec.size, name)
        for name, field in FIELDS.items()
        if 0 <= address - ADDRESSES[name] <= field.codec.size - 4
    ]
    if not holders:
        return f"byte {address}"
    name = min(holders)[1]
    return name if address == ADDRESSES[name] else f"{name}+{address - ADDRESSES[name]}"
