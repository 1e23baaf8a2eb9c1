"""Translating kernels from Python to QVM bytecode, with every call inlined.

The translator supports a subset of Python, which docs/ports.md lists. Anything else raises
`TranslationError` with its file and line. To support more, add a `_statement_<node>` or `_expression_<node>`
method, named for the class of the `ast` node in lower case, and add it to that list.

An expression evaluates to a `Scalar`, a `VecSlots`, the `Location` of a struct or an array, a tuple of those,
or a plain Python object such as a module or a function.
"""

import ast
import builtins
import functools
import inspect
import numbers
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from verimove import arithmetic
from verimove.errors import BadInput
from verimove.lowlevel.vectors import f32
from verimove.movement.quake3 import hook_of, id_name_of
from verimove.qvm import Op
from verimove.verify.port.bytecode import emitter
from verimove.verify.port.bytecode.emitter import JumpLabel, Location, Scalar, Unsupported, VecSlots

# Each operator's instruction for integers, its instruction for floats, and its effect on constant integers.
_OPERATORS: dict[type, tuple[Op | None, Op | None, Any]] = {
    ast.Add: (Op.ADD, Op.ADDF, operator.add),
    ast.Sub: (Op.SUB, Op.SUBF, operator.sub),
    ast.Mult: (Op.MULI, Op.MULF, operator.mul),
    ast.Div: (None, Op.DIVF, None),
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
# Each comparison's symbol, its instruction for integers, and its instruction for floats.
_COMPARISONS = {
    ast.Eq: ("==", Op.EQ, Op.EQF),
    ast.NotEq: ("!=", Op.NE, Op.NEF),
    ast.Lt: ("<", Op.LTI, Op.LTF),
    ast.LtE: ("<=", Op.LEI, Op.LEF),
    ast.Gt: (">", Op.GTI, Op.GTF),
    ast.GtE: (">=", Op.GEI, Op.GEF),
}
# The comparisons that are true of NaN: the symbol, and the opposite comparison, which skips the body.
_TRUE_OF_NAN = {
    arithmetic.less: ("<", ast.GtE),
    arithmetic.more: (">", ast.LtE),
    arithmetic.at_most: ("<=", ast.Gt),
    arithmetic.at_least: (">=", ast.Lt),
}
# What the text of a condition leaves out: the owners of fields, leading underscores, and f32().
_CLUTTER = re.compile(
    r"\b(?:pm\.(?:ps\.|rules\.|cache\.|settings\.)?|(?:ps|cache|codes|rules|physics|frame|table|quake3|moves)\.|_(?=\w))|f32\((-?[\w.]+)\)"
)
_SIGN_BIT = 31


class TranslationError(BadInput):
    """A kernel uses Python that the translator does not support."""


class _Loop(NamedTuple):
    next: JumpLabel  # where `continue` goes
    end: JumpLabel  # where `break` goes


@dataclass
class _Scope:
    """One inlined call of a function."""

    function: Any
    original: Any  # the function that the source called, which `function` may replace
    reported: bool  # it is part of the movement, so its conditions and numbers have names in reports
    line: int = 0  # of what is being translated
    variables: dict[str, Location] = field(default_factory=dict)  # numbers and vectors that may change
    bindings: dict[str, Any] = field(default_factory=dict)  # all other names, which never change
    loops: list[_Loop] = field(default_factory=list)
    end: JumpLabel = field(default_factory=JumpLabel)
    result: Any = None  # where each `return` puts its value


@dataclass
class Translator(emitter.Emitter):
    """An emitter that can inline a call of a Python function.

    The keys of `replacements` and `intrinsics` are functions, or the `Hook`s that mark them. A replacement is
    a Python function that is translated in the other's place, and its key may also be the name that
    `reproduces` gave. An intrinsic runs at once, and gets the translator and the arguments. `fixed_fields`
    has values for fields, by name, that are then not read from memory. `library` has id's names for functions
    outside the movement.
    """

    replacements: Mapping[Any, Any]
    intrinsics: Mapping[Any, Callable[..., Any]]
    fixed_fields: Mapping[str, object]
    library: Mapping[Any, str]

    def __post_init__(self) -> None:
        super().__init__()
        self._scopes: list[_Scope] = []

    @property
    def _scope(self) -> _Scope:
        return self._scopes[-1]

    # Calls.

    def call(self, function: Any, *arguments: Any) -> Any:
        """Translate a call, and return its result."""
        key = hook_of(function) or function
        if key in self.intrinsics:
            return self.intrinsics[key](self, *arguments)
        replacement = self.replacements.get(key) or self.replacements.get(id_name_of(function))
        return self._inline(replacement or function, function, arguments)

    def call_original(self, *arguments: Any) -> Any:
        """Within a replacement, translate a call of the function that it replaces."""
        return self._inline(self._scope.original, self._scope.original, arguments)

    def _inline(self, function: Any, original: Any, arguments: Sequence[Any]) -> Any:
        if not inspect.isfunction(function) or function.__module__.startswith("verimove.lowlevel"):
            raise Unsupported(f"a call of `{getattr(function, '__name__', function)}`")
        if any(scope.function is function for scope in self._scopes):
            raise Unsupported("recursion")
        definition = _definition(function)
        if len(definition.args.args) != len(arguments):
            raise Unsupported(f"a call of `{original.__name__}` that does not pass every parameter")
        outer_note = self.note
        self._scopes.append(_Scope(function, original, self._is_reported(function)))
        for parameter, value in zip(definition.args.args, arguments, strict=True):
            if parameter.arg in _assigned_names(definition):
                self._assign_name(parameter.arg, value)
            else:
                self._scope.bindings[parameter.arg] = self.saved(value)
        self.note = self.note._replace(
            function=id_name_of(function) or outer_note.function,
            unit=f"{original.__module__}.{original.__name__}",
            library=self.library.get(original, ""),
            callers=(*outer_note.callers, (outer_note.function, outer_note.line)),
        )
        result = self._function_body(definition)
        self._scopes.pop()
        self.note = outer_note
        return result

    def _is_reported(self, function: Any) -> bool:
        """A function is reported if it names one of id's, or is a movement kernel that helps one that is."""
        helps = any(caller.reported for caller in self._scopes[-1:])
        return bool(id_name_of(function)) or (helps and function.__module__.startswith("verimove.movement."))

    def _function_body(self, definition: ast.FunctionDef) -> Any:
        *body, last = definition.body
        if _returns(definition) == [last] and isinstance(last, ast.Return) and last.value:
            # The only result needs no memory, so a product can still fuse with the caller's sum.
            self._block(body)
            self._note_line(last)
            return self._evaluate(last.value)
        self._block(definition.body)
        self.mark(self._scope.end)
        return self.load(self._scope.result) if self._scope.result else None

    # Dispatch and errors.

    def _visit(self, prefix: str, node: Any) -> Any:
        """Call the method for a node. Whatever goes wrong there is reported at the node's line."""
        scope = self._scope
        outer_line = scope.line
        scope.line = getattr(node, "lineno", outer_line)
        try:
            method = getattr(self, prefix + type(node).__name__.lower(), None)
            if method is None:
                raise Unsupported(_quoted(node))
            result = method(node)
        except TranslationError:
            raise
        except Unsupported as error:
            raise self._error(str(error)) from None
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise self._error(_quoted(node)) from error
        scope.line = outer_line
        return result

    def _error(self, what: str) -> TranslationError:
        """Name the innermost line, and its callers as far as the first that is a movement kernel."""
        places = []
        for scope in reversed(self._scopes):
            places.append(f"{_file_of(scope.function)}:{scope.line}")
            if scope.reported:
                break
        return TranslationError(
            f"{', called from '.join(places)}: the bytecode translator of `verify port` does not support "
            f"{what}; docs/ports.md lists the Python that a movement kernel may use"
        )

    def _note_line(self, node: ast.stmt) -> None:
        if self._scope.reported:
            file = _file_of(self._scope.function)
            home = _file_of(next(scope for scope in self._scopes if scope.reported).function).parent
            folder = "" if file.parent == home else f"{file.parent.name}/"
            self.note = self.note._replace(line=f"{folder}{file.name}:{node.lineno}")

    # Statements.

    def _block(self, statements: Sequence[ast.stmt]) -> None:
        for node in statements:
            self._note_line(node)
            self._visit("_statement_", node)

    def _statement_pass(self, node: ast.Pass) -> None:
        pass

    def _statement_expr(self, node: ast.Expr) -> None:
        self._evaluate(node.value)

    def _statement_assign(self, node: ast.Assign) -> None:
        value = self._evaluate(node.value)
        if len(node.targets) > 1 or type(value) is tuple:
            value = self.saved(value)
        for target in node.targets:
            self._assign(target, value)

    def _statement_annassign(self, node: ast.AnnAssign) -> None:
        """The annotation is ignored, as it is by Numba."""
        if node.value:
            self._assign(node.target, self._evaluate(node.value))

    def _statement_augassign(self, node: ast.AugAssign) -> None:
        _require_no_call(node.target)
        self._assign(node.target, self._operate(node.op, *self._evaluate_all([node.target, node.value])))

    def _statement_return(self, node: ast.Return) -> None:
        if node.value:
            value = self._evaluate(node.value)
            self._scope.result = self._scope.result or self.reserve_for(value)
            self.store(self._scope.result, value)
        self.jump(self._scope.end)

    def _statement_if(self, node: ast.If) -> None:
        self._either(node.test, lambda: self._block(node.body), lambda: self._block(node.orelse))

    def _statement_while(self, node: ast.While) -> None:
        loop = _Loop(JumpLabel(), JumpLabel())
        body = JumpLabel()
        self.mark(loop.next)
        self._branch(node.test, body, loop.end)
        self.mark(body)
        self._loop_body(node, loop)
        self.jump(loop.next)
        self.mark(loop.end)

    def _statement_for(self, node: ast.For) -> None:
        """The count is kept apart from the loop's variable, which the body may change."""
        match node.iter:
            case ast.Call(func=ast.Name(id="range"), args=[_] | [_, _] as limits, keywords=[]):
                *start, stop = self._evaluate_all(limits)
            case _:
                raise Unsupported("a `for` over anything but range(stop) or range(start, stop)")
        stop = self.saved(stop)
        counter = self.reserve(int)
        self.store(counter, start[0] if start else self.constant(0))
        loop = _Loop(JumpLabel(), JumpLabel())
        top = JumpLabel()
        body = JumpLabel()
        self.mark(top)
        text = f"{_text(node.target)} < {_text(limits[-1])}"
        self._test(ast.Lt, [self.load(counter), stop], text, body, loop.end)
        self.mark(body)
        self._assign(node.target, self.load(counter))
        self._loop_body(node, loop)
        self.mark(loop.next)
        self.store(counter, self._operate(ast.Add(), self.load(counter), self.constant(1)))
        self.jump(top)
        self.mark(loop.end)

    def _loop_body(self, node: ast.For | ast.While, loop: _Loop) -> None:
        if node.orelse:
            raise Unsupported("`else` after a loop")
        self._scope.loops.append(loop)
        self._block(node.body)
        self._scope.loops.pop()

    def _statement_break(self, node: ast.Break) -> None:
        self.jump(self._scope.loops[-1].end)

    def _statement_continue(self, node: ast.Continue) -> None:
        self.jump(self._scope.loops[-1].next)

    def _assign(self, target: Any, value: Any) -> None:
        if isinstance(target, ast.Tuple):
            for each, part in zip(target.elts, value, strict=True):
                self._assign(each, part)
        elif isinstance(target, ast.Name):
            self._assign_name(target.id, value)
        else:
            self.store(self._locate(target, self._evaluate(target.value)), value)

    def _assign_name(self, name: str, value: Any) -> None:
        scope = self._scope
        if name == "_":
            return
        if name in scope.bindings:
            raise Unsupported(f"a second assignment to `{name}`, which holds a struct or a tuple")
        if name not in scope.variables and not isinstance(value, Scalar | VecSlots):
            scope.bindings[name] = self.saved(value)
            return
        if name not in scope.variables:
            scope.variables[name] = self.reserve_for(value)
        self.store(scope.variables[name], value)

    def _locate(self, node: ast.Attribute | ast.Subscript, owner: Location) -> Location:
        if isinstance(node, ast.Attribute):
            return self.field(owner, node.attr)
        return self.element(owner, self._evaluate(node.slice))

    # Conditions.

    def _either(self, test: ast.expr, then: Callable[[], None], otherwise: Callable[[], None]) -> None:
        yes = JumpLabel()
        no = JumpLabel()
        end = JumpLabel()
        self._branch(test, yes, no)
        self.mark(yes)
        then()
        self.jump(end)
        self.mark(no)
        otherwise()
        self.mark(end)

    def _branch(self, node: Any, yes: JumpLabel, no: JumpLabel, as_value: bool = False) -> None:
        """Go to `yes` if the expression is true, and otherwise to `no`.

        If `as_value` is set, the expression's own value is wanted, so it must be True or False.
        """
        if isinstance(node, ast.BoolOp):
            self._short_circuit(node, yes, no, as_value)
        elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            self._branch(node.operand, no, yes)
        elif isinstance(node, ast.Compare) and len(node.ops) == 1 and type(node.ops[0]) in _COMPARISONS:
            comparison = type(node.ops[0])
            terms = [node.left, *node.comparators]
            text = f" {_COMPARISONS[comparison][0]} ".join(map(_text, terms))
            self._test(comparison, self._evaluate_all(terms), text, yes, no)
        elif isinstance(node, ast.Compare):
            self._branch(_simple_comparisons(node), yes, no)
        elif isinstance(node, ast.Call) and self._evaluate(node.func) in _TRUE_OF_NAN:
            symbol, opposite = _TRUE_OF_NAN[self._evaluate(node.func)]
            text = f" {symbol} ".join(map(_text, node.args))
            self._test(opposite, self._evaluate_all(node.args), text, no, yes, negated=True)
        else:
            self._test_truth(node, yes, no, as_value)

    def _short_circuit(self, node: ast.BoolOp, yes: JumpLabel, no: JumpLabel, as_value: bool) -> None:
        for part in node.values[:-1]:
            go_on = JumpLabel()
            if isinstance(node.op, ast.And):
                self._branch(part, go_on, no, as_value)
            else:
                self._branch(part, yes, go_on, as_value)
            if not go_on.used:  # a constant has decided it
                return
            self.mark(go_on)
        self._branch(node.values[-1], yes, no, as_value)

    def _test_truth(self, node: ast.expr, yes: JumpLabel, no: JumpLabel, as_value: bool) -> None:
        value = self._evaluate(node)
        if as_value and value.kind is not bool:
            raise Unsupported(f"the value of `and` or `or` where {_quoted(node)} is not True or False")
        if value.value is not None and not value.code[0].note.constant:
            self.jump(yes if value.value else no)
        else:
            zero = self.constant(f32(0) if value.kind is float else 0)
            self._test(ast.NotEq, [value, zero], _text(node), yes, no)

    def _test(
        self, kind: Any, operands: list[Any], text: str, yes: JumpLabel, no: JumpLabel, negated: bool = False
    ) -> None:
        _, for_integers, for_floats = _COMPARISONS[kind]
        op = for_floats if _are_floats(*operands) else for_integers
        self.emit(op, yes, *operands, condition=text if self._scope.reported else "", negated=negated)
        self.jump(no)

    # Expressions.

    def _evaluate(self, node: ast.expr) -> Any:
        value = self._visit("_expression_", node)
        if isinstance(value, Scalar) and isinstance(value.value, float):  # Numba would compute in doubles
            raise Unsupported(f"{_quoted(node)} as a double, outside f32()")
        return value

    def _evaluate_all(self, nodes: Sequence[ast.expr]) -> list[Any]:
        """Evaluate operands or arguments. Their loads are put off, so no later one may change them."""
        values: list[Any] = []
        for node in nodes:
            first_write = len(self.written)
            value = self._evaluate(node)
            written = self.written[first_write:]
            if written and emitter.reads_any(tuple(values), written):
                raise Unsupported(f"{_quoted(node)} here, since it changes an earlier operand")
            values.append(value)
        return values

    def _from_python(self, value: Any, name: str) -> Any:
        """Turn numbers, also within tuples, into named constants."""
        if isinstance(value, tuple):
            return tuple(self._from_python(each, f"{name}[{index}]") for index, each in enumerate(value))
        return self.constant(value, name.lstrip("_")) if isinstance(value, numbers.Real) else value

    def _expression_constant(self, node: ast.Constant) -> Any:
        if not self._scope.reported or node.value in (0, 1, -1):
            return self._from_python(node.value, "")
        return self._from_python(node.value, f"the {node.value!r} in {self.note.function} ({self.note.line})")

    def _expression_name(self, node: ast.Name) -> Any:
        scope = self._scope
        if node.id in scope.variables:
            return self.load(scope.variables[node.id])
        if node.id in scope.bindings:
            return scope.bindings[node.id]
        for names in (scope.function.__globals__, vars(builtins)):
            if node.id in names and node.id not in _assigned_names(_definition(scope.function)):
                return self._from_python(names[node.id], node.id)
        raise Unsupported(f"reading `{node.id}` above its first assignment")

    def _expression_attribute(self, node: ast.Attribute) -> Any:
        owner = self._evaluate(node.value)
        if isinstance(owner, Location) and node.attr not in owner.kind.__annotations__:
            return getattr(owner.kind, node.attr)  # a static method
        if isinstance(owner, Location):
            return self.fixed_fields.get(node.attr) or self.load(self._locate(node, owner))
        if isinstance(owner, VecSlots):
            return getattr(owner, node.attr)
        return self._from_python(getattr(owner, node.attr), node.attr)

    def _expression_subscript(self, node: ast.Subscript) -> Any:
        owner = self._evaluate(node.value)
        if isinstance(owner, Location):
            return self.load(self._locate(node, owner))
        index = self._evaluate(node.slice)
        if index.value is not None:
            return owner[index.value]
        kind = emitter.storage_of(owner[0])
        table = self.reserve(kind, len(owner))
        for at, each in enumerate(owner):
            self.store(self.element(table, self.constant(at), kind), each)
        return self.load(self.element(table, index, kind))

    def _expression_tuple(self, node: ast.Tuple) -> Any:
        return tuple(self._evaluate_all(node.elts))

    def _expression_call(self, node: ast.Call) -> Any:
        if node.keywords:
            raise Unsupported("keyword arguments")
        function = self._evaluate(node.func)
        if function is f32:  # the one place for a double
            return self.call(function, *(self._visit("_expression_", each) for each in node.args))
        if function in _TRUE_OF_NAN:  # it is a condition of its caller's, even where it is only returned
            return self._truth_value(node)
        return self.call(function, *self._evaluate_all(node.args))

    def _expression_binop(self, node: ast.BinOp) -> Any:
        return self._operate(node.op, *self._evaluate_all([node.left, node.right]))

    def _expression_unaryop(self, node: ast.UnaryOp) -> Any:
        if isinstance(node.op, ast.Not):
            return self._truth_value(node)
        if isinstance(node.op, ast.USub) and isinstance(node.operand, ast.Constant):
            return self._expression_constant(ast.Constant(ast.literal_eval(node)))
        return self._operate(node.op, self._evaluate(node.operand))

    def _truth_value(self, node: ast.expr) -> Any:
        result = self.reserve_for(self.constant(False))
        yes = JumpLabel()
        end = JumpLabel()
        self.store(result, self.constant(False))
        self._branch(node, yes, end, as_value=True)
        self.mark(yes)
        self.store(result, self.constant(True))
        self.mark(end)
        return self.load(result)

    _expression_compare = _truth_value
    _expression_boolop = _truth_value

    def _expression_ifexp(self, node: ast.IfExp) -> Any:
        result = None

        def choose(part: ast.expr) -> None:
            nonlocal result
            value = self._evaluate(part)
            result = result or self.reserve_for(value)
            self.store(result, value)

        self._either(node.test, lambda: choose(node.body), lambda: choose(node.orelse))
        return self.load(result)

    def _operate(self, operation: ast.AST, *operands: Any) -> Any:
        if any(isinstance(each, VecSlots) for each in operands):
            lanes = [each if isinstance(each, VecSlots) else [self.saved(each)] * 3 for each in operands]
            return VecSlots(*(self._operate(operation, *lane) for lane in zip(*lanes, strict=True)))
        for_integers, for_floats, fold = _OPERATORS[type(operation)]
        are_floats = _are_floats(*operands)
        op = for_floats if are_floats else for_integers
        if op is None:
            raise Unsupported(f"this operator on {'floats' if are_floats else 'integers'}")
        if are_floats:
            return self.apply(op, float, *operands)
        if op in (Op.DIVI, Op.MODI):
            result = self._floor_division(op, *operands)
        else:
            result = self.apply(op, int, *operands)
        values = [each.value for each in operands]
        return result if None in values else result._replace(value=fold(*values))

    def _floor_division(self, op: Op, dividend: Scalar, divisor: Scalar) -> Scalar:
        """Python rounds a quotient down, and QVM toward zero. They part where the remainder is negative."""
        if divisor.value is None or divisor.value <= 0:
            raise Unsupported("// or % by anything but a positive constant")
        remainder = self.apply(Op.MODI, int, dividend, divisor)
        borrow = self.apply(Op.RSHI, int, remainder, self.constant(_SIGN_BIT))  # -1 or 0
        if op == Op.DIVI:
            return self.apply(Op.ADD, int, self.apply(Op.DIVI, int, dividend, divisor), borrow)
        return self.apply(Op.ADD, int, remainder, self.apply(Op.BAND, int, divisor, borrow))


@functools.cache
def _definition(function: Any) -> Any:
    """The syntax tree of a function at the top level of its module, with the file's line numbers."""
    lines, first = inspect.getsourcelines(function)
    return ast.increment_lineno(ast.parse("".join(lines)), first - 1).body[0]


@functools.cache
def _assigned_names(definition: ast.FunctionDef) -> set[str]:
    names = (each for each in ast.walk(definition) if isinstance(each, ast.Name))
    return {each.id for each in names if isinstance(each.ctx, ast.Store)}


@functools.cache
def _returns(definition: ast.FunctionDef) -> list[ast.Return]:
    return [each for each in ast.walk(definition) if isinstance(each, ast.Return)]


@functools.cache
def _file_of(function: Any) -> Path:
    return Path(function.__code__.co_filename)


@functools.cache
def _text(node: ast.AST) -> str:
    """A term of a condition, as reports show it."""
    return _CLUTTER.sub(lambda match: match[1] or "", ast.unparse(node))


def _quoted(node: ast.AST) -> str:
    return f"`{ast.unparse(node).splitlines()[0]}`"


def _are_floats(*operands: Scalar) -> bool:
    found = {each.kind is float for each in operands}
    if len(found) > 1:
        raise Unsupported("an integer beside a float, outside f32()")
    return found.pop()


def _require_no_call(node: ast.expr) -> None:
    """For an expression that Python evaluates once and the translator twice."""
    if any(isinstance(each, ast.Call) for each in ast.walk(node)):
        raise Unsupported(f"a call within {_quoted(node)} here, where it would be made twice")


def _simple_comparisons(node: Any) -> ast.BoolOp:
    """Rewrite `a < b < c`, `a in (b, c)` or `a not in (b, c)` with `and` or `or`."""
    match node.ops, node.comparators:
        case [ast.In() | ast.NotIn() as membership], [ast.Tuple(elts=choices)]:
            _require_no_call(node.left)
            is_in = isinstance(membership, ast.In)
            test = ast.Eq() if is_in else ast.NotEq()
            parts: list[ast.expr] = [ast.Compare(node.left, [test], [each]) for each in choices]
            return ast.BoolOp(ast.Or() if is_in else ast.And(), parts)
    if any(type(each) not in _COMPARISONS for each in node.ops):
        raise Unsupported(_quoted(node))
    terms = [node.left, *node.comparators]
    for middle in terms[1:-1]:
        _require_no_call(middle)
    parts = [ast.Compare(terms[at], [op], [terms[at + 1]]) for at, op in enumerate(node.ops)]
    return ast.BoolOp(ast.And(), parts)
