"""Random programs, on which the bytecode compiler is set against the interpreter."""
