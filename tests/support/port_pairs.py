"""Pairs of planted mistakes, each of which should give two findings in the right functions.

    python -m tests.support.port_pairs SEED            in the example port, against the built-in Quake 3
    python -m tests.support.port_pairs SEED --urt      in Urban Terror's bytecode, against its module

A mistake that changes no answer, given its partner, cannot be found. Such a pair is drawn again.
"""

import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np

import verimove as vm
from tests.support import real_modules
from tests.support.port_mistakes import EXAMPLE
from tests.support.toy_ports import playing
from verimove.movement import ModuleModel
from verimove.qvm import BRANCHES, Module, Op, encode
from verimove.verify import port
from verimove.verify.port import check
from verimove.verify.port.bytecode.debug_info import debug_info_of

FRAMES = 5000


class Slip(NamedTuple):
    """In the example's movement, `old` becomes `new`. That is in one of the reference's `functions`."""

    functions: str
    old: str
    new: str = ""


SLIPS = {
    # A statement or a function is left out.
    "no jump event": Slip("PM_CheckJump", "  addEvent(EVENT.jump);\n"),
    "no taunt timer": Slip("PM_Animate", "    ps.torsoTimer = 2294;\n"),
    "no landing timer for the legs": Slip("PM_CrashLand", "  ps.legsTimer = 130;\n"),
    "a landing keeps the bob": Slip("PM_CrashLand", "return;\n  ps.bobCycle = 0;", "return;"),
    "no friction in the air": Slip("PM_AirMove", "airMove() {\n  friction();", "airMove() {"),
    "no friction in flight": Slip("PM_FlyMove", "flyMove() {\n  friction();", "flyMove() {"),
    "no direction of movement": Slip("PM_SetMovementDir", "setMovementDir() {", "setMovementDir() { return;"),
    "no footsteps": Slip("PM_Footsteps", "  footsteps();\n"),
    "no landing": Slip("PM_CrashLand PM_GroundTrace", "  if (airborne) crashLand();\n"),
    "no weapon": Slip("PM_Weapon", "  weapon();\n"),
    "no steps": Slip("PM_StepSlideMove", "if (!slideMove(gravity)) return;", "slideMove(gravity); return;"),
    "no gravity on ice": Slip("PM_WalkMove", "  if (slipping()) ps.velocity = withGravity(ps.velocity);\n"),
    "no clip after a step": Slip(
        "PM_StepSlideMove", "if (down.fraction < 1) ps.velocity", "if (false) ps.velocity"
    ),
    "no clip on steep ground": Slip("PM_AirMove", "1);\n  if (pm.groundPlane) ps", "1);\n  if (false) ps"),
    "ammunition is not used": Slip("PM_Weapon", "ps.ammo[ps.weapon]--", ""),
    "an item is not used up": Slip("PM_Weapon", "    ps.stats[ITEM] = 0;\n"),
    "no friction in water": Slip("PM_Friction", "if (pm.waterlevel) loss", "if (false) loss"),
    "no slower when ducked": Slip("PM_WalkMove", "if (has(DUCKED)) speed", "if (false) speed"),
    "no second gravity in a water jump": Slip(
        "PM_WaterJumpMove", "(true);\n  ps.velocity = withGravity(ps.velocity);", "(true);"
    ),
    "no timers for spectators": Slip(
        "PmoveSingle PM_DropTimers", "    flyMove();\n    dropTimers();", "    flyMove();"
    ),
    "no events of diving": Slip("PM_WaterEvents", "if ((was === 3) !== (pm.waterlevel === 3))", "if (false)"),
    "no drag on a corpse": Slip("PM_DeadMove", "ps.pm_type === DEAD && pm.walking", "false"),
    # A bit is never set, or never cleared.
    "talking is never set": Slip("PmoveSingle", "? 0x1000 : 0)", "? 0 : 0)"),
    "firing is never set": Slip("PmoveSingle", "(fires ? 0x100 : 0)", "0"),
    "firing is never cleared": Slip("PmoveSingle", "ps.eFlags & ~0x1100", "ps.eFlags & ~0x1000"),
    "a jump is never let go": Slip("PmoveSingle", "  if (cmd.up < 10) set(JUMP_HELD, false);\n"),
    "a jump is never held": Slip("PM_CheckJump", "  set(JUMP_HELD, true);\n"),
    "a respawn never ends": Slip("PmoveSingle", "set(RESPAWNED, false)", "0"),
    "never running backward": Slip("PmoveSingle", "set(BACK_RUN, cmd.forward < 0)", "set(BACK_RUN, false)"),
    "the bubble stays": Slip("PM_CheckDuck", "  set(BUBBLE, false);\n"),
    "an item is never held": Slip("PM_Weapon", "    set(ITEM_HELD, true);\n"),
    "a water jump has no flag": Slip("PM_CheckWaterJump", "    set(WATER_JUMP, true);\n"),
    # A constant is wrong.
    "friction": Slip("PM_Friction PM_NoclipMove", "FRICTION = 6", "FRICTION = 4"),
    "jump speed": Slip("PM_CheckJump", "JUMP_SPEED = 270", "JUMP_SPEED = 275"),
    "step size": Slip("PM_StepSlideMove", "STEP_SIZE = 18", "STEP_SIZE = 16"),
    "stop speed": Slip("PM_Friction PM_NoclipMove", "STOP_SPEED = 100", "STOP_SPEED = 75"),
    "acceleration in water": Slip("PM_WaterMove", "0.5)), 4);", "0.5)), 5);"),
    "acceleration in flight": Slip("PM_FlyMove", "(ZERO), 8)", "(ZERO), 10)"),
    "sinking speed": Slip("PM_WaterMove", "[0, 0, -60]", "[0, 0, -50]"),
    "the number of an event": Slip("PM_Weapon", "fire: 23", "fire: 20"),
    "the number of an animation": Slip("PM_Footsteps", "swim: 17, jump", "swim: 16, jump"),
    "time to raise a weapon": Slip("PM_FinishWeaponChange", "RAISING, 250", "RAISING, 200"),
    "view height when ducked": Slip("PM_CheckDuck", "(DUCKED)) shape(16, 12)", "(DUCKED)) shape(16, 14)"),
    "view height of a corpse": Slip("PM_CheckDuck", "shape(-8, -16)", "shape(-8, -8)"),
    "the pull of the grapple": Slip("PM_GrappleMove", " : 800)", " : 750)"),
    "the rate of bobbing": Slip("PM_Footsteps", "[0.5, 0.3, 0.4]", "[0.5, 0.3, 0.5]"),
    "the depth of the ground trace": Slip("PM_GroundTrace", "-0.25)", "-0.5)"),
    "pitch limit": Slip("PM_UpdateViewAngles", "16000", "16384"),
    # A comparison is flipped.
    "kicked off the ground when slow": Slip("PM_GroundTrace", "ground.normal) > 10", "ground.normal) < 10"),
    "idle when fast": Slip("PM_Footsteps", "pm.xyspeed < 5", "pm.xyspeed > 5"),
    "a water jump ends while rising": Slip("PM_WaterJumpMove", "[2] < 0) endTimer", "[2] > 0) endTimer"),
    "a timer ends late": Slip("PM_DropTimers", "ps.pm_time > pm.msec", "ps.pm_time >= pm.msec"),
    "swimming at the ankles": Slip("PmoveSingle", "> 1) return waterMove", ">= 1) return waterMove"),
    "a soft landing is hard": Slip("PM_GroundTrace", "VelocityZ < -200", "VelocityZ > -200"),
    "overclip on the wrong side": Slip("PM_ClipVelocity", "into < 0 ?", "into > 0 ?"),
    "the living drop their weapon": Slip(
        "PM_Weapon", "if (ps.stats[HEALTH] <= 0) {", "if (ps.stats[HEALTH] < 0) {"
    ),
    # Things are done in the wrong order.
    "acceleration before friction": Slip(
        "PM_FlyMove",
        "friction();\n  accelerate(...wishIn3d(ZERO), 8);",
        "accelerate(...wishIn3d(ZERO), 8);\n  friction();",
    ),
    "timers after the move": Slip(
        "PmoveSingle PM_DropTimers", "dropTimers();\n  chooseMove();", "chooseMove();\n  dropTimers();"
    ),
    "a product in another order": Slip(
        "PM_Accelerate", "f(f(rate * pm.seconds) * speed)", "f(rate * f(pm.seconds * speed))"
    ),
    "noclip moves before it accelerates": Slip(
        "PM_NoclipMove",
        "accelerate(direction, f(wish * cmdScale()), 10);\n"
        "  ps.origin = along(ps.origin, ps.velocity, pm.seconds);",
        "ps.origin = along(ps.origin, ps.velocity, pm.seconds);\n"
        "  accelerate(direction, f(wish * cmdScale()), 10);",
    ),
    "gravity after following the ground": Slip(
        "PM_WalkMove",
        "if (slipping()) ps.velocity = withGravity(ps.velocity);\n  followGround();",
        "followGround();\n  if (slipping()) ps.velocity = withGravity(ps.velocity);",
    ),
    # A formula, a variable or a test is another.
    "no overbounce": Slip(
        "PM_WalkMove PM_WaterMove",
        "normal)), length(ps.velocity))",
        "normal)), length(withZ(ps.velocity, 0)))",
    ),
    "only knockback restores the velocity": Slip(
        "PM_SlideMove", "if (ps.pm_time !== 0)", "if (has(KNOCKED))"
    ),
    "the scale forgets the jump key": Slip(
        "PM_CmdScale", " + up * up", " + (forward || right ? 0 : up * up)"
    ),
    "the grapple aims from the side": Slip(
        "PM_GrappleMove", "grapplePoint, pm.forward", "grapplePoint, pm.right"
    ),
    "the bob counts the speed": Slip(
        "PM_Footsteps", "[gait]) * pm.msec)", "[gait]) * pm.msec * Math.min(pm.xyspeed / 320, 1))"
    ),
    "a step is measured from above": Slip(
        "PM_StepSlideMove", "rise = f(ps.origin[2] - origin[2])", "rise = f(up.endpos[2] - origin[2])"
    ),
    "haste shortens by a fixed time": Slip("PM_Weapon", "Math.trunc(f(reload / f(1.3)))", "reload - 30"),
    "noclip has a top speed": Slip(
        "PM_NoclipMove",
        "slow(speed, drag(Math.max(speed, STOP_SPEED), f(FRICTION * 1.5)))",
        "slow(speed, Math.max(speed - 400, drag(Math.max(speed, STOP_SPEED), 9)))",
    ),
}


class Planted(NamedTuple):
    name: str
    functions: list[str]
    change: object


class InExample:
    """Plants slips in the example port."""

    def __init__(self, names=tuple(SLIPS)):
        self.names = list(names)

    def draw(self, rng):
        return self.named(self.names[rng.integers(len(self.names))])

    def named(self, name):
        return Planted(name, SLIPS[name].functions.split(), SLIPS[name])

    def report(self, mistakes):
        """None if one mistake takes away the text of another."""
        text = (EXAMPLE / "movement.mjs").read_text()
        for _, _, slip in mistakes:
            if slip.old not in text:
                return None
            text = text.replace(slip.old, slip.new)
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(shutil.copytree(EXAMPLE, Path(folder) / "port"))
            (copy / "movement.mjs").write_text(text)
            return port.check_port(["node", copy / "main.mjs"], frames=FRAMES, traces=0)


class InModule:
    """Plants mistakes at random instructions of Urban Terror's movement."""

    def __init__(self):
        self.reference = vm.movement.from_qvm(real_modules.find(real_modules.URBAN_TERROR))
        self.notes = debug_info_of(self.reference).notes
        self.module = self.reference.module

    def draw(self, rng):
        """First the kind of mistake is drawn, and then a place that it suits."""
        kinds = (
            self._omit_store,
            self._omit_function,
            self._constant,
            self._bit,
            self._flip,
            self._other_field,
        )
        kind = kinds[rng.integers(len(kinds))]
        ops, operands = self.module.ops, self.module.operands
        for at in rng.permutation(list(self.notes)).tolist():
            if change := kind(at, Op(ops[at]), int(operands[at]), ops[at + 1], rng):
                function = self.notes[at].function
                return Planted(f"{kind.__name__[1:]} at {at} in {function}", [function], change)
        raise AssertionError

    def _omit_store(self, at, op, operand, following, rng):
        """`STORE4` becomes a branch to the next instruction, which only drops its operands."""
        return op == Op.STORE4 and {at: (Op.EQ, at + 1)}

    def _omit_function(self, at, op, operand, following, rng):
        """It returns 0 at once. The rest of its first statement is blanked, to keep the stack in balance."""
        if op != Op.ENTER or at == self.reference.profile.entry:
            return None
        blanks = int(np.flatnonzero(self.module.depths[at + 3 :] == 0)[0])
        return dict(enumerate([(Op.CONST, 0), (Op.LEAVE, operand), *[(Op.IGNORE, 0)] * blanks], at + 1))

    def _constant(self, at, op, operand, following, rng):
        if (
            op != Op.CONST
            or not self.notes[at].constant.startswith("the ")
            or "mask" in self.notes[at].constant
        ):
            return None
        factor = rng.choice([0.5, 0.8, 1.25, 2])
        if abs(operand) < 1 << 20:
            return {at: (op, round(operand * factor))}
        return {at: (op, int((np.int32(operand).view(np.float32) * np.float32(factor)).view(np.int32)))}

    def _bit(self, at, op, operand, following, rng):
        """A bit is not set, or not cleared."""
        if op == Op.CONST and following == Op.BOR:
            return {at: (op, 0)}
        return op == Op.CONST and following == Op.BAND and operand < 0 and {at: (op, -1)}

    def _flip(self, at, op, operand, following, rng):
        """The comparison becomes another of its family: == and !=, or <, <=, > and >=."""
        if op not in BRANCHES:
            return None
        first = max(each for each in (Op.EQ, Op.LTI, Op.LTU, Op.EQF, Op.LTF) if each <= op)
        others = [each for each in range(first, first + (2 if first in (Op.EQ, Op.EQF) else 4)) if each != op]
        return {at: (rng.choice(others), operand)}

    def _other_field(self, at, op, operand, following, rng):
        """A load takes the next field or lane. No mutation of the diagnosis does that."""
        is_offset = op == Op.CONST and following == Op.ADD and self.module.ops[at + 2] == Op.LOAD4
        return (
            is_offset and 0 < operand < 460 and self.module.ops[at + 3] != Op.CALL and {at: (op, operand + 4)}
        )

    def report(self, mistakes):
        """None if the changed module breaks."""
        module = self.module
        ops, operands = module.ops.copy(), module.operands.copy()
        for each in mistakes:
            for at, instruction in each.change.items():
                ops[at], operands[at] = instruction
        changed = Module(encode(ops, operands, module.data, module.literals, module.bss), "changed")
        theirs = ModuleModel(changed, self.reference.profile, {}, "interpreter", steps=20_000_000)
        declared = {"details": [], "settings": list(theirs.default_settings)}
        report = port.check_port(playing(theirs, **declared), reference=self.reference, frames=FRAMES)
        return None if report.broke else report


def answers(planter, mistakes):
    """The frames that a port with these mistakes gets wrong, with its answers. None if it breaks."""
    wrong = []

    def keep_answers(_, tally, campaign):
        wrong.append(tally.failures.cases.tobytes() + tally.failures.got.tobytes())
        return ()

    with mock.patch.object(check, "_findings", keep_answers):
        return planter.report(mistakes) and wrong


def all_show(planter, mistakes):
    """Whether each mistake changes some answer, given the others."""
    together = answers(planter, mistakes)
    without_one = (answers(planter, [each for each in mistakes if each is not one]) for one in mistakes)
    return all(each != together for each in without_one)


def is_right(report, mistakes):
    """Whether there is one finding for each mistake, and its `function` is the mistake's."""
    blamed = [set(each.function.split(" or ")) for each in report.findings]
    return len(blamed) == len(mistakes) and any(
        all(names & set(each.functions) for names, each in zip(order, mistakes, strict=True))
        for order in (blamed, blamed[::-1])
    )


def measure(planter, seed, count, size=2):
    """Print the findings for so many sets of mistakes, and return how many were right."""
    rng = np.random.default_rng(seed)
    right = []
    while len(right) < count:
        mistakes = {}
        while len(mistakes) < size:
            each = planter.draw(rng)
            mistakes[each.name] = each
        used = sum(os.times()[:4])
        if report := planter.report(list(mistakes.values())):
            seconds = sum(os.times()[:4]) - used
            verdict = is_right(report, list(mistakes.values()))
            if not verdict and not all_show(planter, list(mistakes.values())):
                print(f"not counted, since one changes no answer: {'; '.join(mistakes)}")
                continue
            right.append(verdict)
            print(f"{'right' if right[-1] else 'WRONG'} in {seconds:.1f} s of CPU: {'; '.join(mistakes)}")
            for finding in report.findings:
                print(f"    {finding.cases:4} x {finding.function}: {finding.cause!r:.250}", flush=True)
    print(f"{sum(right)} of {count} are right")
    return sum(right)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("seed", type=int)
    parser.add_argument("--urt", action="store_true")
    parser.add_argument("--pairs", type=int, default=30)
    given = parser.parse_args()
    sys.exit(measure(InModule() if given.urt else InExample(), given.seed, given.pairs) < 0.9 * given.pairs)
