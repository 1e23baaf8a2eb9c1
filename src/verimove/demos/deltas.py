"""Kernels that read the deltas of players and entities.

A player's state is stored whole for each snapshot. Entities are not, since a few bytes of a demo can stand
for a thousand unchanged ones. Their changes go to a log of 32-bit words. Each change there is a 64-bit
header, and then the new values in the order in which they were sent. The header holds the entity's number,
whether it is removed, and a bit for each field that has a value. END_OF_ENTITIES ends a snapshot's changes.
"""

from typing import Annotated

from verimove.compiled import inline
from verimove.demos.bits import (
    WINDOW_BITS,
    BitReader,
    Long,
    read_bits,
    read_byte,
    read_flag,
    read_long,
    read_short,
    refill,
    signed,
    skip,
    take_bits,
    take_bytes,
    take_flag,
)
from verimove.demos.protocol import (
    ARRAY_LENGTH,
    ENTITY_COUNT,
    ENTITY_FIELD_COUNT,
    ENTITY_NUMBER_BITS,
    ENTITY_WORDS,
    FLOAT,
    FLOAT_INT_BIAS,
    FLOAT_INT_BITS,
    PLAYER_FIELD_COUNT,
    PLAYER_STATE,
    WORD_BYTES,
    NetField,
)
from verimove.layouts import PlayerState
from verimove.lowlevel.pointers import view
from verimove.lowlevel.structs import Inline, Int64, Ptr, Struct
from verimove.lowlevel.vectors import f32, lowest_bit, to_bits

HEADER_WORDS = 2
REMOVED = 1 << ENTITY_NUMBER_BITS
FIELDS_SHIFT = ENTITY_NUMBER_BITS + 1
_LONGEST_FIELD = 47  # bits: three flags and four code words
_SHORT_RUN = WINDOW_BITS - _LONGEST_FIELD  # after so many unchanged fields, the window still holds a field
_PLAYER_WORDS = PLAYER_STATE.itemsize // WORD_BYTES
SET_WORDS = ENTITY_COUNT // 64


class PlayerWords(Struct):
    """playerState_t, for a kernel that finds its fields by a table."""

    words: Annotated[Ptr[int], Inline(_PLAYER_WORDS)]


class EntityWords(Struct):
    """entityState_t, likewise. The first word is the entity's number."""

    words: Annotated[Ptr[int], Inline(ENTITY_WORDS)]


class EntitySet(Struct):
    """A bit for each entity that is in a snapshot."""

    bits: Annotated[Ptr[Int64], Inline(SET_WORDS)]


@inline
def clear(entities: EntitySet) -> None:
    """Empty a set."""
    for index in range(SET_WORDS):
        entities.bits[index] = 0


@inline
def mark(entities: EntitySet, number: int, present: int) -> int:
    """Set an entity's bit to `present`, which is 1 or 0, and return what it was."""
    word = entities.bits[number >> 6]
    was_present = (word >> (number & 63)) & 1
    entities.bits[number >> 6] = word ^ ((was_present ^ present) << (number & 63))
    return was_present


@inline
def _take_float(reader: BitReader) -> int:
    """The bits of a float, which is sent either whole or as a small integer."""
    if take_flag(reader):
        return take_bytes(reader, WORD_BYTES)
    return to_bits(f32(take_bits(reader, FLOAT_INT_BITS) - FLOAT_INT_BIAS))


@inline
def _take_integer(reader: BitReader, width: int) -> int:
    """An unsigned field. The commonest widths get code with no loop."""
    if width == 32:
        return take_bytes(reader, 4)
    if width == 8:
        return take_bytes(reader, 1)
    return take_bits(reader, width)


@inline
def _next_changed(reader: BitReader, index: int, count: int) -> int:
    """Skip the flags of unchanged fields from `index` on, and return the next changed one, or `count`.

    The window then begins with that field's flag, and holds its value.
    """
    refill(reader)
    unchanged = lowest_bit(reader.window | 1 << (count - index))
    skip(reader, unchanged)
    if unchanged > _SHORT_RUN:
        refill(reader)
    return index + unchanged


@inline
def read_player_delta(reader: BitReader, fields: Ptr[NetField], ps: PlayerState) -> bool:
    """MSG_ReadDeltaPlayerstate: change `ps`, which holds the old state. False means too many fields."""
    count = read_byte(reader)
    if count > PLAYER_FIELD_COUNT:
        return False
    words = view(PlayerWords, ps).words
    index = _next_changed(reader, 0, count)
    while index < count:
        skip(reader, 1)
        field = fields[index]
        if field.bits == FLOAT:
            words[field.word] = _take_float(reader)
        elif field.bits > 0:
            words[field.word] = _take_integer(reader, field.bits)
        else:
            words[field.word] = _extend_sign(take_bits(reader, -field.bits), -field.bits)
        index = _next_changed(reader, index + 1, count)
    if take_flag(reader):
        _read_array(reader, ps.stats, False)
        _read_array(reader, ps.persistant, False)
        _read_array(reader, ps.ammo, False)
        _read_array(reader, ps.powerups, True)
    return True


@inline
def _extend_sign(value: int, width: int) -> int:
    """As MSG_ReadBits does it, which leaves alone a bit above the width that the code word for 256 sets."""
    return value | (signed(value, width) >> width << width)


@inline
def _read_array(reader: BitReader, values: Ptr[int], of_longs: bool) -> None:
    if not read_flag(reader):
        return
    changed = read_bits(reader, ARRAY_LENGTH) & ((1 << ARRAY_LENGTH) - 1)
    while changed:
        values[lowest_bit(changed)] = read_long(reader) if of_longs else read_short(reader)
        changed &= changed - 1


@inline
def read_entity_delta(reader: BitReader, fields: Ptr[NetField], number: int, log: Ptr[int]) -> int:
    """MSG_ReadDeltaEntity: store one change at `log`, and return its words. 0 means too many fields."""
    header = view(Long, log)
    if read_flag(reader):
        header.value = number | REMOVED
        return HEADER_WORDS
    count = take_bytes(reader, 1) & 0xFF if take_flag(reader) else 0
    if count > ENTITY_FIELD_COUNT:
        return 0
    size = HEADER_WORDS
    changed = 0
    index = _next_changed(reader, 0, count)
    while index < count:
        skip(reader, 1)
        if not take_flag(reader):
            log[size] = 0
        elif fields[index].bits == FLOAT:
            log[size] = _take_float(reader)
        else:
            log[size] = _take_integer(reader, fields[index].bits)
        size += 1
        changed |= 1 << index
        index = _next_changed(reader, index + 1, count)
    header.value = number | changed << FIELDS_SHIFT
    return size
