"""Loads and stores. Every address is masked, unless it is known to lie inside memory."""

from verimove.qvm.jit.runtime import ANYWHERE, FRAME, GLOBAL, MARK
from verimove.qvm.jit.writer import Operand, Writer
from verimove.qvm.machine import ENTRY_FRAME, PAGE_BITS, Kind
from verimove.qvm.module import STACK_BYTES


class Memory:
    """As one function sees it. Its `private` bytes are in `%private`, which LLVM turns into registers."""

    def __init__(self, w: Writer, size: int, frame: int, private: range, tracks: bool) -> None:
        self._w, self._size, self._frame, self._private, self._tracks = w, size, frame, private, tracks

    def _is_in_frame(self, address: Operand, size: int) -> bool:
        return address.kind == "local" and 0 <= int(address.value) <= self._frame + ENTRY_FRAME - size

    def _offset(self, address: Operand) -> str:
        masked = self._w.let(f"and i32 {self._w.word(address)}, {self._size - 1}")
        return self._w.let(f"zext i32 {masked} to i64")

    def _pointer(self, address: Operand, size: int) -> tuple[str, str]:
        """And its alias class."""
        if address.kind == "local" and address.value in self._private:
            return self._w.let(f"getelementptr i8, ptr %private, i64 {address.value}"), ""
        if self._is_in_frame(address, size):
            return self._w.let(f"getelementptr inbounds i8, ptr %frame, i64 {address.value}"), FRAME
        if address.kind == "const" and 0 <= int(address.value) <= self._size - STACK_BYTES - size:
            return self._w.let(f"getelementptr inbounds i8, ptr %mem, i64 {address.value}"), GLOBAL
        return self._w.let(f"getelementptr inbounds i8, ptr %mem, i64 {self._offset(address)}"), ANYWHERE

    def load(self, address: Operand, size: int) -> Operand:
        pointer, alias = self._pointer(address, size)
        value = self._w.let(f"load i{8 * size}, ptr {pointer}, align 1{alias}")
        return Operand("i32", value if size == 4 else self._w.let(f"zext i{8 * size} {value} to i32"))

    def store(self, address: Operand, value: Operand, size: int) -> None:
        pointer, alias = self._pointer(address, size)
        word = self._w.word(value)
        narrow = word if size == 4 else self._w.let(f"trunc i32 {word} to i{8 * size}")
        self._w.do(f"store i{8 * size} {narrow}, ptr {pointer}, align 1{alias}")
        self._mark(address, 1)

    def _mark(self, address: Operand, size: int) -> None:
        """Pages of the stack always count as written."""
        if not self._tracks or self._is_in_frame(address, size):
            return
        w, page = self._w, 1 << PAGE_BITS
        first = self._offset(address)
        if size > 4 * page:
            last = w.let(f"lshr i64 {w.let(f'add i64 {first}, {size - 1}')}, {PAGE_BITS}")
            count = w.let(f"sub i64 {w.let(f'add i64 {last}, 1')}, {w.let(f'lshr i64 {first}, {PAGE_BITS}')}")
            marks = w.let(f"getelementptr i8, ptr %mem, i64 {w.let(f'xor i64 {last}, -1')}")
            w.do(f"call void @llvm.memset.p0.i64(ptr {marks}, i8 1, i64 {count}, i1 false)")
            return
        for step in sorted({*range(0, size, page), max(size - 1, 0)}):
            number = w.let(f"lshr i64 {w.let(f'add i64 {first}, {step}')}, {PAGE_BITS}")
            mark = w.let(f"getelementptr i8, ptr %mem, i64 {w.let(f'xor i64 {number}, -1')}")
            w.do(f"store i8 1, ptr {mark}{MARK}")

    def copy(self, target: Operand, source: Operand, size: int) -> None:
        w = self._w
        for address in (target, source):
            if not self._is_in_frame(address, size):
                w.fault_if(
                    w.let(f"icmp sgt i64 {self._offset(address)}, {self._size - size}"), Kind.OUTSIDE_MEMORY
                )
        w.charge(size)
        (to, _), (start, _) = self._pointer(target, size), self._pointer(source, size)
        w.do(f"call void @llvm.memmove.p0.p0.i64(ptr {to}, ptr {start}, i64 {size}, i1 false)")
        self._mark(target, size)
