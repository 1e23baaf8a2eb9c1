"""What there is to show, as plain arrays with z up. A page and a picture are both made from this.

An `Animation` has layers of geometry, and clips. A clip is one thing to watch, such as one run of a
recording: it has a timeline of frames, and tracks that move. `web/viewer.js` reads these classes by the
names of their fields.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from verimove.arguments import Array
from verimove.view.render.palette import Colour

SPHERES, LINES, TRIANGLES = range(1, 4)  # the kinds of primitive, by their count of vertices
_YAW_OFFSET = math.radians(20)  # so that walls along the axes are not seen edge on
_WIDE_ASPECT = 1.3  # points whose depth is over this times their width are seen along x
_MIN_PITCH = math.radians(10)
_MAX_PITCH = math.radians(50)


@dataclass(frozen=True)
class Layer:
    """Primitives of one kind. Layers that share a name share an entry in the legend.

    A triangle is seen only from the side on which its vertices go anticlockwise.
    """

    name: str
    colour: Colour
    vertices: Array  # (primitives, SPHERES or LINES or TRIANGLES, 3)
    colours: Array | None = None  # (primitives, 3), in place of `colour`
    radii: Array | None = None  # of spheres
    edge_flags: Array | None = None  # of triangles: bit k asks for a line along the edge opposite vertex k
    opacity: float = 1.0
    visible: bool = True  # at first; the page can toggle it
    cuttable: bool = True  # whether it is cut away where it would hide what moves
    draw_ranges: Array | None = None  # for each frame, the first primitive to draw and the one after the last

    @classmethod
    def spheres(cls, name: str, colour: Colour, centres: Array, radius: float, **fields: Any) -> "Layer":
        """A layer of equal spheres, with any other fields of a `Layer`."""
        return cls(name, colour, centres[:, None], radii=np.full(len(centres), radius), **fields)

    @property
    def kind(self) -> int:
        """SPHERES, LINES or TRIANGLES."""
        return int(self.vertices.shape[1])

    def primitive_colours(self) -> Array:
        """A colour for each primitive."""
        colours = self.colour if self.colours is None else self.colours
        return np.broadcast_to(np.asarray(colours, np.uint8), (len(self.vertices), 3))


@dataclass(frozen=True, eq=False)
class Track:
    """Something that moves. Each array has a row for each frame."""

    name: str
    positions: Array  # NaN while it is not there
    speeds: Array
    teleports: Array  # whether it jumped to this position, so that its path has a break
    readouts: dict[str, Array]  # the values that the page lists
    colour: Colour | None = None  # the default is by speed
    boxes: Array | None = None  # (frames, 2, 3): mins and maxs, relative to its position
    eyes: Array | None = None  # pitch and yaw in degrees, and the height of the eyes above its position
    keys: dict[str, Array] = field(default_factory=dict)  # whether each key is held
    shadow_heights: Array | None = None  # of the floor under it, or NaN


@dataclass(frozen=True)
class Viewpoint:
    """Where a camera starts: it frames the box from `low` to `high`. Angles are in radians.

    Cuttable geometry above `cut_height` is left out. A positive pitch looks down.
    """

    low: Array
    high: Array
    yaw: float
    cut_height: float
    pitch: float = _MAX_PITCH

    @classmethod
    def of(cls, points: Array, margin: float, headroom: float) -> "Viewpoint":
        """Look at the points along y, unless they lie mostly along y. The cut is `headroom` above them."""
        low = points.min(0)
        high = points.max(0)
        width, depth, _ = high - low
        yaw = np.pi / 2 if _WIDE_ASPECT * width >= depth else np.pi
        return cls(low - margin, high + margin, yaw + _YAW_OFFSET, float(high[2] + headroom))

    def lowered(self) -> "Viewpoint":
        """From lower down, if the box is more tall than deep."""
        size = self.high - self.low
        pitch = np.arctan2(size[:2].min(), 1.5 * size[2])
        return replace(self, pitch=float(np.clip(pitch, _MIN_PITCH, _MAX_PITCH)))


@dataclass(frozen=True)
class Clip:
    """One choice of what to watch. The camera can follow the first of its tracks."""

    name: str
    viewpoint: Viewpoint
    times: Array = field(default_factory=lambda: np.zeros(1))  # of its frames; they never go down
    tracks: list[Track] = field(default_factory=list)  # clips may share them
    frame_numbers: Array | None = None  # what the file calls each frame; -1 is the starting state
    captions: dict[int, str] = field(default_factory=dict)  # by the first frame to have each
    notes: list[str] = field(default_factory=list)  # on how its two tracks differ
    first_difference: int | None = None  # the frame in which its two tracks first differ
    initial_frame: int = 0  # the frame to open with, if they do not
    time_format: str = "{} s"


@dataclass(frozen=True)
class ColourScale:
    """What COLOUR_MAP stands for: a quantity from 0 to `maximum`."""

    label: str
    maximum: float


@dataclass(frozen=True)
class Animation:
    """All that one page shows. A map alone is an animation of one frame."""

    title: str
    layers: list[Layer]
    clips: list[Clip]
    scale: ColourScale | None = None
    playback_rate: float = 1.0  # the time that passes in a second of playing
    follow_size: float = 400.0  # how much is in view round a track that the camera follows
    notices: list[str] = field(default_factory=list)  # of what was left out

    @property
    def tracks(self) -> list[Track]:
        """The tracks of all the clips, each once."""
        return list(dict.fromkeys(track for clip in self.clips for track in clip.tracks))

    @property
    def initial_clip(self) -> int:
        """The clip to open with: the first that has a difference, or else the first."""
        differing = (number for number, clip in enumerate(self.clips) if clip.first_difference is not None)
        return next(differing, 0)


def limit_notices(what: str, limit: int, count: int, advice: str = "") -> list[str]:
    """The notice that only the first `limit` of `count` things are shown, if that is fewer."""
    return [f"only the first {limit:,} of {count:,} {what} are shown{advice}"] if count > limit else []
