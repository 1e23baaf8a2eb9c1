"""`verimove verify`."""

from cyclopts import App

verify = App(name="verify", help="Set an engine against its slow twin.")
verify.command("verimove.cli.verify.urt:urt", name="urt", help="Hold Urban Terror's movement to oracles.")
verify.command("verimove.cli.verify.port:port", name="port", help="Set your own port against the real thing.")
verify.command("verimove.cli.verify.jit:jit", name="jit", help="Set the compiler against the interpreter.")
verify.command(
    "verimove.cli.verify.space:space", name="space", help="Set the event engine against its oracle."
)
verify.command(
    "verimove.cli.verify.mutants:mutants", name="mutants", help="See that `verify space` finds faults."
)
verify.command(
    "verimove.cli.verify.trace:trace", name="trace", help="Set the fast collision against a plain walk."
)
