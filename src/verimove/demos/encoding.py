"""Kernels that write the parts of a message, as the game's server does.

The buffer is not checked here. `writer.py` refuses a message once it is past the game's limit, and
BUFFER_BYTES holds one at that limit with the longest part added.
"""

from verimove.compiled import entry, inline, kernel
from verimove.demos.bits import Long
from verimove.demos.deltas import EntityWords, PlayerWords
from verimove.demos.huffman import LENGTH_BITS, LENGTH_MASK
from verimove.demos.protocol import (
    ARRAY_LENGTH,
    END_OF_ENTITIES,
    ENTITY_FIELD_COUNT,
    ENTITY_NUMBER_BITS,
    FLOAT,
    FLOAT_INT_BIAS,
    FLOAT_INT_BITS,
    PLAYER_FIELD_COUNT,
    NetField,
    Opcode,
)
from verimove.layouts import PlayerState
from verimove.lowlevel.pointers import view
from verimove.lowlevel.structs import Int64, Ptr, Struct, UInt8
from verimove.lowlevel.vectors import f32, from_bits

BUFFER_BYTES = 1 << 19


class Encoder(Struct):
    """The message that is being written, and the tables that it takes."""

    data: Ptr[UInt8]
    position: Int64  # in bits
    encoding: Ptr[int]  # huffman.ENCODING
    player_fields: Ptr[NetField]
    entity_fields: Ptr[NetField]
    baselines: Ptr[EntityWords]  # by number. The last is all zeros, since no entity has its number.


@inline
def _put_raw(encoder: Encoder, value: int, width: int) -> None:
    """Write up to 56 bits as they are. `value` has no others."""
    address = encoder.data + (encoder.position >> 3)
    used = encoder.position & 7
    view(Long, address).value = (address[0] & ((1 << used) - 1)) | value << used
    encoder.position += width


@inline
def _put_flag(encoder: Encoder, flag: bool) -> None:
    _put_raw(encoder, 1 if flag else 0, 1)


@kernel
def _put_bits(encoder: Encoder, value: int, width: int) -> None:
    """MSG_WriteBits: the low `width` bits of a value."""
    raw = width & 7
    _put_raw(encoder, value & ((1 << raw) - 1), raw)
    for shift in range(raw, width, 8):
        code = encoder.encoding[(value >> shift) & 0xFF]
        _put_raw(encoder, code >> LENGTH_BITS, code & LENGTH_MASK)


@kernel
def _put_field(encoder: Encoder, field: NetField, word: int) -> None:
    """A field's new value. A float that is a small whole number goes as an integer, so -0 becomes 0."""
    if field.bits != FLOAT:
        _put_bits(encoder, word, abs(field.bits))
        return
    value = from_bits(word)
    is_small = f32(-FLOAT_INT_BIAS) <= value < f32(FLOAT_INT_BIAS) and f32(int(value)) == value
    _put_flag(encoder, not is_small)
    if is_small:
        _put_bits(encoder, int(value) + FLOAT_INT_BIAS, FLOAT_INT_BITS)
    else:
        _put_bits(encoder, word, 32)


@inline
def _fields_to_send(fields: Ptr[NetField], count: int, old: Ptr[int], new: Ptr[int]) -> int:
    """How many fields there are up to the last that has changed."""
    while count and old[fields[count - 1].word] == new[fields[count - 1].word]:
        count -= 1
    return count


@inline
def _put_player(encoder: Encoder, old: PlayerState, new: PlayerState) -> None:
    """MSG_WriteDeltaPlayerstate."""
    before = view(PlayerWords, old).words
    after = view(PlayerWords, new).words
    count = _fields_to_send(encoder.player_fields, PLAYER_FIELD_COUNT, before, after)
    _put_bits(encoder, count, 8)
    for index in range(count):
        field = encoder.player_fields[index]
        has_changed = before[field.word] != after[field.word]
        _put_flag(encoder, has_changed)
        if has_changed:
            _put_field(encoder, field, after[field.word])
    stats = _changed_items(old.stats, new.stats)
    persistant = _changed_items(old.persistant, new.persistant)
    ammo = _changed_items(old.ammo, new.ammo)
    powerups = _changed_items(old.powerups, new.powerups)
    any_changed = (stats | persistant | ammo | powerups) != 0
    _put_flag(encoder, any_changed)
    if any_changed:
        _put_array(encoder, new.stats, stats, 16)
        _put_array(encoder, new.persistant, persistant, 16)
        _put_array(encoder, new.ammo, ammo, 16)
        _put_array(encoder, new.powerups, powerups, 32)


@kernel
def _changed_items(old: Ptr[int], new: Ptr[int]) -> int:
    changed = 0
    for index in range(ARRAY_LENGTH):
        if old[index] != new[index]:
            changed |= 1 << index
    return changed


@kernel
def _put_array(encoder: Encoder, values: Ptr[int], changed: int, width: int) -> None:
    _put_flag(encoder, changed != 0)
    if changed:
        _put_bits(encoder, changed, ARRAY_LENGTH)
    for index in range(ARRAY_LENGTH):
        if changed & 1 << index:
            _put_bits(encoder, values[index], width)


@kernel
def _put_entity(encoder: Encoder, old: EntityWords, new: EntityWords, is_new: bool) -> None:
    """MSG_WriteDeltaEntity. Nothing is sent of an entity that the client has, and that has not changed."""
    count = _fields_to_send(encoder.entity_fields, ENTITY_FIELD_COUNT, old.words, new.words)
    if count == 0 and not is_new:
        return
    _put_bits(encoder, new.words[0], ENTITY_NUMBER_BITS)
    _put_flag(encoder, False)  # it is not removed
    _put_flag(encoder, count != 0)
    if count:
        _put_bits(encoder, count, 8)
    for index in range(count):
        field = encoder.entity_fields[index]
        word = new.words[field.word]
        has_changed = word != old.words[field.word]
        _put_flag(encoder, has_changed)
        if has_changed:
            is_zero = from_bits(word) == f32(0) if field.bits == FLOAT else word == 0
            _put_flag(encoder, not is_zero)
            if not is_zero:
                _put_field(encoder, field, word)


@inline
def _number_at(entities: Ptr[EntityWords], index: int, count: int) -> int:
    return entities[index].words[0] if index < count else END_OF_ENTITIES


@entry("the writer of demos' text")
def put_bytes(encoder: Encoder, data: Ptr[UInt8], count: int) -> None:
    """Write bytes, which may be opcodes, text, or integers with their low byte first."""
    for index in range(count):
        _put_bits(encoder, data[index], 8)


@entry("the writer of demos' baselines")
def put_baselines(encoder: Encoder, entities: Ptr[EntityWords], count: int) -> None:
    """Write each entity as a baseline of a game state."""
    for index in range(count):
        _put_bits(encoder, Opcode.BASELINE.value, 8)
        _put_entity(encoder, encoder.baselines[END_OF_ENTITIES], entities[index], True)


@entry("the writer of demos' snapshots")
def put_deltas(
    encoder: Encoder,
    old_state: PlayerState,
    new_state: PlayerState,
    old: Ptr[EntityWords],
    old_count: int,
    new: Ptr[EntityWords],
    new_count: int,
) -> None:
    """Write a snapshot's player, and then its entities as SV_EmitPacketEntities does."""
    _put_player(encoder, old_state, new_state)
    old_index = 0
    new_index = 0
    while old_index < old_count or new_index < new_count:
        old_number = _number_at(old, old_index, old_count)
        new_number = _number_at(new, new_index, new_count)
        if old_number == new_number:
            _put_entity(encoder, old[old_index], new[new_index], False)
            old_index += 1
            new_index += 1
        elif new_number < old_number:
            _put_entity(encoder, encoder.baselines[new_number], new[new_index], True)
            new_index += 1
        else:
            _put_bits(encoder, old_number, ENTITY_NUMBER_BITS)
            _put_flag(encoder, True)  # it is removed
            old_index += 1
    _put_bits(encoder, END_OF_ENTITIES, ENTITY_NUMBER_BITS)
