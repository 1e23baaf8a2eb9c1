"""Quake 3 game modules: reading, assembling, interpreting and compiling them."""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove.qvm import library, probe, sources
    from verimove.qvm.assembler import MAX_TEXT_BYTES, Assembly, assemble, encode
    from verimove.qvm.disassembler import Listing, disassemble
    from verimove.qvm.graphs import reached
    from verimove.qvm.instance import Engine, EngineName, Instance, fault_of, fresh_memory, open_engine
    from verimove.qvm.library import (
        COS,
        FIRST_BOT_CALL,
        LAST_BOT_CALL,
        MEMCPY,
        MEMSET,
        SIN,
        SQRT,
        STRNCPY,
        serve,
        word,
    )
    from verimove.qvm.machine import (
        DEFAULT_STEPS,
        ENTRY_FRAME,
        FIRST_ARGUMENT,
        MAX_ARGUMENTS,
        PAGE_BITS,
        Fault,
        Kind,
        Machine,
    )
    from verimove.qvm.matching import match
    from verimove.qvm.module import MAX_MEMORY, MAX_OPERANDS, STACK_BYTES, Module
    from verimove.qvm.opcodes import BRANCHES, EFFECTS, LOADS, STORES, Op
    from verimove.qvm.sources import load
    from verimove.qvm.symbols import Symbols, read_symbols
else:
    __getattr__, __dir__ = on_first_use(__name__)


__all__ = ["Fault", "Instance", "Module", "assemble", "load", "match"]
