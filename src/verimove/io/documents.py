"""Reading a user's file as bytes, text or TOML, within limits of size and nesting."""

import re
import tomllib
from pathlib import Path
from typing import Any

from verimove.errors import BadInput
from verimove.io.files import StrPath

MAX_NESTING = 32
_NOT_UTF8 = "it is not UTF-8 text; save it as UTF-8"
_TOO_DEEP = f"its lists, tables or dotted keys are nested past the limit of {MAX_NESTING}"
_KEY = r"""[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+'"""
_LONG_KEY = re.compile(rf"\.(?:[ \t]*+(?:{_KEY})[ \t]*+\.){{{MAX_NESTING}}}")
_ODD = re.compile(r"[^\S \t\r\n]|\r(?!\n)|[\u200b\u2212\u201c\u201d]")  # what a word processor leaves


def read_file(file: Path, limit: int) -> bytes:
    """A file's bytes. Raise BadInput if there are more than `limit`."""
    if (size := file.stat().st_size) > limit:
        raise BadInput(f"its {size:,} bytes are past the limit of {limit >> 20} MiB")
    with file.open("rb") as stream:
        return stream.read(size)


def refuse_utf16(data: bytes) -> None:
    """Raise BadInput if the bytes of a text file hold a zero, as UTF-16 does and UTF-8 does not."""
    if b"\0" in data:
        raise BadInput(_NOT_UTF8)


def read_text(path: StrPath, limit: int, errors: str = "strict") -> str:
    """A UTF-8 file of at most `limit` bytes, less any byte order mark. `errors` is as in `bytes.decode`."""
    with Path(path).open("rb") as stream:
        data = stream.read(limit + 1)
    if len(data) > limit:
        raise BadInput(f"it is past the limit of {limit >> 20} MiB")
    refuse_utf16(data)
    try:
        return data.decode("utf-8-sig", errors)
    except UnicodeDecodeError:
        raise BadInput(_NOT_UTF8) from None


def parse_toml(text: str) -> dict[str, Any]:
    """The document. Raise BadInput if it is not TOML, or is nested deeper than MAX_NESTING."""
    if _LONG_KEY.search(text):  # tomllib's time and memory go as the square of a key's parts
        raise BadInput(_TOO_DEEP)
    try:
        document = tomllib.loads(text)
    except RecursionError:
        raise BadInput(_TOO_DEEP) from None
    except ValueError as error:
        odd = _ODD.search(text)
        hint = f"; line {text.count(chr(10), 0, odd.start()) + 1} has the character {odd[0]!a}" if odd else ""
        raise BadInput(f"it is not valid TOML: {error}{hint}") from None
    _check_nesting(document)
    return document


def _check_nesting(document: dict[str, Any]) -> None:
    level: list[Any] = [document]
    for _ in range(MAX_NESTING + 1):
        contents = (each.values() if isinstance(each, dict) else each for each in level)
        level = [each for values in contents for each in values if isinstance(each, dict | list)]
    if level:
        raise BadInput(_TOO_DEEP)
