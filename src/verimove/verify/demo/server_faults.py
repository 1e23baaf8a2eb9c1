"""What a demo's clocks and settings show, with no need of a replay."""

from collections.abc import Iterator, Sequence

import numpy as np

from verimove.arguments import Array
from verimove.demos import Run, Server
from verimove.game import is_urban_terror
from verimove.maps import World, entities
from verimove.movement import codes
from verimove.verify.demo.gaps import durations, is_living
from verimove.verify.demo.movement_faults import LEAST_GAPS
from verimove.verify.demo.recovery import USUAL_FRAME_MSEC

# A timed run is unfair if one of these is off its default.
FAIR_SETTINGS = {
    "sv_cheats": 0,
    "timescale": 1,
    "g_speed": 320,
    "g_gravity": 800,
    "g_knockback": 1000,
    "pmove_msec": 8,
}
# These vary on honest servers. They are reported if they are off the defaults of Defrag, or of the others.
_DEFRAG_SETTINGS = {"defrag_obs": 1, "defrag_svfps": 125, "defrag_clfps": 125}
_OTHER_SETTINGS = {"pmove_fixed": 0, "g_synchronousClients": 0}
_URBAN_TERROR_SPEED = 220  # whatever its g_speed is
_STATE_FIELDS = {"g_speed": "speed", "g_gravity": "gravity"}
_SPEED_FACTORS = 1, 1.3, 1.5  # plain, with haste, and with Team Arena's scout
_DEFRAG_PROMODE_FLAG = 0x8000  # in pm_flags
_COMMON_FRAME_MSECS = 50, 33, 25, 8
_BLOCKS = 8  # into which a demo is cut, to see whether its clocks drift steadily
_LEAST_DRIFT = 32  # in ms
_LEAST_DRIFT_RATE = 0.002  # a real clock is good to a part in ten thousand
_STEADY_SHARE = 0.9


def default_settings(server: Server, world: World) -> dict[str, float]:
    """The mod's defaults on a map, which may set its own gravity."""
    defaults: dict[str, float] = dict(FAIR_SETTINGS)
    if is_urban_terror(server.mod):
        defaults["g_speed"] = _URBAN_TERROR_SPEED
    if world.entities and "gravity" in world.entities[0]:
        defaults["g_gravity"] = entities.numbers(world.entities[0]["gravity"], 1)[0]
    return defaults | (_DEFRAG_SETTINGS if server.mod == "defrag" else _OTHER_SETTINGS)


def declared(servers: Sequence[Server], name: str) -> list[float]:
    """Each value that a setting is said to have."""
    texts = dict.fromkeys(each.info[name.lower()] for each in servers if name.lower() in each.info)
    return [entities.numbers(text, 1)[0] for text in texts]


def _in_force(servers: Sequence[Server], name: str) -> list[float]:
    """The declared values of a setting, unless the game ignores it."""
    is_ignored = name == "g_speed" and any(is_urban_terror(each.mod) for each in servers)
    return [] if is_ignored else declared(servers, name)


def changed_settings(
    servers: Sequence[Server], states: Array, defaults: dict[str, float]
) -> dict[str, float]:
    """The settings that are off their defaults. Where the servers are silent, the states may show one."""
    changed = {}
    for name, default in defaults.items():
        values = _in_force(servers, name)
        if not values and name in _STATE_FIELDS:
            values = undeclared_values(states, name, [default]).tolist()[:1]
        if others := [value for value in values if value != default]:
            changed[name] = others[0]
    return changed


def undeclared_values(states: Array, name: str, values: Sequence[float]) -> Array:
    """The speeds or gravities in the states that a setting's `values` cannot give. A few are no matter."""
    shown = states[_STATE_FIELDS[name]][(states["pm_type"] == codes.PM_NORMAL) & (states["speed"] != 0)]
    factors = _SPEED_FACTORS if name == "g_speed" else (1,)
    products = np.outer(np.trunc(values), factors)
    others = shown[~np.isin(shown, [np.floor(products), np.round(products)])]  # the game cuts a float
    return np.asarray(others if len(others) >= LEAST_GAPS else others[:0])


def hidden_settings(servers: Sequence[Server], states: Array) -> Iterator[str]:
    """A speed or a gravity in the states that is not the one which the server declares."""
    for name, field in _STATE_FIELDS.items():
        values = _in_force(servers, name)
        if values and len(others := undeclared_values(states, name, values)):
            yield f"{len(others):,} states have a {field} of {others[0]}, though {name} is {values[0]:g}"


def defrag_faults(servers: Sequence[Server], states: Array, world: World) -> Iterator[str]:
    """Physics other than the declared one, and haste that neither the map nor a cheat can have given."""
    living = states[is_living(states)]
    is_promode = living["pm_flags"] & _DEFRAG_PROMODE_FLAG != 0
    if declared(servers, "df_promode") == [0] and is_promode.sum() >= LEAST_GAPS:
        yield f"{is_promode.sum():,} states have CPM's physics, though df_promode is 0"
    has_source = "item_haste" in world.entity_text.lower() or any(declared(servers, "sv_cheats"))
    is_plain_run = declared(servers, "defrag_gametype") in ([1], [5])  # other types give powerups themselves
    hasted = np.count_nonzero(living["powerups"][:, codes.PW_HASTE])
    if is_plain_run and not has_source and hasted >= LEAST_GAPS:
        yield f"{hasted:,} states have haste, which the map does not give"


def declared_frame_msec(server: Server) -> int | None:
    """The length of the server's frames, if it gives their rate."""
    rates = [*declared([server], "sv_fps"), *declared([server], "defrag_svfps")]
    return int(1000 // rates[0]) if rates and 1 <= rates[0] <= 1000 else None


def _has_timescale(servers: Sequence[Server]) -> bool:
    return any(value != 1 for value in declared(servers, "timescale"))


def usual_step(server_times: Array) -> int:
    """The commonest time between two snapshots, or 0."""
    steps = np.diff(server_times.astype(np.int64))
    values, counts = np.unique(steps[steps > 0], return_counts=True)
    return int(values[counts.argmax()]) if len(values) else 0


def likely_frame_msecs(server: Server, server_times: Array) -> list[int]:
    """What the length of the server's frames may be, the likeliest first."""
    step = usual_step(server_times) or USUAL_FRAME_MSEC
    known = declared_frame_msec(server)
    if known and (step % known == 0 or not _has_timescale([server])):
        return [known]
    divisor = next((msec for msec in _COMMON_FRAME_MSECS if step % msec == 0), min(step, 1000))
    return list(dict.fromkeys([divisor, _COMMON_FRAME_MSECS[0]]))


def clock_faults(servers: Sequence[Server], states: Array, server_times: Array) -> Iterator[str]:
    """Frames that `timescale` has shortened in secret, and a player's clock that drifts from the server's."""
    if _has_timescale(servers) or len(states) < _BLOCKS * LEAST_GAPS:
        return
    steps: Array = np.diff(server_times.astype(np.int64))
    lags = (server_times.astype(np.int64) - states["commandTime"])[is_living(states)]
    frame, *other_frames = {declared_frame_msec(each) for each in servers}
    step = usual_step(server_times)
    is_steady = not other_frames and step > 1 and np.mean(steps % step == 0) > _STEADY_SHARE
    if frame and is_steady and step % frame and (frame <= USUAL_FRAME_MSEC or _is_own_clock(step, lags)):
        yield f"the server's clock moves by {step} ms at a time, though it declares frames of {frame} ms"
    if len(lags) >= _BLOCKS * LEAST_GAPS:
        changes = np.diff([np.median(block) for block in np.array_split(lags, _BLOCKS)])
        drift = changes.sum()
        rate = drift / max(steps.clip(0).sum(), 1) * _BLOCKS / (_BLOCKS - 1)
        is_even = (abs(changes - changes.mean()) < abs(changes.mean()) / 2).all()
        if is_even and abs(drift) >= _LEAST_DRIFT and abs(rate) >= _LEAST_DRIFT_RATE and _moves_on(states):
            pace = "slower" if rate > 0 else "faster"
            yield f"the player's clock runs steadily {abs(rate):.1%} {pace} than the server's"


def _is_own_clock(step: int, lags: Array) -> bool:
    """Other programs than servers write a snapshot every few commands, whatever the frames are."""
    return bool(step % USUAL_FRAME_MSEC and len(np.unique(lags)) > 1)


def _moves_on(states: Array) -> bool:
    """The clock of a player who has lost the connection stands still, which is no drift."""
    moving = np.array_split(np.diff(states["commandTime"]) > 0, _BLOCKS)
    return all(block.any() for block in moving)


def _gap_msec_at(states: Array, run: Run) -> int:
    """By how much the snapshots of a run's start and finish may be later than those moments, together."""
    ends = np.array([run.finish] if run.start is None else [run.start, run.finish])
    return int(abs(durations(ends - 1, states)).sum())


def timer_faults(run: Run, states: Array, timers: Array) -> Iterator[str]:
    """A timer that shows less than the time which the player's own clock took.

    `timers` has what it shows in each state. A start's flag hides a second start in the same gap, so the run
    is taken to begin in the last gap in which the timer began anew.
    """
    if run.start is None:
        return
    later = np.arange(run.start + 1, run.finish)
    msec = durations(later - 1, states)
    restarts = later[(timers[later] <= msec) & (timers[later] < timers[later - 1] + msec)]
    start = int(restarts.max(initial=run.start))
    elapsed = int(states["commandTime"][run.finish]) - int(states["commandTime"][start])
    if run.msec < elapsed - _gap_msec_at(states, run._replace(start=start)):
        yield f"the timer shows {seconds_text(run.msec)} for a run of {seconds_text(elapsed)}"


def replay_faults(run: Run, states: Array, replayed_msec: int | None) -> Iterator[str]:
    """A timer that shows less than a hosted game's did, if that game replayed the run."""
    if replayed_msec and run.msec < replayed_msec - _gap_msec_at(states, run):
        shown, replayed = map(seconds_text, (run.msec, replayed_msec))
        yield f"the timer shows {shown}, and the same movement takes {replayed}"


def seconds_text(msec: int) -> str:
    """A time as a reason gives it."""
    return f"{msec / 1000:.3f} s"
