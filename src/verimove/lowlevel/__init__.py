"""The small language that kernels are written in: structs, pointers and four-lane vectors."""
