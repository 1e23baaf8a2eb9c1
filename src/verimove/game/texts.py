"""The engine's ways with text: command lines and info strings."""

import numbers
import re
from collections.abc import Mapping

import numpy as np

from verimove.errors import BadInput, WrongType
from verimove.game.records import LINE_BYTES

_WORD = re.compile(r'//.*|/(?=\*).*?(?:\*/|\Z)|"([^"]*)"?|((?:(?!//|/\*)[!#-\x7f])+)', re.DOTALL)
_COLOUR_OR_UNPRINTABLE = re.compile(r"\^[0-9A-Za-z]|[^ -~]")
_MAX_WORDS = 1024
_LONGEST_COMMAND = LINE_BYTES - _MAX_WORDS  # each word gains a 0


def encoded(text: str, most: int, what: str) -> bytes:
    if not isinstance(text, str) or "\0" in text or len(text) >= most:
        raise BadInput(f"{what} must be text of under {most:,} characters, with no NUL")
    return text.encode("latin-1", "replace")


def checked(text: str, what: str, most: int = _LONGEST_COMMAND) -> str:
    """As the server would receive it, with a question mark for each character past Latin-1."""
    return encoded(text, most, what).decode("latin-1")


def decoded(data: bytes) -> str:
    return data.partition(b"\0")[0].decode("latin-1")


def words(line: str) -> list[str]:
    """Quotes make one word, and comments none."""
    return [match[match.lastindex] for match in _WORD.finditer(line) if match.lastindex][:_MAX_WORDS]


def atoi(text: str) -> int:
    """The whole number with which a text begins, or 0."""
    match = re.match(r"\s*[-+]?\d{1,18}", text, re.ASCII)
    return int(match[0]) if match else 0


def cleaned(name: str) -> str:
    """Q_CleanStr: a player's name without its colours."""
    return _COLOUR_OR_UNPRINTABLE.sub("", name)


def is_cvar_name(name: object) -> bool:
    """Whether the console and an info string can hold it."""
    return isinstance(name, str) and bool(re.fullmatch(r'[^\s\\;"]+', name))


def as_value(value: object) -> str:
    """A cvar's or a userinfo key's."""
    if not isinstance(value, str | numbers.Real | np.bool_):
        raise WrongType(f"a cvar's or a userinfo's value must be text or a number, not {value!r}")
    if isinstance(value, bool | np.bool_):
        return str(int(value))
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def to_info(*layers: Mapping[str, object]) -> str:
    """An info string. Keys ignore case, the last value of each counts, and an empty one removes its key."""
    pairs: dict[str, tuple[str, str]] = {}
    for key, value in (pair for layer in layers for pair in layer.items()):
        if not isinstance(key, str):
            raise BadInput(f"a userinfo's key must be text, not {key!r}")
        spelling, _ = pairs.get(key.lower(), (key, ""))
        pairs[key.lower()] = spelling, as_value(value)
    for text in (text for pair in pairs.values() for text in pair):
        if re.search(r'[\\;"]', text):
            raise BadInput(f"userinfo cannot hold a backslash, a semicolon or a double quote: {text!r}")
    return "".join(f"\\{key}\\{value}" for key, value in pairs.values() if value)


def from_info(text: str) -> dict[str, str]:
    """Of two keys that differ only in case, the game reads the first."""
    parts = text.removeprefix("\\").split("\\")
    pairs = dict[str, tuple[str, str]]()
    for pair in zip(parts[::2], parts[1::2], strict=False):
        pairs.setdefault(pair[0].lower(), pair)
    return dict(pairs.values())


def info_value(text: str, key: str) -> str:
    """Info_ValueForKey, for a key in lower case."""
    return next((value for name, value in from_info(text).items() if name.lower() == key), "")
