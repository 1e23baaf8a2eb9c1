"""One function of bytecode as LLVM text. The operand stack exists only while translating."""

from collections.abc import Container

from verimove.qvm.jit import arithmetic
from verimove.qvm.jit.analysis import Program, constant_before
from verimove.qvm.jit.memory import Memory
from verimove.qvm.jit.runtime import PAIR, PARAMETERS
from verimove.qvm.jit.writer import Operand, Writer
from verimove.qvm.library import MEMSET, SQRT
from verimove.qvm.machine import ENTRY_FRAME, FIRST_ARGUMENT, SYSTEM_CALL_STEPS, Kind
from verimove.qvm.module import MAX_OPERANDS, STACK_BYTES
from verimove.qvm.opcodes import BRANCHES, EFFECTS, LOADS, STORES, Op

_LEAST_CALLING_FRAME = 8
_ARGUMENTS = [Operand("local", FIRST_ARGUMENT + 4 * index) for index in range(3)]  # of the next call


class Translation:
    """`beside` has the functions that are compiled with this one. A `deep` one checks the host's stack."""

    def __init__(self, program: Program, start: int, beside: Container[int], deep: bool) -> None:
        self._module = program.module
        self._function = program.function(start)
        self._beside = beside
        self._shortcuts = program.shortcuts
        self._deep = deep
        self._w = Writer()
        self._memory = Memory(self._w, program, self._function)
        self._blocks: list[int] = []
        self._queued: set[int] = set()
        self._switches: set[int] = set()
        self._stack: list[Operand] = []

    def text(self, linkage: str = "internal") -> str:
        w = self._w
        function = self._function
        w.instruction = function.start
        w.do("%goal = alloca i32\n%steps = alloca i64\nstore i64 %budget, ptr %steps")
        w.lines += [f"%s{depth} = alloca i32" for depth in range(min(max(function.depths) + 1, MAX_OPERANDS))]
        if function.frame < 0 or function.frame % 4:
            w.fault(Kind.BAD_FRAME)
        elif function.frame > self._module.stack_bytes - ENTRY_FRAME:
            w.fault(Kind.STACK_OVERFLOW)
        else:
            self._enter()
            self._go_on(1)
        for first in self._blocks:
            self._block(first)
        body = "\n".join([*w.lines, *w.cold, f"unwind:\nret {PAIR} {{i32 0, i64 -1}}"])
        table = self._depth_table() if self._switches else ""
        head = f"define {linkage} fastcc {PAIR} @f{function.start}({PARAMETERS}) nounwind"
        return f"{self._memory.metadata}{table}{head} {{\n{body}\n}}\n"

    def _enter(self) -> None:
        w = self._w
        frame = self._function.frame
        size = self._module.memory_size
        self._memory.reserve()
        w.do(f"call void @llvm.assume(i1 {w.let(f'icmp ule i64 %top, {size - ENTRY_FRAME}')})")
        self._memory.check_room()
        if self._deep:
            w.fault_if(w.let("call i1 @too_deep(ptr %m)"), Kind.STACK_OVERFLOW)
        w.do(f"%sp = sub nuw nsw i64 %top, {frame}\n%sp.word = trunc i64 %sp to i32")
        w.do("%frame = getelementptr inbounds i8, ptr %mem, i64 %sp")
        w.charge(len(self._function.ops))
        self._memory.enter()

    def _label(self, index: int) -> str:
        if index not in self._queued:
            self._queued.add(index)
            self._blocks.append(index)
        return f"b{index}"

    def _next_label(self, index: int) -> str:
        if index < len(self._function.ops):
            return self._label(index)
        return self._w.fault_label(Kind.WILD_JUMP, self._function.start + index)

    def _spill(self) -> None:
        for depth, operand in enumerate(self._stack):
            self._w.do(f"store i32 {self._w.word(operand)}, ptr %s{depth}")

    def _go_on(self, index: int) -> None:
        self._spill()
        self._w.do(f"br label %{self._next_label(index)}")

    def _block(self, index: int) -> None:
        w = self._w
        function = self._function
        w.do(f"b{index}:")
        self._memory.forget()
        self._stack = [
            Operand("i32", w.let(f"load i32, ptr %s{depth}")) for depth in range(function.depths[index])
        ]
        while True:
            w.instruction = function.start + index
            if not self._instruction(index):
                return
            index += 1
            if index in function.leaders or index == len(function.ops):
                self._go_on(index)
                return

    def _instruction(self, index: int) -> bool:
        """False if it ends the block."""
        op = self._function.ops[index]
        operand = self._function.operands[index]
        stack = self._stack
        if kind := self._certain_fault(op, operand):
            self._w.fault(kind)
            return False
        taken = [stack.pop() for _ in range(EFFECTS[op][0])][::-1]
        if op in BRANCHES or op is Op.JUMP or op is Op.LEAVE:
            self._transfer(index, op, taken)
            return False
        result = self._call(index, taken[0]) if op is Op.CALL else self._compute(op, operand, taken)
        if result:
            stack.append(result)
        return True

    def _certain_fault(self, op: Op, operand: int) -> Kind:
        (takes, leaves) = EFFECTS[op]
        depth = len(self._stack)
        frame = self._function.frame
        if depth < takes or depth - takes + leaves > MAX_OPERANDS or (op is Op.LEAVE and depth != 1):
            return Kind.OPERAND_STACK
        if op is Op.UNDEF:
            return Kind.UNDEFINED_INSTRUCTION
        if (op is Op.LEAVE and operand != frame) or (op is Op.CALL and frame < _LEAST_CALLING_FRAME):
            return Kind.BAD_FRAME
        return Kind.OUTSIDE_MEMORY if op is Op.BLOCK_COPY and operand < 0 else Kind.NONE

    def _compute(self, op: Op, operand: int, taken: list[Operand]) -> Operand | None:
        if op is Op.CONST or op is Op.PUSH:
            return Operand("const", operand)
        if op is Op.LOCAL:
            return Operand("local", operand)
        if op in LOADS:
            return self._memory.load(taken[0], LOADS[op])
        if op in STORES:
            self._memory.store(taken[0], taken[1], STORES[op])
        elif op is Op.ARG:
            self._memory.store(Operand("local", operand), taken[0], 4)
        elif op is Op.BLOCK_COPY:
            self._memory.copy(taken[0], taken[1], operand)
        elif EFFECTS[op][1]:
            return (
                arithmetic.binary(self._w, op, *taken)
                if len(taken) == 2
                else arithmetic.unary(self._w, op, *taken)
            )
        return None

    def _call(self, index: int, target: Operand) -> Operand:
        w = self._w
        known = constant_before(self._function, index)
        if known == ~SQRT:
            return self._square_root()
        size = self._memory.known(int(_ARGUMENTS[2].value))
        if known == ~MEMSET and size and size.kind == "const" and 0 <= int(size.value) <= STACK_BYTES:
            return self._fill(int(size.value))
        self._memory.forget()
        arguments = f"ptr %m, ptr %mem, i64 %sp, i64 {w.let('load i64, ptr %steps')}"
        if known in self._beside:
            pair = w.let(f"call fastcc {PAIR} @f{known}({arguments}){self._memory.apart}")
        else:
            helper = f"host{~known}" if known is not None and ~known in self._shortcuts else "dispatch"
            arguments += f", i32 {w.word(target)}, i32 {w.instruction}"
            pair = w.let(f"call fastcc {PAIR} @{helper}({arguments}){self._memory.apart}")
        left = w.let(f"extractvalue {PAIR} {pair}, 1")
        w.leave_if(w.let(f"icmp slt i64 {left}, 0"), "unwind")
        w.do(f"store i64 {left}, ptr %steps")
        return Operand("i32", w.let(f"extractvalue {PAIR} {pair}, 0"))

    def _square_root(self) -> Operand:
        w = self._w
        root = w.let(f"call float @llvm.sqrt.f32(float {w.real(self._memory.load(_ARGUMENTS[0], 4))})")
        w.charge(SYSTEM_CALL_STEPS)
        # Unfenced, LLVM would put the root's own NaN in place of one that the module chose instead of it.
        return Operand("float", w.let(f"call float @llvm.arithmetic.fence.f32(float {root})"))

    def _fill(self, size: int) -> Operand:
        target, value = (self._memory.load(each, 4) for each in _ARGUMENTS[:2])
        self._memory.fill(target, value, size)
        self._w.charge(size + SYSTEM_CALL_STEPS)
        return Operand("const", 0)

    def _transfer(self, index: int, op: Op, taken: list[Operand]) -> None:
        w = self._w
        function = self._function
        self._spill()
        if op is Op.LEAVE:
            half = w.let(f"insertvalue {PAIR} poison, i32 {w.word(taken[0])}, 0")
            left = w.let("load i64, ptr %steps")
            w.do(f"ret {PAIR} {w.let(f'insertvalue {PAIR} {half}, i64 {left}, 1')}")
        elif op in BRANCHES:
            condition = arithmetic.compare(w, op, *taken)
            label = w.name()
            w.do(f"br i1 {condition}, label %{label}, label %{self._next_label(index + 1)}\n{label}:")
            self._jump(index, function.operands[index])
        elif (target := constant_before(function, index)) is not None:
            self._jump(index, target)
        else:
            self._computed_jump(index, w.word(taken[0]))

    def _jump(self, index: int, target: int) -> None:
        goal = target - self._function.start
        if not self._function.can_jump_to(goal, len(self._stack)):
            self._w.fault(Kind.WILD_JUMP, target)
            return
        if goal <= index:
            self._w.charge(index - goal + 1)
        self._w.do(f"br label %{self._label(goal)}")

    def _computed_jump(self, index: int, target: str) -> None:
        """Jumps at one depth share their switch, so that the text grows no faster than the function."""
        w = self._w
        function = self._function
        depth = len(self._stack)
        goal = w.let(f"sub i32 {target}, {function.start}")
        place = w.let(f"select i1 {w.let(f'icmp ult i32 {goal}, {len(function.ops)}')}, i32 {goal}, i32 0")
        found = w.let(
            f"load i16, ptr {w.let(f'getelementptr i16, ptr @depths{function.start}, i32 {place}')}"
        )
        w.leave_if(w.let(f"icmp ne i16 {found}, {depth}"), w.fault_label(Kind.WILD_JUMP, target))
        back = w.let(f"sub i64 {index + 1}, {w.let(f'zext i32 {goal} to i64')}")
        w.charge(w.let(f"select i1 {w.let(f'icmp sgt i64 {back}, 0')}, i64 {back}, i64 0"))
        w.do(f"store i32 {goal}, ptr %goal\nbr label %switch{depth}")
        if depth not in self._switches:
            self._switches.add(depth)
            goals = [goal for goal in range(len(function.ops)) if function.can_jump_to(goal, depth)]
            cases = " ".join(f"i32 {goal}, label %{self._label(goal)}" for goal in goals)
            w.do(f"switch{depth}:")
            w.do(f"switch i32 {w.let('load i32, ptr %goal')}, label %unwind [{cases}]")

    def _depth_table(self) -> str:
        """Nothing may jump to the ENTER, so it has no depth."""
        depths = [-1, *(min(depth, MAX_OPERANDS + 1) for depth in self._function.depths[1:])]
        values = ", ".join(f"i16 {depth}" for depth in depths)
        return f"@depths{self._function.start} = private constant [{len(depths)} x i16] [{values}]\n"
