"""Several small changes that Ctrl-C cannot part."""

import operator
from collections.abc import Callable


def at_once(*steps: Callable[[], object]) -> None:
    """Call each in turn. They must be built in or compiled, or a `partial` of one that is.

    Python runs a signal's handler only between bytecodes, and there are none between these calls.
    """
    list(map(operator.call, steps))
