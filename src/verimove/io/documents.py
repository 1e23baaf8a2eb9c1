"""TOML documents that people write, parsed within a limit of nesting."""

import re
import tomllib
from typing import Any

from verimove.errors import BadInput

MAX_NESTING = 32
_TOO_DEEP = f"its lists, tables or dotted keys are nested past the limit of {MAX_NESTING}"
_KEY = r"""[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+'"""
_LONG_KEY = re.compile(rf"\.(?:[ \t]*+(?:{_KEY})[ \t]*+\.){{{MAX_NESTING}}}")
_ODD = re.compile(r"[^\S \t\r\n]|\r(?!\n)|[\u200b\u2212\u201c\u201d]")  # what a word processor leaves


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
