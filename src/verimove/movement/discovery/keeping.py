"""Searching once: what is found stays in the cache, under the module's hash, cvars and files."""

import sys
from functools import partial

import msgspec

from verimove.errors import BadInput, suggestion
from verimove.game import Shelf, as_value
from verimove.io import cache
from verimove.movement.discovery.search import Found, Search
from verimove.movement.discovery.watching import Files
from verimove.movement.modules.call_setup import Cvars, as_number
from verimove.qvm import EngineName, Module


def found_in(
    module: Module, cvars: Cvars, engine: EngineName, files: Files = None, by_name: bool = False
) -> Found:
    """`by_name`: physics will be chosen, so if no switch is evident, try every cvar that could be one."""
    kept = partial(_kept, module, engine, files, None if files is None else Shelf(files).fingerprint())
    try:
        usual = kept({}, False)
    except BadInput:
        if not cvars:
            raise
        return kept({name: as_value(value) for name, value in cvars.items()}, False)
    changed = _changed(module, usual, cvars)
    return kept(changed, by_name and not usual.profile.physics)


def _changed(module: Module, usual: Found, cvars: Cvars) -> dict[str, str]:
    """Those that need a game of their own: not at their defaults, and not a choice of known physics."""
    defaults = usual.cvars
    names = {name.lower(): name for name in defaults}
    changed = {}
    for given, value in cvars.items():
        name = names.get(str(given).lower(), str(given))
        if name not in defaults and not module.has_word(name):
            raise BadInput(f"{module.source}: it has no cvar {name}{suggestion(name, defaults)}")
        text = as_value(value)
        number = as_number(value)
        if isinstance(as_number(defaults.get(name, "")), float) and isinstance(number, str):
            raise BadInput(f"{module.source}: the cvar {name} must be a number, not {value!r}")
        same = [defaults.get(name, "")]
        same += [each.value for each in usual.profile.physics.values() if name == usual.profile.switch]
        if number not in map(as_number, same):
            changed[name] = text
    return changed


def _kept(
    module: Module,
    engine: EngineName,
    files: Files,
    fingerprint: str | None,
    cvars: dict[str, str],
    thorough: bool,
) -> Found:
    key = module.sha256, sorted(cvars.items()), engine, thorough, fingerprint
    if kept := cache.read("profiles", key):
        return msgspec.json.decode(kept, type=Found)
    under = "".join(f" {name}={value!r}" for name, value in cvars.items())
    what = "a switch of physics among all cvars of" if thorough else "the movement in"
    where = f"{module.source!r}{under and ' with'}{under}"
    print(f"verimove: searching for {what} {where} (once; later runs reuse it)", file=sys.stderr)
    found = Search(module, cvars, files, thorough).found(engine)
    cache.write("profiles", key, msgspec.json.encode(found))
    return found
