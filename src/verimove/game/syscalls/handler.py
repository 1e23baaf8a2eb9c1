"""The rare system calls that Python serves: files, errors, dropping a client, and console commands."""

import weakref
from typing import TYPE_CHECKING

from verimove.errors import BadInput
from verimove.game.constants import WORD_BYTES, Trap
from verimove.game.text import from_c_string

if TYPE_CHECKING:
    from verimove.game.console import Console
    from verimove.game.instance import ModuleInstance

_MOST_ARGUMENTS = 4
_LONGEST_STRING = 8192
_STEPS_PER_LISTED_FILE = 100
_STEPS_PER_OPENED_BYTE = 10


class SyscallHandler:
    """The callback through which `dispatch.py` enters Python.

    It refers to its owners weakly, so that a game's memory is freed as soon as the game is dropped.
    """

    def __init__(self, instance: "ModuleInstance") -> None:
        self._instance: ModuleInstance = weakref.proxy(instance)
        self.exception: BaseException | None = None  # that a call raised, until the instance takes it

    def attach(self, console: "Console") -> None:
        """Name the console that takes the module's commands, and whose server drops clients."""
        self._console: Console = weakref.proxy(console)

    def serve(self, _context: int, number: int, arguments: int) -> int:
        """Serve one call. An exception cannot pass through the module's code, so it is kept for later."""
        instance = self._instance
        try:
            words = instance.block.memory[arguments : arguments + WORD_BYTES * _MOST_ARGUMENTS]
            result = self._dispatch(number, *words.view("<i4").tolist())
            instance.context.handler_finished = True
        except BaseException as exception:
            self.exception = exception
            instance.context.handler_finished = False  # a call within this one may have set it
            result = 0
        return result

    def string_at(self, address: int) -> str:
        """The C string at an address of the module's."""
        memory = self._instance.memory
        start = address % len(memory)
        return from_c_string(memory[start : start + _LONGEST_STRING].tobytes())

    def _dispatch(self, number: int, first: int, second: int, third: int, fourth: int) -> int:
        instance = self._instance
        files = instance.file_system
        match number:
            case Trap.G_ERROR:
                raise BadInput(f"the module says: {self.string_at(first).strip()}")
            case Trap.G_SEND_CONSOLE_COMMAND:
                self._console.execute_from_module(first, self.string_at(second))
            case Trap.G_DROP_CLIENT if 0 <= first < instance.hot.slots and instance.hot.connected[first]:
                self._console.server.drop_client(first, self.string_at(second))
            case Trap.G_FS_FOPEN_FILE:
                return self._open_file(self.string_at(first), handle_address=second, mode=third)
            case Trap.G_FS_READ if third in files.handles:
                self._charged_span(first, second)
                self._write(first, files.read(handle=third, size=second))
            case Trap.G_FS_WRITE if third in files.handles:
                files.write(handle=third, data=instance.memory[self._charged_span(first, second)].tobytes())
            case Trap.G_FS_FCLOSE_FILE:
                files.handles.pop(first, None)
            case Trap.G_FS_SEEK:
                return files.seek(handle=first, offset=second, origin=third)
            case Trap.G_FS_GETFILELIST:
                return self._list_files(self.string_at(first), self.string_at(second), third, fourth)
        return 0

    def _open_file(self, name: str, handle_address: int, mode: int) -> int:
        """Return the file's length. With no address for a handle, the module only asks for that."""
        handle, size = self._instance.file_system.open(name, mode, keep_open=handle_address != 0)
        self._charge(_STEPS_PER_OPENED_BYTE * max(size, 0))
        if handle_address:
            self._write(handle_address, handle.to_bytes(WORD_BYTES, "little"))
        return size

    def _list_files(self, folder: str, suffix: str, address: int, room: int) -> int:
        """Write as many names as fit, each ended by a 0, and return how many."""
        files = self._instance.file_system
        self._charge(_STEPS_PER_LISTED_FILE * files.file_count)
        data = bytearray()
        count = 0
        for name in files.list(folder, suffix):
            if len(data) + len(name) + 2 >= room:  # the engine keeps room for two zeros
                break
            data += name.encode("latin-1", "replace") + b"\0"
            count += 1
        self._write(address, bytes(data) or b"\0")
        return count

    def _charge(self, steps: int) -> None:
        """Charge the call under way, which adds all that it spent to `steps_spent` when it returns."""
        self._instance.context.host.machine.steps -= steps

    def _charged_span(self, address: int, size: int) -> slice:
        """Check that a buffer lies inside the module's memory, charge a step a byte, and return its slice."""
        memory_size = len(self._instance.memory)
        start = address % memory_size
        if size < 0 or start + size > memory_size:
            raise BadInput("a file's bytes run past the end of memory")
        self._charge(size)
        return slice(start, start + size)

    def _write(self, address: int, data: bytes) -> None:
        self._instance.write(self._charged_span(address, len(data)).start, data)
