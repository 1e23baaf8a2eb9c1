"""`verimove qvm profile`."""

from pathlib import Path
from typing import Annotated

import msgspec
from cyclopts import Parameter

from verimove.cli.options import Json, ModuleName, ModulePath
from verimove.cli.output import say, say_json, write
from verimove.cli.rules import Cvars, pairs
from verimove.io import check_writable, given_files
from verimove.movement.discovery import ProfileProof, ProfileSearch, find_profile
from verimove.movement.modules import profile as profiles
from verimove.qvm import EngineName, load


def profile(
    file: ModulePath,
    *,
    name: ModuleName = None,
    cvar: Cvars = None,
    files: Annotated[list[Path] | None, Parameter(negative="")] = None,
    prove: str | None = None,
    engine: EngineName = "jit",
    out: Path | None = None,
    json: Json = False,
) -> int:
    """Find a module's movement, and prove it against the module's own game.

    Parameters
    ----------
    files
        A pk3 or folder that its game may read. The one that holds the module counts as given.
    prove
        Prove this profile instead of the one that is found: a file, or urt43.
    engine
        What replays the calls.
    out
        Write the profile to this file, for --profile.
    """
    module = load(file, name)
    cvars = pairs("--cvar", cvar)
    readable = given_files(file, files)
    if out:
        check_writable(out)
    if prove is None:
        found = find_profile(module, cvars, engine, readable)
        shown = found.profile
        proofs = found.proofs
    else:
        shown = profiles.load(prove)
        proofs = ProfileSearch(module, shown.hosted | cvars, readable).proofs(shown, engine)
    if out:
        write(out, shown.to_toml().encode(), file)
    if json:
        say_json({"source": module.source, "profile": shown, "proofs": proofs})
    else:
        for key, text in (*_summary(shown).items(), *(("proof", _verdict(each)) for each in proofs)):
            if text:
                say(f"{key:10}{text}")
    return 1 if any(each.mismatches for each in proofs) else 0


def _summary(shown: profiles.Profile) -> dict[str, str]:
    fields = msgspec.to_builtins(shown.frame)
    size = fields.pop("size")
    offsets = [f"{key} {fields[key]}" for key in sorted(fields, key=fields.get)]
    defaults = {key: each.default for key, each in shown.settings.items()}
    settings = [f"{key}={hex(value) if key == 'tracemask' else value}" for key, value in defaults.items()]
    own_cvars = [f"{key}={each.default:g}" for key, each in shown.cvars.items()]
    hosted_cvars = [f"{key}={value}" for key, value in shown.hosted.items()]
    return {
        "Pmove": f"instruction {shown.entry}",
        "pmove_t": f"{size} bytes: {', '.join(offsets)}",
        "settings": ", ".join(settings),
        "cvars": ", ".join(own_cvars + hosted_cvars),
        "physics": ", ".join(f"{key} ({shown.switch} {each.value})" for key, each in shown.physics.items()),
        "words": f"set in globals {len(shown.memory)}, pmove_t {len(shown.fixed)}, state {len(shown.forced)}",
    }


def _verdict(proof: ProfileProof) -> str:
    under = f"{proof.physics}: " if proof.physics else ""
    if proof.mismatches:
        return f"{under}{proof.mismatches:,} of {proof.calls:,} calls differ, from {proof.first_mismatch}"
    reached = ", ".join(f"{count:,} {kind}" for kind, count in proof.reached.items())
    return f"{under}all {proof.calls:,} calls reproduced bit for bit ({reached})"
