"""From LLVM text to an object file for this processor. Run as a script, it reads one and writes the other."""

import contextlib
import functools
import os
import sys
import threading
import time
from typing import Any

import llvmlite.binding as llvm


@functools.cache
def processor() -> tuple[str, str, str]:
    """This machine's LLVM triple, CPU name and CPU features."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features = ""
    with contextlib.suppress(RuntimeError):  # some systems do not tell
        features = llvm.get_host_cpu_features().flatten()
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), features


def tuned(features: str) -> str:
    """The features, less paired loads on Arm's cores, where one waits for both words' stores to finish."""
    if not processor()[1].startswith(("cortex-a", "cortex-x", "neoverse")):
        return features
    return f"{features},+disable-ldp" if features else "+disable-ldp"


def new_target(level: int) -> Any:
    """An LLVM target machine for this processor, at an optimisation level."""
    triple, cpu, features = processor()
    return llvm.Target.from_triple(triple).create_target_machine(cpu, tuned(features), opt=level, jit=True)


_target = functools.cache(new_target)


def assemble(text: str, level: int = 2) -> bytes:
    """The object file. LLVM may not fuse or reorder floating-point operations, so all levels agree."""
    target = _target(level)
    with llvm.create_context() as context, llvm.parse_assembly(text, context) as code:
        code.triple = processor()[0]
        code.data_layout = str(target.target_data)
        options = llvm.create_pipeline_tuning_options(speed_level=level)
        options.loop_vectorization = False
        options.slp_vectorization = False
        options.loop_unrolling = False
        options.loop_interleaving = False
        with llvm.create_pass_builder(target, options) as builder, builder.getModulePassManager() as passes:
            passes.run(code, builder)
        return bytes(target.emit_object(code))


def _give_up_after(seconds: float) -> None:
    """Of the processor's time, so that a busy machine still gets optimised code."""
    while time.process_time() < seconds:
        time.sleep(0.05)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_give_up_after, args=[float(sys.argv[1])], daemon=True).start()
    sys.stdout.buffer.write(assemble(sys.stdin.read()))
