"""Grouping wrong traces and points by cause.

Where both sides met the same plane, its fraction is computed again as a port might have.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from verimove.arguments import Array
from verimove.maps.collision import GAP
from verimove.verify.port.causes.frames import ROUNDS, Cause, Test
from verimove.verify.port.judging import ROUNDING, Judge
from verimove.verify.port.searching import Evidence, Job
from verimove.verify.port.words import HIT, TRACE

_SKIN = float(GAP)
_SURE = 0.35  # the share of the cases that arithmetic must explain
_GEOMETRY = ("allsolid", "startsolid", "fraction", "endpos")
_OTHERWISE = {
    "trace": "no known mistake explains it",
    "contents": "the contents differ. They are those of each brush in the point's leaf that has it "
    "on or behind all its planes",
}
_SYMPTOMS = {
    "formula": "only the end position differs. It is start + fraction * (end - start), from the query's own "
    "start and end and not the recentred ones, or the end itself at fraction 1",
    "order": "the port stops at the same place but reports another surface. In a leaf, brushes come before "
    "patches, the first one visited wins a tie, and the tree's slanted planes have an offset of 2048",
    "position": "a position test differs. It compares bounds, skips a brush's first six planes, and also "
    "tests patches",
    "rounding": ROUNDS,
    "patch": "the port differs at a patch. Check its facets against those of `export`: the order in which "
    "planes are merged matters, every bevel is needed, and a patch may have 4,096 planes",
}


def explain_queries(job: Job, kind: str, failures: Evidence) -> list[Cause]:
    """One mistake has several symptoms, so a rare symptom is counted with the commonest."""
    judge = Judge(job.forms[kind], job.tolerance)
    causes = []
    total = len(failures.cases)
    suspects = _Traces(job, judge).suspects(failures) if kind == "trace" else ()
    for mistake, text, test in (*suspects, ("unknown", _OTHERWISE[kind], None)):
        members = test(failures) if test else np.ones(len(failures.cases), bool)
        if members.any():
            first = failures.take(np.flatnonzero(members)[:1])
            causes.append(Cause(mistake, text, int(members.sum()), first, partial(_shows, judge, test)))
            failures = failures.take(~members)
    if causes[0].text in (*_SYMPTOMS.values(), _OTHERWISE[kind]):
        main, *others = sorted(causes, key=lambda each: -each.cases)
        others = [each for each in others if each.cases > total / 3]
    else:  # other arithmetic also tips near misses either way
        main = causes[0]
        others = []
    return [main._replace(cases=total - sum(each.cases for each in others)), *others]


def _shows(judge: Judge, test: Test | None, evidence: Evidence) -> Array:
    return judge.fails(evidence.expected, evidence.got) & (test(evidence) if test else True)


def _rounded(value: Array) -> Array:
    return value.astype(np.float32).astype(float)


def _dot(a: Array, b: Array, rounded: Callable[[Array], Array], fused: int) -> Array:
    """`fused` is 0, or which of the first two products goes unrounded into the sum, as does the third."""
    x, y, z = (a * b).T
    x = x if fused == 1 else rounded(x)
    y = y if fused == 2 else rounded(y)
    z = z if fused else rounded(z)
    return rounded(rounded(x + y) + z)


class _Traces:
    def __init__(self, job: Job, judge: Judge) -> None:
        self.world = job.reference.world
        self.judge = judge
        self.read = judge.form.read

    def sides(self, evidence: Evidence) -> tuple[Array, Array, Array]:
        """The queries, the right hits, and the port's, with the right value for any field that it lacks."""
        theirs = evidence.expected.copy()
        theirs[:, self.read] = evidence.got
        return TRACE.view(evidence.cases), HIT.view(evidence.expected), HIT.view(theirs)

    def suspects(self, failures: Evidence) -> Iterator[tuple[str, str, Test]]:
        yield from self._arithmetic(failures)
        tests = partial(self._only, ("endpos",)), self._ties, self._at_rest, self._tiny, self._at_patch
        yield from zip(_SYMPTOMS, _SYMPTOMS.values(), tests, strict=True)

    def _differing(self, evidence: Evidence, names: tuple[str, ...]) -> tuple[Array, Array]:
        """Whether any of these fields differs, and whether any other does."""
        wrong = self.judge.wrong(evidence.expected, evidence.got)
        named = np.isin(self.read, HIT.find(names))
        return np.asarray(wrong[:, named].any(1)), np.asarray(wrong[:, ~named].any(1))

    def _only(self, names: tuple[str, ...], evidence: Evidence) -> Array:
        return ~self._differing(evidence, names)[1]

    def _ties(self, evidence: Evidence) -> Array:
        return (
            ~self._differing(evidence, _GEOMETRY)[0]
            & self._differing(evidence, ("dist",))[1]
            & ~self._tiny(evidence)
        )

    def _at_rest(self, evidence: Evidence) -> Array:
        queries = TRACE.view(evidence.cases)
        return np.asarray((queries["start"] == queries["end"]).all(1))

    def _tiny(self, evidence: Evidence) -> Array:
        return ~Judge(self.judge.form, ROUNDING).fails(evidence.expected, evidence.got)

    def _at_patch(self, evidence: Evidence) -> Array:
        """Whether the move touches the bounds of one."""
        queries = TRACE.view(evidence.cases)
        bounds = self.world.patches.bounds
        low = np.minimum(queries["start"], queries["end"]) + queries["mins"]
        high = np.maximum(queries["start"], queries["end"]) + queries["maxs"]
        return np.array(
            [
                ((a <= bounds[:, 1]) & (b >= bounds[:, 0])).all(1).any()
                for a, b in zip(low, high, strict=True)
            ],
            bool,
        )

    def _same_plane(self, evidence: Evidence) -> Array:
        _, right, theirs = self.sides(evidence)
        stopped = (right["fraction"] < 1) & (theirs["fraction"] < 1) & (right["allsolid"] == 0)
        return np.asarray(
            stopped & (right["normal"] == theirs["normal"]).all(1) & (right["fraction"] != theirs["fraction"])
        )

    def _heights(
        self, evidence: Evidence, wide: bool = False, fused: int = 0, centred: bool = True
    ) -> tuple[Array, Array]:
        """Of the start over the plane that was hit, and over the end. A patch's plane comes moved out."""
        queries, right, _ = self.sides(evidence)
        rounded: Any = (lambda value: value) if wide else _rounded
        start, end, mins, maxs, normal = (
            each.astype(float)
            for each in (*(queries[name] for name in ("start", "end", "mins", "maxs")), right["normal"])
        )
        centre = rounded(mins + maxs) / 2 * centred
        corner = rounded(np.where(normal < 0, maxs, mins) - centre)
        dists = np.array([rounded(right["dist"] - _dot(corner, normal, rounded, fused)), right["dist"]])
        before, after = (
            rounded(_dot(rounded(each + centre), normal, rounded, fused) - dists) for each in (start, end)
        )
        which = (
            abs(before[1] - _SKIN - right["fraction"] * (before[1] - after[1]))
            < abs(before[0] - _SKIN - right["fraction"] * (before[0] - after[0]))
        ).astype(int)
        rows = np.arange(len(which))
        return before[which, rows], rounded(before[which, rows] - after[which, rows])

    def _gives(self, skin: float, keywords: dict[str, Any], evidence: Evidence) -> Array:
        height, fall = self._heights(evidence, **keywords)
        with np.errstate(all="ignore"):
            fraction = np.maximum((height - skin) / fall, 0).astype(np.float32)
        return np.asarray(self._same_plane(evidence) & (fraction == self.sides(evidence)[2]["fraction"]))

    def _arithmetic(self, failures: Evidence) -> Iterator[tuple[str, str, Test]]:
        alike = failures.take(self._same_plane(failures))
        if len(alike.cases) < max(2, len(failures.cases) // 50):
            return
        height, fall = self._heights(alike)
        skin = float(f"{np.median(height - self.sides(alike)[2]['fraction'] * fall):.4g}")
        ways: list[tuple[str, str, float, dict[str, Any]]] = [
            (
                "constant",
                f"a wrong constant: the port stops {skin:g} short of a surface, and the game {_SKIN}",
                skin,
                {},
            ),
            (
                "doubles",
                "the port computes traces in doubles, where the game has binary32",
                _SKIN,
                {"wide": True},
            ),
            (
                "formula",
                "the port does not move the box's centre onto the path before it traces",
                _SKIN,
                {"centred": False},
            ),
            *(
                ("fma", "the port uses fused multiply-add in its traces", _SKIN, {"fused": way})
                for way in (1, 2)
            ),
        ]
        tests = [(kind, text, partial(self._gives, skin, way)) for kind, text, skin, way in ways]
        best = max(tests, key=lambda each: each[2](alike).mean())
        if best[2](alike).mean() >= _SURE:
            yield best
