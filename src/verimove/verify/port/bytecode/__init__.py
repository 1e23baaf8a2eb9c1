"""The reference movement as QVM bytecode, in which branches can be observed and arithmetic can be changed.

A game module is bytecode already. The built-in movement is Python kernels, so it is translated first.

    emitter.py                 values, memory and instructions: the translator's back end
    translator.py              a subset of Python to bytecode
    built_in_module.py         the built-in movement as a module: its entry point, system calls and variants
    debug_info.py              the names of a module's functions, conditions and constants
    statements.py              its statements, operators and basic blocks
    other_arithmetic.py        kernels for another operator, or another grouping of terms
    instrumentation.py         kernels that step the interpreter, record each branch and apply mutations
    instrumented_reference.py  `InstrumentedReference`, which plays frames in that way
"""
