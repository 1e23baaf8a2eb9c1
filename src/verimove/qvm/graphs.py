"""Following calls from function to function."""

from collections.abc import Callable, Iterable


def reached(roots: Iterable[int], onward: Callable[[int], Iterable[int]]) -> set[int]:
    """The roots, and all that `onward` leads to from them."""
    found = set()
    waiting = list(roots)
    while waiting:
        if (each := waiting.pop()) not in found:
            found.add(each)
            waiting += onward(each)
    return found
