"""A whole module, cut into parts that are compiled side by side and linked."""

import sys
import threading
from collections import defaultdict
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from functools import cached_property, partial

import numpy as np

from verimove.compiled import announce
from verimove.qvm.graphs import reached
from verimove.qvm.jit import native, runtime
from verimove.qvm.jit.analysis import Program
from verimove.qvm.jit.translate import Translation
from verimove.qvm.library import FIRST_BOT_CALL
from verimove.qvm.opcodes import Op
from verimove.threads import all_cores

_PART = 16_000  # instructions
_SMALL = 150  # a function of so few instructions is copied into each part that calls it, to be inlined there


def _reached(roots: list[int], edges: list[tuple[int, int]], barred: set[int]) -> set[int]:
    onward = defaultdict(list)
    for owner, target in edges:
        if owner not in barred:
            onward[owner].append(target)
    return reached(roots, onward.__getitem__) - barred


def _show_progress(jobs: list[Future[bytes]]) -> None:
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    transient = sys.stderr.isatty()
    for _ in track(as_completed(jobs), "compiling", len(jobs), console=console, transient=transient):
        pass


class Parts:
    """Neighbours in the file come from one source file, and call each other most, so a part is a stretch.

    The bots' code is a third of a module, and no game here runs it. So a function that calls the bots'
    library is left to be compiled when it is first called, and so is what only such functions lead to.
    """

    def __init__(self, program: Program) -> None:
        self._program = program
        module = program.module
        starts = module.functions
        places = np.flatnonzero(module.ops[:-1] == Op.CONST)
        values = module.operands[places]
        called = module.ops[places + 1] == Op.CALL
        owners = module.owners(places)
        named = np.isin(values, starts)
        in_data = np.intersect1d(module.words, starts).tolist()
        edges = list(zip(owners[named].tolist(), values[named].tolist(), strict=True))
        bots = set(owners[called & (values <= ~FIRST_BOT_CALL)].tolist()) - {0}
        self._chosen = _reached([0, *in_data], edges, bots)

        chosen = np.array(sorted(self._chosen))
        sizes = np.diff(starts, append=len(module.ops))[starts.searchsorted(chosen)]
        numbers = (np.cumsum(sizes) - sizes) // _PART
        self._parts = [part.tolist() for part in np.split(chosen, np.flatnonzero(np.diff(numbers)) + 1)]
        homes = dict(zip(chosen.tolist(), numbers.tolist(), strict=True))
        from_afar = {target for owner, target in edges if homes.get(owner) != homes.get(target)}
        self.shared = self._chosen & {*from_afar, *in_data, *values[named & ~called].tolist()}
        self._writing = threading.Lock()

    def compile(self) -> list[bytes]:
        module = self._program.module
        program = self._program
        keys = [f"{module.sha256} part {part[0]} {program.options}" for part in self._parts]
        codes = [native.kept(key) for key in keys]
        if all(codes):
            return list(filter(None, codes))
        pool = ThreadPoolExecutor(all_cores())
        try:
            jobs = [
                pool.submit(native.cached, key, partial(self._write, part))
                for key, part in zip(keys, self._parts, strict=True)
            ]
            if len(jobs) > 1:
                announce(repr(module.source))
                _show_progress(jobs)
            return [job.result() for job in jobs]
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    @cached_property
    def _shallow(self) -> set[int]:
        return self._program.shallow(list(self._chosen))

    def _write(self, part: list[int]) -> str:
        with self._writing:  # so that the first part goes to its compiler as soon as it can
            program = self._program
            module = self._program.module
            wanted = {callee for start in part for callee in program.function(start).callees} - set(part)
            wanted &= self._chosen
            copies = sorted(
                start
                for start in wanted
                if len(program.function(start).ops) <= _SMALL and not program.function(start).callees
            )
            texts = [runtime.preamble(module, program.shortcuts, has_table=part[0] == 0)]
            texts += [runtime.run_function(module, 0)] * (part[0] == 0)
            texts += map(runtime.declaration, sorted(wanted.difference(copies)))
            for start in (*part, *copies):
                linkage = "" if start in self.shared and start not in copies else "internal"
                texts.append(
                    Translation(program, start, {*part, *wanted}, start not in self._shallow).text(linkage)
                )
            return "".join(texts)
