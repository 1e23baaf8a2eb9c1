"""The system calls of a game module: the engine's side of `g_syscalls.c`. Start reading at `dispatch.py`.

Everything here is compiled, apart from `handler.py`. A call gets the `ServerContext`, and as `arguments` the
address of its first argument in the module's memory.
"""
