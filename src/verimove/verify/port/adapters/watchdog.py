"""Timeouts that a busy or suspended machine does not bring about."""

import hashlib
import threading
import time
from collections.abc import Callable
from typing import Self

_ASLEEP = 0.1  # the share of a timeout that is spent asleep, in which nearly all waits end
_ROUNDS = 20_000  # of hashing: some milliseconds of work without the GIL


def within(seconds: float, wait: Callable[[float], bool]) -> bool:
    """Whether something happens in time. `wait` waits for it at most so long, and says whether it has.

    The clock cannot tell a port that hangs from one that waits for a core. So this thread competes for a
    core as well, and counts the seconds that it gets. A port that is at work gets about as many.
    """
    if wait(_ASLEEP * seconds):
        return True
    end = time.thread_time() + (1 - _ASLEEP) * seconds
    while time.thread_time() < end:
        hashlib.pbkdf2_hmac("sha256", b"", b"", _ROUNDS)
        if wait(0):
            return True
    return False


class Watchdog:
    """A thread that calls `act` if it is not reset for so many seconds, as `within` counts them."""

    def __init__(self, seconds: float, act: Callable[[], object]) -> None:
        self.seconds = seconds
        self.expired = False
        self._act = act
        self._was_reset = False
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()

    def reset(self) -> None:
        """Report progress, so that the time starts again."""
        self._was_reset = True

    def _watch(self) -> None:
        while not self._done.is_set():
            self._was_reset = False
            if not within(self.seconds, lambda most: self._done.wait(most) or self._was_reset):
                self.expired = True
                self._act()
                return
