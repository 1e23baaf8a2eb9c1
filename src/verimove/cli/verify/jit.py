"""`verimove verify jit`."""

from functools import partial

from verimove.cli.harness import USUAL, Harness
from verimove.cli.options import Count, Json
from verimove.cli.output import printable, say, say_json
from verimove.qvm import Op
from verimove.verify import JUnitCase
from verimove.verify.jit import differential


def jit(*, programs: Count = 2000, harness: Harness = USUAL, json: Json = False) -> int:
    """Set the bytecode compiler against the interpreter, on random programs.

    Parameters
    ----------
    programs
        How many to run.
    """
    seed = harness.seed
    with harness.campaign("jit", programs) as campaign:
        *_, tally = differential.compare(programs, seed, campaign)
        shrunk = campaign.shrink(partial(differential.explain, seed=seed), tally.disagreeing)
        findings = [_save(each, harness) for each in shrunk]
        cases = [JUnitCase(f"program {each.program}", each.difference) for each in shrunk]
        harness.report("jit", cases or [JUnitCase(f"{programs:,} programs")])
    ran = tally.endings.total()
    size = tally.opcodes.total()
    wrong = len(tally.disagreeing)
    if json:
        opcodes = {op.name: tally.opcodes[op.name] for op in Op}
        endings = dict(sorted(tally.endings.items()))
        counts = {"programs": ran, "seed": seed, "instructions": size, "opcodes": opcodes, "endings": endings}
        say_json(counts | {"mismatches": wrong, "findings": findings})
    else:
        say(f"Ran {ran:,} programs: {size:,} instructions, {len(tally.opcodes)} of {len(Op)} opcodes.")
        say(f"Endings: {', '.join(f'{ending} {count:,}' for ending, count in tally.endings.most_common())}.")
        say(f"The engines disagree on {wrong:,}.")
        for finding in findings:
            say(f"{finding['file']}: {finding['difference']}")
    return int(wrong > 0)


def _save(finding: differential.Disagreement, harness: Harness) -> dict[str, object]:
    source = partial(finding.source, comment=printable(finding.difference))
    file = harness.save(f"jit-{harness.seed}-{finding.program}.asm", source)
    return {key: value for key, value in finding._asdict().items() if key != "text"} | {"file": str(file)}
