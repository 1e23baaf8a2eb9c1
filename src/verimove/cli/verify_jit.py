"""`verimove verify jit`."""

from pathlib import Path

import joblib

from verimove.cli.options import Count, Index, Json
from verimove.cli.output import printable, progress_bar, say, say_json
from verimove.files import replacing
from verimove.qvm.opcodes import Op
from verimove.verify import twin_programs

_MOST_SAVED = 5  # one fault in an engine can spoil thousands of programs, and each takes seconds to shrink


def jit(
    *,
    programs: Count = 2000,
    seed: Index = 0,
    jobs: Count | None = None,
    out: Path = Path("disagreements"),
    json: Json = False,
) -> int:
    """Set the bytecode compiler against the interpreter, on random programs.

    Parameters
    ----------
    programs
        How many to run.
    seed
        The same seed gives the same programs, for any number of jobs.
    jobs
        Processes. The default is one for each core.
    out
        The folder in which the first few disagreements are saved, shrunk.
    """
    findings: list[dict[str, object]] = []
    with progress_bar("verifying") as progress:
        for tally in twin_programs.compare(programs, seed, jobs or joblib.cpu_count()):
            for number in tally.disagreeing[len(findings) : _MOST_SAVED]:
                findings.append(_save(twin_programs.explain(number, seed), seed, out))
            progress(tally.endings.total(), programs)
    ran, size, wrong = tally.endings.total(), tally.opcodes.total(), len(tally.disagreeing)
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


def _save(finding: twin_programs.Finding, seed: int, folder: Path) -> dict[str, object]:
    file = folder / f"jit-{seed}-{finding.program}.asm"
    call = " ".join(map(str, [finding.entry, *finding.arguments, "--steps", finding.steps]))
    header = (
        f"; {printable(finding.difference)}\n"
        f"; verimove qvm asm {file.name}\n"
        f"; verimove qvm call {file.stem}.qvm {call} --engine jit\n\n"
    )
    folder.mkdir(parents=True, exist_ok=True)
    with replacing(file) as stream:
        stream.write((header + finding.text).encode())
    return {key: value for key, value in finding._asdict().items() if key != "text"} | {"file": str(file)}
