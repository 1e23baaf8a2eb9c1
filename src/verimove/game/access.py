"""The host's way into a game's memory. Whatever it writes there, it marks for the next snapshot."""

from typing import Annotated

from verimove.compiled import inline, kernel
from verimove.game.records import Server
from verimove.lowlevel.pointers import view
from verimove.lowlevel.structs import Inline, Ptr, Struct, UInt8
from verimove.qvm import PAGE_BITS, Kind, word

SPARE = 1 << PAGE_BITS  # between the module's memory and the annex: room for any struct that starts inside
_OUTSIDE = int(Kind.OUTSIDE_MEMORY)


class Bytes(Struct):
    first: Annotated[Ptr[UInt8], Inline(1)]


@inline
def mark(server: Server, start: object, size: int) -> None:
    memory = server.host.machine.memory
    offset = view(Bytes, start).first - memory
    page = offset >> PAGE_BITS
    last = offset + max(size - 1, 0) >> PAGE_BITS
    memory[~page] = memory[~last] = 1
    if size > SPARE:
        for between in range(page, last):
            memory[~between] = 1


@inline
def at(server: Server, address: int) -> Ptr[UInt8]:
    return server.host.machine.memory + (address & server.host.machine.mask)


class _Words(Struct):
    words: Annotated[Ptr[int], Inline(1)]


@inline
def words_at(server: Server, address: int) -> Ptr[int]:
    return view(_Words, at(server, address)).words


@inline
def argument(server: Server, arguments: int, number: int) -> int:
    return word(server.host.machine, arguments + 4 * number)


@inline
def pointer(server: Server, arguments: int, number: int) -> Ptr[UInt8]:
    """A text there may run on into the annex, which is long enough for any that is read."""
    return at(server, argument(server, arguments, number))


@inline
def claim(server: Server, address: int, size: int) -> bool:
    """Charge for and mark a block that is about to be written, if it lies inside the module's memory."""
    machine = server.host.machine
    if size < 0 or (address & machine.mask) + size > machine.mask + 1:
        machine.fault = _OUTSIDE
        return False
    machine.steps -= size
    mark(server, at(server, address), size)
    return True


@kernel
def length(text: Ptr[UInt8], most: int) -> int:
    size = 0
    while size < most and text[size]:
        size += 1
    return size


@kernel
def keep_text(server: Server, target: Ptr[UInt8], text: Ptr[UInt8], room: int) -> None:
    """Copy as much as fits with its 0."""
    size = length(text, room - 1)
    for index in range(size):
        target[index] = text[index]
    target[size] = 0
    server.host.machine.steps -= size


@kernel
def store(server: Server, target: Ptr[UInt8], text: Ptr[UInt8], room: int) -> None:
    """Keep a text in the annex."""
    keep_text(server, target, text, room)
    mark(server, target, length(target, room) + 1)


@kernel
def give_text(server: Server, address: int, room: int, text: Ptr[UInt8]) -> None:
    """Fill a buffer of the module's. As in the engine, the rest of it becomes zeros."""
    if claim(server, address, room if room else -1):
        target = at(server, address)
        for index in range(room):
            target[index] = 0
        keep_text(server, target, text, room)
