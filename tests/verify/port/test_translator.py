"""The translator from kernels to bytecode: its bits, its subset of Python, its errors and its hooks."""

import inspect
import math
import os
import pickle
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import verimove as vm
from tests.support import SAMPLES
from verimove.lowlevel.pointers import local
from verimove.lowlevel.structs import Struct
from verimove.lowlevel.vectors import f32, floor, vec
from verimove.movement import ModuleModel
from verimove.movement.quake3 import Hook, context, frame, ground, hook_of, pmove
from verimove.movement.urban_terror import context as urt_context
from verimove.qvm import FIRST_ARGUMENT, Instance, Op
from verimove.verify.port.bytecode import built_in_module
from verimove.verify.port.bytecode.debug_info import debug_info_of
from verimove.verify.port.bytecode.emitter import EmittedInstruction, Scalar
from verimove.verify.port.bytecode.instrumented_reference import InstrumentedReference
from verimove.verify.port.bytecode.translator import TranslationError
from verimove.verify.port.reference import Reference
from verimove.verify.port.rows import STATE, pack_frames

# The functions of id's bg_pmove.c and bg_slidemove.c that have code of their own in baseq3's reports.
ID_FUNCTIONS = """
    Pmove PmoveSingle PM_Accelerate PM_AddEvent PM_AddTouchEnt PM_AirMove PM_Animate PM_BeginWeaponChange
    PM_CheckDuck PM_CheckJump PM_CheckWaterJump PM_ClipVelocity PM_CmdScale PM_ContinueLegsAnim
    PM_ContinueTorsoAnim
    PM_CorrectAllSolid PM_CrashLand PM_DeadMove PM_DropTimers PM_FinishWeaponChange PM_FlyMove
    PM_FootstepForSurface PM_Footsteps PM_ForceLegsAnim PM_Friction PM_GrappleMove PM_GroundTrace
    PM_GroundTraceMissed PM_NoclipMove PM_SetMovementDir PM_SetWaterLevel PM_SlideMove PM_StartTorsoAnim
    PM_StepSlideMove PM_TorsoAnimation PM_UpdateViewAngles PM_WalkMove PM_WaterEvents PM_WaterJumpMove
    PM_WaterMove PM_Weapon
"""
TRANSLATE = """
import pickle, sys
from verimove.movement import Quake3
from verimove.verify.port.bytecode.built_in_module import translate
pickle.dump(translate(Quake3()), sys.stdout.buffer)
"""
FOUND_PLANE = "        if index != skip and index != skip_too and not at_least("


def frames_of(sample):
    """A recording's reference, and each of its first frames with the kernels' results."""
    recorded = vm.verify.load(SAMPLES / f"engine_{sample}.npz")
    reference = Reference(recorded.model, recorded.world(recorded.find_map(None)))
    runs = recorded.sets["long"]
    settings = recorded.model.default_settings | runs.settings
    states = runs.start
    frames = []
    for number in range(7):
        cases = pack_frames(reference.layout, states, runs.commands[:, number], settings)
        expected = reference.frames(cases)
        frames.append((cases, expected))
        states = expected[:, : len(STATE)].view(vm.movement.PLAYER_STATE)[:, 0]
    return reference, frames


@pytest.mark.parametrize("sample", ["odd_states", "arena", "rint", "away", "sinf", "constants"])
def test_the_movement_as_bytecode_gives_the_bits_of_the_kernels(sample):
    reference, frames = frames_of(sample)
    instrumented = InstrumentedReference(reference)
    for cases, expected in frames:
        assert instrumented.play(cases).results.tobytes() == expected.tobytes()


def test_every_function_is_reported_under_ids_name():
    info = debug_info_of(vm.movement.Quake3())
    assert set(info.grouped("function")) == set(ID_FUNCTIONS.split())
    names = [each.name for each in info.conditions]
    assert any(name.startswith("`index != skip` in PM_SlideMove (") for name in names)  # from a helper
    assert any(name.startswith("`speed - drop < 0` in PM_Friction or PM_NoclipMove (") for name in names)


def test_every_hook_marks_a_kernel():
    marked = {
        hook_of(each)
        for module in (context, frame, ground, pmove, urt_context)
        for each in vars(module).values()
    }
    assert marked >= set(Hook)


def test_every_variant_and_every_replacement_by_ids_name_is_translated():
    """A misspelt key would otherwise be passed over in silence."""
    info = debug_info_of(vm.movement.UrbanTerror())
    assert set(built_in_module.VARIANTS) <= {each.name for each in info.constants}
    assert {key for key in built_in_module._REPLACEMENTS if isinstance(key, str)} <= set(ID_FUNCTIONS.split())


def doubled_rate(pm, wishdir, wishspeed, rate):
    built_in_module._original(pm, wishdir, wishspeed, rate * f32(2))


def test_a_replacement_finds_its_kernel_by_ids_name(monkeypatch):
    reference, ((cases, usual), *_) = frames_of("arena")
    rates = ("accelerate", "air_accelerate", "water_accelerate", "fly_accelerate")
    doubled = vm.movement.Quake3(**{name: 2 * getattr(reference.model, name) for name in rates})
    expected = Reference(doubled, reference.world).frames(cases)
    monkeypatch.setitem(built_in_module._REPLACEMENTS, "PM_Accelerate", doubled_rate)
    results = InstrumentedReference(reference).play(cases).results
    assert results.tobytes() == expected.tobytes() != usual.tobytes()


def run_edited(folder, edit, *arguments):
    """Run Python on a copy of the package, whose movement kernels have been through `edit`."""
    package = Path(vm.__file__).parent
    copy = Path(shutil.copytree(package, folder / "verimove", ignore=shutil.ignore_patterns("__pycache__")))
    kernels = {file: file.read_text("utf-8") for file in (copy / "movement" / "quake3").glob("*.py")}
    assert any(edit(text) != text for text in kernels.values())
    for file, text in kernels.items():
        file.write_text(edit(text), "utf-8")
    environment = os.environ | {"PYTHONPATH": str(folder), "NUMBA_CACHE_DIR": str(folder / "cache")}
    return subprocess.run([sys.executable, *arguments], env=environment, capture_output=True)


def with_a_continue(text):
    skip = "        if index == skip:\n            continue\n"
    return text.replace(FOUND_PLANE, skip + FOUND_PLANE.replace("index != skip and ", ""))


def with_annotated_locals(text):
    text = text.replace("    bumps = 0\n", "    bumps: int\n    bumps = 0\n")
    return text.replace("    time_left = pm", "    time_left: float = pm")


def with_private_functions_renamed(text):
    for name in re.findall(r"^def (_[a-z]\w*)", text, re.MULTILINE):
        text = re.sub(rf"\b{name}\b", f"{name}_renamed", text)
    return text


@pytest.mark.parametrize("edit", [with_a_continue, with_annotated_locals, with_private_functions_renamed])
def test_a_harmless_edit_of_the_kernels_changes_no_bit_and_no_reported_function(edit, tmp_path):
    result = run_edited(tmp_path, edit, "-c", TRANSLATE)
    assert result.returncode == 0, result.stderr.decode()
    module, profile, notes, _ = pickle.loads(result.stdout)
    assert {note.function for note in notes} == {"", *ID_FUNCTIONS.split()}
    reference, frames = frames_of("odd_states")
    edited = Reference(ModuleModel(module, profile, {}, "interpreter"), reference.world)
    for cases, expected in frames:
        assert edited.frames(cases).tobytes() == expected.tobytes()


def test_a_kernel_with_unsupported_python_is_refused_with_its_file_and_line(tmp_path):
    def edit(text):
        return text.replace(FOUND_PLANE, f"        assert index >= 0\n{FOUND_PLANE}")

    result = run_edited(tmp_path, edit, "-m", "verimove", "verify", "port", "--coverage")
    file = tmp_path / "verimove" / "movement" / "quake3" / "slidemove.py"
    line = file.read_text("utf-8").splitlines().index("        assert index >= 0") + 1
    message = "".join(result.stderr.decode().split())
    assert result.returncode == 2 and "Traceback" not in message
    assert f"slidemove.py:{line}:" in message and "doesnotsupport`assertindex>=0`" in message


def translated(function):
    """A function of one integer, as bytecode."""
    frame_bytes = 64
    out = built_in_module.make_translator(vm.movement.Quake3())
    out.emit(Op.ENTER, frame_bytes)
    argument = Scalar(
        int, (EmittedInstruction(Op.LOCAL, frame_bytes + FIRST_ARGUMENT), EmittedInstruction(Op.LOAD4))
    )
    out.emit(Op.LEAVE, frame_bytes, out.call(function, argument))
    return Instance(built_in_module.assemble(out), "interpreter")


def continue_in_nested_loops(n):
    total: int = 0
    for outer in range(2, n):
        if outer == 3:
            continue
        inner = 0
        while inner < outer:
            inner += 1
            if inner & 1:
                continue
            if inner > 4:
                break
            total += inner * outer
    return total


def loop_that_changes_its_variable_and_its_limit(n):
    last = -1
    for last in range(n):
        n += 1
        last *= 2
    return 100 * n + last


def floor_division(n):
    return 10 * (n // 3) + n % 3


def truth_values(n):
    inside = -2 < n < 5 and n not in (0, 3)
    return (10 if inside else 20) + int(not n) + (100 if f32(n) * f32(-1) else 0)


@pytest.mark.parametrize(
    "function",
    [continue_in_nested_loops, loop_that_changes_its_variable_and_its_limit, floor_division, truth_values],
)
def test_bytecode_computes_what_python_does(function):
    instance = translated(function)
    assert [instance.call(0, n) for n in range(-7, 10)] == [function(n) for n in range(-7, 10)]


def swapped_lanes(n):
    v = vec(f32(n), f32(2), f32(3))
    v = vec(v.y, v.x, v.z)
    return int(v.x * f32(10) + v.y)


def test_a_vector_may_be_assigned_its_own_lanes_in_another_order():
    assert translated(swapped_lanes).call(0, 7) == 27


class Counter(Struct):
    value: int


def bumped(counter):
    counter.value += 1
    return counter.value


# In each of these, the last line but one is the one that is refused.


def comprehension(n):
    n = sum([each for each in range(n)])  # noqa: C416
    return n


def range_with_a_step(n):
    for _ in range(0, n, 2): pass  # fmt: skip  # noqa: E701
    return n


def bare_double(n):
    x = f32(n) * 0.5
    return int(x)


def integer_beside_float(n):
    x = f32(n) * 2
    return int(x)


def local_that_changes_type(n):
    n = f32(n)
    return int(n)


def operand_of_or(n):
    n = n or 5
    return n


def foreign_call(n):
    n = math.isqrt(n)
    return n


def unknown_primitive(n):
    v = floor(vec(f32(n), f32(0), f32(0)))
    return int(v.x)


def keyword_argument(n):
    n = floor_division(n=n)
    return n


def recursion(n):
    n = recursion(n - 1) if n else 0
    return n


def rebound_struct(n):
    counter = local(Counter)
    counter = local(Counter)
    return counter.value


def misspelt_field(n):
    local(Counter).valeu = n
    return n


def call_that_changes_an_operand(n):
    counter = local(Counter)
    n = counter.value + bumped(counter)
    return n


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (comprehension, "for each in"),
        (range_with_a_step, "range(start, stop)"),
        (bare_double, "`0.5` as a double"),
        (integer_beside_float, "an integer beside a float"),
        (local_that_changes_type, "float in a place that holds int"),
        (operand_of_or, "`n` is not True or False"),
        (foreign_call, "a call of `isqrt`"),
        (unknown_primitive, "a call of `floor`"),
        (keyword_argument, "keyword arguments"),
        (recursion, "recursion"),
        (rebound_struct, "a second assignment to `counter`"),
        (misspelt_field, "valeu"),
        (call_that_changes_an_operand, "changes an earlier operand"),
    ],
)
def test_what_cannot_be_translated_faithfully_is_refused_at_its_line(function, words):
    lines, first = inspect.getsourcelines(function)
    with pytest.raises(TranslationError) as caught:
        translated(function)
    assert str(caught.value).startswith(f"{__file__}:{first + len(lines) - 2}: ")
    assert words in str(caught.value)
