"""Finding the inputs that a module's movement reads but that its model never varies, called switches.

They are the integer cvars, and the words of the pmove_t that the code tests and nothing sets, such as its
debug level. A model can be given them as settings, so that they differ from case to case. A port's saved
case then names them, and its replay needs the same settings.
"""

import functools
import re
from collections.abc import Iterable, Mapping

import msgspec

from verimove.movement import Model, ModuleModel, UrbanTerror
from verimove.movement.modules import MAX_SETTINGS, SIZES, Profile, Setting, call_setup
from verimove.movement.urban_terror import SWITCHES
from verimove.qvm import LOADS, STORES, ModuleCode, Op, StackValue, Statement
from verimove.recordings.tables.columns import heading_key

_WORD_NAME = re.compile(r"pmove_\d+")  # a word of the pmove_t is named by its offset
_WORD_BYTES = 4


def with_switches(model: Model, names: Iterable[str] | None = None) -> Model:
    """The model with the named switches, or with all, as further settings. Other names are ignored."""
    if not isinstance(model, ModuleModel | UrbanTerror):
        return model
    if names is None:
        return _extended(model, None)
    wanted = frozenset(map(heading_key, names)) - set(map(heading_key, model.default_settings))
    return _extended(model, wanted) if wanted else model


def switch_defaults(names: Iterable[str], cvars: Mapping[str, float | str]) -> dict[str, int]:
    """For each of the names that is a switch, its value in a model that has these cvars."""
    numbers = {heading_key(name): int(each) for name, each in cvars.items() if not isinstance(each, str)}
    switches = [name for name in names if heading_key(name) in numbers or _WORD_NAME.fullmatch(name)]
    return {name: numbers.get(heading_key(name), 0) for name in switches}


@functools.lru_cache(maxsize=1)  # a replay asks again for each chunk of its recording
def _extended(model: ModuleModel | UrbanTerror, wanted: frozenset[str] | None) -> Model:
    if isinstance(model, UrbanTerror):
        return model._with_switches(
            name for name in SWITCHES if wanted is None or heading_key(name) in wanted
        )
    code = ModuleCode(model.module)
    own = model.profile.settings
    statements = [each for start in code.below([model.profile.entry]) for each in code.statements(start)]
    found = _unset_words(model.profile, statements) | _integer_cvars(model, statements)
    names = [name for name in found if name not in own and (wanted is None or heading_key(name) in wanted)]
    settings = own | {name: found[name] for name in names[: MAX_SETTINGS - len(own)]}
    profile = msgspec.structs.replace(model.profile, settings=settings)
    return ModuleModel(model.module, profile, *model._made_with)


def _loads(statements: list[Statement]) -> list[StackValue]:
    """The addresses that are read."""
    values = (value for each in statements for part in each.parts for value in part.within())
    return [value.parts[0] for value in values if value.op in LOADS]


def _integer_cvars(model: ModuleModel, statements: list[Statement]) -> dict[str, Setting]:
    """The cvars that the code reads only as integers.

    A setting is written at an offset from the pmove_t, so a cvar's value can be one too, at a larger offset.
    """
    read = {offset for base, offset in map(StackValue.place, _loads(statements)) if base is None}
    pmove_address = int(call_setup.lay_out(model.module, model.profile)[0]["pmove_address"][0])
    found = {}
    for name, cvar in model.profile.cvars.items():
        as_float = cvar.address + call_setup.CVAR_VALUES
        as_integer = as_float + _WORD_BYTES
        if as_integer in read and as_float not in read and name != model.profile.switch:
            found[name] = Setting(as_integer - pmove_address, int(model.cvars[name]))
    return found


def _unset_words(profile: Profile, statements: list[Statement]) -> dict[str, Setting]:
    """The words of the pmove_t that the code compares, and that are no pointers and are never written.

    An expression points to the pmove_t if the trace callback is loaded through it.
    """
    targets = [each.parts[0] for each in statements if each.op == Op.CALL]
    traces = (each.parts[0].place() for each in targets if each.op == Op.LOAD4)
    frames = {base for base, offset in traces if base and offset == profile.frame.trace}

    def offsets(addresses: Iterable[StackValue]) -> set[int]:
        return {offset for base, offset in map(StackValue.place, addresses) if base in frames}

    def words(values: Iterable[StackValue | None]) -> set[int]:
        return offsets(each.parts[0] for each in values if each and each.op == Op.LOAD4)

    tested = words(part for each in statements if Op.EQ <= each.op <= Op.GEU for part in each.parts)
    stores = [each.parts[0] for each in statements if each.op in STORES]
    pointers = words([*targets, *(each.place()[0] for each in _loads(statements) + stores)])
    unset = tested - offsets(stores) - pointers - _described_bytes(profile)
    return {
        f"pmove_{at}": Setting(at, 0) for at in sorted(unset) if 0 <= at <= profile.frame.size - _WORD_BYTES
    }


def _described_bytes(profile: Profile) -> set[int]:
    """The bytes of the pmove_t that the profile accounts for."""
    offsets = msgspec.structs.asdict(profile.frame)
    del offsets["size"]
    spans = [(at, SIZES.get(name, _WORD_BYTES)) for name, at in offsets.items() if at is not None]
    spans += [(each.offset, _WORD_BYTES) for each in profile.settings.values()]
    spans += [(at, _WORD_BYTES) for each in (profile, *profile.physics.values()) for at in each.fixed]
    return {at for start, size in spans for at in range(start, start + size)}
