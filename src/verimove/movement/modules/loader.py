"""`from_qvm`: choosing the profile of a module, or discovering one."""

from collections.abc import Sequence

from verimove import qvm
from verimove.arithmetic import Snap, resolve_arithmetic
from verimove.io import StrPath, given_files
from verimove.maps import Collision
from verimove.movement.arguments import as_number
from verimove.movement.modules.call_setup import Cvars
from verimove.movement.modules.model import ModuleModel
from verimove.movement.modules.profile import Profile, known, load


def from_qvm(
    path: StrPath | bytes | qvm.Module,
    cvars: Cvars | None = None,
    *,
    physics: str | int | None = None,
    engine: qvm.EngineName = "jit",
    profile: StrPath | None = None,
    files: StrPath | Sequence[StrPath] | None = None,
    arithmetic: str | None = None,
    collision: Collision | None = None,
    snap: Snap | None = None,
) -> ModuleModel:
    """Return the movement of a game module, as a model.

    `path` is a .qvm, a pk3 or folder with a qagame.qvm, the bytes of a module, or a loaded one. `cvars` maps
    names to values. `physics` is "vq3" or "cpm" for a module that has both, or "8ms" or "66ms" for Urban
    Terror's sub-steps. `engine` is "jit" or "interpreter", which give the same bits.

    `profile` is the file, or the name, of a profile that says how to call the module's `Pmove`. Without one,
    an unknown module's `Pmove` is searched for, once, by playing its game. That game may read the pk3 or
    folder at `path`, and `files`.

    `arithmetic`, `collision` and `snap` are as for `Quake3`. They choose how the engine answers the module.

    Raises `BadInput` if the module cannot be read, its movement cannot be found or cannot run alone, or it
    has no such cvar or physics.
    """
    collision, snap = resolve_arithmetic(arithmetic, collision, snap)
    module = path if isinstance(path, qvm.Module) else qvm.load(path)
    given = dict(cvars or {})
    chosen = _known_profile(module, given) if profile is None else load(profile)
    if chosen is None:
        from verimove.movement.discovery import find_profile  # the host of whole games is slow to import

        needs_switch = isinstance(physics, str) and not physics[:1].isdigit()  # "66ms" needs none
        chosen = find_profile(module, given, engine, given_files(path, files), needs_switch).profile
        # The other cvars are at their defaults, or were given to the game in which the profile was found.
        changeable = {name.lower() for name in (*chosen.cvars, chosen.switch)}
        given = {name: value for name, value in given.items() if name.lower() in changeable}
    for name, value in list(given.items()):  # a value of the switch is another way to choose the physics
        named = [key for key, each in chosen.physics.items() if as_number(each.value) == as_number(value)]
        if name.lower() == chosen.switch.lower() and named:
            del given[name]
            physics = named[0] if physics is None else physics
    return ModuleModel(module, chosen, given, engine, physics, collision=collision, snap=snap)


def _known_profile(module: qvm.Module, cvars: Cvars) -> Profile | None:
    """The built-in profile with the module's hash, if it has all these cvars."""
    for profile in known().values():
        names = {name.lower() for name in (*profile.cvars, *profile.hosted, profile.switch)}
        if profile.sha256 == module.sha256 and names >= {name.lower() for name in cvars}:
            return profile
    return None
