"""Writing one LLVM function as text, which is many times quicker than building llvmlite's objects."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from verimove.qvm.machine import Kind

_RARELY = '!prof !{!"branch_weights", i32 1, i32 9999}'


class Operand(NamedTuple):
    """On the operand stack: a "const" or a "local" with its number, or an "i32" or "float" by name."""

    kind: str
    value: int | str


class Writer:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.cold: list[str] = []
        self.instruction = 0  # which a fault names
        self._count = 0

    def name(self) -> str:
        self._count += 1
        return f"v{self._count}"

    def do(self, text: str) -> None:
        self.lines.append(text)

    def let(self, text: str) -> str:
        name = f"%{self.name()}"
        self.lines.append(f"{name} = {text}")
        return name

    def fault_label(self, kind: Kind, detail: int | str = 0) -> str:
        label = self.name()
        report = f"call void @fault(ptr %m, i32 {kind:d}, i32 {self.instruction}, i32 {detail})"
        self.cold += [f"{label}:", report, "br label %unwind"]
        return label

    def fault(self, kind: Kind, detail: int | str = 0) -> None:
        self.do(f"br label %{self.fault_label(kind, detail)}")

    def leave_if(self, condition: str, label: str) -> None:
        rest = self.name()
        self.do(f"br i1 {condition}, label %{label}, label %{rest}, {_RARELY}\n{rest}:")

    @contextmanager
    def rarely(self, condition: str) -> Iterator[None]:
        """What the block writes runs only if the condition holds."""
        aside = self.name()
        rest = self.name()
        self.do(f"br i1 {condition}, label %{aside}, label %{rest}, {_RARELY}\n{aside}:")
        yield
        self.do(f"br label %{rest}\n{rest}:")

    def fault_if(self, condition: str, kind: Kind) -> None:
        self.leave_if(condition, self.fault_label(kind))

    def charge(self, steps: int | str) -> None:
        left = self.let(f"sub nsw i64 {self.let('load i64, ptr %steps')}, {steps}")
        self.do(f"store i64 {left}, ptr %steps")
        self.fault_if(self.let(f"icmp slt i64 {left}, 0"), Kind.STEP_BUDGET)

    def word(self, operand: Operand) -> str:
        if operand.kind == "local":
            return self.let(f"add i32 %sp.word, {operand.value}")
        return (
            self.let(f"bitcast float {operand.value} to i32")
            if operand.kind == "float"
            else str(operand.value)
        )

    def real(self, operand: Operand) -> str:
        return (
            str(operand.value)
            if operand.kind == "float"
            else self.let(f"bitcast i32 {self.word(operand)} to float")
        )
