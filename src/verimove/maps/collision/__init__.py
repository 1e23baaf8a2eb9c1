"""Traces and point contents with the engine's bits. docs/collision.md gives the design and why it is exact."""
