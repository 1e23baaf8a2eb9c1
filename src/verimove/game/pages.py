"""Paged memory with copy-on-write snapshots, whose cost follows what has changed.

A saved state is a `PageTable` of two levels: chunks, and the pages of each. A new one shares every chunk and
page that has not changed with the one before. Whoever writes to page p of the live memory must set its dirty
mark, the byte `memory[~p]`. The marks lie just before the memory, so compiled code needs no second pointer.

A search that hops between thousands of states keeps each as a *diff*: the cache lines in which it differs
from one table. Kernels make and apply those with no Python.
"""

import itertools
import mmap
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.compiled import entry, inline, kernel
from verimove.lowlevel.bounds import address_of
from verimove.lowlevel.pointers import copy, view
from verimove.lowlevel.structs import Inline, Int64, Ptr, Struct, UInt8
from verimove.qvm import PAGE_BITS

PAGE_BYTES = 1 << PAGE_BITS
_CHUNK_PAGES = 256
_WORD_BYTES = 8  # pages and marks are compared a machine word at a time
LINE_BYTES = 64
_LINE_WORDS = LINE_BYTES // _WORD_BYTES
_ZERO_PAGE = np.zeros(PAGE_BYTES, np.uint8)


class _Page(Struct):
    words: Annotated[Ptr[Int64], Inline(PAGE_BYTES // _WORD_BYTES)]


class _Line(Struct):
    words: Annotated[Ptr[Int64], Inline(_LINE_WORDS)]


class DiffLine(Struct):
    """One cache line of a diff."""

    offset: Int64  # in the memory
    content: _Line


class _ChunkAddresses(Struct):
    pages: Annotated[Ptr[Int64], Inline(_CHUNK_PAGES)]


class _Chunk(NamedTuple):
    addresses: Array  # of its pages
    owners: Array  # of objects: the arrays that those point into, to keep them alive


_ZERO_CHUNK = _Chunk(np.full(_CHUNK_PAGES, address_of(_ZERO_PAGE)), np.empty(_CHUNK_PAGES, object))


@dataclass(frozen=True)
class PageTable:
    """An immutable state of a block of memory. `addresses` has that of each chunk's own, for the kernels."""

    chunks: tuple[_Chunk, ...]
    addresses: Array

    @classmethod
    def zeros(cls, size: int) -> "PageTable":
        """At least `size` bytes of zeros."""
        count = -(-size // (_CHUNK_PAGES * PAGE_BYTES))
        return cls((_ZERO_CHUNK,) * count, np.full(count, address_of(_ZERO_CHUNK.addresses)))

    @property
    def page_count(self) -> int:
        """How many pages it has."""
        return len(self.chunks) * _CHUNK_PAGES

    def replaced(self, numbers: Array, contents: Array) -> "PageTable":
        """A table in which the pages with these rising numbers are the rows of `contents`, which it keeps."""
        chunks = list(self.chunks)
        addresses = self.addresses.copy()
        page_addresses = address_of(contents) + PAGE_BYTES * np.arange(len(numbers))
        chunk_numbers = numbers // _CHUNK_PAGES
        rows = numbers % _CHUNK_PAGES
        owner = np.empty((), object)  # boxed, or NumPy would spread its elements over `owners`
        owner[()] = contents
        boundaries = (np.flatnonzero(chunk_numbers[1:] != chunk_numbers[:-1]) + 1).tolist()
        for start, end in itertools.pairwise([0, *boundaries, len(numbers)] if len(numbers) else []):
            number = chunk_numbers[start]
            chunk = _Chunk(chunks[number].addresses.copy(), chunks[number].owners.copy())
            chunk.addresses[rows[start:end]] = page_addresses[start:end]
            chunk.owners[rows[start:end]] = owner
            chunks[number] = chunk
            addresses[number] = address_of(chunk.addresses)
        return PageTable(tuple(chunks), addresses)

    def difference(self, other: "PageTable") -> tuple[Array, Array]:
        """The numbers and contents of the pages that it does not share with another table."""
        own = np.concatenate([chunk.addresses for chunk in self.chunks])
        others = np.concatenate([chunk.addresses for chunk in other.chunks])
        numbers = np.flatnonzero(own != others)
        contents = np.empty((len(numbers), PAGE_BYTES), np.uint8)
        _gather_pages.call(own[numbers], len(numbers), contents)
        return numbers, contents


class PagedMemory:
    """Live memory. It equals the table `_base`, apart from its dirty pages. Untouched pages take no room."""

    def __init__(self, pages: PageTable) -> None:
        count = pages.page_count
        start = count + -count % mmap.PAGESIZE
        mapping = np.frombuffer(mmap.mmap(-1, start + count * PAGE_BYTES, access=mmap.ACCESS_COPY), np.uint8)
        self.memory = mapping[start:]
        self._dirty = mapping[start - count : start][::-1]
        self._page_count = count
        self._changed = np.empty(count, np.int64)
        self._base = PageTable.zeros(len(self.memory))
        self.restore(pages)

    def mark_dirty(self, start: int, size: int) -> None:
        """Mark the pages of these bytes."""
        self._dirty[start // PAGE_BYTES : (start + size + PAGE_BYTES - 1) // PAGE_BYTES] = 1

    def save(self) -> PageTable:
        """The memory as it is now."""
        count = _find_changed_pages.call(self.memory, self._base.addresses, self._page_count, self._changed)
        numbers = self._changed[:count]
        self._base = self._base.replaced(numbers, self.memory.reshape(-1, PAGE_BYTES)[numbers])
        self._dirty[:] = 0
        return self._base

    def restore(self, pages: PageTable) -> None:
        """Make the memory equal to a saved state."""
        _restore_pages.call(self.memory, self._base.addresses, pages.addresses, self._page_count)
        self._base = pages
        self._dirty[:] = 0

    def restore_start(self, pages: PageTable, size: int) -> None:
        """Make the first `size` bytes equal to those of a saved state."""
        _restore_pages.call(self.memory, self._base.addresses, pages.addresses, size // PAGE_BYTES)


@inline
def _chunk_is_dirty(memory: Ptr[UInt8], first_page: int) -> bool:
    """Whether a page of a chunk is marked, or the page before it, from which a store may have spilt."""
    marks = view(_Page, memory + -(first_page + _CHUNK_PAGES)).words
    found = memory[~max(first_page - 1, 0)]
    for index in range(_CHUNK_PAGES // _WORD_BYTES):
        found |= marks[index]
    return found != 0


@inline
def _page_is_dirty(memory: Ptr[UInt8], number: int, saved: _Page) -> bool:
    """A module's store marks only the page of its first byte, so one may have spilt from the page before."""
    if memory[~number]:
        return True
    page = view(_Page, memory + number * PAGE_BYTES)
    return number > 0 and memory[~(number - 1)] != 0 and page.words[0] != saved.words[0]


@entry("snapshots")
def _find_changed_pages(memory: Ptr[UInt8], base: Ptr[Int64], page_count: int, numbers: Ptr[Int64]) -> int:
    """List the dirty pages that really differ from `base`, and return how many they are."""
    found = 0
    for first in range(0, page_count, _CHUNK_PAGES):
        if not _chunk_is_dirty(memory, first):
            continue
        for row in range(_CHUNK_PAGES):
            saved = view(_Page, view(_ChunkAddresses, base[first // _CHUNK_PAGES]).pages[row])
            if _page_is_dirty(memory, first + row, saved):
                page = view(_Page, memory + (first + row) * PAGE_BYTES)
                difference = 0
                for index in range(PAGE_BYTES // _WORD_BYTES):
                    difference |= page.words[index] ^ saved.words[index]
                if difference:
                    numbers[found] = first + row
                    found += 1
    return found


@entry("rewinding")
def _restore_pages(memory: Ptr[UInt8], base: Ptr[Int64], target: Ptr[Int64], page_count: int) -> None:
    """It marks what it writes, so that `base` stays true until the caller replaces it.

    It works backwards, so that no new mark is taken for a store that spilt into the next page.
    """
    for chunk in range((page_count - 1) // _CHUNK_PAGES, -1, -1):
        first = chunk * _CHUNK_PAGES
        if base[chunk] == target[chunk] and not _chunk_is_dirty(memory, first):
            continue
        old = view(_ChunkAddresses, base[chunk]).pages
        new = view(_ChunkAddresses, target[chunk]).pages
        for row in range(min(_CHUNK_PAGES, page_count - first) - 1, -1, -1):
            if old[row] != new[row] or _page_is_dirty(memory, first + row, view(_Page, old[row])):
                copy(view(_Page, memory + (first + row) * PAGE_BYTES), view(_Page, new[row]))
                memory[~(first + row)] = 1


@kernel
def take_diff(memory: Ptr[UInt8], base: Ptr[Int64], page_count: int, diff: Ptr[DiffLine], room: int) -> int:
    """Write the lines of the dirty pages that differ from `base` to `diff`, and put those of `base` back.

    Returns how many differed. If that is more than `room`, the rest are lost.
    """
    count = 0
    for chunk in range((page_count - 1) // _CHUNK_PAGES, -1, -1):
        first = chunk * _CHUNK_PAGES
        if not _chunk_is_dirty(memory, first):
            continue
        pages = view(_ChunkAddresses, base[chunk]).pages
        for group in range(first + _CHUNK_PAGES - _WORD_BYTES, first - 1, -_WORD_BYTES):
            marks = view(_Line, memory + -(group + _WORD_BYTES)).words[0]
            if not (marks or memory[~max(group - 1, 0)]):
                continue
            for number in range(group + _WORD_BYTES - 1, group - 1, -1):
                saved = view(_Page, pages[number - first])
                if _page_is_dirty(memory, number, saved):
                    count = _take_lines(memory, number, saved, diff, count, room)
                    memory[~number] = 0
    return count


@inline
def _take_lines(
    memory: Ptr[UInt8], number: int, saved: _Page, diff: Ptr[DiffLine], count: int, room: int
) -> int:
    for index in range(PAGE_BYTES // LINE_BYTES):
        offset = number * PAGE_BYTES + index * LINE_BYTES
        line = view(_Line, memory + offset)
        old = view(_Line, saved.words + index * _LINE_WORDS)
        difference = 0
        for word in range(_LINE_WORDS):
            difference |= line.words[word] ^ old.words[word]
        if difference:
            if count < room:
                diff[count].offset = offset
                copy(diff[count].content, line)
            count += 1
            copy(line, old)
    return count


@inline
def apply_diff(memory: Ptr[UInt8], diff: Ptr[DiffLine], count: int) -> None:
    """Write the lines that `take_diff` took."""
    for index in range(count):
        copy(view(_Line, memory + diff[index].offset), diff[index].content)
        memory[~(diff[index].offset >> PAGE_BITS)] = 1


@entry("saving snapshots")
def _gather_pages(addresses: Ptr[Int64], count: int, out: Ptr[_Page]) -> None:
    for index in range(count):
        copy(out[index], view(_Page, addresses[index]))
