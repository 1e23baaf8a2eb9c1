"""`verimove verify`."""

from cyclopts import App

_COMMANDS = {
    "urt": "Hold Urban Terror's movement to oracles.",
    "port": "Set your own port against the real thing.",
    "jit": "Set the compiler against the interpreter.",
    "space": "Set the event engine against its oracle.",
    "mutants": "See that `verify space` finds faults.",
    "trace": "Set the fast collision against a plain walk.",
}
verify = App(name="verify", help="Set an engine against its slow twin.")
for _name, _help in _COMMANDS.items():
    verify.command(f"verimove.cli.verify.{_name}:{_name}", name=_name, help=_help)
