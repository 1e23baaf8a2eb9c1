"""Traces and point contents with the engine's bits. docs/collision.md says why they are exact."""
