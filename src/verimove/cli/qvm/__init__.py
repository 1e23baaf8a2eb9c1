"""`verimove qvm`."""

from cyclopts import App

_COMMANDS = {
    "toolkit:info": "Print a module's hash, sizes and system calls.",
    "toolkit:disasm": "Print a module as text that `asm` reads, or one function of it.",
    "toolkit:asm": "Assemble a text into a module.",
    "toolkit:call": "Call a function in fresh memory and print its result.",
    "toolkit:probe": "Run a function or a slice on supplied memory.",
    "profile:profile": "Find a module's movement, and prove the find.",
    "match:match": "List what differs between two modules.",
}

qvm = App(name="qvm", help="Look into a game module, assemble one, or run its functions.")
for _place, _help in _COMMANDS.items():
    qvm.command(f"verimove.cli.qvm.{_place}", name=_place.partition(":")[2], help=_help)
