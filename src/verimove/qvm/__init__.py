"""Quake 3 game modules (.qvm files): reading, assembling, interpreting, compiling and comparing them."""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove.qvm import jit, library, probe
    from verimove.qvm.assembler import AssemblySource, assemble, encode
    from verimove.qvm.disassembler import Listing, disassemble
    from verimove.qvm.instance import EngineName, ExecutionEngine, Instance, fresh_memory, open_engine
    from verimove.qvm.library import COS, FIRST_BOT_CALL, MEMCPY, MEMSET, SIN, SQRT, STRNCPY, serve, word
    from verimove.qvm.machine import (
        DEFAULT_STEPS,
        ENTRY_FRAME,
        FIRST_ARGUMENT,
        MAX_ARGUMENTS,
        MAX_STEPS,
        PAGE_BITS,
        Fault,
        FaultKind,
        Machine,
        fault_of,
    )
    from verimove.qvm.matching import match
    from verimove.qvm.module import MAX_MEMORY, MAX_OPERANDS, STACK_BYTES, Module, find, load, reachable
    from verimove.qvm.naming import find_symbols
    from verimove.qvm.opcodes import BRANCHES, EFFECTS, LOADS, STORES, Op
    from verimove.qvm.statements import STACK_FRAME, ModuleCode, StackValue, Statement
    from verimove.qvm.symbols import Symbols, read_symbols, symbol_file
else:
    __getattr__, __dir__ = on_first_use(__name__)


__all__ = ["Fault", "Instance", "Module", "assemble", "find_symbols", "load", "match", "probe"]
