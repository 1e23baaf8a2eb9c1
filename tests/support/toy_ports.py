"""Small ports for the tests of `verify port`."""

import shutil
import sys

import pytest

from verimove.verify import port

needs_node = pytest.mark.skipif(not shutil.which("node"), reason="the example port needs Node.js")


# Points, which it asks verimove for. TROUBLE strikes those whose x is over 900.
ECHO = """
import os, sys, time
print("verimove 1", "# a note", "collision ask", "contents", "ready", sep="\\r\\n", flush=True)
for line in sys.stdin:
    if float(line.split()[1]) > 900:
        TROUBLE
    print(line, flush=True)
    print(sys.stdin.readline(), flush=True)
"""


# It answers many requests at once, and so loses answers when it crashes.
BUFFERED = """
import os
os.write(1, b"verimove 1\\ncontents\\nready\\n")
rest = b""
while chunk := os.read(0, 9999):
    *lines, rest = (rest + chunk).split(b"\\n")
    assert all(float(line.split()[1]) <= 1000 for line in lines)
    os.write(1, b"skip\\n" * len(lines))
"""


SKIPPER = """
import sys
print("verimove 1", "contents", "ready", sep="\\n", flush=True)
for _ in sys.stdin:
    print("skip", flush=True)
"""


def python(text):
    return [sys.executable, "-S", "-c", text]


def playing(model, **declared):
    """A port that is one of our own models."""
    return port.functions(
        lambda world, states, commands, **settings: model.record(
            world, states, commands[:, None], 1, details=True, **settings
        ),
        batches=True,
        **{"details": ["xyspeed"]} | declared,
    )
