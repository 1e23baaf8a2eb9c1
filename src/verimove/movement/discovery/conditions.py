"""The values that a game gives `Pmove`: globals, cvars, fields of the pmove_t, and a new player's state."""

import re
from collections.abc import Callable

import numpy as np
from msgspec.structs import asdict, replace

from verimove.arguments import Array
from verimove.layouts import ENTITY_NONE, PlayerState
from verimove.lowlevel.structs import offset_of
from verimove.movement.discovery.instrumentation import READ, VARIED, WRITTEN
from verimove.movement.discovery.observed_game import ObservedGame, most_common_value
from verimove.movement.discovery.static_analysis import HOSTING_HINT, StaticAccesses
from verimove.movement.modules.call_setup import ALL_BITS, CVAR_FORMAT, CVAR_VALUES, data_end
from verimove.movement.modules.profile import SIZES, CvarCopy, ForcedBits, PmoveLayout, Profile, Setting
from verimove.qvm.naming import not_found

_STATE_BYTES = PlayerState.dtype.itemsize
_NUMBER_OFFSETS = [offset_of(PlayerState, name) for name in ("gravity", "speed")]
_CLOCK_OFFSET = offset_of(PlayerState, "commandTime")
_IDENTITY_FIELDS = ("commandTime", "origin", "velocity", "viewangles", "delta_angles", "clientNum")


def free_offsets(profile: Profile) -> list[int]:
    """The offsets of the words of the pmove_t that the profile has no name for."""
    named = {name: at for name, at in asdict(profile.frame).items() if name != "size" and at is not None}
    taken = {word for name, at in named.items() for word in range(at, at + SIZES.get(name, 4), 4)}
    taken |= {setting.offset for setting in profile.settings.values()}
    return [offset for offset in range(0, profile.frame.size - 3, 4) if offset not in taken]


def _global_accesses(layout: PmoveLayout, observed: ObservedGame) -> dict[int, int]:
    """The accesses to words that are not part of the stack, a pmove_t or a player's state."""
    blocks = [range(at, at + layout.size) for at in np.unique(observed.calls["pmove_at"]).tolist()]
    blocks += [range(at, at + _STATE_BYTES) for at in np.unique(observed.calls["state_at"]).tolist()]
    below_stack = (at for at in observed.accesses if at + 4 <= data_end(observed.module))
    return {at: observed.accesses[at] for at in below_stack if not any(at in block for block in blocks)}


def with_conditions_of(static: StaticAccesses, profile: Profile, observed: ObservedGame) -> Profile:
    """A copy of the profile, with the values that this game gave Pmove as its conditions and defaults."""
    module = observed.module
    accesses = _global_accesses(profile.frame, observed)
    last_word = data_end(module) - 4
    _refuse_per_client_state(observed, accesses)
    written = {address for address, each in accesses.items() if each & WRITTEN}
    read = ({address for address, each in accesses.items() if each & READ} | static.read) - written
    # Putting these back before each frame is what keeps players apart, however a run is split.
    carried = {address for address in written if accesses[address] & READ} | (static.stored.keys() - written)
    cvars = _cvars(observed, read)
    cvar_words = {at for cvar in cvars.values() for at in _words_of_cvar(cvar.address)}
    loaded = module.data + module.literals
    read_only = (read | static.tables) - written - carried - cvar_words
    inputs = sorted(at for at in read_only if 0 <= at <= last_word)
    given = observed.living_calls["pmove_in"]
    usual = {at: most_common_value(given[:, at // 4]) for at in range(0, profile.frame.size - 3, 4)}
    return replace(
        profile,
        memory={at: observed.word(at) for at in inputs if observed.word(at) != _word_as_loaded(loaded, at)},
        reset={at: observed.word(at) for at in sorted(carried) if 0 <= at <= last_word},
        fixed={offset: usual[offset] for offset in free_offsets(profile) if usual[offset]},
        settings=_settings(profile, usual, observed),
        cvars=cvars,
        spawn={at: word for at, word in profile.spawn.items() if at == _CLOCK_OFFSET} | _spawn(observed),
    )


def _word_as_loaded(loaded: bytes, address: int) -> int:
    return int.from_bytes(loaded[address : address + 4], "little", signed=True)


def _settings(profile: Profile, usual: dict[int, int], observed: ObservedGame) -> dict[str, Setting]:
    found = {name: Setting(each.offset, usual.get(each.offset, 0)) for name, each in profile.settings.items()}
    length = observed.game.cvars.get("pmove_msec", "")
    # While frames are not fixed their length is unused, and OSP then passes another than the cvar's.
    if "pmove_msec" in found and not found["pmove_fixed"].default and re.fullmatch("[1-9][0-9]?", length):
        found["pmove_msec"] = replace(found["pmove_msec"], default=int(length))
    return found


def _refuse_per_client_state(observed: ObservedGame, accesses: dict[int, int]) -> None:
    """Raise if Pmove keeps state in the rest of gclient_t, which it will not have when it runs alone."""
    for start in np.unique(observed.calls["state_at"]).tolist():
        for address, each in accesses.items():
            if start <= address < start + observed.stride and each & READ and each & WRITTEN:
                cause = "Pmove keeps state for each player outside playerState_t"
                place = f"{address - start} bytes into the client"
                raise not_found(observed.module, f"{cause}, {place}. {HOSTING_HINT}")


def varying_globals(layout: PmoveLayout, observed: ObservedGame) -> list[int]:
    """The addresses of the globals that Pmove read, and that did not always have the same value."""
    return [address for address, flags in _global_accesses(layout, observed).items() if flags & VARIED]


def _cvars(observed: ObservedGame, read: set[int]) -> dict[str, CvarCopy]:
    """The cvars that Pmove reads from the module's own copies."""
    found = {}
    for name, addresses in observed.game._cvar_addresses.items():
        used = [at for at in set(addresses) if not read.isdisjoint(_words_of_cvar(at))]
        if len(used) == 1:
            value, whole = CVAR_FORMAT.unpack_from(observed.game.memory.data, used[0] + CVAR_VALUES)
            if abs(value) < 1 << 31 and int(value) == whole:
                found[name] = CvarCopy(used[0], value)
    return found


def _without_identity(states: Array) -> Array:
    """A copy without the fields that say who, when and where each player is, which no cvar decides."""
    copied = states.copy()
    for name in _IDENTITY_FIELDS:
        copied[name] = 0
    return copied


def _spawn(observed: ObservedGame) -> dict[int, int]:
    """The words of a new player's state that are not zero, by offset."""
    call = observed.first_living_call
    state = _without_identity(np.array([call["state_in"]]))
    for name in ("gravity", "speed"):  # a game may see a changed cvar only after the spawn
        state[name] = most_common_value(observed.living_calls["state_in"][name])
    state["groundEntityNum"] = ENTITY_NONE
    state["viewheight"] = call["state_out"]["viewheight"]
    return {4 * index: word for index, word in enumerate(words_of(state)[0].tolist()) if word}


def words_of(states: Array) -> Array:
    """The rows of an array as int32 words. It is a view if the array is contiguous."""
    return np.ascontiguousarray(states).view(np.int32).reshape(len(states), -1)


def forced(
    own: ObservedGame, other: ObservedGame, matters: Callable[[int, int], bool]
) -> dict[int, ForcedBits]:
    """The bits of the state that have one value all through one game, and another all through the other.

    `matters` says of an offset and a mask whether flipping those bits changes how a player moves.
    """
    ours = words_of(_without_identity(own.living_calls["state_in"]))
    theirs = words_of(_without_identity(other.living_calls["state_in"]))
    varying = np.bitwise_or.reduce(ours ^ ours[0]) | np.bitwise_or.reduce(theirs ^ theirs[0])
    found = {}
    for index, mask in enumerate(((ours[0] ^ theirs[0]) & ~varying).tolist()):
        if mask and matters(4 * index, mask):
            is_number = 4 * index in _NUMBER_OFFSETS or (mask & ALL_BITS).bit_count() > 1
            whole = -1 if is_number and not varying[index] else mask
            found[4 * index] = ForcedBits(whole, int(ours[0, index]) & whole)
    return found


def inputs_of(profile: Profile) -> list[int]:
    """The addresses of the globals to which a profile gives a value."""
    return [*profile.memory, *(at for cvar in profile.cvars.values() for at in _words_of_cvar(cvar.address))]


def _words_of_cvar(address: int) -> range:
    return range(address + CVAR_VALUES, address + CVAR_VALUES + CVAR_FORMAT.size, 4)
