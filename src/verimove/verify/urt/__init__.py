"""Urban Terror's movement bytecode against its oracles. docs/verify-urt.md is the manual."""

from collections.abc import Callable

from verimove.maps import World
from verimove.oracles.urt import Function
from verimove.qvm import Module
from verimove.verify.urt.bench import CARRIED_OUT, Bench
from verimove.verify.urt.composition import compose
from verimove.verify.urt.probes import behaviours
from verimove.verify.urt.probes.cases import Behaviour
from verimove.verify.urt.report import GroupReport, Report, describe, stretches

__all__ = ["SHA256", "Report", "verify"]

SHA256 = "a589351dfe517470a1b121dd2164714987d9e4577bf00c6486e1540035d7a79d"  # of 4.3.4's qagame.qvm
_METHOD = (
    "A probe may read only what it is supplied, the module's own data, and what it has stored. "
    "sqrt, sin, cos and memset are carried out. Other callees are left out: each is recorded and given the "
    "answer shown. In the composition nothing is left out, and the map answers trace and contents."
)


def verify(
    module: Module, world: World | None = None, progress: Callable[[int, int], None] = lambda *_: None
) -> Report:
    """Run every probe, and then whole frames on the world, or on the arena."""
    bench = Bench(module)
    wanted = behaviours()
    groups: list[GroupReport] = []
    for behaviour in wanted:
        progress(len(groups), 2 * len(wanted))
        groups.append(_probe(bench, behaviour))
    composition = compose(module, world, lambda done, total: progress(total + done, 2 * total))
    found = [
        *(
            f"{group.name}, probe {number}: {probe.disagreement}"
            for group in groups
            for number, probe in enumerate(group.probes)
            if probe.disagreement
        ),
        *(f"{each.name}, {each.first_disagreement}" for each in composition.functions if each.disagreements),
        *composition.problems,
    ]
    counts = [each.disagreements for each in groups] + [each.disagreements for each in composition.functions]
    return Report(
        sha256=module.sha256,
        known_module=module.sha256 == SHA256,
        verdict="disagrees" if found else "agrees",
        probes=sum(len(group.probes) for group in groups),
        calls_caught=sum(each.caught for each in composition.functions),
        disagreements=sum(counts) + len(composition.problems),
        first_disagreement=found[0] if found else None,
        method=_METHOD,
        groups=groups,
        composition=composition,
    )


def _probe(bench: Bench, behaviour: Behaviour) -> GroupReport:
    instructions: set[int] = set()
    data: set[int] = set()
    callees: set[Function] = set()
    probes = []
    for case in behaviour.cases:
        outcome = bench.run(behaviour, case)
        probes.append(describe(outcome))
        for run, caught in zip(outcome.runs, outcome.caught, strict=True):
            instructions.update(run.instructions)
            data.update(run.data_read)
            callees.update(call.function for call in caught.calls)
    return GroupReport(
        name=behaviour.name,
        code=", ".join(map(str, behaviour.pieces)),
        instructions=stretches(instructions),
        data=stretches(data),
        left_out=sorted(f"{callee.name} ({callee.target})" for callee in callees - set(CARRIED_OUT)),
        disagreements=sum(probe.disagreement is not None for probe in probes),
        probes=probes,
    )
