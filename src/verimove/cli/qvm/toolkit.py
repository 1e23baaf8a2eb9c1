"""`verimove qvm info`, `disasm`, `asm` and `call`."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from verimove.cli.options import Json, ModuleName, ModulePath, Whole
from verimove.cli.output import say, say_json, write
from verimove.qvm import (
    DEFAULT_STEPS,
    MAX_STEPS,
    AssemblySource,
    EngineName,
    Instance,
    Listing,
    Module,
    load,
    read_symbols,
)

Steps = Annotated[Whole, Parameter(validator=validators.Number(gte=0, lt=MAX_STEPS + 1))]


def info(file: ModulePath, *, name: ModuleName = None, json: Json = False) -> None:
    """Print a module's hash, sizes and system calls."""
    module = load(file, name)
    listing = Listing(module)
    facts = {
        "source": module.source,
        "sha256": module.sha256,
        "format": 1 if module.targets is None else 2,
        "kind": listing.kind,
        "instructions": len(module.ops),
        "functions": len(module.functions),
        "jump_targets": None if module.targets is None else len(module.targets),
        "data_bytes": len(module.data),
        "literal_bytes": len(module.literals),
        "bss_bytes": module.bss,
        "memory_bytes": module.memory_size,
    }
    if json:
        calls = [{"target": target, "name": call} for target, call in listing.system_calls.items()]
        say_json(facts | {"system_calls": calls})
        return
    for key, value in facts.items():
        if value is not None:
            shown = f"{value:,}" if isinstance(value, int) else value
            say(f"{key.replace('_', ' '):15}{shown}")
    names = (str(target) if call == "unknown" else call for target, call in listing.system_calls.items())
    say(f"{'system calls':15}{', '.join(names) or 'none'}")


def disasm(
    file: ModulePath,
    function: str | None = None,
    *,
    name: ModuleName = None,
    symbols: Path | None = None,
    out: Path | None = None,
    json: Json = False,
) -> None:
    """Print a module as text that `asm` reads, or one function of it.

    Parameters
    ----------
    function
        Only this function: its name, or the number of any of its instructions.
    symbols
        Take names from this .map file of q3asm's.
    out
        Write the text to this file.
    """
    module = load(file, name)
    listing = Listing(module, read_symbols(symbols, module) if symbols else None)
    entries = list(listing.names) if function is None else [listing.find(function)]
    text = listing.whole() if function is None else listing.function(entries[0])
    if out:
        write(out, text.encode(), file, symbols)
        AssemblySource(out).forget()
    if json:
        functions = [
            {
                "entry": entry,
                "name": listing.names[entry],
                "instructions": len(module.function_at(entry)),
                "callers": listing.callers.get(entry, []),
            }
            for entry in entries
        ]
        say_json({"functions": functions, "text": None if out else text})
    elif not out:
        sys.stdout.write(text)


def asm(file: Path, out: Path | None = None, *, json: Json = False) -> None:
    """Assemble a text into a module.

    Parameters
    ----------
    file
        The text.
    out
        Where to write the module. The default is the text's name with .qvm, where it replaces only
        a module that was assembled from this text.
    """
    source = AssemblySource(file)
    assembly = source.assemble()
    module = Module(assembly.file, str(file))
    owned = out is not None or source.owns_default_output(module)
    out = out or source.default_output
    write(out, module.file, file)
    if owned:
        source.remember(module, out)
    if json:
        facts = {"sha256": module.sha256, "instructions": len(module.ops), "labels": assembly.labels}
        say_json({"out": str(out), **facts})
    else:
        say(f"Wrote {out} (functions: {len(module.functions):,}, instructions: {len(module.ops):,}).")


def call(
    file: ModulePath,
    entry: Whole,
    /,
    *arguments: Annotated[Whole, Parameter(allow_leading_hyphen=True)],
    name: ModuleName = None,
    engine: EngineName = "jit",
    steps: Steps = DEFAULT_STEPS,
    json: Json = False,
) -> None:
    """Call a function in fresh memory and print its result.

    Parameters
    ----------
    entry
        The instruction at which the function starts.
    arguments
        Up to 13 words of 32 bits.
    engine
        Compile to machine code, or interpret.
    steps
        Stop with an error after about this many instructions.
    """
    result = Instance(load(file, name), engine).call(entry, *arguments, steps=steps)
    if json:
        say_json({"result": result})
    else:
        say(str(result))
