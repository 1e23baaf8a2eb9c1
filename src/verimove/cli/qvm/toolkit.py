"""`verimove qvm info`, `disasm`, `asm`, `call` and `probe`."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from verimove import qvm
from verimove.cli.options import Json, ModuleName, ModulePath, Whole
from verimove.cli.output import say, say_json, say_table, write
from verimove.errors import reading
from verimove.qvm import DEFAULT_STEPS, MAX_STEPS, EngineName

Steps = Annotated[Whole, Parameter(validator=validators.Number(gte=0, lt=MAX_STEPS + 1))]


def info(file: ModulePath, *, name: ModuleName = None, json: Json = False) -> None:
    """Print a module's hash, sizes and system calls."""
    module = qvm.load(file, name)
    listing = qvm.Listing(module)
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
        Take names from this .map file of q3asm's, before those that are recognised without it.
    out
        Write the text to this file.
    """
    module = qvm.load(file, name)
    given = qvm.read_symbols(symbols, module) if symbols else qvm.Symbols({}, {})
    listing = qvm.Listing(module, given.filled_from(qvm.find_symbols(module)))
    entries = list(listing.names) if function is None else [listing.find(function)]
    text = listing.whole() if function is None else listing.function(entries[0])
    if out:
        write(out, text.encode(), file, symbols)
        qvm.AssemblySource(out).forget()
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
    source = qvm.AssemblySource(file)
    assembly = source.assemble()
    module = qvm.Module(assembly.file, str(file))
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
    result = qvm.Instance(qvm.load(file, name), engine).call(entry, *arguments, steps=steps)
    if json:
        say_json({"result": result})
    else:
        say(str(result))


def probe(file: ModulePath, probe_file: Path, *, name: ModuleName = None, json: Json = False) -> None:
    """Run a function or a slice on supplied memory, and show its calls and stores.

    Parameters
    ----------
    probe_file
        A TOML file that says what to supply, run and read.
    """
    inputs = qvm.probe.load_probe_file(probe_file)
    module = qvm.load(file, name)
    with reading(probe_file):
        report = qvm.probe.evaluate_probe_file(module, inputs)
    if json:
        say_json(report)
        return
    say(f"{module.source}: sha256 {report.module_sha256}")
    ending = "the slice reached its end" if report.result is None else f"the result is {report.result}"
    say(f"{report.steps:,} instructions ran, and {ending}.")
    calls = []
    for call in report.calls:
        place = (str(call[key]) for key in ("instruction", "depth", "target"))
        result = "" if call["result"] is None else str(call["result"])
        calls.append([*place, ", ".join(map(str, call["arguments"])), result])
    stores = [
        [str(each["instruction"]), *_cells(each["address"], each["size"], each["value"])]
        for each in report.stores
    ]
    words = [_cells(row["at"] + 4 * n, 4, word) for row in report.read for n, word in enumerate(row["words"])]
    for header, rows in (
        (["call at", "depth", "target", "arguments", "result"], calls),
        (["store at", "address", "hex", "integer", "float"], stores),
        (["read from", "hex", "integer", "float"], words),
    ):
        if rows:
            say("")
            say_table(header, rows)


def _cells(address: int, size: int, value: int | None) -> list[str]:
    if value is None:
        return [str(address), "??" * size, "", ""]
    digits = f"{value & 0xFFFFFFFF:0{2 * size}x}"
    return [str(address), digits, str(value), str(qvm.probe.to_float(value)) if size == 4 else ""]
