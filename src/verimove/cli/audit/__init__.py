"""`verimove audit`."""

from cyclopts import App

_COMMANDS = {
    "overbounces": "Find the pairs of floors between which a fall overbounces.",
    "stuck": "Find where a player gets stuck, or out of the map.",
    "frame_rates": "Find the places that only some frame rates reach.",
}
audit = App(name="audit", help="Search a map for overbounces, traps, and what depends on the frame rate.")
for _name, _help in _COMMANDS.items():
    audit.command(f"verimove.cli.audit.{_name}:{_name}", name=_name.replace("_", "-"), help=_help)
