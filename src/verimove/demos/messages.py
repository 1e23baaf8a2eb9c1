"""Kernels that parse a demo's messages as the game's client does, into flat arrays.

The kernels see the file a block at a time. `parse_messages` goes on until the block ends, a message is
damaged, or one of its growing arrays might not hold the next message. `reader.py` then reads on or makes
room, and calls it again.
"""

from enum import IntEnum
from typing import Annotated

from verimove.compiled import apart, entry, inline
from verimove.demos.bits import (
    BitReader,
    Long,
    is_past_end,
    read_bits,
    read_byte,
    read_long,
    read_short,
    seek,
    signed,
)
from verimove.demos.deltas import (
    HEADER_WORDS,
    REMOVED,
    EntitySet,
    clear,
    mark,
    read_entity_delta,
    read_player_delta,
)
from verimove.demos.protocol import (
    BIG_INFO_STRING,
    END_OF_DEMO,
    END_OF_ENTITIES,
    ENTITY_NUMBER_BITS,
    MAX_AREA_BYTES,
    MAX_CONFIG_STRINGS,
    MAX_MESSAGE_BYTES,
    MAX_PARSE_ENTITIES,
    MAX_SNAPSHOT_ENTITIES,
    MAX_STRING_CHARS,
    PACKET_BACKUP,
    WORD_BYTES,
    NetField,
    Opcode,
)
from verimove.layouts import PlayerState
from verimove.lowlevel.pointers import copy, local, view
from verimove.lowlevel.structs import Inline, Int64, Ptr, Struct, UInt8, Word

FRAMING_BYTES = 8  # a message's number and length
NONE = -1  # in place of the index of a snapshot
# An array's item takes at least two bits of a message. An overrun is noticed within the slack.
_ITEMS_PER_BYTE = 4
_SLACK = 512
_PERCENT, _DOT = b"%."
_LAST_ASCII = 127
_VOICE_FLAG_BITS = 2


class Status(IntEnum):
    """Why parsing stopped. Those from BAD_LENGTH on mean damage."""

    OK = 0
    ENDED = 1
    CUT_SHORT = 2
    NEEDS_ROOM = 3
    BAD_LENGTH = 4
    LENGTHS_DIFFER = 5
    OVERRUN = 6
    BAD_OPCODE = 7
    BAD_CONFIG_STRING = 8
    BAD_AREA_MASK = 9
    BAD_FIELD_COUNT = 10
    BAD_ENTITY_NUMBER = 11
    NO_GAME_STATE = 12
    SECOND_SNAPSHOT = 13
    NOT_COUNTED = 14


class SnapshotHeader(Struct):
    """What is stored of a snapshot, besides the player's state and the log."""

    server_time: int
    message_number: int
    flags: int
    parent: int  # the index of the snapshot that it is a delta from, or NONE
    entity_count: int
    area_bytes: int  # the length of its area mask, which has a word for each byte in the log
    changes: Int64  # where its entities' changes start in the log, just after the area mask


class StringRecord(Struct):
    """A server command, or a config string of a game state."""

    number: int  # the command's sequence number, or the config string's index
    snapshot: int  # how many snapshots came before it
    game_state: int  # the index of the latest one, or NONE
    start: int  # where it is in the text; it ends where the next one starts


class GameStateRecord(Struct):
    """A game state."""

    first_snapshot: int
    client_number: int
    checksum_feed: int
    first_string: int  # its config strings are the records from here
    end_string: int  # to just before here
    baselines: Int64  # where their changes start in the log


class KeptSnapshot(Struct):
    """What a client keeps of a recent snapshot (clSnapshot_t), so that a delta can refer to it."""

    entities: EntitySet
    entity_count: Int64
    entities_before: Int64  # how many entities had been parsed before it
    message_number: Int64
    index: Int64  # among the accepted snapshots, or NONE once a delta may not refer to it


class Extent(Struct):
    """How full a growing array is."""

    used: Int64
    room: Int64


class Parser(Struct):
    """The input, the output and the client's state."""

    reader: BitReader
    offset: Int64  # of the next message in the block
    size: Int64  # of the block
    trailer: Int64  # how many bytes follow each message: a .urtdemo repeats the length there
    messages: Int64  # how many have been counted, and not yet parsed
    longest: Int64  # the bytes of the longest message
    player_fields: Ptr[NetField]
    entity_fields: Ptr[NetField]
    blank_state: Ptr[PlayerState]  # all zeros
    states: Ptr[PlayerState]  # with room for one from each message
    snapshots: Ptr[SnapshotHeader]  # likewise
    snapshot_count: Int64
    log: Ptr[int]  # see deltas.py
    log_extent: Extent
    text: Ptr[UInt8]
    text_extent: Extent
    strings: Ptr[StringRecord]
    strings_extent: Extent
    game_states: Ptr[GameStateRecord]
    game_states_extent: Extent
    command_sequence: Int64  # of the latest server command
    latest_message: Int64  # the number of the latest accepted snapshot's message
    parsed_entities: Int64  # cl.parseEntitiesNum
    kept: Annotated[Ptr[KeptSnapshot], Inline(PACKET_BACKUP)]  # by message number


@inline
def _word_at(parser: Parser, offset: int) -> int:
    return view(Word, parser.reader.data + offset).value


@inline
def _check_framing(parser: Parser, offset: int) -> Status:
    """CL_ReadDemoMessage: whether a whole message starts at `offset`."""
    if offset + FRAMING_BYTES > parser.size:
        return Status.CUT_SHORT
    length = _word_at(parser, offset + WORD_BYTES)
    if length == END_OF_DEMO:
        return Status.ENDED
    if length <= 0 or length > MAX_MESSAGE_BYTES:
        return Status.BAD_LENGTH
    end = offset + FRAMING_BYTES + length
    if end + parser.trailer > parser.size:
        return Status.CUT_SHORT
    if parser.trailer and _word_at(parser, end) != length:
        return Status.LENGTHS_DIFFER
    return Status.OK


@entry("the framing of demos")
def count_messages(parser: Parser) -> None:
    """Go past the whole messages that follow the parser's offset, counting them and noting the longest."""
    while _check_framing(parser, parser.offset) == Status.OK:
        length = _word_at(parser, parser.offset + WORD_BYTES)
        parser.longest = max(parser.longest, length)
        parser.offset += FRAMING_BYTES + length + parser.trailer
        parser.messages += 1


@inline
def room_needed(length: int) -> int:
    """The most items that a message of `length` bytes can add to one growing array."""
    return _ITEMS_PER_BYTE * length + _SLACK


@inline
def _free(extent: Extent) -> int:
    return extent.room - extent.used


@entry("the reader of demos")
def parse_messages(parser: Parser) -> int:
    """Parse messages until one cannot be, and return the Status. The parser's offset is that message's."""
    reader = local(BitReader)
    copy(reader, parser.reader)
    while True:
        status = _check_framing(parser, parser.offset)
        if status != Status.OK:
            return status.value
        length = _word_at(parser, parser.offset + WORD_BYTES)
        if parser.messages == 0 or length > parser.longest:
            return Status.NOT_COUNTED.value
        if min(_free(parser.log_extent), _free(parser.text_extent)) < room_needed(length):
            return Status.NEEDS_ROOM.value
        if min(_free(parser.strings_extent), _free(parser.game_states_extent)) < length:
            return Status.NEEDS_ROOM.value
        start = parser.offset + FRAMING_BYTES
        seek(reader, start, length)
        status = _parse_message(parser, reader, _word_at(parser, parser.offset))
        if is_past_end(reader):
            return Status.OVERRUN.value
        if status != Status.OK:
            return status.value
        parser.offset = start + length + parser.trailer
        parser.messages -= 1


@inline
def _parse_message(parser: Parser, reader: BitReader, message_number: int) -> Status:
    """CL_ParseServerMessage."""
    read_long(reader)  # the last command of the client's that the server had seen
    has_snapshot = False
    status = Status.OK
    while status == Status.OK and not is_past_end(reader):
        opcode = read_byte(reader)
        if opcode == Opcode.END:
            break
        if opcode != Opcode.SNAPSHOT:
            copy(parser.reader, reader)
            status = _parse_other_part(parser, opcode)
            copy(reader, parser.reader)
        elif has_snapshot:
            status = Status.SECOND_SNAPSHOT
        else:
            status = _parse_snapshot(parser, reader, message_number)
            has_snapshot = True
    return status


@apart
def _parse_other_part(parser: Parser, opcode: int) -> Status:
    """These parts are rare, and use the parser's own reader."""
    if opcode == Opcode.GAME_STATE:
        return _parse_game_state(parser)
    if opcode == Opcode.SERVER_COMMAND:
        _parse_command(parser)
    elif opcode in (Opcode.VOICE_SPEEX.value, Opcode.VOICE_OPUS.value):
        _skip_voice(parser.reader)
    elif opcode == Opcode.DOWNLOAD:
        _skip_download(parser.reader)
    elif opcode != Opcode.NOP:
        return Status.BAD_OPCODE
    return Status.OK


@inline
def _parse_snapshot(parser: Parser, reader: BitReader, message_number: int) -> Status:
    """CL_ParseSnapshot. A delta from a snapshot that the client lacks is read, and then dropped."""
    if parser.game_states_extent.used == 0:
        return Status.NO_GAME_STATE
    header = parser.snapshots[parser.snapshot_count]
    header.message_number = message_number
    log_start = parser.log_extent.used
    header.server_time = read_long(reader)
    distance = read_byte(reader)
    header.flags = read_byte(reader)

    new = local(KeptSnapshot)
    is_valid = _start_from_parent(parser, new, message_number, distance)
    status = _parse_area_mask(parser, reader, header)
    ps = parser.states[parser.snapshot_count]
    copy(ps, parser.blank_state[0] if header.parent == NONE else parser.states[header.parent])
    if status == Status.OK and not read_player_delta(reader, parser.player_fields, ps):
        status = Status.BAD_FIELD_COUNT
    if status == Status.OK:
        status = _parse_entities(parser, reader, new)
    parser.parsed_entities += new.entity_count
    header.entity_count = new.entity_count
    if is_valid:
        _accept(parser, new)
    else:
        parser.log_extent.used = log_start
    return status


@inline
def _start_from_parent(parser: Parser, new: KeptSnapshot, message_number: int, distance: int) -> bool:
    """Give a snapshot the entities of the one `distance` messages back, and say if the client has that."""
    header = parser.snapshots[parser.snapshot_count]
    header.parent = NONE
    new.index = parser.snapshot_count
    new.message_number = message_number
    new.entities_before = parser.parsed_entities
    parent_message = signed(message_number - distance, 32)
    if distance == 0 or parent_message <= 0:
        clear(new.entities)
        new.entity_count = 0
        return True
    old = parser.kept[parent_message & (PACKET_BACKUP - 1)]
    copy(new.entities, old.entities)
    new.entity_count = old.entity_count
    header.parent = old.index
    if old.index == NONE or old.message_number != parent_message:
        return False
    return parser.parsed_entities - old.entities_before <= MAX_PARSE_ENTITIES - MAX_SNAPSHOT_ENTITIES


@inline
def _accept(parser: Parser, new: KeptSnapshot) -> None:
    """Keep a snapshot, and forget those whose places any lost messages before it would have taken."""
    first_lost = max(parser.latest_message + 1, new.message_number - (PACKET_BACKUP - 1))
    for lost in range(first_lost, new.message_number):
        parser.kept[lost & (PACKET_BACKUP - 1)].index = NONE
    copy(parser.kept[new.message_number & (PACKET_BACKUP - 1)], new)
    parser.latest_message = new.message_number
    parser.snapshot_count += 1


@inline
def _parse_area_mask(parser: Parser, reader: BitReader, header: SnapshotHeader) -> Status:
    length = read_byte(reader)
    if length > MAX_AREA_BYTES:
        return Status.BAD_AREA_MASK
    log = parser.log + parser.log_extent.used
    for index in range(length):
        log[index] = read_byte(reader)
    parser.log_extent.used += length
    header.area_bytes = length
    header.changes = parser.log_extent.used
    return Status.OK


@inline
def _parse_entities(parser: Parser, reader: BitReader, new: KeptSnapshot) -> Status:
    """CL_ParsePacketEntities: log the changes, and follow which entities are present."""
    log = parser.log + parser.log_extent.used
    fields = parser.entity_fields
    previous = -1
    while True:
        if is_past_end(reader):
            return Status.OVERRUN
        number = read_bits(reader, ENTITY_NUMBER_BITS)
        if number == END_OF_ENTITIES:
            break
        if number <= previous or number > END_OF_ENTITIES:
            return Status.BAD_ENTITY_NUMBER
        previous = number
        size = read_entity_delta(reader, fields, number, log)
        if size == 0:
            return Status.BAD_FIELD_COUNT
        present = 0 if view(Long, log).value & REMOVED else 1
        new.entity_count += present - mark(new.entities, number, present)
        log = log + size
    view(Long, log).value = END_OF_ENTITIES
    parser.log_extent.used = log - parser.log + HEADER_WORDS
    return Status.OK


@inline
def _parse_game_state(parser: Parser) -> Status:
    """CL_ParseGamestate: the client forgets all snapshots, and gets new config strings and baselines."""
    for index in range(PACKET_BACKUP):
        clear(parser.kept[index].entities)
        parser.kept[index].entity_count = 0
        parser.kept[index].index = NONE
    parser.latest_message = 0
    parser.parsed_entities = 0
    reader = parser.reader
    parser.command_sequence = read_long(reader)
    record = parser.game_states[parser.game_states_extent.used]
    parser.game_states_extent.used += 1
    record.first_snapshot = parser.snapshot_count
    record.first_string = parser.strings_extent.used
    record.baselines = parser.log_extent.used
    status = Status.OK
    while status == Status.OK and not is_past_end(reader):
        opcode = read_byte(reader)
        if opcode == Opcode.END:
            break
        if opcode == Opcode.CONFIG_STRING:
            status = _parse_config_string(parser)
        elif opcode == Opcode.BASELINE:
            status = _parse_baseline(parser)
        else:
            status = Status.BAD_OPCODE
    _log_header(parser, END_OF_ENTITIES)
    record.end_string = parser.strings_extent.used
    if status == Status.OK:
        record.client_number = read_long(reader)
        record.checksum_feed = read_long(reader)
    return status


@inline
def _log_header(parser: Parser, header: int) -> None:
    view(Long, parser.log + parser.log_extent.used).value = header
    parser.log_extent.used += HEADER_WORDS


@inline
def _parse_config_string(parser: Parser) -> Status:
    index = read_short(parser.reader)
    if index < 0 or index >= MAX_CONFIG_STRINGS:
        return Status.BAD_CONFIG_STRING
    _keep_string(parser, index, _read_string(parser, BIG_INFO_STRING))
    return Status.OK


@inline
def _parse_baseline(parser: Parser) -> Status:
    """A baseline is a delta from zeros, so the log first removes any earlier one of its number."""
    number = read_bits(parser.reader, ENTITY_NUMBER_BITS)
    if number > END_OF_ENTITIES:
        return Status.BAD_ENTITY_NUMBER
    _log_header(parser, number | REMOVED)
    size = read_entity_delta(parser.reader, parser.entity_fields, number, parser.log + parser.log_extent.used)
    if number != END_OF_ENTITIES:  # no snapshot can hold that entity
        parser.log_extent.used += size
    return Status.OK if size else Status.BAD_FIELD_COUNT


@inline
def _parse_command(parser: Parser) -> None:
    """CL_ParseCommandString. A server repeats a command until the client acknowledges it."""
    sequence = read_long(parser.reader)
    length = _read_string(parser, MAX_STRING_CHARS)
    if sequence > parser.command_sequence:
        parser.command_sequence = sequence
        _keep_string(parser, sequence, length)


@inline
def _read_string(parser: Parser, room: int) -> int:
    """MSG_ReadString: read to the end of the text, and return the length. "%" and non-ASCII become dots."""
    reader = local(BitReader)
    copy(reader, parser.reader)
    text = parser.text + parser.text_extent.used
    length = 0
    while not is_past_end(reader):
        character = read_byte(reader)
        if character == 0 or length == room - 1:
            break
        text[length] = _DOT if character == _PERCENT or character > _LAST_ASCII else character
        length += 1
    copy(parser.reader, reader)
    return length


@inline
def _keep_string(parser: Parser, number: int, length: int) -> None:
    record = parser.strings[parser.strings_extent.used]
    record.number = number
    record.snapshot = parser.snapshot_count
    record.game_state = parser.game_states_extent.used - 1
    record.start = parser.text_extent.used
    parser.strings_extent.used += 1
    parser.text_extent.used += length


@inline
def _skip_voice(reader: BitReader) -> None:
    """CL_ParseVoip, which leaves the data of a packet with a negative number in its header unread."""
    sender = read_short(reader)
    read_byte(reader)  # the generation
    sequence = read_long(reader)
    read_byte(reader)  # the count of frames
    length = read_short(reader)
    read_bits(reader, _VOICE_FLAG_BITS)
    if sender >= 0 and sequence >= 0:
        _skip_bytes(reader, length)


@inline
def _skip_download(reader: BitReader) -> None:
    """CL_ParseDownload: a block of a file, which a client may fetch between two maps."""
    is_first_block = read_short(reader) == 0
    if is_first_block and read_long(reader) < 0:  # in place of the file's size; a reason follows
        while not is_past_end(reader) and read_byte(reader):
            pass
    else:
        _skip_bytes(reader, read_short(reader))


@inline
def _skip_bytes(reader: BitReader, count: int) -> None:
    for _ in range(count):
        if is_past_end(reader):
            return
        read_byte(reader)
