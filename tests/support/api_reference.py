"""Writes docs/api/ from the signatures and docstrings of the public names: `make api`."""

import functools
import inspect
import re

import verimove
from tests.support import ROOT

FOLDER = ROOT / "docs" / "api"
_NOTICE = "<!-- Written by `make api` from the docstrings. Edit those, not this page. -->"
_LONGEST_VALUE = 70
# Users are handed objects of these classes and never construct one, so their constructors are not shown.
_NOT_CONSTRUCTED = {
    "Call",
    "Frames",
    "Memory",
    "Model",
    "ModuleModel",
    "Outcome",
    "Run",
    "Snapshot",
    "TraceResult",
}
_INTERNAL_MEMBERS = {"Report.add"}  # for our own packages, though the pinned names keep its spelling


def names_in(module):
    """Its `__all__`. A module of constants needs none."""
    return getattr(module, "__all__", None) or [name for name in vars(module) if re.match("[A-Z]", name)]


def public_modules(path="verimove", module=verimove):
    """The module, and each one below it that an `__all__` lists, with the path by which users reach it."""
    yield path, module
    for name in names_in(module):
        if inspect.ismodule(inner := getattr(module, name)):
            yield from public_modules(f"{path}.{name}", inner)


def public_bases(cls):
    """Those that have an entry of their own."""
    public = [getattr(module, name) for _, module in public_modules() for name in names_in(module)]
    return [base for base in cls.__mro__[1:] if any(base is each for each in public)]


def members(cls):
    """A class's public methods and properties, with those of our bases that have no entry of their own."""
    elsewhere = [inherited for base in public_bases(cls) for inherited in base.__mro__]
    ours = [
        base
        for base in reversed(cls.__mro__)
        if base.__module__.startswith("verimove") and base not in elsewhere
    ]
    kinds = (property, functools.cached_property, classmethod, staticmethod)
    return {
        name: getattr(cls, name)
        for base in ours
        for name, value in vars(base).items()
        if not name.startswith("_") and (inspect.isfunction(value) or isinstance(value, kinds))
    }


def documented():
    """Every public function, class, method and property, by its full name."""
    for path, module in public_modules():
        for name in names_in(module):
            value = getattr(module, name)
            if is_definition(value):
                yield f"{path}.{name}", value
            if inspect.isclass(value) and is_definition(value):
                for member, each in members(value).items():
                    if f"{name}.{member}" not in _INTERNAL_MEMBERS:
                        yield f"{path}.{name}.{member}", each


def is_definition(value):
    return inspect.isclass(value) or inspect.isfunction(inspect.unwrap(value))


def _users_call(value):
    """They do not call a property, nor a class that only Python or we construct."""
    if inspect.isclass(value):
        return not issubclass(value, BaseException) and value.__name__ not in _NOT_CONSTRUCTED
    return callable(value)


def parameters(value):
    """Those that a user passes."""
    if not _users_call(value):
        return []
    return [
        each
        for each in inspect.signature(value).parameters.values()
        if each.name != "self" and each.name[0] != "_"
    ]


def _parameter(each):
    """Without its type, which editors show, and which prints differently on each version of Python."""
    default = each.default
    each = each.replace(annotation=each.empty)
    if default is each.empty or re.fullmatch(r"[^<>]{1,40}", repr(default)):
        return each
    return each.replace(default=...)


def _heading(name, value):
    if not _users_call(value):
        return f"`{name}`"
    signature = inspect.Signature([_parameter(each) for each in parameters(value)])
    return f"`{name}{str(signature).replace('Ellipsis', '...')}`"


def _constant(value):
    if getattr(value, "names", None):
        return "a NumPy record of " + ", ".join(f"`{name}`" for name in value.names)
    return f"`{value!r}`" if len(repr(value)) <= _LONGEST_VALUE else f"a `{type(value).__name__}`"


def _page(path, module):
    parts = [_NOTICE, f"# `{path}`", inspect.getdoc(module)]
    rows = []
    for name in sorted(names_in(module)):
        value = getattr(module, name)
        if inspect.ismodule(value):
            page = file_name(f"{path}.{name}")
            rows.append(f"| [`{name}`]({page}) | {inspect.getdoc(value).splitlines()[0]} |")
        elif not is_definition(value):
            rows.append(f"| `{name}` | {_constant(value)} |")
    if rows:
        parts.append("\n".join(["| name | what it is |", "|---|---|", *rows]))
    for full_name, value in documented():
        name = full_name.removeprefix(f"{path}.")
        first = name.partition(".")[0]
        if first in names_in(module) and not inspect.ismodule(getattr(module, first)) and name != full_name:
            parts += [
                f"{'###' if '.' in name else '##'} {_heading(name, value)}",
                inspect.getdoc(value) or "",
            ]
            if inspect.isclass(value):
                parts += [f"It is a kind of `{base.__name__}`." for base in public_bases(value)[:1]]
    return "\n\n".join(parts) + "\n"


def file_name(path):
    return "README.md" if path == "verimove" else f"{path.removeprefix('verimove.')}.md"


def pages():
    """The text of each page, by its file's name."""
    return {file_name(path): _page(path, module) for path, module in public_modules()}


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for stale in FOLDER.iterdir():
        stale.unlink()
    for file, text in pages().items():
        (FOLDER / file).write_text(text, "utf-8")
