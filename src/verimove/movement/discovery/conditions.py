"""The words that a game gives its movement: globals, cvars, fields of the pmove_t, and a new player."""

import re
from collections.abc import Callable

import numpy as np
from msgspec.structs import asdict, replace

from verimove.arguments import Array
from verimove.layouts import ENTITY_NONE, PlayerState
from verimove.lowlevel.structs import offset_of
from verimove.movement.discovery.shape import missing
from verimove.movement.discovery.uses import Uses
from verimove.movement.discovery.watcher import READ, VARIED, WRITTEN
from verimove.movement.discovery.watching import Watched, commonest
from verimove.movement.modules.call_setup import CVAR_FORMAT, CVAR_VALUES, data_end
from verimove.movement.modules.profile import SIZES, Cvar, ForcedBits, PmoveLayout, Profile, Setting
from verimove.qvm import Module

_STATE_BYTES = PlayerState.dtype.itemsize
_NUMBERS = [offset_of(PlayerState, name) for name in ("gravity", "speed")]
_CLOCK = offset_of(PlayerState, "commandTime")
_PLACE = ("commandTime", "origin", "velocity", "viewangles", "delta_angles", "clientNum")


def free_offsets(profile: Profile) -> list[int]:
    """Of the words of the pmove_t that have no name."""
    named = {name: at for name, at in asdict(profile.frame).items() if name != "size" and at is not None}
    taken = {word for name, at in named.items() for word in range(at, at + SIZES.get(name, 4), 4)}
    taken |= {setting.offset for setting in profile.settings.values()}
    return [offset for offset in range(0, profile.frame.size - 3, 4) if offset not in taken]


def global_marks(module: Module, frame: PmoveLayout, watched: Watched) -> dict[int, int]:
    """The marks of the words that are neither the stack, nor a pmove_t, nor a player's state."""
    blocks = [range(at, at + frame.size) for at in np.unique(watched.calls["frame_at"]).tolist()]
    blocks += [range(at, at + _STATE_BYTES) for at in np.unique(watched.calls["state_at"]).tolist()]
    return {
        address: marks
        for address, marks in watched.marks.items()
        if address + 4 <= data_end(module) and not any(address in block for block in blocks)
    }


def as_in(module: Module, uses: Uses, profile: Profile, watched: Watched) -> Profile:
    """The profile, with the conditions and the defaults of this game."""
    marks = global_marks(module, profile.frame, watched)
    end = data_end(module)
    _refuse_more_state(module, watched, marks)
    written = {address for address, each in marks.items() if each & WRITTEN}
    read = ({address for address, each in marks.items() if each & READ} | uses.read) - written
    # Putting these back before each frame is what keeps players apart, however a run is split.
    carried = {address for address in written if marks[address] & READ} | (uses.stored.keys() - written)
    cvars = _cvars(watched, read)
    theirs = {at for cvar in cvars.values() for at in _words_of_cvar(cvar.address)}
    loaded = module.data + module.literals
    inputs = sorted(at for at in (read | uses.tables) - written - carried - theirs if 0 <= at <= end - 4)
    given = watched.living["frame_in"]
    usual = {offset: commonest(given[:, offset // 4]) for offset in range(0, profile.frame.size - 3, 4)}
    return replace(
        profile,
        memory={
            at: value
            for at in inputs
            if (value := watched.word(at)) != int.from_bytes(loaded[at : at + 4], "little", signed=True)
        },
        reset={at: watched.word(at) for at in sorted(carried) if 0 <= at <= end - 4},
        fixed={offset: usual[offset] for offset in free_offsets(profile) if usual[offset]},
        settings=_settings(profile, usual, watched),
        cvars=cvars,
        spawn={at: word for at, word in profile.spawn.items() if at == _CLOCK} | _spawn(watched),
    )


def _settings(profile: Profile, usual: dict[int, int], watched: Watched) -> dict[str, Setting]:
    found = {name: Setting(each.offset, usual.get(each.offset, 0)) for name, each in profile.settings.items()}
    length = watched.game.cvars.get("pmove_msec", "")
    # While frames are not fixed their length is unused, and OSP then passes another than the cvar's.
    if "pmove_msec" in found and not found["pmove_fixed"].default and re.fullmatch("[1-9][0-9]?", length):
        found["pmove_msec"] = replace(found["pmove_msec"], default=int(length))
    return found


def _refuse_more_state(module: Module, watched: Watched, marks: dict[int, int]) -> None:
    """The function alone has nothing behind a player's state, where the game has the rest of the client."""
    for start in np.unique(watched.calls["state_at"]).tolist():
        for address, each in marks.items():
            if start <= address < start + watched.stride and each & READ and each & WRITTEN:
                raise missing(
                    module,
                    f"Pmove keeps state for each player outside playerState_t, {address - start} bytes into "
                    "the client. Host the whole game with vm.game",
                )


def changing(module: Module, frame: PmoveLayout, watched: Watched) -> list[int]:
    """The globals that Pmove read, and that were not the same each time."""
    return [address for address, marks in global_marks(module, frame, watched).items() if marks & VARIED]


def _cvars(watched: Watched, read: set[int]) -> dict[str, Cvar]:
    """Those that Pmove reads from the module's own copy."""
    found = {}
    for name, addresses in watched.game.cvar_addresses.items():
        used = [at for at in set(addresses) if not read.isdisjoint(_words_of_cvar(at))]
        if len(used) == 1:
            value, whole = CVAR_FORMAT.unpack_from(watched.game.memory.data, used[0] + CVAR_VALUES)
            if abs(value) < 1 << 31 and int(value) == whole:
                found[name] = Cvar(used[0], value)
    return found


def _unplaced(states: Array) -> Array:
    """Without what says who, when and where each player is, which no cvar decides."""
    copied = states.copy()
    for name in _PLACE:
        copied[name] = 0
    return copied


def _spawn(watched: Watched) -> dict[int, int]:
    call = watched.newborn
    state = _unplaced(np.array([call["state_in"]]))
    for name in ("gravity", "speed"):  # a game may see a changed cvar only after the spawn
        state[name] = commonest(watched.living["state_in"][name])
    state["groundEntityNum"], state["viewheight"] = ENTITY_NONE, call["state_out"]["viewheight"]
    return {4 * index: word for index, word in enumerate(words_of(state)[0].tolist()) if word}


def words_of(states: Array) -> Array:
    return np.ascontiguousarray(states).view(np.int32).reshape(len(states), -1)


def forced(own: Watched, other: Watched, matters: Callable[[int, int], bool]) -> dict[int, ForcedBits]:
    """The bits of the state that are one way all through this game and the other way all through that.

    `matters` says of an offset and a mask whether flipping those bits changes how a player moves.
    """
    ours, theirs = (words_of(_unplaced(watched.living["state_in"])) for watched in (own, other))
    loose = np.bitwise_or.reduce(ours ^ ours[0]) | np.bitwise_or.reduce(theirs ^ theirs[0])
    found = {}
    for index, mask in enumerate(((ours[0] ^ theirs[0]) & ~loose).tolist()):
        if mask and matters(4 * index, mask):
            is_number = 4 * index in _NUMBERS or (mask & 0xFFFFFFFF).bit_count() > 1
            whole = -1 if is_number and not loose[index] else mask
            found[4 * index] = ForcedBits(whole, int(ours[0, index]) & whole)
    return found


def inputs_of(profile: Profile) -> list[int]:
    """The addresses of the globals that it gives a value."""
    return [*profile.memory, *(at for cvar in profile.cvars.values() for at in _words_of_cvar(cvar.address))]


def _words_of_cvar(address: int) -> range:
    return range(address + CVAR_VALUES, address + CVAR_VALUES + CVAR_FORMAT.size, 4)
