"""From LLVM text to machine code for this processor, and keeping that on disk."""

import contextlib
import functools
import hashlib
import threading
from collections.abc import Callable
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from verimove.compiled import cache_folder
from verimove.files import replacing

LOCK = threading.RLock()
_DIGEST_BYTES = 32


@functools.cache
def _processor() -> tuple[str, str, str]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features = ""
    with contextlib.suppress(RuntimeError):  # some systems do not tell
        features = llvm.get_host_cpu_features().flatten()
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), features


def _new_target() -> Any:
    triple, cpu, features = _processor()
    return llvm.Target.from_triple(triple).create_target_machine(cpu, features, opt=2, jit=True)


_target = functools.cache(_new_target)


def assemble(text: str) -> bytes:
    """An object file. No flag allows LLVM to fuse or reorder floating-point operations."""
    with llvm.create_context() as context, llvm.parse_assembly(text, context) as code:
        code.triple, code.data_layout = _processor()[0], str(_target().target_data)
        options = llvm.create_pipeline_tuning_options(speed_level=2)
        options.loop_vectorization = options.slp_vectorization = False
        options.loop_unrolling = options.loop_interleaving = False
        with (
            llvm.create_pass_builder(_target(), options) as builder,
            builder.getModulePassManager() as passes,
        ):
            passes.run(code, builder)
        return bytes(_target().emit_object(code))


def cached(key: str, make: Callable[[], bytes]) -> bytes:
    """What `make` gave for this key before, if that is on disk and whole."""
    name = hashlib.sha256(repr((key, _processor(), llvmlite.__version__)).encode()).hexdigest()
    file = cache_folder() / "modules" / name[:32]
    with contextlib.suppress(OSError):
        kept = file.read_bytes()
        if kept[:_DIGEST_BYTES] == hashlib.sha256(kept[_DIGEST_BYTES:]).digest():
            return kept[_DIGEST_BYTES:]
    made = make()
    with contextlib.suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        with replacing(file) as stream:
            stream.write(hashlib.sha256(made).digest() + made)
    return made


def load(object_file: bytes) -> Any:
    """An execution engine that holds the code for as long as it lives."""
    holder = llvm.parse_assembly("")
    holder.triple = _processor()[0]
    loaded = llvm.create_mcjit_compiler(holder, _new_target())
    loaded.add_object_file(llvm.ObjectFileRef.from_data(object_file))
    loaded.finalize_object()
    return loaded
