"""Translating the Python that kernels are written in to bytecode, with every call inlined.

It knows only as much Python as the movement uses. The tests hold its output to the kernels, bit for bit.
"""

import ast
import builtins
import functools
import inspect
import numbers
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from verimove import arithmetic
from verimove.qvm import Op
from verimove.verify.port.bytecode.emitter import Emitter, Label, Place, Vector, Word, kind_of

# For integers; for floats; and what it makes of constant integers.
_OPERATORS: dict[type, tuple[Op, Op | None, Any]] = {
    ast.Add: (Op.ADD, Op.ADDF, operator.add),
    ast.Sub: (Op.SUB, Op.SUBF, operator.sub),
    ast.Mult: (Op.MULI, Op.MULF, operator.mul),
    ast.Div: (Op.UNDEF, Op.DIVF, None),
    ast.FloorDiv: (Op.DIVI, None, operator.floordiv),
    ast.Mod: (Op.MODI, None, operator.mod),
    ast.BitAnd: (Op.BAND, None, operator.and_),
    ast.BitOr: (Op.BOR, None, operator.or_),
    ast.BitXor: (Op.BXOR, None, operator.xor),
    ast.LShift: (Op.LSH, None, operator.lshift),
    ast.RShift: (Op.RSHI, None, operator.rshift),
    ast.USub: (Op.NEGI, Op.NEGF, operator.neg),
    ast.Invert: (Op.BCOM, None, operator.invert),
}
_COMPARISONS = {
    ast.Eq: ("==", Op.EQ, Op.EQF),
    ast.NotEq: ("!=", Op.NE, Op.NEF),
    ast.Lt: ("<", Op.LTI, Op.LTF),
    ast.LtE: ("<=", Op.LEI, Op.LEF),
    ast.Gt: (">", Op.GTI, Op.GTF),
    ast.GtE: (">=", Op.GEI, Op.GEF),
}
_TRUE_OF_NAN = {
    arithmetic.less: ("<", Op.GEF),
    arithmetic.more: (">", Op.LEF),
    arithmetic.at_most: ("<=", Op.GTF),
    arithmetic.at_least: (">=", Op.LTF),
}
_CLUTTER = re.compile(
    r"\b(?:pm\.(?:ps\.|rules\.|memory\.|settings\.)?|ps\.|codes\.|rules\.|_(?=\w))|f32\((-?[\w.]+)\)"
)


@dataclass
class _Call:
    """One inlined call of a function."""

    function: Any
    shown: bool  # it is part of the movement, whose conditions and numbers are reported
    names: dict[str, Any] = field(default_factory=dict)  # values, and variables as _Variable
    rooms: dict[tuple[str, Any], Place] = field(default_factory=dict)
    end: Label = field(default_factory=Label)
    loop_ends: list[Label] = field(default_factory=list)
    result: Any = None


@dataclass(frozen=True)
class _Variable:
    place: Place


@functools.cache
def _definition(function: Any) -> tuple[Any, list[ast.AST]]:
    lines, first = inspect.getsourcelines(function)
    tree = ast.increment_lineno(ast.parse("".join(lines)), first - 1).body[0]
    return tree, list(ast.walk(tree))


@functools.cache
def _text(node: ast.AST) -> str:
    return _CLUTTER.sub(lambda match: match[1] or "", ast.unparse(node))


class Translator(Emitter):
    """`stand_ins` replace functions; `primitives` emit calls, and `fields` replace fields."""

    def __init__(
        self,
        stand_ins: Mapping[Any, Any],
        primitives: Mapping[Any, Callable[..., Any]],
        fields: Mapping[str, object],
        is_shown: Callable[[Any], bool],
    ) -> None:
        super().__init__()
        self._stand_ins = stand_ins
        self._primitives = primitives
        self._fields = fields
        self._is_shown = is_shown
        self._call = _Call(None, False)

    def call(self, function: Any, *arguments: Any) -> Any:
        if self._call.function is not self._stand_ins.get(function):  # a stand-in may call its original
            function = self._stand_ins.get(function, function)
        if function in self._primitives:
            return self._primitives[function](self, *arguments)
        (definition, nodes) = _definition(function)
        outer = (self._call, self.note)
        self._call = call = _Call(function, self._is_shown(function))
        changed = {
            each.id for each in nodes if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)
        }
        for parameter, value in zip(definition.args.args, arguments, strict=True):
            if parameter.arg in changed:
                self._assign(ast.Name(parameter.arg), value)
            else:
                call.names[parameter.arg] = self.kept(value)
        name = function.__name__.lstrip("_")
        self.note = self.note._replace(unit=name, function=name if call.shown else self.note.function)
        *body, last = definition.body
        if [each for each in nodes if isinstance(each, ast.Return)] == [last]:
            self._run(body)
            self._note_line(last)
            result = self._value(last.value)
        else:
            self._run([*body, last])
            self.mark(call.end)
            result = call.result and self.load(call.result)
        self._call, self.note = outer
        return result

    def _note_line(self, node: Any) -> None:
        if self._call.shown:
            self.note = self.note._replace(
                line=f"{Path(self._call.function.__code__.co_filename).name}:{node.lineno}"
            )

    def _run(self, statements: list[Any]) -> None:
        for node in statements:
            self._note_line(node)
            getattr(self, f"_do_{type(node).__name__.lower()}")(node)

    def _do_expr(self, node: ast.Expr) -> None:
        self._value(node.value)

    def _do_assign(self, node: ast.Assign) -> None:
        value = self._value(node.value)
        value = self.kept(value) if len(node.targets) > 1 or type(value) is tuple else value
        for target in node.targets:
            self._assign(target, value)

    def _do_augassign(self, node: ast.AugAssign) -> None:
        self._assign(node.target, self._operate(node.op, self._value(node.target), self._value(node.value)))

    def _do_return(self, node: ast.Return) -> None:
        if node.value:
            value = self._value(node.value)
            self._call.result = self._call.result or self.room_for(value)
            self.store(self._call.result, value)
        self.jump(self._call.end)

    def _do_if(self, node: ast.If) -> None:
        self._either(node.test, lambda: self._run(node.body), lambda: self._run(node.orelse))

    def _do_while(self, node: ast.While, step: Callable[[], None] = lambda: None) -> None:
        top = Label()
        body = Label()
        end = Label()
        self.mark(top)
        self._branch(node.test, body, end)
        self.mark(body)
        self._call.loop_ends.append(end)
        self._run(node.body)
        step()
        self.jump(top)
        self.mark(self._call.loop_ends.pop())

    def _do_for(self, node: Any) -> None:
        *first, stop = node.iter.args  # of range
        self._assign(node.target, self._value(first[0]) if first else self.constant(0))
        test = ast.copy_location(ast.Compare(node.target, [ast.Lt()], [stop]), node)
        self._do_while(
            ast.While(test, node.body, []),
            lambda: self._assign(
                node.target, self._operate(ast.Add(), self._value(node.target), self.constant(1))
            ),
        )

    def _do_break(self, node: ast.Break) -> None:
        self.jump(self._call.loop_ends[-1])

    def _assign(self, target: Any, value: Any) -> None:
        if isinstance(target, ast.Tuple):
            for each, part in zip(target.elts, value, strict=True):
                self._assign(each, part)
        elif not isinstance(target, ast.Name):
            self.store(self._place(target, self._value(target.value)), value)
        elif isinstance(value, Word | Vector):
            key = (target.id, kind_of(value))
            rooms = self._call.rooms
            self.store(rooms.get(key) or rooms.setdefault(key, self.room_for(value)), value)
            self._call.names[target.id] = _Variable(rooms[key])
        else:
            self._call.names[target.id] = value

    def _place(self, node: ast.Attribute | ast.Subscript, owner: Place) -> Place:
        if isinstance(node, ast.Attribute):
            return self.field(owner, node.attr)
        return self.element(owner, self._value(node.slice))

    def _either(self, test: ast.expr, then: Callable[[], None], otherwise: Callable[[], None]) -> None:
        yes = Label()
        no = Label()
        end = Label()
        self._branch(test, yes, no)
        self.mark(yes)
        then()
        self.jump(end)
        self.mark(no)
        otherwise()
        self.mark(end)

    def _branch(self, node: Any, yes: Label, no: Label) -> None:
        if isinstance(node, ast.BoolOp):
            for part in node.values[:-1]:
                on = Label()
                self._branch(part, *((on, no) if isinstance(node.op, ast.And) else (yes, on)))
                if not on.used:
                    return
                self.mark(on)
            self._branch(node.values[-1], yes, no)
        elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            self._branch(node.operand, no, yes)
        elif isinstance(node, ast.Compare) and (len(node.ops) > 1 or type(node.ops[0]) not in _COMPARISONS):
            self._branch(_simple_comparisons(node), yes, no)
        elif isinstance(node, ast.Compare):
            (symbol, *ops), parts = _COMPARISONS[type(node.ops[0])], [node.left, *node.comparators]
            left, right = map(self._value, parts)
            self._test(ops[left.is_float], left, right, f" {symbol} ".join(map(_text, parts)), yes, no)
        elif isinstance(node, ast.Call) and (function := self._value(node.func)) in _TRUE_OF_NAN:
            (symbol, op) = _TRUE_OF_NAN[function]
            (left, right) = map(self._value, node.args)
            self._test(op, left, right, f" {symbol} ".join(map(_text, node.args)), no, yes, negated=True)
        elif (value := self._value(node)).value is not None and not value.code[0].note.constant:
            self.jump(yes if value.value else no)
        else:
            self._test(Op.NE, value, self.constant(0), _text(node), yes, no)

    def _test(
        self, op: Op, left: Word, right: Word, text: str, to: Label, past: Label, negated: bool = False
    ) -> None:
        self.emit(op, to, left, right, condition=text if self._call.shown else "", negated=negated)
        self.jump(past)

    def _value(self, node: Any) -> Any:
        return getattr(self, f"_of_{type(node).__name__.lower()}")(node)

    def _lift(self, value: Any, name: str) -> Any:
        """A Python object as a value."""
        if isinstance(value, tuple):
            return tuple(self._lift(each, f"{name}[{index}]") for index, each in enumerate(value))
        return self.constant(value, name.lstrip("_")) if isinstance(value, numbers.Real) else value

    def _of_constant(self, node: ast.Constant) -> Any:
        named = self._call.shown and node.value not in (0, 1, -1)
        return self._lift(
            node.value, f"the {node.value!r} in {self.note.function} ({self.note.line})" * named
        )

    def _of_name(self, node: ast.Name) -> Any:
        if (value := self._call.names.get(node.id)) is not None:
            return self.load(value.place) if isinstance(value, _Variable) else value
        return self._lift(
            self._call.function.__globals__.get(node.id, getattr(builtins, node.id, None)), node.id
        )

    def _of_attribute(self, node: ast.Attribute) -> Any:
        owner = self._value(node.value)
        if isinstance(owner, Place):
            return self._fields.get(node.attr) or self.load(self._place(node, owner))
        return (
            getattr(owner, node.attr)
            if isinstance(owner, Vector)
            else self._lift(getattr(owner, node.attr), node.attr)
        )

    def _of_subscript(self, node: ast.Subscript) -> Any:
        if isinstance(owner := self._value(node.value), Place):
            return self.load(self._place(node, owner))
        if (index := self._value(node.slice)).value is not None:
            return owner[index.value]
        table = self.reserve(kind := kind_of(owner[0]), len(owner))
        for at, each in enumerate(owner):
            self.store(self.element(table, self.constant(at), kind), each)
        return self.load(self.element(table, index, kind))

    def _of_tuple(self, node: ast.Tuple) -> Any:
        return tuple(map(self._value, node.elts))

    def _of_call(self, node: ast.Call) -> Any:
        return self.call(self._value(node.func), *map(self._value, node.args))

    def _of_binop(self, node: ast.BinOp) -> Any:
        return self._operate(node.op, self._value(node.left), self._value(node.right))

    def _of_unaryop(self, node: Any) -> Any:
        if isinstance(node.op, ast.Not):
            return self._of_compare(node)
        if isinstance(node.op, ast.USub) and isinstance(node.operand, ast.Constant):
            return self._of_constant(ast.Constant(ast.literal_eval(node)))
        return self._operate(node.op, self._value(node.operand))

    def _of_compare(self, node: ast.expr) -> Any:
        return self._of_ifexp(ast.IfExp(node, ast.Constant(1), ast.Constant(0)))

    _of_boolop = _of_compare

    def _of_ifexp(self, node: ast.IfExp) -> Any:
        room: list[Any] = []

        def choose(part: ast.expr) -> None:
            value = self._value(part)
            room.append(room[0] if room else self.room_for(value))
            self.store(room[0], value)

        self._either(node.test, lambda: choose(node.body), lambda: choose(node.orelse))
        return self.load(room[0])

    def _operate(self, kind: ast.AST, *operands: Any) -> Any:
        if any(isinstance(each, Vector) for each in operands):
            lanes = [each if isinstance(each, Vector) else [self.kept(each)] * 3 for each in operands]
            return Vector(*(self._operate(kind, *lane) for lane in zip(*lanes, strict=True)))
        for_integers, for_floats, fold = _OPERATORS[type(kind)]
        if operands[0].is_float and for_floats:
            return self.apply(for_floats, True, *operands)
        values = [each.value for each in operands]
        return self.apply(for_integers, False, *operands)._replace(
            value=None if None in values else fold(*values)
        )


def _simple_comparisons(node: Any) -> ast.BoolOp:
    """`a < b < c`, `a in (b, c)` and `a not in (b, c)`, whose middle terms have no effects."""
    if isinstance(node.ops[0], ast.In | ast.NotIn):
        join, test = (ast.Or(), ast.Eq()) if isinstance(node.ops[0], ast.In) else (ast.And(), ast.NotEq())
        return ast.BoolOp(join, [ast.Compare(node.left, [test], [each]) for each in node.comparators[0].elts])
    terms = [node.left, *node.comparators]
    return ast.BoolOp(
        ast.And(), [ast.Compare(terms[at], [op], [terms[at + 1]]) for at, op in enumerate(node.ops)]
    )
