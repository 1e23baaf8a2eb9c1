"""`verimove qvm match`."""

from pathlib import Path

from verimove.cli.options import Flag, Json, ModuleName
from verimove.cli.output import say, say_json, write
from verimove.errors import BadInput
from verimove.qvm import Symbols, load, matching, read_symbols, symbol_file
from verimove.qvm.matching import Constant, FunctionPair, ModuleDiff


def match(
    a: Path,
    b: Path,
    /,
    *,
    names: Path | None = None,
    out: Path | None = None,
    function: str | None = None,
    movement: Flag = False,
    all: Flag = False,
    name: ModuleName = None,
    json: Json = False,
) -> None:
    """Pair the functions of two modules, carry names across, and list the constants that differ.

    Parameters
    ----------
    a
        The original: a .qvm, a .pk3 or a folder of them.
    b
        The mod.
    names
        A's symbols, a .map file of q3asm's. Without it, the names are those that can be recognised.
    out
        Write B's symbols to this file.
    function
        Only this function of A and what it calls: its name, or the number of any of its instructions.
    movement
        Only Pmove and what it calls, less what only serves printing.
    all
        Also list the pairs in which no constant differs.
    """
    if movement and function is not None:
        raise BadInput("give --movement or --function, not both")
    old = load(a, name)
    new = load(b, name)
    given = read_symbols(names, old) if names else None
    found = matching.match(old, new, given, function=function, movement=movement)
    known = sum(map(len, found.symbols))
    if out:
        if given is not None and _names_in(given).isdisjoint(_names_in(found.symbols)):
            raise BadInput(f"{out}: not written, since nothing that {names} names was found in {new.source}")
        if not known:
            cause = "it needs --names, A's symbols"
            raise BadInput(f"{out}: not written, since no name is known in {new.source}: {cause}")
        write(out, symbol_file(found.symbols, new), a, b, names)
    if json:
        lists = {"pairs": found.pairs, "only_a": found.only_a, "only_b": found.only_b}
        say_json({"a": old.source, "b": new.source, **lists, "out": out and str(out)})
        return
    say(f"A is {old.source}")
    say(f"B is {new.source}")
    _say_match(found, all)
    if out:
        say(f"Wrote {out} (names: {known:,}).")


def _names_in(symbols: Symbols) -> set[str]:
    return {*symbols.code.values(), *symbols.data.values()}


def _say_match(found: ModuleDiff, everything: bool) -> None:
    differing = [pair for pair in found.pairs if pair.changes or pair.removed or pair.added]
    for pair in found.pairs if everything else differing:
        _say_pair(pair, found.symbols.code.get(pair.b))
    for side, functions in (("A", found.only_a), ("B", found.only_b)):
        if functions:
            say("")
            say(f"Only in {side}: {', '.join(each.name for each in functions)}")
    say("")
    say(
        f"Pairs: {len(found.pairs):,}, of which constants differ in {len(differing):,}. "
        f"Only in A: {len(found.only_a):,}. Only in B: {len(found.only_b):,}."
    )


def _say_pair(pair: FunctionPair, name_in_b: str | None) -> None:
    renamed = name_in_b and name_in_b.isidentifier() and name_in_b != pair.name
    partner = name_in_b if renamed else f"f{pair.b}"
    say("")
    say(f"{pair.name} = {partner} in B (similarity {pair.similarity:.2f}, {pair.method})")
    for change in pair.changes:
        more = f" and {change.count - 1} more" if change.count > 1 else ""
        where = f"at {change.a.instruction} / {change.b.instruction}{more}"
        say(f"    {f'{_text(change.a)} -> {_text(change.b)}':48}  {where}")
    for side, constants in (("A", pair.removed), ("B", pair.added)):
        if constants:
            say(f"    only in {side}: {', '.join(map(_text, constants))}")


def _text(constant: Constant) -> str:
    value = f'"{constant.value}"' if constant.kind in ("string", "cvar") else str(constant.value)
    if constant.address is None:
        return value
    name = constant.name or f"[{constant.address}]"
    if constant.kind == "variable":
        return f"variable {name}"
    if constant.kind == "cvar":
        return f"cvar {name} = {value}"
    return f"{name} = {value} (set by code)" if constant.written else f"{name} = {value}"
