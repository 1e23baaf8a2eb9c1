"""The options that all audits take, and the running and reporting of one."""

import dataclasses
import math
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Generic, NamedTuple, TypeVar

import numpy as np
from cyclopts import Parameter

from verimove import view
from verimove.arguments import Array
from verimove.cli.inputs import check_recording_name
from verimove.cli.options import Count, Index, Json, MapName, MapPath, open_world
from verimove.cli.output import progress_bar, say, say_json, say_written
from verimove.cli.rules import Rules
from verimove.errors import BadInput
from verimove.io import check_writable
from verimove.tasks import places
from verimove.tasks.audit import Audit, Finding

F = TypeVar("F", bound=Finding)


@Parameter(name="*")
@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """The options of every audit.

    Parameters
    ----------
    starts
        X,Y,Z or an entity's name, to explore from as well as from the spawn points. It may be repeated.
    triggers
        Whether jump pads, teleporters and deadly triggers count.
    plot
        Draw the findings in this picture.
    out
        Save a recording that shows a finding.
    finding
        The number of the finding that --out saves and --plot draws large. Without it, --out saves the first.
    top
        How many findings to print. The JSON has all.
    frames
        Stop after playing this many frames. With --budget inf, the result is then the same in every run.
    seed
        Of the random numbers.
    threads
        The default is all cores.
    """

    map: MapPath = None
    name: MapName = None
    starts: Annotated[list[str] | None, Parameter(name="--from", allow_leading_hyphen=True, negative="")] = (
        None
    )
    triggers: bool = True
    plot: Path | None = None
    out: Path | None = None
    finding: Count | None = None
    top: Count = 20
    frames: Count | None = None
    seed: Index = 0
    threads: Count | None = None
    json: Json = False


DEFAULT_OPTIONS = Options()


class Wording(NamedTuple, Generic[F]):
    """What is looked for, in the plural; a line on each finding; and what the findings prove."""

    subject: str
    describe: Callable[[F], str]
    caveat: str


def point_text(point: Array) -> str:
    """A point in whole units."""
    return places.text(np.round(point))


def run_audit(
    search: Callable[..., Audit[F]], wording: Wording[F], options: Options, rules: Rules, **arguments: Any
) -> int:
    """Run an audit, report it, and return the exit status."""
    _check_outputs(options)
    world = rules.world(open_world(options.map, options.name))
    model = rules.model()
    if "triggers" in rules.names():
        raise BadInput("an audit has triggers unless it is given --no-triggers, and takes no --set triggers")
    arguments |= {"starts": options.starts or [], "triggers": options.triggers, "seed": options.seed}
    arguments |= {"frames": options.frames or math.inf, "threads": options.threads}
    with progress_bar("searching") as progress:
        result = search(world, model, progress=progress, **arguments)
    findings = result.findings
    chosen = (options.finding or 1) - 1
    if options.finding and chosen >= len(findings):
        raise BadInput(f"--finding {options.finding}: {world.name} has {len(findings)} findings")
    saved = options.out if findings else None
    if saved:
        findings[chosen].save(saved)
    if options.plot:
        title = _headline(result, wording)
        captions = [wording.describe(each) for each in findings]
        view.write_audit_picture(result, title, captions, chosen if options.finding else None, options.plot)
    if options.json:
        facts = {
            "places": len(result.places),
            "complete": result.is_complete,
            "unconfirmed": result.unconfirmed,
        }
        facts |= {"searched_frames": result.searched}
        listed = [{"number": number, **each._summary()} for number, each in enumerate(findings, 1)]
        say_json({"map": world.name, "findings": listed, **facts, "out": saved and str(saved)})
    else:
        _say_audit(result, wording, options.top)
        say_written(saved, options.plot)
    return 1 if findings else 0


def _check_outputs(options: Options) -> None:
    if options.plot:
        view.picture_format(options.plot)
        check_writable(options.plot)
    if options.out:
        check_recording_name(options.out)
    elif options.finding and not options.plot:
        raise BadInput("--finding goes with --out or --plot")


def _headline(result: Audit[F], wording: Wording[F]) -> str:
    found = (
        f"{len(result.findings) or 'none'} found{'' if result.is_complete else ' before the budget ran out'}"
    )
    return f"{wording.subject.capitalize()} on {result.world.name}: {found}"


def _say_audit(result: Audit[F], wording: Wording[F], top: int) -> None:
    findings = result.findings
    say(f"{_headline(result, wording)}, in {len(result.places):,} places explored.")
    width = max((len(each.setviewpos) for each in findings[:top]), default=0)
    for number, finding in enumerate(findings[:top], 1):
        say(f"{number:3}  {finding.setviewpos:{width}}  {wording.describe(finding)}")
    if len(findings) > top:
        say(f"     and {len(findings) - top:,} more: see --top and --json.")
    say(wording.caveat if findings else "That is no proof that there are none.")
    if not result.is_complete:
        left = (
            f"{result.unconfirmed:,} of its candidates untested"
            if result.unconfirmed
            else "some of the map unexplored"
        )
        say(f"The search stopped with {left}. Give it a larger --budget.")
