"""What the figures share: users' names as plain text, a key, and saving."""

import warnings
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from verimove.io import StrPath, replacing
from verimove.view.formats import picture_format


def rgb(colour: tuple[int, int, int]) -> Any:
    return tuple(np.divide(colour, 255))


def save(figure: Figure, path: StrPath) -> None:
    with replacing(path) as stream, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(stream, format=picture_format(path))


def draw_key(figure: Figure, keys: list[tuple[str, Any]]) -> None:
    if not keys:
        return
    labels, handles = zip(*keys, strict=True)
    columns = int(np.clip(130 // (max(map(len, labels)) + 6), 1, len(keys)))
    # The labels go in afterwards, since a legend leaves out those that begin with an underscore.
    legend = figure.legend(
        handles, ["."] * len(keys), loc="lower center", ncols=columns, frameon=False, fontsize=9
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, parse_math=False)


def shown(name: str, longest: int) -> str:
    """On one line, and without the control characters that an SVG file may not hold."""
    name = name if name.isprintable() else repr(name)
    return name if len(name) <= longest else f"{name[: longest - 1]}…"
