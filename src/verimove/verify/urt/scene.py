"""Where the harness puts a player in a module's memory, and snapshots of all that an oracle can name."""

import functools
from typing import NamedTuple

import numpy as np

from verimove.oracles.urt import FIELDS, TRACE, Game, functions
from verimove.qvm.probe import Memory

_STATE_BYTES = 468
_FRAME_BYTES = 288
_SPARE_BYTES = TRACE.size
STATE = 63 << 20  # between the module's variables and its stack
FRAME = STATE + _STATE_BYTES
SPARE = FRAME + _FRAME_BYTES  # for what an argument points to
STATE_SPAN = (STATE, _STATE_BYTES)
FRAME_SPAN = (FRAME, _FRAME_BYTES)

ADDRESSES = {
    name: field.offset + {"state": STATE, "frame": FRAME, "globals": 0}[field.place]
    for name, field in FIELDS.items()
}
_SPANS = [
    (STATE, SPARE + _SPARE_BYTES - STATE),
    (ADDRESSES["forward"], ADDRESSES["frame"] + 4 - ADDRESSES["forward"]),
    *((ADDRESSES[name], 4) for name in ("sub_steps", "wall_jump_limit", "stamina_rule")),
]
PLACES = [address for start, size in _SPANS for address in range(start, start + size)]
INDEX = {address: index for index, address in enumerate(PLACES)}


class Snapshot(NamedTuple):
    """A byte for each of PLACES, and whether it was supplied. It is 0 if not."""

    data: bytes
    known: bytes

    def word(self, index: int) -> str:
        return words(self.data[index : index + 4]) if any(self.known[index : index + 4]) else "nothing"

    def differences(self, other: "Snapshot") -> list[int]:
        """The index at which each word that differs begins."""
        mine, others = (
            np.frombuffer(each.data + each.known, np.int32).reshape(2, -1) for each in (self, other)
        )
        return [4 * int(word) for word in np.flatnonzero((mine != others).any(0))]


class Scene:
    """A probe's memory, by the names of its fields."""

    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        self.read = memory.read
        self.write = memory.write
        self.game = Game(self)
        self._places = np.array(PLACES) & memory.size - 1
        self._all_known = b"\1" * len(PLACES)

    def call(self, function: functions.Function, arguments: object) -> None:
        raise TypeError("a scene holds memory, and answers no calls")

    def set(self, fields: dict[str, object]) -> None:
        for name, value in fields.items():
            self.write(ADDRESSES[name], FIELDS[name].format.encode(value))

    def forget(self) -> None:
        for span in _SPANS:
            self.memory.forget(*span)

    def snapshot(self) -> Snapshot:
        data = self.memory.array[self._places]
        if self.memory.lenient:
            return Snapshot(data.tobytes(), self._all_known)
        known = np.concatenate([self.memory.known(*span) for span in _SPANS])
        return Snapshot((data * known).tobytes(), known.tobytes())


def words(data: bytes) -> str:
    """In hexadecimal. What is left after the whole words has fewer digits."""
    return " ".join(data[at : at + 4][::-1].hex() for at in range(0, len(data), 4))


@functools.cache
def name_of(address: int) -> str:
    """The smallest field that holds the word, as in `velocity+8`."""
    holders = [
        (field.format.size, name)
        for name, field in FIELDS.items()
        if 0 <= address - ADDRESSES[name] <= field.format.size - 4
    ]
    if not holders:
        return f"byte {address}"
    name = min(holders)[1]
    return name if address == ADDRESSES[name] else f"{name}+{address - ADDRESSES[name]}"
