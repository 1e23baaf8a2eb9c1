"""Kernels that read the values of a message: raw bits, and bytes in the Huffman code.

A value whose width is not a whole number of bytes sends its odd low bits raw, and then its bytes as code
words (MSG_ReadBits). One unaligned load gives the next WINDOW_BITS bits, which hold any one value.

Nothing here checks for the message's end. The caller does so after each entity or string, and the file's
bytes are followed by PADDING more, which is further than any such stretch can reach.
"""

from verimove.compiled import inline
from verimove.demos.huffman import LENGTH_BITS, LENGTH_MASK, LONGEST_CODE
from verimove.lowlevel.pointers import view
from verimove.lowlevel.structs import Int16, Int64, Ptr, Struct, UInt8

WINDOW_BITS = 57
PADDING = 2048
_CODE_MASK = (1 << LONGEST_CODE) - 1


class BitReader(Struct):
    """A place in a file's bits. A hot loop works on a `local` copy, which LLVM keeps in registers."""

    data: Ptr[UInt8]
    position: Int64  # in bits
    end: Int64  # of the message, in bits
    decoding: Ptr[Int16]  # huffman.DECODING


class Long(Struct):
    """For a kernel to view one int64 at any address."""

    value: Int64


@inline
def peek(reader: BitReader) -> int:
    """The next WINDOW_BITS bits, the first of them lowest."""
    return view(Long, reader.data + (reader.position >> 3)).value >> (reader.position & 7)


@inline
def is_past_end(reader: BitReader) -> bool:
    """Whether too much was read. The engine counts a message that is used to its last bit as overrun."""
    return reader.position >= reader.end


@inline
def take_bytes(reader: BitReader, window: int, count: int) -> int:
    """Read a value of `count` bytes, whose code words begin `window`."""
    value = 0
    for index in range(count):
        entry = reader.decoding[window & _CODE_MASK]
        window >>= entry & LENGTH_MASK
        reader.position += entry & LENGTH_MASK
        value |= (entry >> LENGTH_BITS) << (8 * index)
    return value


@inline
def take_bits(reader: BitReader, window: int, width: int) -> int:
    """Read an unsigned value of `width` bits, which begins `window`."""
    raw = width & 7
    reader.position += raw
    return (window & ((1 << raw) - 1)) | take_bytes(reader, window >> raw, width >> 3) << raw


@inline
def signed(value: int, width: int) -> int:
    """The low `width` bits of a value, as a number in two's complement."""
    return (value << (64 - width)) >> (64 - width)


@inline
def read_bits(reader: BitReader, width: int) -> int:
    """MSG_ReadBits, for an unsigned value."""
    return take_bits(reader, peek(reader), width)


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
