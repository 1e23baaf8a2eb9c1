"""Lasting contact: the compiled code that gives bodies in touch their next piece of motion."""
