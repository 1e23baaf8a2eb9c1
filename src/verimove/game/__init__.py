"""Whole games, hosted with no server."""
