"""The compiler: an entry point and what it calls become machine code through LLVM.

A function that is reached only through a pointer is compiled when it is first called.
"""

import ctypes
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, Self

import numpy as np

from verimove.compiled import announce
from verimove.errors import BadInput
from verimove.lowlevel import backend
from verimove.qvm.jit import native, runtime, whole
from verimove.qvm.jit.analysis import Program
from verimove.qvm.jit.translate import Translation
from verimove.qvm.module import Module
from verimove.qvm.opcodes import Op

MAX_FUNCTION = 30_000  # instructions
_UNIT = 40_000  # instructions compiled at once; calls past them go through the table
_WORTH_A_NOTICE = 5000
_COMPILER = ctypes.CFUNCTYPE(None, ctypes.c_int32)


class Engine:
    """`steady` has, by address, words that the caller promises will not change. They become constants.

    Code that `tracks` marks the page of each store outside its frame: see `PAGE_BITS`. `shortcuts`
    has the text of a `runtime.shortcut` for some system calls.
    """

    def __init__(
        self,
        module: Module,
        steady: Mapping[int, int] | None = None,
        tracks: bool = False,
        shortcuts: Mapping[int, str] | None = None,
    ) -> None:
        lengths = np.diff(module.functions, append=len(module.ops))
        if lengths.max() > MAX_FUNCTION:
            raise BadInput(
                f"{module.source}: instruction {module.functions[lengths.argmax()]}: the function is past "
                f"the compiler's limit of {MAX_FUNCTION:,} instructions; use the interpreter"
            )
        self._module = module
        self._program = Program(module, steady or {}, tracks, shortcuts or {})
        self._runs: dict[int, int] = {}
        self._keeps = True
        self._compiled = set[int]()
        self._loaded: list[Any] = []
        self._compiler = _COMPILER(self._link)
        slots = np.zeros(len(module.ops) + 1, np.uintp)
        slots[0], self._table = ctypes.cast(self._compiler, ctypes.c_void_p).value or 0, slots[1:]

    def __reduce__(self) -> tuple[object, ...]:
        """Machine code stays in its process, and the cache has it for the next."""
        program = self._program
        made_with = self._module, program.steady, program.tracks, program.shortcuts
        return Engine, made_with, bool(self._compiled)

    def __setstate__(self, whole: bool) -> None:
        if whole:
            self.prepare_whole()

    def __deepcopy__(self, memo: object) -> Self:
        """It holds only code, which threads and copies may share."""
        return self

    def prepare(self, entry: int) -> tuple[int, int]:
        if entry not in self._runs:
            self._add([entry], [])
        return self._runs[entry], 0

    def prepare_all(self, entries: Iterable[int]) -> None:
        """Compile many small, trusted programs at once. From then on, nothing is kept on disk."""
        module = self._module
        self._keeps = False
        constants = module.operands[:-1][(module.ops[:-1] == Op.CONST) & (module.ops[1:] != Op.CALL)]
        self._add(list(entries), np.intersect1d(constants, module.functions[1:]).tolist())

    def prepare_whole(self) -> None:
        """Compile what a game can call from instruction 0, on all cores."""
        parts = whole.Parts(self._program)
        codes = parts.compile()
        with native.LOCK:
            loaded = self._adopt(*codes)
            self._table[list(parts.shared)] = [
                loaded.get_function_address(f"f{start}") for start in parts.shared
            ]
            self._compiled = parts.shared
            self._runs[0] = loaded.get_function_address("run0")

    def _adopt(self, *codes: bytes) -> Any:
        self._loaded.append(loaded := native.load(*codes))
        ctypes.c_void_p.from_address(loaded.get_global_value_address("table")).value = self._table.ctypes.data
        return loaded

    def _link(self, target: int) -> None:
        """It answers through the table, since ctypes would return any bits after an exception."""
        if self._module.is_function(target):
            self._add([], [target])

    def _add(self, entries: list[int], links: list[int]) -> None:
        with native.LOCK:
            key = f"{self._module.sha256} {entries} {links} {self._program.options} {len(self._compiled)}"
            write = partial(self._translate, entries, links)
            code = native.cached(key, write) if self._keeps else backend.assemble(write())
            loaded = self._adopt(code)
            self._table[links] = [loaded.get_function_address(f"link{start}") for start in links]
            self._runs |= {start: loaded.get_function_address(f"run{start}") for start in entries}

    def _translate(self, entries: list[int], links: list[int]) -> str:
        module = self._module
        program = self._program
        starts = program.reach(entries + links, _UNIT, self._compiled)
        size = sum(len(program.function(start).ops) for start in starts)
        if len(entries + links) == 1 and size > _WORTH_A_NOTICE:
            announce(f"instruction {starts[0]} of {module.source!r}")
        beside = set(starts)
        shallow = program.shallow(starts)
        parts = [runtime.preamble(module, program.shortcuts), *map(runtime.link_function, links)]
        parts += [runtime.run_function(module, start) for start in entries]
        parts += [Translation(program, start, beside, start not in shallow).text() for start in starts]
        return "".join(parts)
