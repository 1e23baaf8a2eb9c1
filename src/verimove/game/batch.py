"""Calls of the module, checked and laid out for the kernel."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from verimove.arguments import Array, integer
from verimove.errors import BadInput
from verimove.game import calls as kernels
from verimove.game import texts
from verimove.game.records import (
    CLIENT_COMMAND,
    CONFIG_BYTES,
    CONNECT,
    CONSOLE,
    INFO_BYTES,
    INIT,
    MAX_CLIENTS,
    MAX_CONFIG_STRINGS,
    NAME_BYTES,
    SET_CONFIG,
    SET_CVAR,
    THINK,
    VALUE_BYTES,
    Call,
)
from verimove.layouts import PlayerState
from verimove.lowlevel.structs import as_ctype

CALL = Call.dtype
_BATCH = as_ctype(kernels.Batch.dtype)
_LONGEST_WORD = 255
_HARMLESS = bytes.maketrans(b";\r\n", b"   ")


def one_call(number: int, *arguments: int) -> Array:
    calls = np.zeros(1, CALL)
    calls["number"] = number
    calls["arguments"][0, : len(arguments)] = arguments
    return calls


def check(calls: Array) -> Array:
    if not isinstance(calls, np.ndarray) or calls.dtype != CALL or calls.ndim != 1:
        raise TypeError("calls must be a one-dimensional array of dtype vm.game.CALL")
    calls = np.ascontiguousarray(calls)
    numbers = calls["number"].copy()
    clients = calls["arguments"][:, 0].copy()
    wrong = (numbers < SET_CONFIG) | (numbers > CONSOLE)
    wrong |= (numbers >= CONNECT) & (numbers <= THINK) & ((clients < 0) | (clients >= MAX_CLIENTS))
    wrong |= (numbers == SET_CONFIG) & ((clients < 0) | (clients >= MAX_CONFIG_STRINGS))
    if wrong.any():
        row = wrong.argmax()
        raise BadInput(f"call {row}: there is no call {numbers[row]} with the first argument {clients[row]}")
    return calls


def _words(number: int, text: str) -> list[bytes]:
    if number in (CLIENT_COMMAND, CONSOLE):
        words = [word.encode("latin-1") for word in texts.words(texts.checked(text, "a command"))]
        if number == CLIENT_COMMAND:  # the server keeps a client from smuggling in a second command
            words[1:] = [word[:_LONGEST_WORD].translate(_HARMLESS) for word in words[1:]]
        return words
    if number == SET_CVAR:
        name, _, value = text.partition(" ")
        return [
            texts.encoded(name, NAME_BYTES, "a cvar's name"),
            texts.encoded(value, VALUE_BYTES, f"the cvar {name}"),
        ]
    if number == SET_CONFIG:
        return [texts.encoded(text, CONFIG_BYTES, "a config string")]
    return [texts.encoded(text, INFO_BYTES, "a userinfo")]


class Batch:
    """`b` is the kernels' `Batch`. After a run, `traps` and `states` have what it found."""

    def __init__(self, calls: Array, lines: Mapping[int, str] | None = None) -> None:
        self.calls = calls
        self.lines = {integer(row, "the row of a text", None): text for row, text in (lines or {}).items()}
        self.header = np.zeros(1, kernels.Batch.dtype)
        self.b: Any = _BATCH.from_buffer(self.header)
        self.inits: list[int] = np.flatnonzero(calls["number"] == INIT).tolist()
        self.traps, text_at, word_counts = self._rows = np.zeros((3, len(calls)), np.int32)
        blob = bytearray(2)
        known = dict[tuple[int, str], tuple[int, int]]()
        for row, text in self.lines.items():
            if not 0 <= row < len(calls):
                raise BadInput(f"there is a text for call {row}, and there are {len(calls)} calls")
            if (key := (int(calls["number"][row]), text)) not in known:
                words = _words(*key)
                known[key] = len(blob), len(words)
                blob += b"\0".join(words) + b"\0"
            text_at[row], word_counts[row] = known[key]
        self._texts = np.frombuffer(blob, np.uint8)
        b = self.b
        rows = self._rows.ctypes.data
        b.calls = calls.ctypes.data
        b.count = len(calls)
        b.texts = self._texts.ctypes.data
        b.traps = rows
        b.text_at = rows + 4 * len(calls)
        b.word_counts = rows + 8 * len(calls)

    def keep(self, after: Array, clients: Sequence[int] | Array) -> Array:
        """The clients' states after each of these counts of calls, once they have been made."""
        self._after = np.ascontiguousarray(after, np.int64)
        self._clients = np.asarray(clients, np.int32)
        self._states = np.zeros((len(after), len(clients)), PlayerState.dtype)
        b = self.b
        b.after = self._after.ctypes.data
        b.clients = self._clients.ctypes.data
        b.states = self._states.ctypes.data
        b.client_count = len(clients)
        b.to_keep = len(after)
        return self._states
