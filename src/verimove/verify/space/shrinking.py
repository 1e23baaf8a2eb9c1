"""Making a scene smaller and plainer while it still fails."""

import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from verimove.errors import BadInput
from verimove.scene import MATERIAL, Body, Scene, dumps
from verimove.verify.space.comparison import Case, Difference, Verdict, compare
from verimove.verify.space.sides import Opener, Runaway

T = TypeVar("T")
Edit = Callable[[Scene], Scene]
_TRIES = 600
_DIGITS = (1, 3)
_SETTINGS = ("gravity", *MATERIAL, "tolerance", "box")
_BODY_FIELDS = [each.name for each in dataclasses.fields(Body) if each.name not in ("name", "parent")]


def shrink(
    case: Case, difference: Difference, open_space: Opener, judge: Callable[[Case, Opener], Verdict] = compare
) -> tuple[Scene, Difference]:
    """The plainest scene found that differs about the same thing, and how it does."""
    if difference.about == Runaway.__name__:  # each try would take as long as a run is allowed
        return case.scene, difference
    # Bodies that go by their numbers need names before any is dropped.
    bodies = [replace(body, name=case.scene.table.name(row)) for row, body in enumerate(case.scene.bodies)]
    scene = replace(case.scene, bodies=bodies)
    tried = set[str]()
    before = None
    while scene != before:
        before = scene
        for edit in _edits(scene, difference.time):
            try:
                candidate = edit(scene)
            except BadInput:
                continue
            if candidate != scene and dumps(candidate) not in tried and len(tried) < _TRIES:
                tried.add(dumps(candidate))
                found = judge(case._replace(scene=candidate), open_space).difference
                if found and found.about == difference.about:
                    scene = candidate
                    difference = found
    return scene, difference


def _edits(scene: Scene, time: float) -> Iterator[Edit]:
    """The boldest first. Each applies to whatever the earlier ones have left."""
    if time:
        step = 10.0 ** math.floor(math.log10(time) - 1)
        enough = _rounded(math.ceil(time / step) * step, 3)
        yield lambda scene: replace(scene, duration=min(enough, scene.duration or enough))
    for names in _halves([str(body.name) for body in scene.bodies]):
        yield partial(_without_bodies, set(names))
    for key in ("tethers", "planes", "obstacles"):
        yield from (partial(_without, key, item) for item in getattr(scene, key))
    for key in _SETTINGS:
        yield partial(replace, **{key: getattr(Scene(), key)})
    for digits in (None, *_DIGITS):
        yield from (
            partial(_plainer, body.name, key, digits) for body in scene.bodies for key in _BODY_FIELDS
        )
    for digits in _DIGITS:
        yield from (
            partial(_round_setting, key, digits) for key in (*_SETTINGS, "tethers", "planes", "obstacles")
        )


def _halves(items: Sequence[T]) -> Iterator[Sequence[T]]:
    width = len(items)
    while width > 1:
        width = -(-width // 2)
        yield from (items[start : start + width] for start in range(0, len(items), width))


def _without_bodies(names: set[str], scene: Scene) -> Scene:
    while parts := {str(body.name) for body in scene.bodies if body.parent in names} - names:
        names = names | parts
    return replace(
        scene,
        bodies=[body for body in scene.bodies if body.name not in names],
        tethers=[tether for tether in scene.tethers if names.isdisjoint(tether.between)],
    )


def _without(key: str, item: object, scene: Scene) -> Scene:
    changes: dict[str, Any] = {key: [each for each in getattr(scene, key) if each != item]}
    return replace(scene, **changes)


def _plainer(name: str | None, key: str, digits: int | None, scene: Scene) -> Scene:
    """Round a field of one body, or with no digits, give it its default."""

    def plain(body: Body) -> Body:
        value = _rounded(getattr(body, key), digits) if digits else getattr(Body(radius=body.radius), key)
        return replace(body, **{key: value})

    return replace(scene, bodies=[plain(body) if body.name == name else body for body in scene.bodies])


def _round_setting(key: str, digits: int, scene: Scene) -> Scene:
    return replace(scene, **{key: _rounded(getattr(scene, key), digits)})


def _rounded(value: Any, digits: int) -> Any:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{key: _rounded(each, digits) for key, each in vars(value).items()})
    if isinstance(value, tuple):
        return tuple(_rounded(each, digits) for each in value)
    return float(f"{value:.{digits}g}") if isinstance(value, float | np.floating) else value
