"""Recognising functions, globals and cvars with no symbol file, and the commands that show their names."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import real_modules
from tests.support.counting import counting_lines
from tests.support.toy_game import at, call, get, put
from verimove import qvm
from verimove.oracles.urt import functions as urban_terror
from verimove.qvm import Op, encode, find_symbols, load, match, read_symbols
from verimove.qvm.assembler import Assembly
from verimove.qvm.matching.lifting import LiftedModule
from verimove.qvm.matching.pairing import Pairing
from verimove.qvm.naming import pmove_of

PM = get("CONST pm")
PS = get(PM)
TRACE = call(get(at(PM, 224)), "LOCAL 48", *[at(PS, 20)] * 4, "CONST 0", "CONST 1")
ARGUMENT = get("LOCAL 136")


def run(name, *arguments):
    return f"{call(f'CONST {name}', *arguments)}; POP"


# A small game in which each label is the name that id's source gives. Braces hold what a mod may change.
GAME = {
    "vmMain": f"{ARGUMENT}; CONST 2; LSH; CONST cases; ADD; LOAD4; JUMP; init: {run('G_InitGame')}"
    f"; CONST other; JUMP; think: {run('ClientThink')}; other:",
    "G_InitGame": run(-4, get("CONST cvars"), get("CONST cvars+4")) + "; {in_init}",
    "ClientThink": f"{put('LOCAL 64', 'CONST {trace}')}; {run('Pmove', 'LOCAL 48')}; {{in_think}}",
    "Pmove": run("PmoveSingle", ARGUMENT),
    "PmoveSingle": f"{put('CONST pm', ARGUMENT)}; {run(-101, 'CONST pml', 'CONST 0', 'CONST 140')}"
    f"; {put(PS, get('CONST g_speed+12'))}; {run('PM_GroundTrace')}; {{in_step}}",
    "PM_GroundTrace": f"{put('LOCAL 44', get(at(PS, 40)) + '; CONST {depth}; SUBF')}; {TRACE}; POP"
    f"; {put(at(PS, 68), 'CONST 1023')}; {run('PM_AddTouchEnt', 'CONST 5')}; {run('Com_Printf', 'CONST 0')}",
    "PM_AddTouchEnt": f"{put(at(PM, 52), 'CONST 1022')}; {put(at(PM, 56), 'CONST 32')}",
    "Com_Printf": f"{put('LOCAL 40', 'LOCAL 140')}; {run('vsprintf', 'LOCAL 48', ARGUMENT, get('LOCAL 40'))}",
    "vsprintf": f"{get('LOCAL 140')}; LOAD1; CONST 37; NE plain; {run('digits')}; plain:",
    "digits": put("LOCAL 40", "CONST 48"),
}
DATA = """
.data 0, 0, 0, 0; cases: .data init, other, other, other, other, other, other, think, other, other, other
cvars: .data g_speed, speed, default, 0, 0, motd, default, 0, g_gravity, gravity, default, 0
.data 0, 0, 0, 0, stray, motd, default, 0
speed: .literal "g_speed", 0; gravity: .literal "g_gravity", 0; motd: .literal "g_motd", 0
default: .literal "320", 0
.bss 1024; pm: .bss 4; pml: .bss 140; g_speed: .bss 272; g_gravity: .bss 272; stray: .bss 272
"""
RECOGNISED = GAME.keys() - {"digits"}


def game(more=None, backwards=False, **changes):
    """The module, and its labels."""
    main, *others = (GAME | (more or {})).items()
    functions = [main, *others[:: -1 if backwards else 1]]
    text = "".join(f"{name}: ENTER 128; {body}; PUSH; LEAVE 128;" for name, body in functions) + DATA
    values = {"trace": -25, "depth": 0.25, "in_init": "", "in_think": "", "in_step": ""} | changes
    assembly = Assembly(text.format(**values).replace(";", "\n"))
    return load(assembly.file), assembly.labels


def entries(labels, names):
    return {labels[name]: name for name in names}


MODULE, LABELS = game()


@pytest.mark.parametrize("changes", [{}, {"backwards": True}], ids=["in id's order", "backwards"])
def test_functions_globals_and_cvars_get_their_names(changes):
    module, labels = game(**changes)
    symbols = find_symbols(module)
    assert symbols.code == entries(labels, RECOGNISED)
    whole = {address: name for address, name in symbols.data.items() if "." not in name}
    assert whole == entries(labels, ["pm", "pml", "g_speed", "g_gravity"])
    assert symbols.data[labels["g_speed"] + 12] == "g_speed.integer"


def test_a_signature_that_fits_two_functions_names_neither():
    module, _ = game({"twin": GAME["PM_GroundTrace"]}, in_step=run("twin"))
    names = find_symbols(module).code.values()
    assert "PM_GroundTrace" not in names and "PmoveSingle" in names


def test_a_command_that_calls_two_functions_names_neither():
    module, _ = game({"vmMain": GAME["vmMain"].replace("think:", f"think: {run('digits')};")})
    names = find_symbols(module).code.values()
    assert "ClientThink" not in names and "G_InitGame" in names


def test_a_weapon_that_is_given_a_trace_is_not_taken_for_pmove():
    helpers = {f"helper{n}": "" for n in range(len(GAME))}
    shoot = "; ".join([call(ARGUMENT, *["CONST 0"] * 7), "POP", *map(run, helpers)])
    module, labels = game({"shoot": shoot, **helpers}, in_think=run("shoot", "CONST -25"))
    assert pmove_of(module) == labels["Pmove"]


def test_movement_is_found_in_a_game_that_renumbers_its_trace():
    module, labels = game(trace=-27, in_init=run(-27, *["CONST 0"] * 7))
    assert find_symbols(module).code[labels["PM_GroundTrace"]] == "PM_GroundTrace"


def test_bytecode_that_is_no_game_gets_no_names(sample):
    assert find_symbols(load(sample)) == ({}, {})


def test_a_named_disassembly_assembles_to_the_same_module(cli):
    Path("a.qvm").write_bytes(MODULE.file)
    text = cli("qvm", "disasm", "a.qvm").out
    assert "CONST PM_GroundTrace" in text and "g_speed.integer" in text
    assert qvm.assemble(text) == MODULE.file


@pytest.mark.parametrize("choice", ["PM_GroundTrace", f"f{LABELS['PM_GroundTrace']}"])
def test_disasm_selects_a_function_by_its_name_or_its_number(cli, choice):
    Path("a.qvm").write_bytes(MODULE.file)
    assert cli("qvm", "disasm", "a.qvm", choice).out.startswith("; called by PmoveSingle\nPM_GroundTrace:\n")


def test_a_symbol_file_wins_both_the_place_and_the_name(cli):
    Path("a.qvm").write_bytes(MODULE.file)
    Path("a.map").write_text(f"0 {LABELS['Pmove']:x} Move\n0 {LABELS['digits']:x} vsprintf\n")
    listed = json.loads(cli("qvm", "disasm", "a.qvm", "--symbols", "a.map", "--json").out)["functions"]
    names = {each["entry"]: each["name"] for each in listed}
    shown = [names[LABELS[name]] for name in ("Pmove", "digits", "vsprintf", "PmoveSingle")]
    assert shown == ["Move", "vsprintf", f"f{LABELS['vsprintf']}", "PmoveSingle"]
    assert match(MODULE, MODULE, "a.map").symbols.code[LABELS["Pmove"]] == "Move"


@pytest.mark.parametrize("order", [1, -1], ids=["from A", "from B"])
def test_a_name_that_one_module_knows_passes_to_the_other(order):
    changed, labels = game(depth=0.5, backwards=True)
    assert "PM_GroundTrace" not in find_symbols(changed).code.values()
    found = match(*(MODULE, changed)[::order], function="PM_GroundTrace")
    (pair,) = (each for each in found.pairs if each.changes)
    assert (pair.a, pair.b) == (LABELS["PM_GroundTrace"], labels["PM_GroundTrace"])[::order]
    assert pair.name == found.symbols.code[pair.b] == "PM_GroundTrace"


def test_movement_leaves_out_what_only_serves_printing():
    movement = {"Pmove", "PmoveSingle", "PM_GroundTrace", "PM_AddTouchEnt"}
    assert {pair.name for pair in match(MODULE, MODULE, movement=True).pairs} == movement
    assert len(match(MODULE, MODULE, function="Pmove").pairs) == len(movement) + 3
    shared, labels = game(in_step=run("digits"))
    assert labels["digits"] in [pair.a for pair in match(shared, shared, movement=True).pairs]


def test_match_writes_the_recognised_names_with_no_symbols_given(cli):
    Path("a.qvm").write_bytes(MODULE.file)
    assert cli("qvm", "match", "a.qvm", "a.qvm", "--out", "b.map").status == 0
    assert read_symbols("b.map", MODULE).code == entries(LABELS, RECOGNISED)


EDITS = st.tuples(
    st.integers(1, len(MODULE.ops) - 1),
    st.none() | st.sampled_from(Op),
    st.integers(-110, 300) | st.integers(-(1 << 31), (1 << 31) - 1),
)


@settings(max_examples=150)
@given(st.lists(EDITS, max_size=12))
def test_a_damaged_game_gets_names_that_a_symbol_file_can_hold(edits):
    ops, operands = MODULE.ops.copy(), MODULE.operands.copy()
    for index, op, operand in edits:
        ops[index] = ops[index] if op is None else op
        operands[index] = operand & 0xFF if ops[index] == Op.ARG else operand
    module = load(encode(ops, operands, MODULE.data, MODULE.literals, MODULE.bss))
    symbols = find_symbols(module)
    assert all(map(module.is_function, symbols.code))
    assert qvm.symbol_file(symbols, module).count(b"\n") == sum(map(len, symbols))


def test_many_rivals_for_pmove_take_work_in_proportion():
    def lines(count):
        chain = {f"link{n}": run(f"link{n - 1}" if n else "Pmove") for n in range(count)}
        module, _ = game(chain, in_think="; ".join(map(run, chain)))
        with counting_lines(most=12_000_000) as work:
            find_symbols(module)
        return work.lines

    lines(10)  # imports what it needs
    assert lines(800) < 2.2 * lines(400)


def test_urban_terror_s_names_agree_with_the_functions_that_its_oracles_check():
    names = find_symbols(load(real_modules.find(real_modules.URBAN_TERROR))).code
    expected = {
        "PmoveSingle": urban_terror.SUB_STEP,
        "PM_WalkMove": urban_terror.WALK,
        "PM_AirMove": urban_terror.AIR,
        "PM_WaterMove": urban_terror.SWIM,
        "PM_FlyMove": urban_terror.FLY,
        "PM_Friction": urban_terror.FRICTION,
        "PM_CheckJump": urban_terror.JUMP,
        "PM_CheckDuck": urban_terror.POSTURE,
        "PM_SlideMove": urban_terror.SLIDE,
        "PM_StepSlideMove": urban_terror.STEP_AND_SLIDE,
        "PM_LadderMove": urban_terror.LADDER,
        "PM_CheckLedge": urban_terror.FIND_LEDGE,
    }
    assert [names.get(function.target) for function in expected.values()] == list(expected)


@pytest.mark.parametrize("mod", [real_modules.DEFRAG, real_modules.OSP])
def test_signatures_agree_with_pairing_that_knows_no_names(mod):
    a, b = (load(real_modules.find(each)) for each in (real_modules.BASEQ3, mod))
    ours, theirs = find_symbols(a).code, find_symbols(b).code
    pairs = Pairing(LiftedModule(a).functions, LiftedModule(b).functions).pairs
    named = [(ours.get(a.functions[i]), theirs.get(b.functions[j])) for i, (j, _) in pairs.items()]
    verdicts = [x == y for x, y in named if x and y]
    assert len(verdicts) > 50 and all(verdicts)


def test_a_changed_parameter_is_named_in_both_modules(cli):
    path = real_modules.find(real_modules.BASEQ3)
    a = load(path)
    old, new = (np.float32([friction, 1, 3]).tobytes() for friction in (6, 5))
    Path("mod.qvm").write_bytes(encode(a.ops, a.operands, a.data.replace(old, new), a.literals, a.bss))
    out = cli("qvm", "match", path, "mod.qvm", "--movement").out
    assert "PM_Friction = " in out and "pm_friction = 6.0 -> pm_friction = 5.0" in out
