"""Writing a demo, one game state, server command or snapshot at a time."""

import re
import struct
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from verimove.arguments import Array, integer
from verimove.demos import protocol
from verimove.demos.encoding import BUFFER_BYTES, Encoder, put_baselines, put_bytes, put_deltas
from verimove.demos.huffman import ENCODING
from verimove.demos.protocol import ENTITY_STATE, PLAYER_STATE, RAW_ENTITY, Opcode
from verimove.demos.server import URBAN_TERROR_VERSION
from verimove.errors import BadInput, WrongType
from verimove.game import INT32_RANGE, info_value
from verimove.io import StrPath, replacing
from verimove.layouts import Entity
from verimove.lowlevel.bounds import address_of
from verimove.lowlevel.structs import as_ctype
from verimove.threads import serialised

SUFFIXES = (*(f".dm_{number}" for number in protocol.PROTOCOLS), ".urtdemo")
_LONGEST_DELTA = protocol.PACKET_BACKUP - 4  # in messages; further back, a server sends a whole snapshot
_PIECE_CHARS = protocol.MAX_STRING_CHARS - 25  # of a config string in one command
_COMMAND_BYTES = 4096  # once so many wait, they get a message of their own
_UNSENDABLE = re.compile(r"%|[^\0-\x7f]")
_ACKNOWLEDGEMENT = bytes(4)  # of the client's commands; it begins each message
_END = bytes([Opcode.END])
_BLANK_STATE = np.zeros(1, PLAYER_STATE)
_NO_ENTITIES = np.zeros(0, RAW_ENTITY)
_ENCODER = as_ctype(Encoder.dtype)


class Writer:
    """A demo that is being made. Give it a `game_state`, then commands and snapshots, and `save` it.

    Each snapshot is a delta from the one before, and values are cut to the widths that the protocol gives
    them. In text, "%" and characters past ASCII become dots, as on a server. A call raises BadInput, and
    changes nothing, if what it is given does not fit the game's limits. Threads take turns to use it.
    """

    def __init__(self) -> None:
        self._messages: list[bytes] = []
        self._commands = b""  # those that wait for the next message
        self._command_sequence = 0
        self._first_strings: dict[int, str] = {}  # the config strings of the first game state
        self._snapshot_count = 0
        self._baselines = np.zeros(protocol.ENTITY_COUNT, RAW_ENTITY)
        # The last snapshot of this game state: its message's number, its state and its entities.
        self._previous: tuple[int, Array, Array] | None = None
        self._make_encoder()

    def _make_encoder(self) -> None:
        self._lock = threading.RLock()  # the buffer holds only one message
        self._buffer = np.zeros(BUFFER_BYTES, np.uint8)
        self._struct = np.zeros(1, Encoder.dtype)
        self._encoder = encoder = _ENCODER.from_buffer(self._struct)
        encoder.data = address_of(self._buffer)
        encoder.encoding = address_of(ENCODING)
        encoder.player_fields = address_of(protocol.PLAYER_FIELDS)
        encoder.entity_fields = address_of(protocol.ENTITY_FIELDS)
        encoder.baselines = address_of(self._baselines)

    @serialised
    def __getstate__(self) -> dict[str, Any]:
        """A copy has buffers of its own, since the encoder holds their addresses."""
        made_anew = "_lock", "_buffer", "_struct", "_encoder"
        state = {name: each for name, each in vars(self).items() if name not in made_anew}
        return state | {"_messages": self._messages.copy(), "_baselines": self._baselines.copy()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._make_encoder()

    @serialised
    def game_state(
        self,
        config_strings: Mapping[int, str],
        baselines: Array | None = None,
        *,
        client_number: int = 0,
        checksum_feed: int = 0,
    ) -> None:
        """Start a map, with its `config_strings` by index.

        `baselines` are the entities, as for `snapshot`, from which new ones are deltas. They only make the
        file smaller. `client_number` is the slot of the client that records. `checksum_feed` is the server's
        seed for checking pk3s.
        """
        texts = {_config_index(index): _config_text(text) for index, text in config_strings.items()}
        if 1 + sum(len(text) + 1 for text in texts.values() if text) > protocol.MAX_GAME_STATE_CHARS:
            limit = protocol.MAX_GAME_STATE_CHARS
            raise BadInput(f"the config strings are past the game's limit of {limit:,} characters in all")
        entities = _sorted_entities(baselines)
        tail = struct.pack(
            "<Bii",
            Opcode.END,
            integer(client_number, "client_number", *INT32_RANGE),
            integer(checksum_feed, "checksum_feed", *INT32_RANGE),
        )
        head = struct.pack("<Bi", Opcode.GAME_STATE, self._command_sequence)
        for index in sorted(filter(texts.get, texts)):
            head += struct.pack("<Bh", Opcode.CONFIG_STRING, index) + texts[index].encode() + b"\0"
        self._begin_message(head)
        put_baselines.call(self._struct, entities, len(entities))
        self._end_message(tail, "a game state")
        if len(self._messages) == 1:
            self._first_strings = texts
        self._baselines.view(np.uint8).fill(0)
        self._baselines[np.frombuffer(entities, ENTITY_STATE)["number"]] = entities
        self._previous = None

    @serialised
    def command(self, text: str) -> None:
        """Send `text`, such as `print "Hello"`, as a server command that arrives with the next snapshot.

        The game's client runs only the last 64 commands before each snapshot.
        """
        sent = _as_sent(text, "a server command", protocol.MAX_STRING_CHARS)
        self._require_game_state()
        if len(self._commands) > _COMMAND_BYTES:
            self._begin_message(b"")
            self._end_message(b"", "a message")
        self._command_sequence += 1
        head = struct.pack("<Bi", Opcode.SERVER_COMMAND, self._command_sequence)
        self._commands += head + sent.encode() + b"\0"

    @serialised
    def config_string(self, index: int, text: str) -> None:
        """Change the config string with that `index` to `text`, from the next snapshot on.

        It goes as a `cs` command, or in pieces if it is long (SV_SendConfigstring). As in the game, a double
        quote in it does not arrive.
        """
        index = _config_index(index)
        sent = _config_text(text, protocol.BIG_INFO_STRING - len(f'cs {index} ""'))
        if len(sent) <= _PIECE_CHARS:
            self.command(f'cs {index} "{sent}"\n')
            return
        pieces = [sent[start : start + _PIECE_CHARS] for start in range(0, len(sent), _PIECE_CHARS)]
        for name, piece in zip(["bcs0", *["bcs1"] * (len(pieces) - 2), "bcs2"], pieces, strict=True):
            self.command(f'{name} {index} "{piece}"\n')

    @serialised
    def snapshot(
        self,
        server_time: int,
        state: Array,
        entities: Array | None = None,
        *,
        flags: int = 0,
        area_mask: bytes = b"",
    ) -> None:
        """Add the snapshot at `server_time`, in milliseconds, with one player's `state` (`PLAYER_STATE`).

        `entities` is an array of `ENTITY_STATE` or `vm.game.ENTITY`, in any order, with distinct numbers
        below 1,023. The game's client shows the first 256. `flags` and `area_mask` are as in a `Demo`.
        """
        self._require_game_state()
        if not isinstance(state, np.ndarray | np.void) or state.dtype != PLAYER_STATE or state.size != 1:
            raise WrongType("state must be one record of dtype vm.movement.PLAYER_STATE")
        if not isinstance(area_mask, bytes) or len(area_mask) > protocol.MAX_AREA_BYTES:
            raise BadInput(f"area_mask must be up to {protocol.MAX_AREA_BYTES} bytes")
        new_state = np.frombuffer(bytearray(state.tobytes()), np.uint8)
        new = _sorted_entities(entities)
        number = len(self._messages) + 1
        old_number, old_state, old = (number, _BLANK_STATE, _NO_ENTITIES)
        if self._previous and number - self._previous[0] <= _LONGEST_DELTA:
            old_number, old_state, old = self._previous
        areas = area_mask.rstrip(b"\0")
        head = struct.pack(
            "<BiBBB",
            Opcode.SNAPSHOT,
            integer(server_time, "server_time", *INT32_RANGE),
            number - old_number,
            integer(flags, "flags", most=0xFF),
            len(areas),
        )
        self._begin_message(head + areas)
        put_deltas.call(self._struct, old_state, new_state, old, len(old), new, len(new))
        self._end_message(b"", "a snapshot")
        self._previous = number, new_state, new
        self._snapshot_count += 1

    @serialised
    def to_bytes(self, suffix: str = ".dm_68") -> bytes:
        """The file's bytes, for a name that ends in `suffix`: `.dm_66` to `.dm_71`, or `.urtdemo`."""
        if suffix.lower() not in SUFFIXES:
            raise BadInput(f"a demo's name must end in one of {', '.join(SUFFIXES)}")
        self._require_game_state()
        if self._commands:
            self._begin_message(b"")
            self._end_message(b"", "a message")
        is_urban_terror = suffix.lower() == ".urtdemo"
        parts = [self._urban_terror_header()] if is_urban_terror else []
        for number, message in enumerate(self._messages, 1):
            parts += [struct.pack("<ii", number, len(message)), message]
            if is_urban_terror:
                parts.append(struct.pack("<i", len(message)))
        return b"".join([*parts, struct.pack("<ii", protocol.END_OF_DEMO, protocol.END_OF_DEMO)])

    def save(self, path: StrPath) -> None:
        """Write the demo to `path`, whose ending is as for `to_bytes`. The file is whole or untouched."""
        try:
            data = self.to_bytes(Path(path).suffix)
        except BadInput as error:
            raise BadInput(f"{path}: {error}") from None
        with replacing(path) as stream:
            stream.write(data)

    def _urban_terror_header(self) -> bytes:
        server_info = self._first_strings.get(protocol.CS_SERVERINFO, "")
        version = info_value(server_info, "g_modversion") or URBAN_TERROR_VERSION
        text = version[: protocol.LONGEST_MOD_VERSION].encode()
        return struct.pack("<i", len(text)) + text + struct.pack("<iq", protocol.URBAN_TERROR_PROTOCOL, 0)

    def _require_game_state(self) -> None:
        if not self._messages:
            raise BadInput("a demo must begin with a game state")

    def _put(self, data: bytes) -> None:
        put_bytes.call(self._struct, np.frombuffer(data, np.uint8), len(data))

    def _begin_message(self, head: bytes) -> None:
        self._encoder.position = 0
        self._put(_ACKNOWLEDGEMENT + self._commands + head)

    def _end_message(self, tail: bytes, what: str) -> None:
        self._put(tail + _END)
        size = self._encoder.position // 8 + 1  # a client refuses a message that is used to its last bit
        if size > protocol.MAX_MESSAGE_BYTES:
            raise BadInput(
                f"{what} of {size:,} bytes is past the game's limit of {protocol.MAX_MESSAGE_BYTES:,}"
            )
        self._messages.append(self._buffer[:size].tobytes())
        self._commands = b""


def _as_sent(text: str, what: str, room: int) -> str:
    """MSG_WriteString, for a text that must fit in `room` with its final 0."""
    if not isinstance(text, str):
        raise WrongType(f"{what} must be text, not {type(text).__name__}")
    if "\0" in text or len(text) >= room:
        raise BadInput(f"{what} must be text of under {room:,} characters, with no NUL")
    return _UNSENDABLE.sub(".", text)


def _config_index(index: int) -> int:
    return integer(index, "a config string's index", most=protocol.MAX_CONFIG_STRINGS - 1)


def _config_text(text: str, room: int = protocol.BIG_INFO_STRING) -> str:
    return _as_sent(text, "a config string", room)


def _sorted_entities(entities: Array | None) -> Array:
    """A checked copy of some entities' entityState_t, in order of number."""
    if entities is None:
        return _NO_ENTITIES
    if not isinstance(entities, np.ndarray) or entities.dtype not in (ENTITY_STATE, Entity.dtype):
        raise WrongType("entities must be an array of dtype vm.demos.ENTITY_STATE or vm.game.ENTITY")
    whole = entities.view((np.void, entities.itemsize)).ravel()
    words = whole.view(np.int32).reshape(len(whole), entities.itemsize // protocol.WORD_BYTES)
    words = words[words[:, 0].argsort(), : protocol.ENTITY_WORDS]
    numbers = words[:, 0]
    is_in_range = not len(numbers) or (numbers[0] >= 0 and numbers[-1] < protocol.END_OF_ENTITIES)
    if not is_in_range or (numbers[1:] == numbers[:-1]).any():
        raise BadInput(f"entities must have distinct numbers from 0 to {protocol.END_OF_ENTITIES - 1:,}")
    return words.ravel().view(RAW_ENTITY)
