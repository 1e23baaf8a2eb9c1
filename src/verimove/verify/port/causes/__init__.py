"""Saying why a port differs."""
