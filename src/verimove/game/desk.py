"""The rare system calls that Python serves: files, errors, dropping a client, and the console."""

from typing import Any, Protocol

from verimove.errors import BadInput
from verimove.game import texts
from verimove.game.disk import Disk
from verimove.game.traps import Trap

_TEXT_BYTES = 8192
_STEPS_A_NAME = 100


class Operator(Protocol):
    """The game, to which a module's console lines and dropped clients go."""

    def _send_console_command(self, when: int, text: str) -> None: ...
    def _drop(self, client: int, reason: str) -> None: ...


class Desk:
    def __init__(self, server: Any, operator: Operator, disk: Disk) -> None:
        self._server = server
        self._operator = operator
        self.disk = disk
        self._problem: BaseException | None = None

    def take_problem(self) -> BaseException | None:
        problem = self._problem
        self._problem = None
        return problem

    def serve(self, _: int, number: int, arguments: int) -> int:
        """An exception cannot pass through the module's code. One that gets away leaves `answered` false."""
        server = self._server
        try:
            result = self._answer(
                number, *server.block.memory[arguments : arguments + 16].view("<i4").tolist()
            )
            server.s.answered = True
        except BaseException as problem:
            self._problem = problem
            server.s.answered = False
            result = 0
        return result

    def _span(self, address: int, size: int) -> slice:
        server = self._server
        start = address & len(server.memory) - 1
        if size < 0 or start + size > len(server.memory):
            raise BadInput("a file's bytes run past the end of memory")
        server.s.host.machine.steps -= size
        return slice(start, start + size)

    def text(self, address: int) -> str:
        start = address & len(self._server.memory) - 1
        return texts.decoded(self._server.memory[start : start + _TEXT_BYTES].tobytes())

    def _put(self, address: int, data: bytes) -> None:
        span = self._span(address, len(data))
        self._server.memory.data[span] = data
        self._server.block.mark(span.start, len(data))

    def _answer(self, number: int, first: int, second: int, third: int, fourth: int) -> int:
        server = self._server
        disk = self.disk
        match number:
            case Trap.ERROR:
                raise BadInput(f"the module says: {self.text(first).strip()}")
            case Trap.CONSOLE:
                self._operator._send_console_command(first, self.text(second))
            case Trap.DROP_CLIENT if 0 <= first < server.busy.slots and server.busy.connected[first]:
                self._operator._drop(first, self.text(second))
            case Trap.OPEN:
                handle, size = disk.open(self.text(first), third, keep=second != 0)
                server.s.host.machine.steps -= 10 * max(size, 0)
                if second:
                    self._put(second, handle.to_bytes(4, "little"))
                return size
            case Trap.READ if third in disk.handles:
                self._span(first, second)
                self._put(first, disk.read(third, second))
            case Trap.WRITE if third in disk.handles:
                disk.write(third, server.memory[self._span(first, second)].tobytes())
            case Trap.CLOSE:
                disk.handles.pop(first, None)
            case Trap.SEEK:
                return disk.seek(first, second, third)
            case Trap.FILE_LIST:
                return self._list(self.text(first), self.text(second), third, fourth)
        return 0

    def _list(self, folder: str, suffix: str, address: int, room: int) -> int:
        disk = self.disk
        data = bytearray()
        count = 0
        self._server.s.host.machine.steps -= _STEPS_A_NAME * (
            len(disk.written) + len(disk.shelf.names() if disk.shelf else ())
        )
        for name in disk.list(folder, suffix):
            if len(data) + len(name) + 2 >= room:
                break
            data = data + name.encode("latin-1", "replace") + b"\0"
            count = count + 1
        self._put(address, bytes(data) or b"\0")
        return count
