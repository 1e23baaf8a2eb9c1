"""Kernels that read the values of a message: raw bits, and bytes in the Huffman code.

A value whose width is not a whole number of bytes sends its odd low bits raw, and then its bytes as code
words (MSG_ReadBits). After a `refill` the window has the next WINDOW_BITS bits, which hold any one value.
A `take_` kernel reads from the window as it is, and a `read_` kernel refills it first.

Nothing here checks for the message's end. The caller does so after each entity or string, and the block's
bytes are followed by PADDING more, which is further than any such stretch can reach.
"""

from verimove.compiled import inline
from verimove.demos.huffman import LENGTH_BITS, LENGTH_MASK, LONGEST_CODE
from verimove.lowlevel.pointers import view
from verimove.lowlevel.structs import Int16, Int64, Ptr, Struct, UInt8

WINDOW_BITS = 56
PADDING = 2048
_CODE_MASK = (1 << LONGEST_CODE) - 1
_MOST_BITS = 63  # in the window, which is never negative
_WINDOW_MASK = (1 << _MOST_BITS) - 1


class BitReader(Struct):
    """A place in a file's bits. A hot loop works on a `local` copy, which LLVM keeps in registers."""

    data: Ptr[UInt8]
    window: Int64  # the next bits, the first of them lowest
    count: Int64  # how many bits the window has
    offset: Int64  # of the byte that follows those
    end: Int64  # of the message, in bits
    decoding: Ptr[Int16]  # huffman.DECODING


class Long(Struct):
    """For a kernel to view one int64 at any address."""

    value: Int64


@inline
def seek(reader: BitReader, offset: int, length: int) -> None:
    """Go to the start of the message that has `length` bytes from `offset`."""
    reader.window = 0
    reader.count = 0
    reader.offset = offset
    reader.end = 8 * (offset + length)


@inline
def refill(reader: BitReader) -> None:
    """Add whole bytes to the window. The load need not wait for the latest value, as its address is older."""
    reader.window |= (view(Long, reader.data + reader.offset).value << reader.count) & _WINDOW_MASK
    reader.offset += (_MOST_BITS - reader.count) >> 3
    reader.count |= WINDOW_BITS


@inline
def skip(reader: BitReader, width: int) -> None:
    """Drop bits from the window."""
    reader.window >>= width
    reader.count -= width


@inline
def is_past_end(reader: BitReader) -> bool:
    """Whether too much was read. The engine counts a message that is used to its last bit as overrun."""
    return 8 * reader.offset - reader.count >= reader.end


@inline
def take_bytes(reader: BitReader, count: int) -> int:
    """Take a value of `count` bytes."""
    value = 0
    for index in range(count):
        entry = reader.decoding[reader.window & _CODE_MASK]
        skip(reader, entry & LENGTH_MASK)
        value |= (entry >> LENGTH_BITS) << (8 * index)
    return value


@inline
def take_bits(reader: BitReader, width: int) -> int:
    """Take an unsigned value of `width` bits."""
    raw = width & 7
    low = reader.window & ((1 << raw) - 1)
    skip(reader, raw)
    return low | take_bytes(reader, width >> 3) << raw


@inline
def take_flag(reader: BitReader) -> bool:
    """Take one bit."""
    return take_bits(reader, 1) != 0


@inline
def signed(value: int, width: int) -> int:
    """The low `width` bits of a value, as a number in two's complement."""
    return (value << (64 - width)) >> (64 - width)


@inline
def read_bits(reader: BitReader, width: int) -> int:
    """MSG_ReadBits, for an unsigned value."""
    refill(reader)
    return take_bits(reader, width)


@inline
def read_flag(reader: BitReader) -> bool:
    """Read one bit."""
    return read_bits(reader, 1) != 0


@inline
def read_byte(reader: BitReader) -> int:
    """MSG_ReadByte."""
    return read_bits(reader, 8) & 0xFF


@inline
def read_short(reader: BitReader) -> int:
    """MSG_ReadShort."""
    return signed(read_bits(reader, 16), 16)


@inline
def read_long(reader: BitReader) -> int:
    """MSG_ReadLong."""
    return signed(read_bits(reader, 32), 32)
