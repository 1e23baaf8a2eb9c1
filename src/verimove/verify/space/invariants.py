"""What must hold in any run, also in a pile."""

import numpy as np

from verimove.arguments import Array
from verimove.oracles.space import Pairs
from verimove.scene import Scene
from verimove.verify.space.moments import IN_STEPS, Moment
from verimove.verify.space.rounding import sizes
from verimove.verify.space.scales import ROUNDING_STEPS, STATED
from verimove.verify.space.sides import Differs, State
from verimove.verify.space.tally import Tally

OVERLAP = 1e-3  # of the smaller radius, or of a tether's length
_IN_A_PILE = 1e-3  # the share by which forces may be off, where there is no bound from the tolerance
_HELD = 0.08  # the imbalance at which a pile that still stirs lets go of a calm body
# the loosest tolerances that the engine may choose
_RELAXED = 1e-4
_AFTER_STEPS = 1e-2
_INERTIA = 2 / 5


class Invariants:
    def __init__(self, scene: Scene, pairs: Pairs, tally: Tally) -> None:
        self._scene = scene
        self._columns = scene.table.columns
        self._pairs = pairs
        self._tally = tally
        self._solid = np.flatnonzero(pairs.watches["mass"])
        self._size, self._limit = pairs.watches["size"][self._solid], pairs.watches["limit"][self._solid]
        columns = self._columns
        self._movable = np.isfinite(columns["mass"])
        self._mass = np.where(self._movable, columns["mass"], 0.0)
        self._fall = np.outer(columns["gravity_scale"], scene.gravity)
        drives = ~self._movable & (columns["sensor"] == 0)
        moves = np.any([columns[key].any(axis=1) for key in ("velocity", "acceleration", "spin")], axis=0)
        ends = np.where(self._fall.any(axis=1), np.inf, np.where(moves, columns["valid_until"], 0.0))
        # A sensor may carry a solid part.
        self._work_ends = ends[drives | (~self._movable & bool(scene.table.parents))].max(initial=0.0)

    def check(self, before: Moment, now: Moment) -> None:
        self._check_accuracy(before, now)
        self.check_overlap(now)
        self._check_energy(before, now)
        if now.bearing:
            self._check_contacts(now)
        self._check_balance(before, now)

    def _check_accuracy(self, before: Moment, now: Moment) -> None:
        least = self._scene.tolerance
        most = max(least, _AFTER_STEPS if now.pile_steps else _RELAXED)
        # A step that was taken before the leg may reach into it.
        if now.pile_steps > before.pile_steps or (before.piled.any() and now.accuracy == IN_STEPS):
            least = most = IN_STEPS
        if not least <= now.accuracy <= most:
            stated = f"from {before.time!r} to {now.time!r} the engine states an accuracy of {now.accuracy!r}"
            raise Differs("accuracy", f"{stated}, where it may have from {least!r} to {most!r}")

    def check_overlap(self, now: Moment) -> None:
        def subject(row: int) -> str:
            return f"{self._names(self._solid[row])} at {now.time!r}"

        depths = -now.gaps.gap[self._solid] / self._size
        blurs = now.gaps.blur[self._solid] / self._size
        self._tally.judge("overlap", np.maximum(depths, 0), np.maximum(blurs, OVERLAP), subject)

    def _names(self, number: int) -> str:
        return " and ".join(map(repr, self._pairs[number].names))

    def _pulls(self, time: float) -> Array:
        own = self._columns["acceleration"] * (time < self._columns["valid_until"])[:, None]
        return np.asarray(self._fall + own)

    def _kinetic(self, state: State) -> float:
        squares = sizes(state.velocity) ** 2 + _INERTIA * (self._columns["radius"] * sizes(state.spin)) ** 2
        return float(self._mass @ squares) / 2

    def _check_energy(self, before: Moment, now: Moment) -> None:
        """Only where no immovable body moves and no motion expires. It is in shares of the energy in play."""
        expiries = self._columns["valid_until"]
        if before.time < self._work_ends or ((before.time <= expiries) & (expiries <= now.time)).any():
            return
        pulls = self._pulls(now.time)
        moved = now.state.position - before.state.position
        first = self._kinetic(before.state)
        length = now.time - before.time
        gain = self._kinetic(now.state) - first - self._mass @ (pulls * moved).sum(axis=1)
        gain -= self._given_back(before, now)
        travel = (sizes(before.state.velocity) + sizes(pulls) * length).max(initial=0.0) * length
        near = before.gaps.gap[self._solid] <= 2 * travel + OVERLAP * self._size
        reach = self._limit[near].max(initial=travel)
        if in_play := first + self._mass @ sizes(pulls) * reach or gain:
            turn = travel / self._limit[near].min(initial=np.inf)
            blur = np.spacing(np.abs(now.state.position).max()) / self._size.min(initial=reach or np.inf)
            budget = (STATED * now.tolerance(self._scene) + ROUNDING_STEPS * blur) * (1 + turn)
            when = f"the bodies from {before.time!r} to {now.time!r}"
            self._tally.judge("energy gain", max(gain, 0) / in_play, budget, lambda _: when)

    def _given_back(self, before: Moment, now: Moment) -> float:
        """The work of a pile's forces over the depth by which their overlaps have been mended."""
        if not before.pile_steps:
            return 0.0
        first, last = (np.maximum(-each.gaps.gap[before.bearing], 0) for each in (before, now))
        normal = before.gaps.normal[before.bearing] * before.sides(self._pairs)
        return float((before.contacts["force"] * normal).sum(axis=1) @ np.maximum(first - last, 0))

    def _leeway(self, now: Moment) -> float:
        blur = (now.gaps.blur[now.bearing] / self._pairs.watches["size"][now.bearing]).max(initial=0.0)
        return float(max(STATED * now.tolerance(self._scene), blur, _IN_A_PILE * bool(now.pile_steps)))

    def _check_contacts(self, now: Moment) -> None:
        """Each force is where there is touch, pushes, and keeps within its limits."""
        contacts = now.contacts
        watches = self._pairs.watches[now.bearing]
        normal = now.gaps.normal[now.bearing] * now.sides(self._pairs)
        push, twist = ((contacts[key] * normal).sum(axis=1) for key in ("force", "torque"))
        rub = sizes(contacts["force"] - push[:, None] * normal)
        roll = sizes(contacts["torque"] - twist[:, None] * normal)
        lever = np.where(watches["lever"] > 0, watches["lever"], watches["size"])
        rolling = np.minimum(watches["rolling_resistance"], watches["friction"])
        excesses = {
            "the pull": -push,
            "the friction": rub - watches["friction"] * push,
            "the rolling torque": roll / lever - rolling * push,
            "the spinning torque": np.abs(twist) / lever - watches["spinning_resistance"] * push,
        }

        def subject(row: int) -> str:
            return f"{self._names(now.bearing[row])} at {now.time!r}"

        def part(index: int) -> str:
            kind, row = divmod(index, len(contacts))
            return f"{subject(row)}, in {list(excesses)[kind]}"

        gaps, blurs = (each[now.bearing] / watches["size"] for each in (now.gaps.gap, now.gaps.blur))
        self._tally.judge("gap under a force", np.abs(gaps), np.maximum(blurs, OVERLAP), subject)
        # A piece of motion has one force while its normal turns, by about the root of the tolerance.
        turning = now.state.velocity.any() * np.sqrt(STATED * now.tolerance(self._scene))
        budget = max(self._leeway(now), turning) * (1 + watches["friction"])
        whole = sizes(contacts["force"])
        beyond_rounding = np.array(list(excesses.values())) - ROUNDING_STEPS * np.spacing(whole.max())
        shares = np.maximum(beyond_rounding, 0) / np.where(whole > 0, whole, np.inf)
        self._tally.judge("excess of force", shares.ravel(), np.tile(budget, len(excesses)), part)

    def _check_balance(self, before: Moment, now: Moment) -> None:
        """Of each body that is asleep, or has not changed. Either may have a steady spin.

        A pile wakes a calm body only in the step after the one that unbalances it. So a body that is held
        is judged by its forces at the start of the leg, under which it is known to have stayed still.
        """
        speeds = sizes(now.state.velocity)
        name = self._scene.table.name
        if (stirring := now.asleep & (speeds > 0)).any():
            raise Differs("sleep", f"{name(int(stirring.argmax()))!r} moves in its sleep at {now.time!r}")
        if now.time == before.time:
            return
        unmoved = (speeds == 0) & np.equal(now.state, before.state).all(axis=(0, 2))
        self._judge_balance(now, now.asleep | (unmoved & ~now.piled), self._leeway(now))
        if now.pile_steps > before.pile_steps:
            self._judge_balance(before, unmoved & before.piled & ~before.asleep, _HELD)

    def _judge_balance(self, moment: Moment, still: Array, budget: float) -> None:
        rows = np.flatnonzero(self._movable & still)
        name = self._scene.table.name
        if not rows.size:
            return
        force, torque, gross = self._totals(moment)
        errors = np.maximum(sizes(force), sizes(torque))[rows] / np.where(gross > 0, gross, np.inf)[rows]
        self._tally.judge(
            "imbalance", errors, budget, lambda row: f"{name(int(rows[row]))!r} at {moment.time!r}"
        )

    def _totals(self, now: Moment) -> tuple[Array, Array, Array]:
        """On each body: the force, the torque over its radius, and the sum of the sizes of the forces."""
        contacts = now.contacts
        force = self._mass[:, None] * self._pulls(now.time)
        torque = np.zeros_like(force)
        gross = sizes(force)
        radii = self._columns["radius"]
        turning = np.cross(contacts["force"], now.gaps.normal[now.bearing] * now.sides(self._pairs))
        for end, sign in (("a", 1), ("b", -1)):
            is_body = contacts[end] >= 0
            rows = contacts[end][is_body]
            own = contacts[is_body]
            np.add.at(force, rows, sign * own["force"])
            np.add.at(gross, rows, sizes(own["force"]))
            resisting = own["torque"] / np.where(radii > 0, radii, np.inf)[rows, None]
            np.add.at(torque, rows, turning[is_body] + sign * resisting)
        return force, torque, gross
