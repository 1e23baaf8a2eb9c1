"""`verimove verify jit`."""

from functools import partial
from pathlib import Path

from verimove.cli.harness import USUAL, Harness
from verimove.cli.options import Count, Json
from verimove.cli.output import printable, say, say_json
from verimove.qvm import Op
from verimove.verify import Verdict
from verimove.verify.jit import twins


def jit(*, programs: Count = 2000, harness: Harness = USUAL, json: Json = False) -> int:
    """Set the bytecode compiler against the interpreter, on random programs.

    Parameters
    ----------
    programs
        How many to run.
    """
    seed = harness.seed
    with harness.campaign("jit", programs) as campaign:
        *_, tally = twins.compare(programs, seed, campaign)
        shrunk = campaign.shrink(partial(twins.explain, seed=seed), tally.disagreeing)
        findings = [_save(each, harness) for each in shrunk]
        verdicts = [Verdict(f"program {each.program}", each.difference) for each in shrunk]
        harness.report("jit", verdicts or [Verdict(f"{programs:,} programs")])
    ran = tally.endings.total()
    size = tally.opcodes.total()
    wrong = len(tally.disagreeing)
    if json:
        say_json(
            {
                "programs": ran,
                "seed": seed,
                "instructions": size,
                "opcodes": {op.name: tally.opcodes[op.name] for op in Op},
                "endings": dict(sorted(tally.endings.items())),
                "mismatches": wrong,
                "findings": findings,
            }
        )
    else:
        say(f"Ran {ran:,} programs: {size:,} instructions, {len(tally.opcodes)} of {len(Op)} opcodes.")
        say(f"Endings: {', '.join(f'{ending} {count:,}' for ending, count in tally.endings.most_common())}.")
        say(f"The engines disagree on {wrong:,}.")
        for finding in findings:
            say(f"{finding['file']}: {finding['difference']}")
    return int(wrong > 0)


def _save(finding: twins.Finding, harness: Harness) -> dict[str, object]:
    file = harness.save(f"jit-{harness.seed}-{finding.program}.asm", partial(_source, finding))
    return {key: value for key, value in finding._asdict().items() if key != "text"} | {"file": str(file)}


def _source(finding: twins.Finding, file: Path) -> bytes:
    call = " ".join(map(str, [finding.entry, *finding.arguments, "--steps", finding.steps]))
    header = (
        f"; {printable(finding.difference)}\n"
        f"; verimove qvm asm {file.name}\n"
        f"; verimove qvm call {file.stem}.qvm {call} --engine jit\n\n"
    )
    return (header + finding.text).encode()
