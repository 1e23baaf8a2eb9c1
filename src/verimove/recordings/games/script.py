"""The calls of a game, and what a game shows as it is put through them."""

import itertools
import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.game import BEGIN, CONNECT, FRAME, THINK, Ended, Game, NewRule
from verimove.movement import PLAYER_STATE

SUMMARY = np.dtype([("entity_type", "<i2"), ("entity_origin", "<f4", 3), ("entity_crc", "<u4")], align=True)
_UNLINKED = np.array((-1, 0, 0), SUMMARY)
# The bytes between these hold a second entityState_t that nothing uses.
_STATE_END = 208
_SHARED_START = 416
_CALLS_AT_ONCE = 4096  # bounds the memory of a stretch, and the wait for a progress bar


@dataclass(frozen=True)
class Script:
    """Calls, their texts by row, and the counts of calls after which the first `clients` are read."""

    calls: Array
    texts: dict[int, str]
    looks: Array
    clients: int

    @classmethod
    def of(cls, calls: Array, texts: Mapping[int, str]) -> "Script":
        """With a look after each step: each client's commands and think in turn, then a frame if due."""
        numbers = calls["number"]
        clients = calls["arguments"][:, 0]
        by_client = (numbers >= CONNECT) & (numbers <= THINK)
        moves = np.isin(numbers, (BEGIN, THINK))
        goes_on = moves[:-1] & ((numbers[1:] == FRAME) | (by_client[1:] & (clients[1:] > clients[:-1])))
        closes = np.append((moves | (numbers == FRAME))[:-1] & ~goes_on, True)[: len(calls)]
        looks = np.flatnonzero(closes & np.logical_or.accumulate(by_client)) + 1
        return cls(calls, dict(texts), looks, int(clients[by_client].max(initial=-1)) + 1)

    @cached_property
    def times(self) -> Array:
        """At each call, the latest time that a frame or a think has had."""
        numbers = self.calls["number"]
        thinks = self.calls["command"]["server_time"]
        own = np.select([numbers == FRAME, numbers == THINK], [self.calls["arguments"][:, 0], thinks])
        return np.maximum.accumulate(own, dtype=np.int64)

    @cached_property
    def frames(self) -> Array:
        """The count of calls after each game frame."""
        return np.flatnonzero(self.calls["number"] == FRAME) + 1

    @cached_property
    def _text_rows(self) -> Array:
        return np.array(sorted(self.texts), np.int64)

    def part(self, first: int, end: int) -> tuple[Array, dict[int, str]]:
        """The arguments of `call_all` for these calls."""
        rows = self._text_rows[slice(*self._text_rows.searchsorted((first, end)))].tolist()
        return self.calls[first:end], {row - first: self.texts[row] for row in rows}

    def looks_between(self, first: int, end: int) -> slice:
        return slice(*self.looks.searchsorted((first + 1, end + 1)).tolist())

    def frames_between(self, first: int, end: int) -> slice:
        return slice(*self.frames.searchsorted((first + 1, end + 1)).tolist())

    def client_of(self, call: int) -> int | None:
        number = self.calls["number"][call]
        arguments = self.calls["arguments"][call]
        return int(arguments[0]) if CONNECT <= number <= THINK else None


class Stretch(NamedTuple):
    """The results of the calls from `first` to just before `end`."""

    first: int
    end: int
    traps: Array  # (calls,)
    states: Array  # (looks, clients)
    entities: Array  # (frames, entities) of SUMMARY
    ended: Ended | None  # if the call at `end` ended the game
    new_rules: NewRule  # since the game began


def observe(start: Callable[[], Game], script: Script) -> Iterator[Stretch]:
    """Put a new game through the calls, as far as it goes."""
    game = start()
    for first in range(0, len(script.calls), _CALLS_AT_ONCE):
        end = min(first + _CALLS_AT_ONCE, len(script.calls))
        frames = script.frames[script.frames_between(first, end)].tolist()
        stretch = _play(game, script, sorted({first, *frames, end}))
        if stretch.ended:  # A batch does not say which of its calls ended the game, so go again one by one.
            game = start()
            game.call_all(*script.part(0, first))
            stretch = _play(game, script, list(range(first, end + 1)))
        yield stretch
        if stretch.ended:
            return


def _play(game: Game, script: Script, stops: list[int]) -> Stretch:
    traps = [np.zeros(0, np.int32)]
    states = [np.zeros((0, script.clients), PLAYER_STATE)]
    frames = []
    reached = stops[0]
    ended = None
    numbers = script.calls["number"]
    for first, end in itertools.pairwise(stops):
        after = script.looks[script.looks_between(first, end)] - first
        try:
            counts, seen = game.call_all(*script.part(first, end), after=after, clients=script.clients)
        except Ended as error:
            ended = error
            break
        traps.append(counts)
        states.append(seen)
        if numbers[end - 1] == FRAME:
            frames.append(_linked(game.entities))
        reached = end
    results = np.concatenate(traps), joined(states), _table(frames)
    return Stretch(stops[0], reached, *results, ended, game.new_rules)


def joined(states: list[Array]) -> Array:
    """As plain bytes, because NumPy joins records field by field."""
    return np.concatenate([each.view(f"V{each.itemsize}") for each in states]).view(PLAYER_STATE)


def _linked(entities: Array) -> tuple[Array, Array, Array, list[int]]:
    """The numbers, types, origins and checksums of those that are linked."""
    numbers = entities["linked"].nonzero()[0]
    raw = entities.view(np.uint8).reshape(-1, entities.itemsize)[numbers]
    covered = np.concatenate([raw[:, :_STATE_END], raw[:, _SHARED_START:]], 1)
    checksums = list(map(zlib.crc32, covered.view(f"V{covered.shape[1]}").ravel().tolist()))
    return numbers, entities["eType"][numbers], entities["currentOrigin"][numbers], checksums


def _table(frames: list[tuple[Array, Array, Array, list[int]]]) -> Array:
    width = max((int(numbers[-1]) + 1 for numbers, *_ in frames if len(numbers)), default=0)
    table = np.full((len(frames), width), _UNLINKED)
    if width:
        rows = np.repeat(np.arange(len(frames)), [len(numbers) for numbers, *_ in frames])
        numbers, *columns = (np.concatenate(column) for column in zip(*frames, strict=True))
        for name, column in zip(SUMMARY.names or (), columns, strict=True):
            table[name][rows, numbers] = column
    return table


def widened(name: str, column: Array, width: int) -> Array:
    """One field of a table of entities, with unlinked ones after its last."""
    wide = np.full((len(column), width, *column.shape[2:]), _UNLINKED[name], column.dtype)
    wide[:, : column.shape[1]] = column
    return wide
