"""Ctrl-C during a compile.

LLVM calls back into Python, where ctypes prints and drops any exception. The interrupt would be lost, and
with it the machine code. So a signal waits until Numba begins its next pass, or has finished.
"""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import event


class _Waiting(event.Listener):  # type: ignore[misc]
    def __init__(self) -> None:
        self.handlers = {
            number: handler
            for number in (signal.SIGINT, signal.SIGTERM)
            if callable(handler := signal.getsignal(number))
        }
        self._calls: list[tuple[Any, Any]] = []

    def hold(self, number: int, frame: Any) -> None:
        self._calls.append((number, frame))

    def on_start(self, started: Any = None) -> None:
        while self._calls and _on_main_thread():
            number, frame = self._calls.pop(0)
            self.handlers[number](number, frame)

    def on_end(self, ended: Any) -> None:
        pass


def _on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


@contextmanager
def between_passes() -> Iterator[None]:
    if not _on_main_thread():  # no other is given signals
        yield
        return
    waiting = _Waiting()
    try:
        for number in waiting.handlers:
            signal.signal(number, waiting.hold)
        with event.install_listener("numba:run_pass", waiting):
            yield
    finally:
        for number, handler in waiting.handlers.items():
            signal.signal(number, handler)
        waiting.on_start()
