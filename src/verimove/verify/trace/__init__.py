"""Aimed queries, on which the fast collision is set against the plain walk."""
