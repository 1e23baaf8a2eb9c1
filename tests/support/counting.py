"""Counting work, where a time would depend on the machine."""

import contextlib
import sys
from types import SimpleNamespace


class TooMuchWork(BaseException):
    """No handler of the code under test catches it."""


@contextlib.contextmanager
def counting_lines(most):
    """`lines` is how many lines of Python this thread ran. The block is stopped when it passes `most`."""
    work, before = SimpleNamespace(lines=0), sys.gettrace()

    def trace(frame, event, argument):
        work.lines += event == "line"
        if work.lines > most:
            raise TooMuchWork(f"over {most:,} lines")
        return trace

    sys.settrace(trace)
    try:
        yield work
    finally:
        sys.settrace(before)
