"""The two stages of `verify urt`, as one campaign: the probes, and then whole frames."""

from collections.abc import Callable
from functools import partial

from verimove.maps import World
from verimove.oracles.urt import ModuleFunction
from verimove.qvm import Module
from verimove.verify.campaign import Campaign
from verimove.verify.urt.probe_harness import LIBRARY_CALLS, ProbeHarness
from verimove.verify.urt.probes import probe_groups
from verimove.verify.urt.probes.inputs import ProbeGroup
from verimove.verify.urt.report import GroupReport, UrtReport, consecutive_ranges, describe_probe
from verimove.verify.urt.whole_frames import run_whole_frames

SHA256 = "a589351dfe517470a1b121dd2164714987d9e4577bf00c6486e1540035d7a79d"  # of 4.3.4's qagame.qvm
_METHOD = (
    "A probe may read only what it is supplied, the module's own data, and what it has stored. "
    "sqrt, sin, cos and memset are carried out. Other callees are left out: each is recorded and given the "
    "answer shown. In the composition nothing is left out, and the map answers trace and contents."
)


def verify(
    module: Module, world: World | None = None, progress: Callable[[int, int], None] = lambda *_: None
) -> UrtReport:
    """Run every probe on `module`, and then whole frames on `world`, or by default on the arena.

    `progress` is called with the tasks done and their total, in each of the two stages. A module that differs
    or faults raises nothing: the report says so.
    """
    campaign = Campaign(jobs=1, progress=progress)  # the tasks of a stage share one instance of the module
    harness = ProbeHarness(module)
    groups = list(campaign.run([partial(_run_group, harness, group) for group in probe_groups()], "probes"))
    composition = run_whole_frames(module, world, campaign)

    found = [
        f"{group.name}, probe {number}: {probe.disagreement}"
        for group in groups
        for number, probe in enumerate(group.probes)
        if probe.disagreement
    ]
    differing = [each for each in composition.functions if each.disagreements]
    found += [f"{each.name}, {each.first_disagreement}" for each in differing]
    found += composition.problems
    counts = [each.disagreements for each in groups] + [each.disagreements for each in differing]
    return UrtReport(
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


def _run_group(harness: ProbeHarness, group: ProbeGroup) -> GroupReport:
    instructions: set[int] = set()
    data: set[int] = set()
    callees: set[ModuleFunction] = set()
    probes = []
    for case in group.cases:
        result = harness.run(group, case)
        probes.append(describe_probe(result))
        for run, recorded in zip(result.runs, result.recorded, strict=True):
            instructions.update(run.instructions)
            data.update(run.data_read)
            callees.update(call.function for call in recorded.calls)
    return GroupReport(
        name=group.name,
        code=", ".join(map(str, group.pieces)),
        instructions=consecutive_ranges(instructions),
        data=consecutive_ranges(data),
        left_out=sorted(f"{callee.name} ({callee.target})" for callee in callees - set(LIBRARY_CALLS)),
        disagreements=sum(probe.disagreement is not None for probe in probes),
        probes=probes,
    )
