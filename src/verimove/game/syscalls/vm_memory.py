"""What every system call needs: its arguments, the module's memory, C strings, and a way to refuse.

Two rules hold for all of them. Whatever a call writes, it marks dirty, or the next snapshot would miss it.
And work whose size the module chooses is charged to `machine.steps`, so that the step budget bounds the time.
A step here is one of the module's instructions.
"""

from typing import Annotated

from verimove.compiled import inline, kernel
from verimove.game.constants import WORD_BYTES
from verimove.game.state import ServerContext
from verimove.lowlevel.pointers import view
from verimove.lowlevel.structs import Inline, Ptr, Struct, UInt8
from verimove.qvm import PAGE_BITS, FaultKind, word

_PAGE_BYTES = 1 << PAGE_BITS
_OUTSIDE_MEMORY = int(FaultKind.OUTSIDE_MEMORY)
_REFUSED = int(FaultKind.REFUSED)


class _Bytes(Struct):
    first: Annotated[Ptr[UInt8], Inline(1)]


class _Words(Struct):
    first: Annotated[Ptr[int], Inline(1)]


@inline
def refuse(server: ServerContext, refusal: int) -> None:
    """End the game for a `Refusal`, once this system call has returned."""
    server.host.machine.fault = _REFUSED
    server.host.machine.detail = refusal


@inline
def bytes_of(start: object) -> Ptr[UInt8]:
    """Any struct or pointer, as a pointer to bytes."""
    return view(_Bytes, start).first


@inline
def mark_dirty(server: ServerContext, start: object, size: int) -> None:
    """Mark the pages of `size` bytes at a pointer into the game's block. `pages.py` explains the marks."""
    memory = server.host.machine.memory
    offset = bytes_of(start) - memory
    first = offset >> PAGE_BITS
    last = (offset + max(size - 1, 0)) >> PAGE_BITS
    memory[~first] = 1
    memory[~last] = 1
    if size > _PAGE_BYTES:
        for page in range(first, last):
            memory[~page] = 1


@inline
def at(server: ServerContext, address: int) -> Ptr[UInt8]:
    """The pointer for an address of the module's, which wraps as its own do (VM_ArgPtr).

    A string there may run on into the server state, which is longer than any that is read.
    """
    return server.host.machine.memory + (address & server.host.machine.mask)


@inline
def words_at(server: ServerContext, address: int) -> Ptr[int]:
    """As `at`, for 32-bit words."""
    return view(_Words, at(server, address)).first


@inline
def argument(server: ServerContext, arguments: int, index: int) -> int:
    """One argument of a system call, counted from 0."""
    return word(server.host.machine, arguments + WORD_BYTES * index)


@inline
def pointer_argument(server: ServerContext, arguments: int, index: int) -> Ptr[UInt8]:
    """An argument that is an address."""
    return at(server, argument(server, arguments, index))


@inline
def begin_write(server: ServerContext, address: int, size: int) -> bool:
    """Charge for and mark bytes that are about to be written. If they overrun the module's memory, fault."""
    machine = server.host.machine
    if size < 0 or (address & machine.mask) + size > machine.mask + 1:
        machine.fault = _OUTSIDE_MEMORY
        return False
    machine.steps -= size
    mark_dirty(server, at(server, address), size)
    return True


@kernel
def strnlen(text: Ptr[UInt8], most: int) -> int:
    """The length of a C string, up to `most`."""
    size = 0
    while size < most and text[size]:
        size += 1
    return size


@kernel
def copy_string(server: ServerContext, target: Ptr[UInt8], text: Ptr[UInt8], room: int) -> None:
    """Copy as much of a string as fits in `room` bytes with its 0. It marks nothing."""
    size = strnlen(text, room - 1)
    for index in range(size):
        target[index] = text[index]
    target[size] = 0
    server.host.machine.steps -= size


@kernel
def store_string(server: ServerContext, target: Ptr[UInt8], text: Ptr[UInt8], room: int) -> None:
    """Copy a string into the server state."""
    copy_string(server, target, text, room)
    mark_dirty(server, target, strnlen(target, room) + 1)


@kernel
def return_string(server: ServerContext, address: int, room: int, text: Ptr[UInt8]) -> None:
    """Copy a string into a buffer of the module's. As in Q_strncpyz, the rest of it becomes zeros."""
    if begin_write(server, address, room if room else -1):  # an empty buffer is a fault too
        target = at(server, address)
        for index in range(room):
            target[index] = 0
        copy_string(server, target, text, room)
