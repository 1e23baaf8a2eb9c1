"""Checking a demo."""
