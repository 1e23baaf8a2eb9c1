"""`from_qvm`: choosing the profile of a module, or finding one."""

from collections.abc import Sequence

from verimove.io import StrPath, given_files
from verimove.movement.modules import profile as profiles
from verimove.movement.modules.calling import Cvars, as_number
from verimove.movement.modules.model import ModuleModel
from verimove.qvm import EngineName, Module, sources


def from_qvm(
    path: StrPath | bytes | Module,
    cvars: Cvars | None = None,
    *,
    physics: str | int | None = None,
    engine: EngineName = "jit",
    profile: StrPath | None = None,
    files: StrPath | Sequence[StrPath] | None = None,
) -> ModuleModel:
    """The movement in a .qvm, or in the qagame.qvm of a pk3 or folder. Unless known, it is searched for.

    The search plays its game, which may read that pk3 or folder, and `files`.
    """
    module = path if isinstance(path, Module) else sources.load(path)
    given = dict(cvars or {})
    chosen = _known(module, given) if profile is None else profiles.load(profile)
    if chosen is None:
        from verimove.movement.discovery.keeping import found_in  # the host of whole games is large

        by_name = isinstance(physics, str) and not physics[:1].isdigit()  # "66ms" needs no switch
        chosen = found_in(module, given, engine, given_files(path, files), by_name).profile
        # The rest are at their defaults, or were given to the game that was watched.
        open_to_change = {name.lower() for name in (*chosen.cvars, chosen.switch)}
        given = {name: value for name, value in given.items() if name.lower() in open_to_change}
    for name, value in list(given.items()):
        named = [key for key, each in chosen.physics.items() if as_number(each.value) == as_number(value)]
        if name.lower() == chosen.switch.lower() and named:
            del given[name]
            physics = named[0] if physics is None else physics
    return ModuleModel(module, chosen, given, engine, physics)


def _known(module: Module, cvars: Cvars) -> profiles.Profile | None:
    """The profile with the module's hash, if it has all these cvars."""
    for profile in profiles.known().values():
        names = {name.lower() for name in (*profile.cvars, *profile.hosted, profile.switch)}
        if profile.sha256 == module.sha256 and names >= {name.lower() for name in cvars}:
            return profile
    return None
