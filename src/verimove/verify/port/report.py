"""What a check of a port found."""

import copy

import msgspec

from verimove.verify.campaign import JUnitCase
from verimove.verify.port.coverage import Coverage
from verimove.verify.port.drift import Drift
from verimove.verify.port.findings import Finding

NOTHING_COMPARED = "nothing was compared"


class PortReport(msgspec.Struct, kw_only=True):
    """The result of `check_port` or `rerun`.

    `passed` is true if cases of every kind were compared, none differed or broke the port, and any drift was
    within its limit. `findings` has a `Finding` for each cause of failure. `map` and `seed` are the check's.

    Six counts are of frames, traces and points together, and `kinds` has them for each. `checked` cases were
    answered, and `mismatches` of those were wrong. `borderline` ones were beyond the tolerance, but the
    reference gives the same after a tiny nudge. The port `skipped` some. On those that `broke` it, it
    crashed, hung or printed rubbish. The rest of a batch in which it broke too often is `unasked`.

    `compared` names the fields of each kind. `tolerance` is the error that was allowed in each field, and
    `worst` the largest that passed. `drift` is measured only with a tolerance or a limit, and `coverage` only
    on generated frames. After `rerun`, `files` says how many cases of each file were asked.
    """

    passed: bool = False
    map: str = ""
    seed: int = 0
    checked: int = 0
    mismatches: int = 0
    broke: int = 0
    skipped: int = 0
    unasked: int = 0
    borderline: int = 0
    kinds: dict[str, dict[str, int]] = {}
    compared: dict[str, list[str]] = {}
    tolerance: dict[str, float] = {}
    worst: dict[str, float] = {}
    drift: Drift | None = None
    coverage: Coverage | None = None
    findings: list[Finding] = []
    files: dict[str, int] = {}

    __copy__ = copy.deepcopy

    def _add_counts(self, kind: str, counts: dict[str, int]) -> None:
        own = self.kinds.setdefault(kind, {})
        for name, count in counts.items():
            own[name] = own.get(name, 0) + count
            setattr(self, name, getattr(self, name) + count)

    def _junit_cases(self) -> list[JUnitCase]:
        """One for each finding, each other saved file, each kind of case, and the drift."""
        found = [
            JUnitCase(each.file or f"{each.kind} {number}: {each.mistake}", "\n".join(each.lines()))
            for number, each in enumerate(self.findings, 1)
        ]
        failed = {each.file for each in self.findings}
        for file, asked in self.files.items():
            if file not in failed:
                found.append(JUnitCase(file, "" if asked else NOTHING_COMPARED))
        for kind, counts in self.kinds.items():
            failure = "" if counts["checked"] else NOTHING_COMPARED
            if wrong := counts["mismatches"] + counts["broke"]:
                failure = f"{wrong:,} of {counts['checked'] + counts['broke']:,} failed"
            found.append(JUnitCase(f"{kind}s", failure))
        if self.drift:
            failure = "" if self.drift.passed else f"{self.drift.most:g} is past {self.drift.limit}"
            found.append(JUnitCase("drift", failure))
        return found

    def _conclude(self) -> "PortReport":
        self.passed = self.checked > 0 and not any(each.failure for each in self._junit_cases())
        return self
