"""`verimove qvm probe`."""

from pathlib import Path

from verimove.cli.options import Json, ModuleName, ModulePath
from verimove.cli.output import say, say_json, say_table
from verimove.errors import reading
from verimove.qvm import load
from verimove.qvm.probe import ProbeFileReport, evaluate_probe_file, load_probe_file, to_float


def probe(file: ModulePath, probe_file: Path, *, name: ModuleName = None, json: Json = False) -> None:
    """Run a function or a slice on supplied memory, and show its calls and stores.

    Parameters
    ----------
    probe_file
        A TOML file that says what to supply, run and read.
    """
    inputs = load_probe_file(probe_file)
    module = load(file, name)
    with reading(probe_file):
        report = evaluate_probe_file(module, inputs)
    if json:
        say_json(report)
    else:
        say(f"{module.source}: sha256 {report.module_sha256}")
        _say_report(report)


def _say_report(report: ProbeFileReport) -> None:
    ending = "the slice reached its end" if report.result is None else f"the result is {report.result}"
    say(f"{report.steps:,} instructions ran, and {ending}.")
    calls = []
    for call in report.calls:
        arguments = ", ".join(map(str, call.arguments))
        result = "" if call.result is None else str(call.result)
        calls.append([str(call.instruction), str(call.depth), str(call.target), arguments, result])
    stores = [[str(each.instruction), *_cells(each.address, each.size, each.value)] for each in report.stores]
    words = [
        _cells(row.at + 4 * index, 4, word) for row in report.read for index, word in enumerate(row.words)
    ]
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
    return [str(address), digits, str(value), str(to_float(value)) if size == 4 else ""]
