"""The engine's handling of text: C strings, command lines and info strings. Its encoding is Latin-1."""

import numbers
import re
from collections.abc import Mapping

import numpy as np

from verimove.arguments import Array
from verimove.errors import BadInput, WrongType
from verimove.game.constants import LINE_BYTES

# A comment of either kind, a quoted token, or a bare one.
_TOKEN = re.compile(r'//.*|/(?=\*).*?(?:\*/|\Z)|"([^"]*)"?|((?:(?!//|/\*)[!#-\x7f])+)', re.DOTALL)
_COLOUR_OR_UNPRINTABLE = re.compile(r"\^[0-9A-Za-z]|[^ -~]")
_MAX_STRING_TOKENS = 1024
_LONGEST_COMMAND = LINE_BYTES - _MAX_STRING_TOKENS  # each token gains a 0


def encode(text: str, room: int, what: str) -> bytes:
    """The bytes of a text that must fit in `room` with its 0. `what` names it in the error."""
    if not isinstance(text, str) or "\0" in text or len(text) >= room:
        raise BadInput(f"{what} must be text of under {room:,} characters, with no NUL")
    return text.encode("latin-1", "replace")


def as_received(text: str, what: str, room: int = _LONGEST_COMMAND) -> str:
    """Check a text, and return it as the server would receive it, with "?" for all past Latin-1."""
    return encode(text, room, what).decode("latin-1")


def to_c_string(text: str) -> Array:
    """A text as an array of bytes with a final 0, for a kernel."""
    return np.frombuffer(bytearray(text.encode("latin-1", "replace") + b"\0"), np.uint8)


def from_c_string(data: bytes) -> str:
    """The text before the first 0."""
    return data.partition(b"\0")[0].decode("latin-1")


def tokenize(line: str) -> list[str]:
    """Cmd_TokenizeString: the words of a command line. Quotes make one word, and comments none."""
    return [match[match.lastindex] for match in _TOKEN.finditer(line) if match.lastindex][:_MAX_STRING_TOKENS]


def atoi(text: str) -> int:
    """The whole number with which a text begins, or 0."""
    match = re.match(r"\s*[-+]?\d{1,18}", text, re.ASCII)
    return int(match[0]) if match else 0


def without_colours(name: str) -> str:
    """Q_CleanStr: a player's name without its colour codes and unprintable characters."""
    return _COLOUR_OR_UNPRINTABLE.sub("", name)


def is_cvar_name(name: object) -> bool:
    """Whether both the console and an info string can hold this name."""
    return isinstance(name, str) and bool(re.fullmatch(r'[^\s\\;"]+', name))


def as_value(value: object) -> str:
    """A text, a number or a truth value, as the value of a cvar or of a userinfo's key."""
    if not isinstance(value, str | numbers.Real | np.bool_):
        raise WrongType(f"a cvar's or a userinfo's value must be text or a number, not {value!r}")
    if isinstance(value, bool | np.bool_):
        return str(int(value))
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def to_info(*layers: Mapping[str, object]) -> str:
    """An info string. Keys ignore case, the last value of each counts, and an empty one removes its key."""
    pairs: dict[str, tuple[str, str]] = {}
    for layer in layers:
        for key, value in layer.items():
            if not isinstance(key, str):
                raise BadInput(f"a userinfo's key must be text, not {key!r}")
            first_spelling, _ = pairs.get(key.lower(), (key, ""))
            pairs[key.lower()] = first_spelling, as_value(value)
    for text in (text for pair in pairs.values() for text in pair):
        if re.search(r'[\\;"]', text):
            raise BadInput(f"userinfo cannot hold a backslash, a semicolon or a double quote: {text!r}")
    return "".join(f"\\{key}\\{value}" for key, value in pairs.values() if value)


def from_info(text: str) -> dict[str, str]:
    """The keys and values of an info string. Of two keys that differ only in case, the first counts."""
    parts = text.removeprefix("\\").split("\\")
    pairs: dict[str, tuple[str, str]] = {}
    for key, value in zip(parts[::2], parts[1::2], strict=False):
        pairs.setdefault(key.lower(), (key, value))
    return dict(pairs.values())


def info_value(text: str, key: str) -> str:
    """Info_ValueForKey, for a key in lower case."""
    return next((value for name, value in from_info(text).items() if name.lower() == key), "")
