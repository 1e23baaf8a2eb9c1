"""Loading a demo: its bytes, its kind, and the arrays that the kernels of `messages.py` fill."""

import functools
import io
import os
import re
import struct
import sys
from pathlib import Path
from typing import BinaryIO

import numpy as np

from verimove.arguments import Array
from verimove.demos.bits import PADDING
from verimove.demos.demo import Demo, ParsedDemo
from verimove.demos.file_names import protocol_of_name
from verimove.demos.huffman import DECODING
from verimove.demos.messages import (
    FRAMING_BYTES,
    GameStateRecord,
    Parser,
    SnapshotHeader,
    Status,
    StringRecord,
    count_messages,
    parse_messages,
    room_needed,
)
from verimove.demos.protocol import (
    ENTITY_FIELDS,
    LONGEST_MOD_VERSION,
    MAX_MESSAGE_BYTES,
    OTHER_GAMES,
    PLAYER_FIELDS,
    PLAYER_STATE,
    PROTOCOLS,
    WORD_BYTES,
)
from verimove.errors import BadInput, WrongType, reading
from verimove.io import StrPath
from verimove.lowlevel.bounds import address_of
from verimove.lowlevel.structs import as_ctype

MAX_FILE_BYTES = 1 << 28
MAX_MESSAGES = 1 << 22  # nine hours at 125 snapshots a second
_BLOCK_BYTES = 1 << 22  # no more of a file is held at once
# What is stored may be many times the size of the file, so each growing array has a limit too.
_LIMITS = {
    "log": (1 << 28, "changed fields of entities"),
    "strings": (1 << 22, "commands and config strings"),
    "game_states": (1 << 16, "game states"),
}
_STATED_PROTOCOL = re.compile(rb"\\(?:com_)?protocol\\(\d{1,4})(?!\d)")
_AFTER_VERSION = struct.Struct("<iq")  # the protocol, and two words of zeros
_BLANK_STATE = np.zeros(1, PLAYER_STATE)
_PARSER = as_ctype(Parser.dtype)
_DAMAGE = {
    Status.BAD_LENGTH: f"a message's length is not from 1 to {MAX_MESSAGE_BYTES:,} bytes",
    Status.LENGTHS_DIFFER: "the lengths before and after a message differ",
    Status.OVERRUN: "a message's contents run past its end",
    Status.BAD_OPCODE: "a message has a part of an unknown kind",
    Status.BAD_CONFIG_STRING: "a config string's index is out of range",
    Status.BAD_AREA_MASK: "a snapshot's area mask is too long",
    Status.BAD_FIELD_COUNT: "a player or an entity has too many fields",
    Status.BAD_ENTITY_NUMBER: "an entity's number is out of order or out of range",
    Status.NO_GAME_STATE: "a snapshot comes before any game state",
    Status.SECOND_SNAPSHOT: "a message has two snapshots",
    Status.NOT_COUNTED: "the file changed while it was being read",
}


def load(source: StrPath | bytes) -> Demo:
    """Read a demo of protocol 66, 67, 68, 70 or 71, or a `.urtdemo`.

    `source` is a path or the file's bytes. A demo that is cut short is read up to there, with a notice on
    standard error. BadInput is raised for a file that is damaged, with the offset of the message at fault,
    and for another game's protocol, which it names.
    """
    if isinstance(source, bytes | bytearray | memoryview):
        with reading("the demo"):
            data = bytes(source)
            return _parse("the demo", io.BytesIO(data), len(data), None)
    if not isinstance(source, str | os.PathLike):
        raise WrongType(f"a demo is a path or bytes, not {type(source).__name__}")
    name = os.fspath(source)
    with reading(name):
        protocol = protocol_of_name(name)
        _refuse_other_games(protocol)
        with Path(name).open("rb") as stream:
            if stream.seekable() and (size := os.fstat(stream.fileno()).st_size):
                return _parse(name, stream, size, protocol)
            data = stream.read(MAX_FILE_BYTES + 1)  # a pipe has no size, and cannot be read twice
        return _parse(name, io.BytesIO(data), len(data), protocol)


def _refuse_other_games(protocol: int | None) -> None:
    if protocol in OTHER_GAMES:
        raise _other_protocol(protocol)


def _other_protocol(protocol: int) -> BadInput:
    game = f" ({OTHER_GAMES[protocol]})" if protocol in OTHER_GAMES else ""
    return BadInput(f"it is of protocol {protocol}{game}; only {', '.join(map(str, PROTOCOLS))} can be read")


def _stated_protocol(text: bytes) -> int | None:
    """The protocol in the server info, which is the first text of a demo."""
    match = _STATED_PROTOCOL.search(text, 0, MAX_MESSAGE_BYTES)
    return int(match[1]) if match else None


def _urban_terror_header(data: Array) -> tuple[int, int | None]:
    """The size of a .urtdemo's header and the protocol in it, or 0 and None for any other demo."""
    length = int.from_bytes(data[:WORD_BYTES], "little")
    size = WORD_BYTES + length + _AFTER_VERSION.size
    if length > LONGEST_MOD_VERSION or size > len(data):
        return 0, None
    protocol, zeros = _AFTER_VERSION.unpack_from(data.data, WORD_BYTES + length)
    if protocol in PROTOCOLS and zeros == 0 and data[WORD_BYTES : WORD_BYTES + length].all():
        return size, protocol
    return 0, None


@functools.cache
def _blank_parser() -> bytes:
    """A Parser that points to the tables, and to nothing else."""
    parser = _PARSER()
    parser.reader.decoding = address_of(DECODING)
    parser.player_fields = address_of(PLAYER_FIELDS)
    parser.entity_fields = address_of(ENTITY_FIELDS)
    parser.blank_state = address_of(_BLANK_STATE)
    return bytes(parser)


class _Parsing:
    """A Parser of the first `size` bytes of a `stream`, and the arrays that it points to.

    The messages are counted first, so that the array of states never has to grow. `start` is the offset of
    the first message, and `header_protocol` is that of a .urtdemo.
    """

    def __init__(self, stream: BinaryIO, size: int) -> None:
        self._stream = stream
        self._size = size
        self._block = np.empty(min(size, _BLOCK_BYTES) + PADDING, np.uint8)
        self._struct = np.frombuffer(bytearray(_blank_parser()), np.uint8)
        self.parser = parser = _PARSER.from_buffer(self._struct)
        parser.reader.data = address_of(self._block)
        self._read_block(0)
        self.start, self.header_protocol = _urban_terror_header(self._block[: parser.size])
        parser.trailer = WORD_BYTES if self.start else 0
        messages = self._count_messages()
        self.arrays: dict[str, Array] = {}
        self._point("states", np.empty(messages, PLAYER_STATE))
        self._point("snapshots", np.empty(messages, SnapshotHeader.dtype))
        longest = parser.longest
        self._reserves = {
            "log": room_needed(longest),
            "text": room_needed(longest),
            "strings": longest,
            "game_states": longest,
        }
        self._grow("log", np.empty(0, np.int32), size // 2)
        self._grow("text", np.empty(0, np.uint8), size // 8)
        self._grow("strings", np.empty(0, StringRecord.dtype), size // 256)
        self._grow("game_states", np.empty(0, GameStateRecord.dtype), 1)

    @property
    def offset(self) -> int:
        """Where the next message starts in the file."""
        return int(self._block_offset + self.parser.offset)

    def run(self) -> Status:
        """Parse all that can be parsed."""
        while True:
            status = Status(parse_messages.call(self._struct))
            self._check_limits()
            if status == Status.NEEDS_ROOM:
                self._make_room()
            elif status != Status.CUT_SHORT or not self._read_on():
                return status

    def filled(self, name: str) -> Array:
        """The part of a growing array that is in use."""
        return self.arrays[name][: getattr(self.parser, f"{name}_extent").used]

    def _read_block(self, offset: int) -> None:
        self._stream.seek(offset)
        room = self._block[: min(self._size - offset, _BLOCK_BYTES)]
        size = self._stream.readinto(room)  # type: ignore[attr-defined]
        self._block[size : size + PADDING] = 0
        self._block_offset = offset
        self.parser.offset = 0
        self.parser.size = size

    def _read_on(self) -> bool:
        """Read the block that begins with the next message. False if that would show nothing new."""
        if self.parser.offset == 0 or self._block_offset + self.parser.size == self._size:
            return False
        self._read_block(self.offset)
        return True

    def _count_messages(self) -> int:
        """Count the whole messages, and go back to the first."""
        parser = self.parser
        parser.offset = self.start
        count_messages.call(self._struct)
        while self._read_on():
            count_messages.call(self._struct)
        if parser.messages > MAX_MESSAGES:
            raise BadInput(f"it is past the limit of {MAX_MESSAGES:,} messages")
        if self._block_offset:
            self._read_block(0)
        parser.offset = self.start
        return int(parser.messages)

    def _make_room(self) -> None:
        for name, reserve in self._reserves.items():
            filled = self.filled(name)
            if len(self.arrays[name]) - len(filled) < reserve:
                self._grow(name, filled, len(filled) // 2)

    def _check_limits(self) -> None:
        for name, (limit, what) in _LIMITS.items():
            if getattr(self.parser, f"{name}_extent").used > limit:
                raise BadInput(f"it is past the limit of {limit:,} {what}")

    def _point(self, name: str, array: Array) -> None:
        self.arrays[name] = array
        setattr(self.parser, name, address_of(array))

    def _grow(self, name: str, filled: Array, more: int) -> None:
        array = np.empty(len(filled) + more + self._reserves[name], filled.dtype)
        if len(filled):
            array[: len(filled)] = filled
        self._point(name, array)
        getattr(self.parser, f"{name}_extent").room = len(array)


def _bytes_between(stream: BinaryIO, start: int, end: int) -> bytes:
    stream.seek(start)
    return stream.read(end - start)


def _fades_to_zeros(rest: bytes, trailer: int) -> bool:
    """Whether all is zeros from inside the first message on, as a crash may leave a file."""
    length = int.from_bytes(rest[WORD_BYTES:FRAMING_BYTES], "little")
    if not 0 < length <= MAX_MESSAGE_BYTES:
        return _is_zeros_from(rest, WORD_BYTES)
    end = FRAMING_BYTES + length
    return _is_zeros_from(rest, end if trailer else end - 1)


def _is_zeros_from(data: bytes, start: int) -> bool:
    return not np.frombuffer(data, np.uint8)[start:].any()


def _parse(name: str, stream: BinaryIO, size: int, protocol: int | None) -> Demo:
    if size > MAX_FILE_BYTES:
        raise BadInput(f"it is past the limit of {MAX_FILE_BYTES >> 20} MiB")
    parsing = _Parsing(stream, size)
    status = parsing.run()
    offset = parsing.offset
    if status in _DAMAGE and _fades_to_zeros(_bytes_between(stream, offset, size), parsing.parser.trailer):
        del parsing  # it may hold a part of that message
        return _parse(name, stream, offset, protocol)
    text = parsing.filled("text").tobytes()
    stated = _stated_protocol(text)
    game_states = parsing.filled("game_states")
    has_game_state = len(game_states) > 0
    if status in _DAMAGE or not has_game_state:
        uncompressed = _stated_protocol(_bytes_between(stream, 0, MAX_MESSAGE_BYTES))  # in old protocols
        _refuse_other_games(stated or uncompressed)
        if protocol and protocol not in PROTOCOLS:  # one that can be read is taken, since forks pick numbers
            raise _other_protocol(protocol)
    if status in _DAMAGE:
        kind = "damaged" if offset > parsing.start else "damaged, or not a demo,"
        raise BadInput(f"it is {kind} at offset {offset}: {_DAMAGE[status]}")
    if not has_game_state:
        raise BadInput(f"it is cut short, or not a demo: it ends at offset {offset} with no game state")
    if protocol not in PROTOCOLS:
        _refuse_other_games(stated)
    count = parsing.parser.snapshot_count
    if status == Status.CUT_SHORT:
        notice = f"{name}: it is cut short at offset {offset}; the {count:,} snapshots before that were read"
        print(f"verimove: {notice if notice.isprintable() else ascii(notice)}", file=sys.stderr)
    parsed = ParsedDemo(
        states=parsing.arrays["states"][:count],
        snapshots=parsing.arrays["snapshots"][:count],
        log=parsing.filled("log"),
        text=text,
        strings=parsing.filled("strings"),
        game_states=game_states.copy(),
    )
    return Demo(name, parsing.header_protocol or protocol or stated, status == Status.CUT_SHORT, parsed)
