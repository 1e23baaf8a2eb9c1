"""`verimove qvm`."""

from cyclopts import App

_COMMANDS = {
    "qvm_toolkit:info": "Print a module's hash, sizes and system calls.",
    "qvm_toolkit:disasm": "Print a module as text that `asm` reads, or one function of it.",
    "qvm_toolkit:asm": "Assemble a text into a module.",
    "qvm_toolkit:call": "Call a function in fresh memory and print its result.",
    "qvm_probe:probe": "Run a function or a slice on supplied memory.",
    "qvm_profile:profile": "Find a module's movement, and prove the find.",
    "qvm_match:match": "List what differs between two modules.",
}

qvm = App(name="qvm", help="Look into a game module, assemble one, or run its functions.")
for _place, _help in _COMMANDS.items():
    qvm.command(f"verimove.cli.{_place}", name=_place.partition(":")[2], help=_help)
