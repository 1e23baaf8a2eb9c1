"""Putting cases to a port, which is a program or Python functions."""
