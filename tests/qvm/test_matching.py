"""Pairing two modules' functions, carrying names across, and listing the constants that differ."""

import json
import struct
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import real_modules
from tests.support.counting import counting_lines
from verimove import BadInput
from verimove.qvm import load, match
from verimove.qvm.assembler import Assembly, encode
from verimove.qvm.matching.lifting import MAX_FUNCTIONS
from verimove.qvm.opcodes import Op
from verimove.qvm.symbols import Symbols, read_symbols

# A bar stands for a line break. Braces hold what a mod may change.
FUNCTIONS = {
    "main": "CONST greeting|ARG 8|CONST -1|CALL|POP|CONST move|CALL|POP|CONST score|CALL|POP",
    "move": "CONST brake|CALL|POP|CONST jump|CALL|POP|CONST bounds|CALL|POP|{in_move}",
    "brake": "{speed}|{speed}|LOAD4|{friction}|MULF|CONST 0.008|MULF|STORE4"
    "|CONST 1.5|ARG 8|CONST -107|CALL|POP",
    "jump": "{speed}|CONST {jump}|STORE4|CONST player|LOAD4|CONST 8|ADD|CONST {delay}|STORE4|{in_jump}"
    "|CONST 14|ARG 8|CONST -5|CALL|POP",
    "bounds": "{low}|CONST -15.0|STORE4|{middle}|CONST -24.0|STORE4|{high}|CONST 32.0|STORE4",
    "score": "CONST points|CONST points|LOAD4|CONST {points}|ADD|STORE4|CONST limit+12|LOAD4|ARG 8"
    "|CONST -3|CALL|POP",
}
MEMORY = """
.data {padding}
friction: .data {friction_value}
.data limit, limit_name, limit_default
.literal "{filler}", 0
greeting: .literal "{greeting}", 0
limit_name: .literal "fraglimit", 0
limit_default: .literal "{limit}", 0
.bss {gap}
player: .bss 4
points: .bss 4
tuning: .bss 4
limit: .bss 272
"""


def game(order=tuple(FUNCTIONS), more=None, grown=0, moved=0, **changes):
    """The module, and its labels. `grown` shifts the player's fields, and `moved` every address."""
    fields = {"speed": 40, "low": 44, "middle": 48, "high": 52}
    values = {
        **{name: f"CONST player|LOAD4|CONST {at + grown}|ADD" for name, at in fields.items()},
        **{"friction": "CONST friction|LOAD4", "friction_value": 6.0, "jump": 270.0, "delay": 200},
        **{"points": 5, "greeting": "hello", "limit": 20, "in_move": "", "in_jump": ""},
        **{"padding": ", ".join("0" * (301 + moved)), "filler": "x" * (3 + 4 * moved), "gap": 64 + 8 * moved},
    }
    bodies = FUNCTIONS | (more or {})
    text = "".join(f"{name}: ENTER 32|{bodies[name]}|PUSH|LEAVE 32|" for name in order) + MEMORY
    assembly = Assembly(text.format(**values | changes).replace("|", "\n"))
    return load(assembly.file), assembly.labels


A, LABELS = game()
NAMES = Symbols({LABELS[name]: name for name in FUNCTIONS}, {LABELS["friction"]: "friction"})
SHUFFLED = {"order": ["main", "score", "bounds", "jump", "brake", "move"], "grown": 4, "moved": 9}


def changes(found):
    return {(pair.name, each.a.value, each.b.value) for pair in found.pairs for each in pair.changes}


def pair_of(found, name):
    return next(pair for pair in found.pairs if pair.name == name)


@pytest.fixture
def files(cli):
    Path("a.qvm").write_bytes(A.file)
    Path("b.qvm").write_bytes(
        game(**SHUFFLED | {"grown": 0}, friction_value=5.0, greeting=r"\x1b[2J")[0].file
    )
    lines = [f"0 {entry:x} {name}" for entry, name in NAMES.code.items()]
    Path("a.map").write_text("\n".join([*lines, f"1 {LABELS['friction']:x} friction", "0 ffffffff print"]))


def test_functions_are_paired_though_order_addresses_and_offsets_differ():
    b, labels = game(**SHUFFLED)
    found = match(A, b, NAMES)
    assert {pair.name: pair.b for pair in found.pairs} == {name: labels[name] for name in FUNCTIONS}
    assert not any(pair.changes or pair.removed or pair.added for pair in found.pairs)
    assert pair_of(found, "bounds").shifted == 3


@pytest.mark.parametrize("layout", [{}, SHUFFLED], ids=["in place", "shuffled"])
@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        ({"jump": 300.0}, ("jump", 270.0, 300.0)),
        ({"jump": 0.0}, ("jump", 270.0, 0.0)),
        ({"jump": "inf"}, ("jump", 270.0, "inf")),
        ({"delay": 400}, ("jump", 200, 400)),
        ({"points": 8}, ("score", 5, 8)),
        ({"friction_value": 0.1}, ("brake", 6.0, 0.1)),
        ({"friction": "CONST 4.0"}, ("brake", 6.0, 4.0)),
        ({"friction": "CONST tuning|LOAD4"}, ("brake", 6.0, None)),
        ({"friction": "CONST limit+8|LOAD4"}, ("brake", 6.0, "20")),
        ({"greeting": "howdy"}, ("main", "hello", "howdy")),
        ({"limit": 50}, ("score", "20", "50")),
    ],
    ids=str,
)
def test_a_changed_constant_is_listed_and_nothing_else(layout, edit, expected):
    assert changes(match(A, game(**layout, **edit)[0], NAMES)) == {expected}


def test_a_global_that_the_mod_now_sets_is_listed_though_it_starts_the_same():
    b, _ = game(in_move="CONST friction|CONST 8.0|STORE4")
    (change,) = pair_of(match(A, b, NAMES), "brake").changes
    assert (change.a.written, change.b.written, change.b.name) == (False, True, "friction")


def test_a_constant_of_new_code_is_added_and_not_taken_for_a_change():
    found = match(A, game(in_jump="CONST tuning|CONST 100.0|STORE4")[0], NAMES)
    assert not changes(found)
    assert [each.value for each in pair_of(found, "jump").added] == [100.0]


def test_temporaries_and_the_order_of_operands_make_no_difference():
    other = (
        "LOCAL 12|{speed}|STORE4|LOCAL 12|LOAD4|CONST 0.008|{friction}|LOCAL 12|LOAD4|LOAD4|MULF|MULF|STORE4"
    )
    found = match(
        A, game(more={"brake": f"{other}|CONST 1.5|ARG 8|CONST -107|CALL|POP"}, friction_value=5.0)[0], NAMES
    )
    assert (pair_of(found, "brake").similarity, changes(found)) == (1, {("brake", 6.0, 5.0)})


def test_an_unrelated_function_in_the_same_place_is_left_unpaired():
    b, labels = game(
        more={"score": "CONST 2.5|ARG 8|CONST -107|CALL|CVFI|CONST 3|LSH|ARG 8|CONST -9|CALL|POP"}
    )
    found = match(A, b, NAMES)
    assert [each.name for each in found.only_a] == ["score"]
    assert [each.entry for each in found.only_b] == [labels["score"]]


def test_twins_are_told_apart_by_their_callers():
    more = {"one": FUNCTIONS["bounds"], "score": FUNCTIONS["score"] + "|CONST one|CALL|POP"}
    a, ours = game(["main", "move", "one", "bounds", "brake", "jump", "score"], more)
    b, theirs = game(["main", "move", "bounds", "one", "brake", "jump", "score"], more)
    partners = {pair.a: pair.b for pair in match(a, b).pairs}
    assert [partners[ours[name]] for name in ("one", "bounds")] == [theirs["one"], theirs["bounds"]]


def test_of_two_equal_candidates_neither_is_chosen():
    more = dict.fromkeys(["one", "two"], FUNCTIONS["bounds"].replace("32.0", "99.0"))
    (a, labels), (b, _) = (
        game([*FUNCTIONS, "one"], more),
        game(["main", "one", "two", *list(FUNCTIONS)[1:]], more),
    )
    assert [each.entry for each in match(a, b).only_a] == [labels["one"]]


@pytest.mark.parametrize("function", ["move", LABELS["move"] + 2])
def test_a_function_brings_what_it_calls_in_either_module(function):
    b, labels = game(
        [*FUNCTIONS, "new"], {"new": "CONST -9|CALL|POP"}, in_move="CONST new|CALL|POP", points=8
    )
    found = match(A, b, NAMES, function=function)
    assert [pair.name for pair in found.pairs] == ["move", "brake", "jump", "bounds"]
    assert [each.entry for each in found.only_b] == [labels["new"]]


def test_the_symbol_file_written_for_b_names_its_functions_and_globals(cli, files):
    assert cli("qvm", "match", "a.qvm", "b.qvm", "--names", "a.map", "--out", "b.map").status == 0
    labels = game(**SHUFFLED)[1]
    code = {labels[name]: name for name in FUNCTIONS} | {-1: "print"}
    assert read_symbols("b.map", load("b.qvm")) == (code, {labels["friction"]: "friction"})


def test_no_symbol_file_is_written_if_only_recognised_names_would_be_in_it(cli, files):
    module = real_modules.find(real_modules.URBAN_TERROR)
    Path("lone.map").write_text("0 0 only_in_a\n")
    result = cli("qvm", "match", "a.qvm", module, "--names", "lone.map", "--out", "new.map")
    assert "nothing that lone.map names" in result.err and not Path("new.map").exists()


def test_the_text_shows_changes_and_cannot_steer_the_terminal(cli, files):
    out = cli("qvm", "match", "a.qvm", "b.qvm", "--names", "a.map").out
    assert "friction = 6.0 -> friction = 5.0" in out and r'"hello" -> "\x1b[2J"' in out
    assert "\x1b" not in out and "bounds" not in out
    assert "bounds" in cli("qvm", "match", "a.qvm", "b.qvm", "--names", "a.map", "--all").out


def test_the_json_says_where_a_change_is(cli, files):
    result = json.loads(cli("qvm", "match", "a.qvm", "b.qvm", "--function", LABELS["brake"], "--json").out)
    ((change,),) = [pair["changes"] for pair in result["pairs"]]
    assert (change["a"]["address"], change["b"]["value"]) == (LABELS["friction"], 5.0)
    assert A.operands[change["a"]["instruction"]] == LABELS["friction"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--out b.map", "needs --names"),
        ("--names a.map --out a.map", "overwrite"),
        ("--names a.map --out b.qvm", "overwrite"),
        ("--names missing.map", "missing.map"),
        ("--function fly", "neither a function's name"),
        ("--function 0 --movement", "not both"),
        ("--movement", "a.qvm"),
    ],
)
def test_bad_input_ends_in_exit_2_and_writes_nothing(cli, files, options, message):
    before = {file: file.read_bytes() for file in Path().iterdir()}
    result = cli("qvm", "match", "a.qvm", "b.qvm", *options.split())
    assert (result.status, result.out) == (2, "") and message in result.err
    assert {file: file.read_bytes() for file in Path().iterdir()} == before


WORDS = st.integers(-3, 40) | st.integers(-(1 << 31), (1 << 31) - 1)
LIKELY = [Op.CONST] * 20 + [Op.LOCAL, Op.LOAD4, Op.STORE4, Op.CALL, Op.BLOCK_COPY] * 4
CODE = st.lists(st.tuples(st.sampled_from([*LIKELY, *Op]), WORDS), min_size=10, max_size=40)


@settings(max_examples=40)
@given(CODE, CODE, st.binary(max_size=24), st.binary(max_size=24))
def test_any_code_can_be_matched_and_does_not_differ_from_itself(first, second, data, literals):
    a, b = (load(encode(*zip((Op.ENTER, 8), *code, strict=True), data, literals)) for code in (first, second))
    found = match(a, b, given=[(0, 0)])
    assert len(found.pairs) + len(found.only_b) == len(b.functions)
    same = match(a, a)
    assert not (same.only_a or any(pair.changes or pair.added for pair in same.pairs))


@pytest.mark.parametrize(
    "unit",
    [
        [Op.ENTER, Op.CONST, Op.CALL, Op.LEAVE],
        [Op.CONST, Op.CONST, Op.STORE4],
        [Op.CONST, Op.ADD],
        [Op.LOCAL, Op.LOCAL, Op.LOAD4, Op.LOCAL, Op.LOAD4, Op.ADD, Op.STORE4],
    ],
    ids=["twins", "repeats", "a deep expression", "a doubling temporary"],
)
def test_repetitive_code_takes_work_in_proportion_to_its_length(unit):
    def module(count):
        ops = [Op.ENTER, Op.CONST, *unit * (count // len(unit)), Op.LEAVE]
        return load(encode(ops, np.zeros(len(ops))))

    def lines(count):
        a, b = module(12 * count), module(11 * count)
        with counting_lines(most=12_000_000) as work:
            match(a, b, given=[(0, 0)])
        return work.lines

    lines(10)  # imports what it needs
    assert lines(1000) < 2.2 * lines(500)


def test_a_module_with_too_many_functions_is_refused():
    with pytest.raises(BadInput, match="past the limit"):
        match(A, load(encode([Op.ENTER] * (MAX_FUNCTIONS + 1), [8] * (MAX_FUNCTIONS + 1))))


def test_changes_planted_in_a_real_module_are_all_that_its_movement_shows(cli):
    path = real_modules.find(real_modules.BASEQ3)
    a = load(path)
    # In the game's source pm_friction, 6, comes before pm_waterfriction, 1, and pm_flightfriction, 3.
    data = a.data.replace(struct.pack("<3f", 6, 1, 3), struct.pack("<3f", 5, 1, 3))
    old, new = np.float32([18, 22]).view(np.int32)
    operands = np.where(a.operands == old, new, a.operands)
    Path("mod.qvm").write_bytes(encode(a.ops, operands, data, a.literals, a.bss))
    result = json.loads(cli("qvm", "match", path, "mod.qvm", "--movement", "--json").out)
    found = {(each["a"]["value"], each["b"]["value"]) for pair in result["pairs"] for each in pair["changes"]}
    assert found == {(6, 5), (18, 22)}
    assert 40 < len(result["pairs"]) < 80 and not result["only_a"]


def test_spawn_functions_of_two_compilers_are_paired_as_their_tables_name_them():
    def spawners(module):
        words, image = np.frombuffer(module.data, "<i4").tolist(), module.data + module.literals
        rows = ((image[at : at + 40].partition(b"\0")[0], entry) for at, entry in pairwise(words))
        kinds = b"func_", b"target_", b"trigger_"
        return {name: entry for name, entry in rows if name.startswith(kinds) and module.is_function(entry)}

    a, b = (load(real_modules.find(each)) for each in (real_modules.BASEQ3, real_modules.OSP))
    partners, ours, theirs = {pair.a: pair.b for pair in match(a, b).pairs}, spawners(a), spawners(b)
    verdicts = [
        partners[ours[name]] == theirs[name] for name in ours.keys() & theirs if ours[name] in partners
    ]
    assert len(verdicts) > 20 and all(verdicts)
