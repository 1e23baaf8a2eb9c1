"""The kinds of picture file. Asking about them does not import Matplotlib."""

from pathlib import Path

from verimove.errors import BadInput
from verimove.io import StrPath

FORMATS = ("png", "svg", "pdf", "jpg", "jpeg")


def picture_format(path: StrPath) -> str:
    if (suffix := Path(path).suffix.lower().lstrip(".")) not in FORMATS:
        raise BadInput(f"{path}: a picture's name ends in one of .{', .'.join(FORMATS)}")
    return suffix
