"""`verify jit`: differential testing of the bytecode compiler against the interpreter, on random programs.

`programs` has the grammar, whose productions are in `expressions`, `calls` and `statements`. They write code
with `builder`, and take every decision from `choices`. `linking` puts programs into a module, and
`differential` runs that on both engines.
"""
