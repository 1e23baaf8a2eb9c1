"""A block of memory whose states are kept as trees of shared pages, so that their cost follows what changed.

Whoever writes to page p sets the byte `memory[~p]`, which lies just before the block.
"""

import mmap
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.compiled import entry, inline
from verimove.lowlevel.pointers import copy, view
from verimove.lowlevel.structs import Inline, Int64, Ptr, Struct, UInt8
from verimove.qvm import PAGE_BITS

PAGE = 1 << PAGE_BITS
_FOLDER = 256  # pages
_ZEROS = np.zeros(PAGE, np.uint8)


class _Page(Struct):
    words: Annotated[Ptr[Int64], Inline(PAGE // 8)]


class _Addresses(Struct):
    pages: Annotated[Ptr[Int64], Inline(_FOLDER)]


class _Folder(NamedTuple):
    addresses: Array
    owners: Array  # of objects: the arrays that those point into


_EMPTY = _Folder(np.full(_FOLDER, _ZEROS.ctypes.data), np.empty(_FOLDER, object))


@dataclass(frozen=True)
class Pages:
    """It never changes."""

    folders: tuple[_Folder, ...]
    addresses: Array

    @classmethod
    def empty(cls, size: int) -> "Pages":
        count = -(-size // (_FOLDER * PAGE))
        return cls((_EMPTY,) * count, np.full(count, _EMPTY.addresses.ctypes.data))

    @property
    def count(self) -> int:
        return len(self.folders) * _FOLDER

    def changed(self, numbers: Array, contents: Array) -> "Pages":
        """With these pages, in rising order, replaced. `contents` becomes its own."""
        folders = list(self.folders)
        addresses = self.addresses.copy()
        places = contents.ctypes.data + PAGE * np.arange(len(numbers))
        homes = numbers // _FOLDER
        owner = np.empty((), object)
        rows = numbers % _FOLDER
        owner[()] = contents
        starts = [0, *(np.flatnonzero(homes[1:] != homes[:-1]) + 1).tolist()] if len(numbers) else []
        for start, end in zip(starts, [*starts[1:], len(numbers)], strict=False):
            home = homes[start]
            folder = folders[home] = _Folder(folders[home].addresses.copy(), folders[home].owners.copy())
            folder.addresses[rows[start:end]] = places[start:end]
            folder.owners[rows[start:end]] = owner
            addresses[home] = folder.addresses.ctypes.data
        return Pages(tuple(folders), addresses)

    def beyond(self, other: "Pages") -> tuple[Array, Array]:
        """The numbers and contents of the pages that are not shared with another."""
        own, others = (
            np.concatenate([folder.addresses for folder in each.folders]) for each in (self, other)
        )
        numbers = np.flatnonzero(own != others)
        contents = np.empty((len(numbers), PAGE), np.uint8)
        _gather.call(own[numbers], len(numbers), contents)
        return numbers, contents


class Block:
    """`memory` is `base`, apart from the marked pages. Pages that are never touched take no room."""

    def __init__(self, base: Pages) -> None:
        self._count = base.count
        before = -self._count % mmap.PAGESIZE + self._count
        whole = np.frombuffer(mmap.mmap(-1, before + self._count * PAGE, access=mmap.ACCESS_COPY), np.uint8)
        self.memory, self.marks = whole[before:], whole[before - self._count : before][::-1]
        self._numbers = np.empty(self._count, np.int64)
        self.base = Pages.empty(len(self.memory))
        self.restore(base)

    def mark(self, start: int, size: int) -> None:
        self.marks[start // PAGE : (start + size + PAGE - 1) // PAGE] = 1

    def save(self) -> Pages:
        count = _find_changes.call(self.memory, self.base.addresses, self._count, self._numbers)
        numbers = self._numbers[:count]
        saved = self.base.changed(numbers, self.memory.reshape(-1, PAGE)[numbers])
        self.base = saved
        self.marks[:] = 0
        return saved

    def restore(self, pages: Pages) -> None:
        _restore.call(self.memory, self.base.addresses, pages.addresses, self._count)
        self.base = pages
        self.marks[:] = 0

    def restore_front(self, pages: Pages, size: int) -> None:
        _restore.call(self.memory, self.base.addresses, pages.addresses, size // PAGE)


@inline
def _any_mark(memory: Ptr[UInt8], first: int) -> bool:
    """In a folder, or on the page before it, from which a store may have spilt."""
    marks = view(_Page, memory + -(first + _FOLDER)).words
    found = memory[~max(first - 1, 0)]
    for index in range(_FOLDER // 8):
        found |= marks[index]
    return found != 0


@inline
def _is_written(memory: Ptr[UInt8], number: int, known: _Page) -> bool:
    """A store marks only the page of its first byte."""
    page = view(_Page, memory + number * PAGE)
    return memory[~number] != 0 or (number > 0 and memory[-number] != 0 and page.words[0] != known.words[0])


@entry("snapshots")
def _find_changes(memory: Ptr[UInt8], base: Ptr[Int64], count: int, numbers: Ptr[Int64]) -> int:
    found = 0
    for first in range(0, count, _FOLDER):
        for row in range(_FOLDER if _any_mark(memory, first) else 0):
            known = view(_Page, view(_Addresses, base[first // _FOLDER]).pages[row])
            if _is_written(memory, first + row, known):
                page = view(_Page, memory + (first + row) * PAGE)
                difference = 0
                for index in range(PAGE // 8):
                    difference |= page.words[index] ^ known.words[index]
                numbers[found] = first + row
                found += difference != 0
    return found


@entry("rewinding")
def _restore(memory: Ptr[UInt8], base: Ptr[Int64], target: Ptr[Int64], count: int) -> None:
    """It marks what it writes, so that `base` stays true until the caller replaces it."""
    for first in range((count - 1) // _FOLDER * _FOLDER, -1, -_FOLDER):
        folder = first // _FOLDER
        if base[folder] == target[folder] and not _any_mark(memory, first):
            continue
        old = view(_Addresses, base[folder]).pages
        new = view(_Addresses, target[folder]).pages
        for row in range(min(_FOLDER, count - first) - 1, -1, -1):
            if old[row] != new[row] or _is_written(memory, first + row, view(_Page, old[row])):
                copy(view(_Page, memory + (first + row) * PAGE), view(_Page, new[row]))
                memory[~(first + row)] = 1


@entry("saving snapshots")
def _gather(addresses: Ptr[Int64], count: int, out: Ptr[_Page]) -> None:
    for index in range(count):
        copy(out[index], view(_Page, addresses[index]))
