"""Damages our own samples, and gives them to our readers. docs/evidence.md has the method."""
