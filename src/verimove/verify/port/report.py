"""What a check of a port found."""

import copy

import msgspec

from verimove.verify.junit import Verdict
from verimove.verify.port.coverage import Coverage
from verimove.verify.port.drift import Drift
from verimove.verify.port.findings import Finding

NOTHING_COMPARED = "nothing was compared"


class PortReport(msgspec.Struct, kw_only=True):
    """The counts are of frames, traces and points together."""

    passed: bool = False
    map: str = ""
    seed: int = 0
    checked: int = 0
    mismatches: int = 0
    broke: int = 0  # cases on which the port crashed, hung or printed rubbish
    skipped: int = 0
    unasked: int = 0  # since it broke too often in their batch
    borderline: int = 0  # beyond the tolerance, but so is the reference after a nudge
    kinds: dict[str, dict[str, int]] = {}  # the same counts for frame, trace and point
    compared: dict[str, list[str]] = {}
    tolerance: dict[str, float] = {}
    worst: dict[str, float] = {}  # each field's largest error within the tolerance
    drift: Drift | None = None
    coverage: Coverage | None = None
    findings: list[Finding] = []
    files: dict[str, int] = {}  # in a rerun, how many cases of each were asked

    __copy__ = copy.deepcopy

    def count(self, kind: str, counts: dict[str, int]) -> None:
        own = self.kinds.setdefault(kind, {})
        for name, count in counts.items():
            own[name] = own.get(name, 0) + count
            setattr(self, name, getattr(self, name) + count)

    def verdicts(self) -> list[Verdict]:
        found = [
            Verdict(each.file or f"{each.kind} {number}: {each.mistake}", "\n".join(each.lines()))
            for number, each in enumerate(self.findings, 1)
        ]
        failed = {each.file for each in self.findings}
        found += [
            Verdict(file, NOTHING_COMPARED * (not asked))
            for file, asked in self.files.items()
            if file not in failed
        ]
        for kind, counts in self.kinds.items():
            wrong = counts["mismatches"] + counts["broke"]
            failure = f"{wrong:,} of {counts['checked'] + counts['broke']:,} failed" * bool(wrong)
            found.append(Verdict(f"{kind}s", failure or NOTHING_COMPARED * (not counts["checked"])))
        if self.drift:
            found.append(
                Verdict("drift", f"{self.drift.most:g} is past {self.drift.limit}" * (not self.drift.passed))
            )
        return found

    def conclude(self) -> "PortReport":
        self.passed = self.checked > 0 and not any(each.failure for each in self.verdicts())
        return self
