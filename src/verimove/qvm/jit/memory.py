"""Loads and stores. Every address is masked, unless it is known to lie inside memory."""

from verimove.qvm.jit.analysis import Function, Program, overwritten_stores
from verimove.qvm.jit.runtime import ANYWHERE, FRAME, GLOBAL, MARK
from verimove.qvm.jit.writer import Operand, Writer
from verimove.qvm.machine import ENTRY_FRAME, PAGE_BITS, Kind
from verimove.qvm.module import STACK_BYTES

_VECTOR_BYTES = 12
_FIRST_SCOPE = 100  # the number of a metadata node, past those of the preamble


class Memory:
    """As one function sees it. Its private bytes are read from `%private`, which LLVM turns into registers.

    Their last values are stored to the frame too, since a later function may read what is left on the stack.
    Those stores have an alias scope of their own, and `apart` marks every other access and call.

    The game's compiler passes most pointers through temporaries. So within a block, a word of the frame
    is known to hold the constant or LOCAL address that it was given, until a store or a call may reach it.
    """

    def __init__(self, w: Writer, program: Program, function: Function) -> None:
        self._w = w
        self._size = program.module.memory_size
        self._frame = function.frame
        self._stack_floor = self._size - program.module.stack_bytes
        self._steady = program.steady
        self._tracks = program.tracks
        self._private = program.private_bytes(function)
        self._unchanged = program.fixed_arguments(function)
        self._arguments: dict[int, Operand] = {}
        self._known: dict[int, Operand] = {}
        self._overwritten = overwritten_stores(function) if self._private else set()
        scope = f"!{_FIRST_SCOPE + function.start}"
        self.metadata = f'{scope} = !{{!{{!"f{function.start}", !{{!"private"}}}}}}\n'
        self._scoped = f"{FRAME}, !alias.scope {scope}"
        self.apart = f", !noalias {scope}"

    def reserve(self) -> None:
        if self._private:
            self._w.do(f"%private = alloca [{self._frame} x i8]")

    def check_room(self) -> None:
        """Only the usual stack always counts as written, so a frame below that marks the rest."""
        w = self._w
        usual = self._size - STACK_BYTES
        overflows = w.let(f"icmp ult i64 %top, {self._stack_floor + self._frame}")
        if not self._tracks or usual == self._stack_floor:
            w.fault_if(overflows, Kind.STACK_OVERFLOW)
            return
        with w.rarely(w.let(f"icmp ult i64 %top, {usual + self._frame}")):
            w.fault_if(overflows, Kind.STACK_OVERFLOW)
            self._mark(Operand("const", self._stack_floor), usual - self._stack_floor)

    def enter(self) -> None:
        """The private bytes start as the stack has them, and LLVM drops the loads of those written first.

        Arguments are loaded once, or each would be loaded again after every store through a pointer.
        """
        if self._private:
            self._move("%private", "%frame", self._frame)
        self._arguments = {offset: self.load(Operand("local", offset), 4) for offset in self._unchanged}

    def _move(self, target: str, source: str, size: int) -> None:
        self._w.do(f"call void @llvm.memmove.p0.p0.i64(ptr {target}, ptr {source}, i64 {size}, i1 false)")

    def forget(self) -> None:
        self._known.clear()

    def known(self, offset: int) -> Operand | None:
        return self._arguments.get(offset) or self._known.get(offset)

    def _is_in_frame(self, address: Operand, size: int) -> bool:
        return address.kind == "local" and 0 <= int(address.value) <= self._frame + ENTRY_FRAME - size

    def _is_global(self, address: Operand, size: int) -> bool:
        return address.kind == "const" and 0 <= int(address.value) <= self._stack_floor - size

    def _offset(self, address: Operand) -> str:
        masked = self._w.let(f"and i32 {self._w.word(address)}, {self._size - 1}")
        return self._w.let(f"zext i32 {masked} to i64")

    def _is_private(self, address: Operand) -> bool:
        return address.kind == "local" and address.value in self._private

    def _lasts(self, address: Operand) -> bool:
        """Whether this instruction stores private bytes that the function may leave behind."""
        return self._is_private(address) and self._w.instruction not in self._overwritten

    def _in_frame(self, address: Operand) -> str:
        return self._w.let(f"getelementptr inbounds i8, ptr %frame, i64 {address.value}")

    def _pointer(self, address: Operand, size: int) -> tuple[str, str]:
        """And what it may alias."""
        if self._is_private(address):
            return self._w.let(f"getelementptr i8, ptr %private, i64 {address.value}"), ""
        if self._is_in_frame(address, size):
            return self._in_frame(address), FRAME + self.apart
        if self._is_global(address, size):
            return self._w.let(f"getelementptr inbounds i8, ptr %mem, i64 {address.value}"), GLOBAL
        offset = self._offset(address)
        return self._w.let(f"getelementptr inbounds i8, ptr %mem, i64 {offset}"), ANYWHERE + self.apart

    def load(self, address: Operand, size: int) -> Operand:
        if size == 4 and address.kind == "const" and address.value in self._steady:
            return Operand("const", self._steady[int(address.value)])
        if size == 4 and address.kind == "local" and (known := self.known(int(address.value))):
            return known
        pointer, alias = self._pointer(address, size)
        value = self._w.let(f"load i{8 * size}, ptr {pointer}, align 1{alias}")
        return Operand("i32", value if size == 4 else self._w.let(f"zext i{8 * size} {value} to i32"))

    def store(self, address: Operand, value: Operand, size: int) -> None:
        pointer, alias = self._pointer(address, size)
        word = self._w.word(value)
        narrow = word if size == 4 else self._w.let(f"trunc i32 {word} to i{8 * size}")
        self._w.do(f"store i{8 * size} {narrow}, ptr {pointer}, align 1{alias}")
        if self._lasts(address):
            self._w.do(f"store i{8 * size} {narrow}, ptr {self._in_frame(address)}, align 1{self._scoped}")
        self._overwrite(address, size)
        self._mark(address, 1)
        if size == 4 and self._is_in_frame(address, size) and value.kind in ("const", "local"):
            self._known[int(address.value)] = value

    def copy(self, target: Operand, source: Operand, size: int) -> None:
        w = self._w
        self._check_block(target, size)
        self._check_block(source, size)
        w.charge(size)
        (to, to_alias) = self._pointer(target, size)
        (start, start_alias) = self._pointer(source, size)
        if size == _VECTOR_BYTES:  # by words, which LLVM can follow from the stores that have just made them
            sources, targets = (
                [w.let(f"getelementptr i8, ptr {each}, i64 {step}") for step in range(0, size, 4)]
                for each in (start, to)
            )
            words = [w.let(f"load i32, ptr {each}, align 1{start_alias}") for each in sources]
            for word, place in zip(words, targets, strict=True):
                w.do(f"store i32 {word}, ptr {place}, align 1{to_alias}")
        else:
            self._move(to, start, size)
        if self._lasts(target):
            self._move(self._in_frame(target), to, size)
        self._overwrite(target, size)
        self._mark(target, size)

    def fill(self, target: Operand, value: Operand, size: int) -> None:
        w = self._w
        self._check_block(target, size)
        (to, _) = self._pointer(target, size)
        byte = w.let(f"trunc i32 {w.word(value)} to i8")
        w.do(f"call void @llvm.memset.p0.i64(ptr {to}, i8 {byte}, i64 {size}, i1 false)")
        self._overwrite(target, size)
        self._mark(target, size)

    def _check_block(self, address: Operand, size: int) -> None:
        if not self._is_in_frame(address, size):
            beyond = self._w.let(f"icmp sgt i64 {self._offset(address)}, {self._size - size}")
            self._w.fault_if(beyond, Kind.OUTSIDE_MEMORY)

    def _overwrite(self, address: Operand, size: int) -> None:
        if self._is_in_frame(address, size) and size <= _VECTOR_BYTES:
            for offset in range(int(address.value) - 3, int(address.value) + size):
                self._known.pop(offset, None)
        elif not self._is_global(address, size):
            self.forget()

    def _mark(self, address: Operand, size: int) -> None:
        """`check_room` sees to the frame's pages."""
        if not self._tracks or self._is_in_frame(address, size):
            return
        w = self._w
        page = 1 << PAGE_BITS
        first = self._offset(address)
        if size > 4 * page:
            last = w.let(f"lshr i64 {w.let(f'add i64 {first}, {size - 1}')}, {PAGE_BITS}")
            count = w.let(f"sub i64 {w.let(f'add i64 {last}, 1')}, {w.let(f'lshr i64 {first}, {PAGE_BITS}')}")
            marks = w.let(f"getelementptr i8, ptr %mem, i64 {w.let(f'xor i64 {last}, -1')}")
            w.do(f"call void @llvm.memset.p0.i64(ptr {marks}, i8 1, i64 {count}, i1 false){MARK}")
            return
        for step in sorted({*range(0, size, page), max(size - 1, 0)}):
            number = w.let(f"lshr i64 {w.let(f'add i64 {first}, {step}')}, {PAGE_BITS}")
            mark = w.let(f"getelementptr i8, ptr %mem, i64 {w.let(f'xor i64 {number}, -1')}")
            w.do(f"store i8 1, ptr {mark}{MARK}")
