"""Grouping wrong traces and points by cause.

The collision code is not mutated. Where both sides met the same plane, its fraction is computed again here
as a port might have. Other mismatches are sorted by their symptoms.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.maps import World
from verimove.maps.collision import SURFACE_CLIP_EPSILON
from verimove.verify.port.batches import PortCheck
from verimove.verify.port.comparison import ROUNDING, AnsweredCases, Comparator
from verimove.verify.port.diagnosis import ROUNDS_DIFFERENTLY, Cause, Explanation, Symptom
from verimove.verify.port.rows import TRACE_QUERY, TRACE_RESULT

_EPSILON = float(SURFACE_CLIP_EPSILON)  # a move stops this far short of a surface
_SURE = 0.35  # the share of the cases on one plane that other arithmetic must explain
_TOO_FEW = 50  # arithmetic is not blamed if fewer than one failure in so many are on one plane
_RARE = 3  # a symptom is rare unless more than one case in so many shows it
_UNKNOWN = {
    "trace": "no known mistake explains it",
    "contents": "the contents differ. They are those of each brush in the point's leaf that has it "
    "on or behind all its planes",
}
_SYMPTOM_TEXTS = {
    "formula": "only the end position differs. It is start + fraction * (end - start), from the query's own "
    "start and end and not the recentred ones, or the end itself at fraction 1",
    "order": "the port stops at the same place but reports another surface. In a leaf, brushes come before "
    "patches, the first one visited wins a tie, and the tree's slanted planes have an offset of 2048",
    "position": "a position test differs. It compares bounds, skips a brush's first six planes, and also "
    "tests patches",
    "rounding": ROUNDS_DIFFERENTLY,
    "patch": "the port differs at a patch. Check its facets against those of `export`: the order in which "
    "planes are merged matters, every bevel is needed, and a patch may have 4,096 planes",
}


def diagnose_queries(check: PortCheck, kind: str, failures: AnsweredCases) -> list[Cause]:
    """Return the causes of wrong traces or points.

    One mistake has several symptoms, so the cases of a rare symptom are counted with the main cause.
    """
    total = len(failures.cases)
    unknown = Explanation("unknown", _UNKNOWN[kind], lambda each: np.ones(len(each.cases), bool))
    if kind == "contents":
        return [Cause(*unknown, total, failures.take(slice(1)))]
    symptoms = _TraceSymptoms(check.reference.world, check.comparator(kind))
    if arithmetic := symptoms.other_arithmetic(failures):  # it also turns near misses into hits, and back
        return [Cause(*arithmetic, total, failures.take(arithmetic.shown_by(failures)).take(slice(1)))]
    causes = []
    known = [Explanation(name, _SYMPTOM_TEXTS[name], test) for name, test in symptoms.tests()]
    for explanation in (*known, unknown):
        members = explanation.shown_by(failures)
        if members.any():
            causes.append(Cause(*explanation, int(members.sum()), failures.take(members).take(slice(1))))
            failures = failures.take(~members)
    main, *others = sorted(causes, key=lambda each: -each.cases)
    others = [each for each in others if each.cases > total / _RARE]
    return [main._replace(cases=total - sum(each.cases for each in others)), *others]


class _Arithmetic(NamedTuple):
    """A way to compute the fraction of `CM_TraceThroughBrush`. The defaults are the game's."""

    epsilon: float = _EPSILON
    in_doubles: bool = False
    fused: str = ""  # the terms of a dot product that go into the sum unrounded, such as "xz"
    centred: bool = True  # the box's centre is first moved onto the path

    def rounded(self, value: Array) -> Array:
        return value if self.in_doubles else value.astype(np.float32).astype(float)

    def dot(self, a: Array, b: Array) -> Array:
        x, y, z = (a * b).T
        x = x if "x" in self.fused else self.rounded(x)
        y = y if "y" in self.fused else self.rounded(y)
        z = z if "z" in self.fused else self.rounded(z)
        return self.rounded(self.rounded(x + y) + z)

    def height_and_descent(self, answered: AnsweredCases) -> tuple[Array, Array]:
        """How far the start is above the plane that the reference hit, and how far above the end."""
        rounded = self.rounded
        queries = TRACE_QUERY.view(answered.cases)
        hits = TRACE_RESULT.view(answered.expected)
        start, end, mins, maxs = (queries[name].astype(float) for name in ("start", "end", "mins", "maxs"))
        normal = hits["normal"].astype(float)
        centre = rounded(mins + maxs) / 2 if self.centred else 0
        corner = rounded(np.where(normal < 0, maxs, mins) - centre)
        # A brush's plane must be moved out by the box, and a patch's comes moved out. Try both, in two rows.
        dists = np.array([rounded(hits["dist"] - self.dot(corner, normal)), hits["dist"]])
        before = rounded(self.dot(rounded(start + centre), normal) - dists)
        after = rounded(self.dot(rounded(end + centre), normal) - dists)
        misfits = abs(before - _EPSILON - hits["fraction"] * (before - after))
        is_patch = misfits[1] < misfits[0]
        before = np.where(is_patch, before[1], before[0])
        after = np.where(is_patch, after[1], after[0])
        return before, rounded(before - after)


class _TraceSymptoms(NamedTuple):
    world: World
    comparator: Comparator

    def tests(self) -> Iterator[tuple[str, Symptom]]:
        """Yield the name and the test of each symptom. A case counts for the first that it shows."""
        yield "formula", lambda answered: ~self._differs_outside(answered, "endpos")
        yield "order", self._is_tie
        yield "position", self._is_position_test
        yield "rounding", self._is_tiny
        yield "patch", self._is_near_patch

    def _port_hits(self, answered: AnsweredCases) -> Array:
        """The port's results, with the reference's value for any field that the port lacks."""
        rows = answered.expected.copy()
        rows[:, self.comparator.request.read] = answered.got
        return TRACE_RESULT.view(rows)

    def _differs_outside(self, answered: AnsweredCases, *names: str) -> Array:
        """Whether any field but these differs."""
        is_other = ~np.isin(self.comparator.request.read, TRACE_RESULT.find(names))
        return np.asarray(self.comparator.wrong(answered.expected, answered.got)[:, is_other].any(1))

    def _is_tie(self, answered: AnsweredCases) -> Array:
        """Whether the move ends in the same place, but on another surface."""
        moved = self._differs_outside(answered, "normal", "dist", "surface_flags", "contents", "entity")
        return ~moved & self._differs_outside(answered, "dist") & ~self._is_tiny(answered)

    def _is_position_test(self, answered: AnsweredCases) -> Array:
        queries = TRACE_QUERY.view(answered.cases)
        return np.asarray((queries["start"] == queries["end"]).all(1))

    def _is_tiny(self, answered: AnsweredCases) -> Array:
        return ~Comparator(self.comparator.request, ROUNDING).fails(answered.expected, answered.got)

    def _is_near_patch(self, answered: AnsweredCases) -> Array:
        """Whether the move's AABB overlaps that of any patch."""
        queries = TRACE_QUERY.view(answered.cases)
        bounds = self.world._patches.bounds
        low = np.minimum(queries["start"], queries["end"]) + queries["mins"]
        high = np.maximum(queries["start"], queries["end"]) + queries["maxs"]
        overlaps = (low[:, None] <= bounds[:, 1]) & (high[:, None] >= bounds[:, 0])
        return np.asarray(overlaps.all(2).any(1))

    def _is_on_same_plane(self, answered: AnsweredCases) -> Array:
        """Whether both sides stop at one plane, at different fractions."""
        ours = TRACE_RESULT.view(answered.expected)
        theirs = self._port_hits(answered)
        stopped = (ours["fraction"] < 1) & (theirs["fraction"] < 1) & (ours["allsolid"] == 0)
        same_normal = (ours["normal"] == theirs["normal"]).all(1)
        return np.asarray(stopped & same_normal & (ours["fraction"] != theirs["fraction"]))

    def _fits(self, arithmetic: _Arithmetic, answered: AnsweredCases) -> Array:
        """Whether this arithmetic gives the port's fraction."""
        height, descent = arithmetic.height_and_descent(answered)
        with np.errstate(all="ignore"):
            fraction = np.maximum((height - arithmetic.epsilon) / descent, 0).astype(np.float32)
        is_same = fraction == self._port_hits(answered)["fraction"]
        return np.asarray(self._is_on_same_plane(answered) & is_same)

    def other_arithmetic(self, failures: AnsweredCases) -> Explanation | None:
        """Find a way to compute the fraction that often gives the port's."""
        alike = failures.take(self._is_on_same_plane(failures))
        if len(alike.cases) < max(2, len(failures.cases) // _TOO_FEW):
            return None
        height, descent = _Arithmetic().height_and_descent(alike)
        epsilon = float(f"{np.median(height - self._port_hits(alike)['fraction'] * descent):.4g}")
        stops = f"a wrong constant: the port stops {epsilon:g} short of a surface, and the game {_EPSILON}"
        doubles = "the port computes traces in doubles, where the game has binary32"
        off_centre = "the port does not move the box's centre onto the path before it traces"
        fuses = "the port uses fused multiply-add in its traces"
        ways = (
            ("constant", stops, _Arithmetic(epsilon=epsilon)),
            ("doubles", doubles, _Arithmetic(in_doubles=True)),
            ("formula", off_centre, _Arithmetic(centred=False)),
            ("fma", fuses, _Arithmetic(fused="xz")),
            ("fma", fuses, _Arithmetic(fused="yz")),
        )
        explanations = [Explanation(kind, text, partial(self._fits, way)) for kind, text, way in ways]
        best = max(explanations, key=lambda each: each.shown_by(alike).mean())
        return best if best.shown_by(alike).mean() >= _SURE else None
