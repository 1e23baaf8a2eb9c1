"""What there is to show, as plain arrays with z up. A page and a picture are both made from this."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from verimove.arguments import Array

Colour = tuple[int, int, int]
# by their corners
BALLS = 1
LINES = 2
FACES = 3
BACKGROUND = (22, 25, 31)
WHITE = (255, 255, 255)
RIGHT = (30, 140, 255)
WRONG = (255, 60, 60)
PLAYER = (255, 190, 40)
SECTION = (70, 78, 96)
# From slow to fast. Each must stand out from pale floors and from the background.
RAMP = np.array([(70, 80, 255), (180, 50, 230), (250, 60, 110), (255, 140, 20), (255, 225, 30)])
_ASKEW = math.radians(20)
_STEEP = math.radians(50)


def ramp(shares: Array) -> Array:
    stops = np.linspace(0, 1, len(RAMP))
    return np.stack([np.interp(shares, stops, channel) for channel in RAMP.T], -1).astype(np.uint8)


@dataclass(frozen=True)
class Layer:
    """Shapes of one kind. Layers that share a name share an entry in the key."""

    name: str
    colour: Colour
    corners: Array  # (n, BALLS or LINES or FACES, 3). A face is seen only from where it goes anticlockwise
    colours: Array | None = None  # (n, 3), in place of the one
    radii: Array | None = None  # of balls
    outlines: Array | None = None  # of faces: bit k asks for a line along the edge opposite corner k
    opacity: float = 1.0
    shown: bool = True
    scenery: bool = True  # it is cut away where it would hide the action
    ranges: Array | None = None  # for each frame, the first shape to show and the one after the last

    def each_colour(self) -> Array:
        colours = self.colour if self.colours is None else self.colours
        return np.broadcast_to(np.asarray(colours, np.uint8), (len(self.corners), 3))


@dataclass(frozen=True)
class Track:
    """Something that moves, with a row for each frame."""

    name: str
    places: Array  # NaN while it is not there
    speeds: Array
    jumps: Array  # whether it came there by no path, as through a teleporter
    readings: dict[str, Array]
    colour: Colour | None = None  # the default is by speed
    boxes: Array | None = None  # (frames, 2, 3), from its place
    sights: Array | None = None  # pitch and yaw in degrees, and the height of its eyes
    keys: dict[str, Array] = field(default_factory=dict)
    floors: Array | None = None  # the height of its shadow, or NaN


class Sight(NamedTuple):
    """The first view: of a box, along a heading in radians, with the scenery above `cut` left out."""

    low: Array
    high: Array
    heading: float
    cut: float
    pitch: float = _STEEP  # by which it looks down

    @classmethod
    def of(cls, points: Array, margin: float, headroom: float) -> "Sight":
        """Toward the north, unless the points lie mostly along y."""
        low = points.min(0)
        high = points.max(0)
        heading = (np.pi / 2 if 1.3 * (high - low)[0] >= (high - low)[1] else np.pi) + _ASKEW
        return cls(low - margin, high + margin, heading, float(high[2] + headroom))

    def face_on(self) -> "Sight":
        """From lower down, if the box is more tall than deep."""
        size = self.high - self.low
        return self._replace(
            pitch=float(np.clip(np.arctan2(size[:2].min(), 1.5 * size[2]), _ASKEW / 2, _STEEP))
        )


@dataclass(frozen=True)
class Take:
    """One choice of what to watch. The first of its tracks is followed."""

    name: str
    sight: Sight
    times: Array = field(default_factory=lambda: np.zeros(1))  # of its frames; they never go down
    tracks: list[int] = field(default_factory=list)
    numbers: Array | None = None  # what the file calls each frame; -1 is the start
    captions: dict[int, str] = field(default_factory=dict)  # by the first frame to have each
    notes: list[str] = field(default_factory=list)
    parting: int | None = None  # the frame in which its two tracks first differ
    opening: int = 0  # the frame to open with, if they do not
    clock: str = "{} s"  # how a time is told


class Scale(NamedTuple):
    """What the ramp of colours means: from 0 to `top`."""

    label: str
    top: float


@dataclass(frozen=True)
class Stage:
    title: str
    layers: list[Layer]
    takes: list[Take]
    tracks: list[Track] = field(default_factory=list)
    scale: Scale | None = None
    pace: float = 1.0  # the time that passes in a second of playing
    reach: float = 400.0  # how much is in view round something that is followed
    notices: list[str] = field(default_factory=list)  # of what was left out

    @property
    def first(self) -> int:
        """The take to open with."""
        return next((number for number, take in enumerate(self.takes) if take.parting is not None), 0)
