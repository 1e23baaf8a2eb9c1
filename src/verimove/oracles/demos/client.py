"""A client that plays a demo, and keeps a whole copy of everything that it holds at each snapshot."""

import re
import struct
from typing import NamedTuple

from verimove.errors import BadInput
from verimove.oracles.demos.message import BLANK_ENTITY, BLANK_PLAYER, Message, Words, to_bytes

_NOP, _GAME_STATE, _CONFIG_STRING, _BASELINE, _COMMAND, _DOWNLOAD, _SNAPSHOT, _END, _SPEEX, _OPUS = range(
    1, 11
)
_LONGEST_MESSAGE = 16384
_LONGEST_COMMAND = 1023
_LONGEST_CONFIG_STRING = 8191
_CONFIG_STRINGS = 1024
_LAST_ENTITY = 1023  # which ends a list of entities
_BACKUP = 32  # snapshots
_OLDEST_ENTITY = 8192 - 256  # a delta may not refer to a snapshot from before so many entities were parsed


class PlainSnapshot(NamedTuple):
    """What the client holds after it has accepted a snapshot. Structs are their bytes."""

    server_time: int
    flags: int
    message_number: int
    game_state: int
    area_mask: bytes
    player: bytes
    entities: bytes
    config_strings: dict[int, str]


class _Frame(NamedTuple):
    """clSnapshot_t."""

    is_valid: bool = False
    message_number: int = 0
    first_entity: int = 0
    player: Words = BLANK_PLAYER
    entities: tuple[Words, ...] = ()


class PlainClient:
    """Plays the demo in `data`, which is a .urtdemo if `urban_terror` says so. Damage raises BadInput.

    `snapshots` are those that it accepted. `commands` has each server command's snapshot, sequence number,
    text and game state. `game_states` has each one's client number, checksum feed, and baselines' bytes.
    """

    def __init__(self, data: bytes, urban_terror: bool = False) -> None:
        self._urban_terror = urban_terror
        self._start = 0  # of the message that is being read
        self._zeros_from = 0  # if it is damaged, and all is zeros from here on, it is only cut short
        try:
            self._play(data)
        except BadInput:
            if any(data[self._zeros_from :]):
                raise
            self._play(data[: self._start])  # a crash left zeros in place of the rest
        if not self.game_states:
            raise BadInput("no game state")

    def _play(self, data: bytes) -> None:
        """CL_ReadDemoMessage, until the demo ends."""
        self.snapshots: list[PlainSnapshot] = []
        self.commands: list[tuple[int, int, str, int]] = []
        self.game_states: list[tuple[int, int, bytes]] = []
        self._sequence = 0
        self._clear_state()
        offset = 16 + int.from_bytes(data[:4], "little") if self._urban_terror else 0
        while offset + 8 <= len(data):
            number, length = struct.unpack_from("<ii", data, offset)
            self._start = offset
            self._zeros_from = offset + 4
            if length == -1:
                break
            if not 0 < length <= _LONGEST_MESSAGE:
                raise BadInput("a bad length")
            body = data[offset + 8 : offset + 8 + length]
            offset += 12 + length if self._urban_terror else 8 + length
            self._zeros_from = offset - 4 if self._urban_terror else offset - 1
            if offset > len(data):
                break
            if self._urban_terror and struct.unpack_from("<i", data, offset - 4) != (length,):
                raise BadInput("a bad second length")
            self._parse_message(Message(body), number)

    def _clear_state(self) -> None:
        """CL_ClearState."""
        self._frames = [_Frame()] * _BACKUP
        self._latest = 0
        self._parsed_entities = 0
        self._baselines: dict[int, Words] = {}
        self._config_strings: dict[int, str] = {}
        self._big_string = ""

    def _parse_message(self, message: Message, number: int) -> None:
        """CL_ParseServerMessage."""
        message.integer(4)
        may_have_snapshot = True
        while (part := message.integer(1)) != _END:
            if part == _GAME_STATE:
                self._parse_game_state(message)
            elif part == _SNAPSHOT and may_have_snapshot and self.game_states:
                self._parse_snapshot(message, number)
                may_have_snapshot = False
            elif part == _COMMAND:
                self._parse_command(message)
            elif part in (_SPEEX, _OPUS):
                sender, _, sequence, _, length = (message.integer(size) for size in (2, 1, 4, 1, 2))
                message.bits(2)
                _skip(message, length if min(sender, sequence) >= 0 else 0)
            elif part == _DOWNLOAD:
                if message.integer(2) == 0 and message.integer(4) < 0:
                    message.string(8 * _LONGEST_MESSAGE)
                else:
                    _skip(message, message.integer(2))
            elif part != _NOP:
                raise BadInput("a part that does not belong")

    def _parse_game_state(self, message: Message) -> None:
        """CL_ParseGamestate."""
        self._clear_state()
        self._sequence = message.integer(4)
        while (part := message.integer(1)) != _END:
            if part == _CONFIG_STRING:
                index = message.integer(2)
                if index not in range(_CONFIG_STRINGS):
                    raise BadInput("a bad config string")
                self._config_strings[index] = message.string(_LONGEST_CONFIG_STRING)
            elif part == _BASELINE:
                number = message.bits(10)
                if number > _LAST_ENTITY:
                    raise BadInput("a bad baseline")
                self._baselines.pop(number, None)
                baseline = message.entity(BLANK_ENTITY, number)
                if baseline and number != _LAST_ENTITY:
                    self._baselines[number] = baseline
            else:
                raise BadInput("a part that does not belong in a game state")
        baselines = b"".join(to_bytes(words) for _, words in sorted(self._baselines.items()))
        self.game_states.append((message.integer(4), message.integer(4), baselines))

    def _parse_snapshot(self, message: Message, number: int) -> None:
        """CL_ParseSnapshot."""
        server_time = message.integer(4)
        distance = message.integer(1)
        flags = message.integer(1)
        old_number = (number - distance + 2**31) % 2**32 - 2**31
        old = _Frame()
        is_valid = True
        if distance and old_number > 0:
            old = self._frames[(old_number) % _BACKUP]
            is_recent = self._parsed_entities - old.first_entity <= _OLDEST_ENTITY
            is_valid = old.is_valid and old.message_number == old_number and is_recent
        area_bytes = message.integer(1)
        if area_bytes > 32:
            raise BadInput("a bad area mask")
        area_mask = bytes(message.integer(1) if index < area_bytes else 0 for index in range(32))
        player = message.player(old.player)
        new = _Frame(True, number, self._parsed_entities, player, self._parse_entities(message, old))
        self._parsed_entities += len(new.entities)
        if not is_valid:
            return
        for lost in range(number - _BACKUP + 1, number):
            if lost > self._latest:
                self._frames[lost % _BACKUP] = self._frames[lost % _BACKUP]._replace(is_valid=False)
        self._frames[number % _BACKUP] = new
        self._latest = number
        self.snapshots.append(
            PlainSnapshot(
                server_time,
                flags,
                number,
                len(self.game_states) - 1,
                area_mask,
                to_bytes(player),
                b"".join(map(to_bytes, new.entities)),
                {index: text for index, text in self._config_strings.items() if text},
            )
        )

    def _parse_entities(self, message: Message, old: _Frame) -> tuple[Words, ...]:
        """CL_ParsePacketEntities."""
        entities = {entity[0]: entity for entity in old.entities}
        least = 0
        while (number := message.bits(10)) != _LAST_ENTITY:
            if number not in range(least, _LAST_ENTITY):
                raise BadInput("a bad entity number")
            least = number + 1
            before = entities.pop(number, None) or self._baselines.get(number, BLANK_ENTITY)
            if after := message.entity(before, number):
                entities[number] = after
        return tuple(entity for _, entity in sorted(entities.items()))

    def _parse_command(self, message: Message) -> None:
        """CL_ParseCommandString, and then CL_GetServerCommand."""
        sequence = message.integer(4)
        text = message.string(_LONGEST_COMMAND)
        if sequence <= self._sequence:
            return
        self._sequence = sequence
        self.commands.append((len(self.snapshots), sequence, text, len(self.game_states) - 1))
        name, index, piece, *_ = [*_words(text), "", "", ""]
        if name == "bcs0":
            self._big_string = f'cs {index} "{piece}'
        elif name == "bcs1":
            self._big_string += piece
        elif name == "bcs2":
            self._big_string += piece
            if len(self._big_string) < _LONGEST_CONFIG_STRING:
                self._set_config_string(self._big_string + '"')
                self._big_string = ""
        else:
            self._set_config_string(text)

    def _set_config_string(self, command: str) -> None:
        """CL_ConfigstringModified."""
        words = _words(command)
        if len(words) < 2 or words[0] != "cs":
            return
        digits = re.match(r"[ \t-\r]*[-+]?[0-9]{1,18}", words[1])
        index = int(digits[0]) if digits else 0
        if index in range(_CONFIG_STRINGS):
            self._config_strings[index] = " ".join(words[2:])


def _skip(message: Message, count: int) -> None:
    for _ in range(count):
        message.integer(1)


def _words(text: str) -> list[str]:
    """Cmd_TokenizeString."""
    words: list[str] = []
    while text and not text.startswith("//") and len(words) < 1024:
        if text[0] <= " ":
            text = text[1:]
        elif text.startswith("/*"):
            text = text[1:].partition("*/")[2]
        elif text[0] == '"':
            word, _, text = text[1:].partition('"')
            words.append(word)
        else:
            end = 0
            while end < len(text) and text[end] > " " and not text.startswith(('"', "//", "/*"), end):
                end += 1
            words.append(text[:end])
            text = text[end:]
    return words
