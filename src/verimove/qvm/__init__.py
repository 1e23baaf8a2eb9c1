"""Quake 3 game modules: reading, assembling, interpreting and compiling them."""
