"""A thread that acts when no progress is reported for too long."""

import threading
from collections.abc import Callable
from typing import Self

_TICKS = 10


class Watchdog:
    """It counts its own wakings, so that a machine that is suspended or starved does not look like a hang."""

    def __init__(self, seconds: float, act: Callable[[], object]) -> None:
        self.seconds, self.barked, self._act, self._idle = seconds, False, act, 0
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()

    def feed(self) -> None:
        self._idle = 0

    def _watch(self) -> None:
        while not self._done.wait(self.seconds / _TICKS):
            self._idle += 1
            if self._idle > _TICKS:
                self.barked = True
                self._act()
                return
