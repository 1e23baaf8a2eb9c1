"""A whole game module in a few hundred instructions, with a pmove_t like no real one.

A player falls, and goes along x at the forward key's value times `g_pace`, which the game copies to a global
when it starts. Before each think it copies `g_gravity` to the state, `g_lift` to the pmove_t, and the cvar of
its physics to a flag of the state, with which the forward key also moves the player along y.
"""

import verimove as vm

LAYOUT = {
    "lift": 0,
    "trace": 4,
    "pmove_msec": 8,
    "state": 12,
    "watertype": 16,
    "maxs": 20,
    "mins": 32,
    "command": 44,
    "contents": 68,
    "pmove_fixed": 72,
    "tracemask": 76,
    "waterlevel": 80,
}
SIZE, STRIDE, CPM_FLAG = 88, 512, 0x4000
_TRACE, _END, _MSEC, _SECONDS = 48, 108, 120, 124  # the locals of a step


def at(base, offset=0):
    return f"{base}; CONST {offset}; ADD"


def get(address):
    return f"{address}; LOAD4"


def put(address, value):
    return f"{address}; {value}; STORE4"


def call(target, *arguments):
    passed = "".join(f"{value}; ARG {8 + 4 * index}; " for index, value in enumerate(arguments))
    return f"{passed}{target}; CALL"


def pm(name, offset=0):
    return at(get("CONST pm"), LAYOUT[name] + offset)


def ps(name, offset=0):
    return at(get(pm("state")), vm.movement.PLAYER_STATE.fields[name][1] + offset)


def _step(extra):
    forward, seconds = f"{pm('command', 21)}; LOAD1; SEX8; CVIF", get(f"LOCAL {_SECONDS}")
    end = [
        put(
            f"LOCAL {_END + axis}",
            f"{get(ps('origin', axis))}; {get(ps('velocity', axis))}; {seconds}; MULF; ADDF",
        )
        for axis in (0, 4, 8)
    ]
    box = ps("origin"), pm("mins"), pm("maxs"), f"LOCAL {_END}", get(ps("clientNum")), get(pm("tracemask"))
    steers = f"{get(ps('pm_flags'))}; CONST {CPM_FLAG}; BAND; CONST {CPM_FLAG}; DIVI; CVIF"
    pull = f"{get(ps('gravity'))}; CVIF; {get(pm('lift'))}; SUBF; {seconds}; MULF"
    return f"""
step: ENTER 128
{put(f"LOCAL {_MSEC}", get("LOCAL 136"))}
{put(f"LOCAL {_SECONDS}", get(f"LOCAL {_MSEC}") + "; CVIF; CONST 0.001; MULF")}
{put("CONST count", at(get("CONST count"), 1))}
{put(ps("commandTime"), f"{get(ps('commandTime'))}; {get(f'LOCAL {_MSEC}')}; ADD")}
{pm("mins")}; CONST box; BLOCK_COPY 12; {pm("maxs")}; CONST box+12; BLOCK_COPY 12
{put(ps("velocity"), f"{forward}; {get('CONST pace')}; MULF")}
{put(ps("velocity", 4), f"{forward}; {steers}; MULF")}
{put(ps("velocity", 8), f"{get(ps('velocity', 8))}; {pull}; SUBF")}
{extra}
{"; ".join(end)}
{call(get(pm("trace")), f"LOCAL {_TRACE}", *box)}; POP
{ps("origin")}; LOCAL {_TRACE + 12}; BLOCK_COPY 12
{get(f"LOCAL {_TRACE + 8}")}; CONST 1.0; EQF free
{put(ps("velocity", 8), "CONST 0")}
free:
{put(pm("watertype"), call(get(pm("contents")), ps("origin"), get(ps("clientNum"))))}
{put(pm("waterlevel"), get(pm("watertype")) + "; CONST 4; RSHI")}
PUSH; LEAVE 128
"""


_PMOVE = f"""
pmove: ENTER 24
{put("CONST pm", get("LOCAL 32"))}
more:
{put("LOCAL 16", f"{get(pm('command'))}; {get(ps('commandTime'))}; SUB")}
{get("LOCAL 16")}; CONST 0; LEI done
{get(pm("pmove_fixed"))}; CONST 0; EQ go
{get("LOCAL 16")}; {get(pm("pmove_msec"))}; LEI go
{put("LOCAL 16", get(pm("pmove_msec")))}
go:
{call("CONST step", get("LOCAL 16"))}; POP; CONST more; JUMP
done: PUSH; LEAVE 24
"""


def _game(switch, think, init):
    cvars = {"g_pace": 2, "g_gravity": 800, "g_lift": 0, "g_idle": 0, switch: 0}
    number, frame = get("LOCAL 172"), {name: f"LOCAL {48 + offset}" for name, offset in LAYOUT.items()}
    client = f"{number}; CONST {STRIDE}; MULI; CONST clients; ADD"
    register = [
        call("CONST -4", f"CONST {name}", f"CONST {name}.name", f"CONST {name}.value", "CONST 0") + "; POP"
        for name in cvars
    ]
    kept = [
        f'{name}: .bss 272; {name}.name: .literal "{name}", 0; {name}.value: .literal "{value}", 0'
        for name, value in cvars.items()
    ]
    flags = f"{get(f'CONST {switch}+12')}; CONST {CPM_FLAG}; MULI"
    return (
        f"""
main: ENTER 160
{get("LOCAL 168")}; CONST 7; EQ think
{get("LOCAL 168")}; CONST 0; NE out
{call("CONST -16", "CONST entities", "CONST 8", "CONST 520", "CONST clients", f"CONST {STRIDE}")}; POP
{"; ".join(register)}
{put("CONST pace", get("CONST g_pace+8"))}
{init}
CONST out; JUMP
think:
{call("CONST -101", "LOCAL 48", "CONST 0", f"CONST {SIZE}")}; POP
{call("CONST -37", number, frame["command"])}; POP
{put(frame["state"], client)}; {put(at(client, 140), number)}
{put(at(client, 48), get("CONST g_gravity+12"))}; {put(at(client, 52), "CONST 320")}
{put(at(client, 12), flags)}
{put(frame["trace"], "CONST -25")}; {put(frame["contents"], "CONST -26")}
{put(frame["tracemask"], "CONST 0x10001")}
{put(frame["lift"], get("CONST g_lift+8"))}; {put(frame["pmove_msec"], "CONST 10")}
{think}
{call("CONST pmove", "LOCAL 48")}; POP
out: CONST 0; LEAVE 160
""",
        "; ".join(kept),
    )


def build(extra="", think="", switch="toy_promode", init=""):
    """`extra` runs in each step once the velocity is set, `think` before Pmove, and `init` at the start.

    All may use `spare`.
    """
    code, cvars = _game(switch, think, init)
    data = f"""
.data 0
box: .data -15.0, -15.0, -24.0, 15.0, 15.0, 32.0
pm: .bss 4; pace: .bss 4; count: .bss 4; spare: .bss 256; entities: .bss 4160; clients: .bss {8 * STRIDE}
{cvars}
"""
    return vm.qvm.Module(vm.qvm.assemble((code + _step(extra) + _PMOVE + data).replace(";", "\n")), "toy.qvm")
