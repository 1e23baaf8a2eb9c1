"""What the JIT compiles and when, and how the pieces are linked. It does the job of id's `VM_Compile`.

An entry point is compiled together with the functions that it calls directly. Any other call goes through a
table with a slot for each instruction, and compiles its target on first use.
"""

import ctypes
import sys
import threading
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from verimove.compiled import announce
from verimove.errors import BadInput
from verimove.lowlevel import backend
from verimove.lowlevel.bounds import address_of
from verimove.qvm.jit import native, runtime
from verimove.qvm.jit.analysis import Constants, ModuleAnalysis, Shortcuts
from verimove.qvm.jit.translate import FunctionTranslator
from verimove.qvm.library import FIRST_BOT_CALL
from verimove.qvm.module import Module, reachable
from verimove.qvm.opcodes import Op
from verimove.threads import all_cores

MAX_FUNCTION = 30_000  # instructions
_UNIT_SIZE = 40_000  # instructions compiled at once; calls past them go through the table
_PART_SIZE = 16_000  # instructions in each part of a whole module
_INLINED_SIZE = 150  # a leaf function this short is copied into each part that calls it, to be inlined there
_WORTH_A_NOTICE = 5000  # instructions
_LINK_CALLBACK = ctypes.CFUNCTYPE(None, ctypes.c_int32)


class Compiler:
    """The JIT compiler as an `ExecutionEngine`.

    - `constants` has, by address, words that the caller promises will not change. Loads of them are folded.
    - With `tracks`, each store outside the function's frame flags its page as dirty: see `PAGE_BITS`.
    - `shortcuts` has inline fast paths for system calls, by number: see `runtime.shortcut`.
    """

    def __init__(
        self,
        module: Module,
        constants: Constants | None = None,
        tracks: bool = False,
        shortcuts: Shortcuts | None = None,
    ) -> None:
        lengths = module._lengths
        if lengths.max() > MAX_FUNCTION:
            raise BadInput(
                f"{module.source}: instruction {module.functions[lengths.argmax()]}: the function is past "
                f"the compiler's limit of {MAX_FUNCTION:,} instructions; use the interpreter"
            )
        self._module = module
        self._analysis = ModuleAnalysis(module, constants or {}, tracks, shortcuts or {})
        self._runs: dict[int, int] = {}  # the address of `run` for each entry
        self._uses_cache = True
        self._compiled = set[int]()  # the functions that `prepare_whole` put in the table
        self._loaded: list[Any] = []  # these keep the machine code alive
        self._link_callback = _LINK_CALLBACK(self._link)
        slots = np.zeros(len(module.ops) + 1, np.uintp)
        slots[0] = ctypes.cast(self._link_callback, ctypes.c_void_p).value or 0
        self._table = slots[1:]

    def __reduce__(self) -> tuple[object, ...]:
        """Machine code stays in its process, and the cache has it for the next."""
        analysis = self._analysis
        made_with = self._module, analysis.constants, analysis.tracks, analysis.shortcuts
        return Compiler, made_with, bool(self._compiled)

    def __setstate__(self, whole: bool) -> None:
        if whole:
            self.prepare_whole()

    def __deepcopy__(self, memo: object) -> Self:
        """It holds only code, which threads and copies may share."""
        return self

    def prepare(self, entry: int) -> tuple[int, int]:
        """Compile `entry` if that has not been done. Compiled code needs no `program` argument."""
        if entry not in self._runs:
            self._add([entry], [])
        return self._runs[entry], 0

    def prepare_many(self, entries: Iterable[int]) -> None:
        """Compile many small, trusted programs at once. From then on, nothing is cached on disk."""
        module = self._module
        self._uses_cache = False
        pointers = module.operands[:-1][(module.ops[:-1] == Op.CONST) & (module.ops[1:] != Op.CALL)]
        self._add(list(entries), np.intersect1d(pointers, module.functions[1:]).tolist())

    def prepare_whole(self) -> None:
        """Compile what a game can call from `vmMain`, which is instruction 0, on all cores."""
        parts = _Partition(self._analysis)
        codes = parts.compile()
        with native.LOCK:
            loaded = self._load(*codes)
            for start in parts.shared:
                self._table[start] = loaded.get_function_address(f"f{start}")
            self._compiled = parts.shared
            self._runs[0] = loaded.get_function_address("run0")

    def _load(self, *codes: bytes) -> Any:
        loaded = native.load(*codes)
        self._loaded.append(loaded)
        ctypes.c_void_p.from_address(loaded.get_global_value_address("table")).value = address_of(self._table)
        return loaded

    def _link(self, target: int) -> None:
        """Compile the target of an indirect call. Machine code calls this when it finds an empty slot.

        The answer goes through the table, since ctypes would return arbitrary bits after an exception.
        """
        if self._module.is_function(target):
            self._add([], [target])

    def _add(self, entries: list[int], links: list[int]) -> None:
        """Compile and load `entries`, for calls from outside, and `links`, for calls through the table."""
        with native.LOCK:
            key = f"{self._module.sha256} {entries} {links} {self._analysis.options} {len(self._compiled)}"
            write = partial(self._translate, entries, links)
            code = native.object_code(key, write) if self._uses_cache else backend.assemble(write())
            loaded = self._load(code)
            self._table[links] = [loaded.get_function_address(f"link{start}") for start in links]
            self._runs |= {start: loaded.get_function_address(f"run{start}") for start in entries}

    def _translate(self, entries: list[int], links: list[int]) -> str:
        module = self._module
        analysis = self._analysis
        starts = analysis.compilation_unit(entries + links, _UNIT_SIZE, self._compiled)
        size = sum(len(analysis.function(start).ops) for start in starts)
        if len(entries + links) == 1 and size > _WORTH_A_NOTICE:
            announce(f"instruction {starts[0]} of {module.source!r}")
        linked = set(starts)
        shallow = analysis.shallow(starts)
        parts = [runtime.preamble(module, analysis.shortcuts), *map(runtime.link_function, links)]
        parts += [runtime.run_function(module, start) for start in entries]
        for start in starts:
            parts.append(FunctionTranslator(analysis, start, linked, start not in shallow).text())
        return "".join(parts)


def _reachable_without(barred: set[int], roots: list[int], edges: list[tuple[int, int]]) -> set[int]:
    callees = defaultdict(list)
    for caller, callee in edges:
        if caller not in barred:
            callees[caller].append(callee)
    return reachable(roots, callees.__getitem__) - barred


def _show_progress(jobs: list[Future[bytes]]) -> None:
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    transient = sys.stderr.isatty()
    for _ in track(as_completed(jobs), "compiling", len(jobs), console=console, transient=transient):
        pass


class _Partition:
    """A whole module, cut into parts that are compiled in parallel and then linked.

    A part is a run of consecutive functions, because neighbours come from one source file and call each other
    most. `shared` has the functions that other parts or pointers can reach, and so are exported.

    The bots' code is a third of a module, and no game here runs it. So a function that calls the bot library
    is left to be compiled when it is first called, and so is what only such functions lead to.
    """

    def __init__(self, analysis: ModuleAnalysis) -> None:
        self._analysis = analysis
        module = analysis.module
        starts = module.functions
        places = np.flatnonzero(module.ops[:-1] == Op.CONST)
        values = module.operands[places]
        called = module.ops[places + 1] == Op.CALL
        owners = module.owners(places)
        is_function = np.isin(values, starts)
        in_data = np.intersect1d(module.words, starts).tolist()
        edges = list(zip(owners[is_function].tolist(), values[is_function].tolist(), strict=True))
        bots = set(owners[called & (values <= ~FIRST_BOT_CALL)].tolist()) - {0}
        self._chosen = _reachable_without(bots, [0, *in_data], edges)

        chosen = np.array(sorted(self._chosen))
        sizes = module._lengths[starts.searchsorted(chosen)]
        numbers = (np.cumsum(sizes) - sizes) // _PART_SIZE
        self._parts = [part.tolist() for part in np.split(chosen, np.flatnonzero(np.diff(numbers)) + 1)]
        part_of = dict(zip(chosen.tolist(), numbers.tolist(), strict=True))
        across_parts = {callee for caller, callee in edges if part_of.get(caller) != part_of.get(callee)}
        self.shared = self._chosen & {*across_parts, *in_data, *values[is_function & ~called].tolist()}
        self._writing = threading.Lock()

    def compile(self) -> list[bytes]:
        """An object file for each part."""
        analysis = self._analysis
        parts = {f"{analysis.module.sha256} part {part[0]} {analysis.options}": part for part in self._parts}
        codes = list(map(native.read_cache, parts))
        if all(codes):
            return list(filter(None, codes))
        pool = ThreadPoolExecutor(all_cores())
        try:
            jobs = [pool.submit(native.object_code, key, partial(self._write, parts[key])) for key in parts]
            if len(jobs) > 1:
                announce(repr(analysis.module.source))
                _show_progress(jobs)
            return [job.result() for job in jobs]
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    @cached_property
    def _shallow(self) -> set[int]:
        return self._analysis.shallow(list(self._chosen))

    def _write(self, part: list[int]) -> str:
        """The IR of one part. One is written at a time, so that the first reaches LLVM as soon as it can."""
        with self._writing:
            analysis = self._analysis
            is_first = part[0] == 0
            callees = {callee for start in part for callee in analysis.function(start).callees}
            outside = (callees - set(part)) & self._chosen
            functions = map(analysis.function, sorted(outside))
            copies = [each.start for each in functions if len(each.ops) <= _INLINED_SIZE and not each.callees]
            texts = [runtime.preamble(analysis.module, analysis.shortcuts, has_table=is_first)]
            if is_first:
                texts.append(runtime.run_function(analysis.module, 0))
            texts += map(runtime.declaration, sorted(outside.difference(copies)))
            linked = {*part, *outside}
            for start in (*part, *copies):
                linkage = "" if start in self.shared and start not in copies else "internal"
                translator = FunctionTranslator(analysis, start, linked, start not in self._shallow)
                texts.append(translator.text(linkage))
            return "".join(texts)
