"""Groups of failures that have one cause: joining those that are parts of one mistake, and showing each."""

import dataclasses
from collections.abc import Sequence
from functools import partial

import numpy as np

from verimove.arguments import Array
from verimove.verify.port.bytecode.instrumented_reference import Mutation
from verimove.verify.port.comparison import AnsweredCases
from verimove.verify.port.diagnosis import Cause, Symptom
from verimove.verify.port.diagnosis.evidence import Evidence, is_improved
from verimove.verify.port.diagnosis.known_mistakes import ARITHMETIC, PROBABLY, Mistake
from verimove.verify.port.diagnosis.suspects import Suspect, likeliest
from verimove.verify.port.rows import MOVE_RESULT

_MOSTLY = 0.7
_NEARLY_ALL = 0.9
_NEAR_LINES = 5
_MOST_STRAYS = 8
_STRAY_SHARE = 0.05
_EXAMPLES = 64  # failures, among which one is looked for that shows no other cause


@dataclasses.dataclass
class Group:
    """Failures that have one cause, as rows of the evidence."""

    mistake: Mistake  # of an unknown one, only the words and the place
    rows: Array
    lead: int
    words: Array  # for each word that is read: whether the cause often shows in it
    mutations: Sequence[Mutation] = ()  # that were accepted for it
    touched: Sequence[int] | Array = ()  # the rows that those changed
    suspects: Sequence[Suspect] = ()  # if it is unknown
    shown_by: Symptom | None = None  # if it is noise in all the arithmetic
    also: Sequence[str] = ()  # the texts of known mistakes that were joined to it

    @classmethod
    def of(cls, mistake: Mistake, rows: Array, lead: int, wrong: Array) -> "Group":
        """Make a group. `wrong` has, for each of its frames, what is wrong because of it."""
        counts = np.count_nonzero(wrong, 0)
        return cls(mistake, rows, lead, 2 * counts >= counts.max())

    @property
    def is_inexact(self) -> bool:
        """Whether only its place is known, or a mistake that does not fit every frame."""
        return bool(self.suspects) or self.mistake.text.startswith(PROBABLY)

    def fields(self, read: Array) -> set[str]:
        """The fields that it shows in. The lanes of a vector count as one, and so do the two events."""
        return {
            owner if MOVE_RESULT.floats[at] or owner.startswith("event") else MOVE_RESULT.names[at]
            for at in read[self.words].tolist()
            for owner in [MOVE_RESULT.owners[at]]
        }

    def functions(self) -> set[str]:
        """The functions that it may be in."""
        mistakes = self.mistake, *(each.mistake for each in likeliest(self.suspects))
        return {name for each in mistakes for name in each.function.split(" or ") if name}


def joined(groups: Sequence[Group], evidence: Evidence) -> list[Group]:
    """Join the groups that look like parts of one mistake, each to the largest of them."""
    wholes: list[Group] = []
    for group in sorted(groups, key=lambda each: -len(each.rows)):
        for at, whole in enumerate(wholes):
            if _are_one(whole, group, evidence):
                wholes[at] = dataclasses.replace(
                    whole,
                    rows=np.union1d(whole.rows, group.rows),
                    also=[*whole.also, group.mistake.text] if group.mutations else whole.also,
                )
                break
        else:
            wholes.append(group)
    return wholes


def _are_one(large: Group, small: Group, evidence: Evidence) -> bool:
    one, other = large.mistake, small.mistake
    if one.kind == other.kind and one.kind in ("rounding", *ARITHMETIC):
        return True
    if large.shown_by or small.shown_by:
        return "rounding" in (one.kind, other.kind)
    if one.identity and one.identity == other.identity:
        return True
    fields, other_fields = (each.fields(evidence.comparator.request.read) for each in (large, small))
    are_near = bool(fields & other_fields and large.functions() & small.functions())
    if _is_symptom(small, large, evidence) or _is_symptom(large, small, evidence):
        return True
    if (fields & other_fields or len(small.rows) == 1) and _are_strays(small, large, evidence):
        return True
    if large.mutations and small.mutations:
        if small.is_inexact and _is_remainder(large, small, evidence):
            return True
        if are_near and "omission" in (one.kind, other.kind) and _lines_apart(one, other) <= _NEAR_LINES:
            return True  # the port has other code there, which takes several mutations to imitate
        if (
            one.kind != other.kind
            and not small.is_inexact
            and _NEAR_LINES < _lines_apart(one, other) < np.inf
        ):
            return False
        are_constants = one.kind == other.kind == "constant" and not other.text.startswith(PROBABLY)
        return are_near and (one.line == other.line or (fields == other_fields and not are_constants))
    if large.is_inexact and small.is_inexact and one.function == other.function:
        return True
    return are_near or _is_remainder(large, small, evidence) or _is_remainder(small, large, evidence)


def _are_strays(few: Group, large: Group, evidence: Evidence) -> bool:
    """Whether a few unexplained frames run the code of a large group whose mistake is not exactly known."""
    if not few.is_inexact and few.mutations and few.mistake.function:
        return False
    if len(few.rows) > min(_MOST_STRAYS * (1 + len(large.also)), _STRAY_SHARE * len(large.rows)):
        return False
    is_whole_function = large.mistake.kind == "omission" and not large.mistake.line
    inexact = [each.mistake.mutation for each in likeliest(large.suspects)]
    inexact += large.mutations if large.is_inexact or large.also or is_whole_function else []
    return any(len(evidence.reaching(each, few.rows)) == len(few.rows) for each in inexact)


def _lines_apart(one: Mistake, other: Mistake) -> float:
    """How far apart two places of the source are. In a module, or in two files, that is not known."""
    (file, _, line), (other_file, _, other_line) = (each.line.rpartition(":") for each in (one, other))
    return abs(int(line) - int(other_line)) if file and file == other_file else np.inf


def _is_symptom(known: Group, unknown: Group, evidence: Evidence) -> bool:
    """Whether a mistake only fits frames that a rare unknown one has spoilt, and leaves them spoilt."""
    if not known.mutations or not unknown.suspects or len(unknown.rows) > (1 - _MOSTLY) * len(evidence):
        return False
    return bool(evidence.wrong[known.rows][:, unknown.words].any(1).mean() > _NEARLY_ALL)


def _is_remainder(known: Group, unknown: Group, evidence: Evidence) -> bool:
    """Whether a group is mostly frames that a rare mistake changed, and did not quite mend."""
    is_rare = 0 < len(known.touched) < (1 - _MOSTLY) * len(evidence)
    return is_rare and bool(np.isin(unknown.rows, known.touched).mean() > _MOSTLY)


def cause_of(group: Group, evidence: Evidence, simplest_first: Array) -> Cause:
    """Describe a group. Its example is a frame that no other known mistake touches, if there is one."""
    rows = simplest_first[:_EXAMPLES]
    symptoms = [group.shown_by] if group.shown_by else []
    if not symptoms:
        rows = rows if group.mutations else np.append(group.lead, rows)
        shows = _shows_known if group.mutations else _shows_unknown
        symptoms = [partial(shows, group, evidence, alone) for alone in (True, False)]
    for shown_by in symptoms:
        if (shown := shown_by(evidence.answered.take(rows))).any():
            break
    mistake = group.mistake
    text = ".\nAlso, ".join([". Or, as well: ".join([mistake.text, *mistake.rivals]), *group.also])
    example = evidence.answered.take(rows[[shown.argmax()]])
    return Cause(mistake.kind, text, shown_by, len(group.rows), example, mistake.function)


def _shows_known(group: Group, evidence: Evidence, alone: bool, answered: AnsweredCases) -> Array:
    """Whether frames show a group's mistake, and if `alone`, no other."""
    if alone:
        is_wrong = evidence.comparator.fails(answered.expected, answered.got)
        return np.asarray(is_wrong & evidence.agrees(answered, group.mutations))
    others = [each for each in evidence.accepted if not any(each is own for own in group.mutations)]
    return is_improved(*(evidence.wrong_under(answered, each) for each in (others, evidence.accepted)))


def _shows_unknown(group: Group, evidence: Evidence, alone: bool, answered: AnsweredCases) -> Array:
    """Whether frames are wrong where the lead is, in a word that the best suspect acts on."""
    play = partial(evidence.instrumented.play, answered.cases, observe=False)
    read = evidence.comparator.request.read
    ours = play(evidence.accepted).results
    wrong = evidence.comparator.wrong_parts(ours, answered.got) & evidence.wrong[group.lead] != 0
    if group.suspects:
        wrong &= (play([*evidence.accepted, group.suspects[0].mistake.mutation]).results != ours)[:, read]
    return np.asarray(wrong.any(1) & (not alone or (ours == answered.expected)[:, read].all(1)))
