"""What a file's name says of a demo. Every command asks, so this imports none of the reader."""

import os
import re

from verimove.io import StrPath

_SUFFIX = re.compile(r"\.(?:(?:dm|tv)_(\d{1,4})|(dm3)|urtdemo)\Z", re.IGNORECASE)
_DM3_PROTOCOL = 43


def is_demo(path: StrPath) -> bool:
    """Whether a file's name is that of a demo, of a protocol that can be read or not."""
    return bool(_SUFFIX.search(os.fspath(path)))


def protocol_of_name(name: str) -> int | None:
    """The protocol that a file's extension gives, if any."""
    match = _SUFFIX.search(name)
    if match and match[1]:
        return int(match[1])
    return _DM3_PROTOCOL if match and match[2] else None
