"""The engine's ways with text: command lines and info strings."""

import re
from collections.abc import Mapping

from verimove.errors import BadInput

_WORD = re.compile(r'//.*|/\*.*?(?:\*/|\Z)|"([^"]*)"?|((?:(?!//|/\*)[!#-\x7f])+)', re.DOTALL)
_COMMAND = re.compile(r'(?:"[^"\r\n]*"?|[^;"\r\n])+')
_MAX_WORDS = 1024


def encoded(text: str, most: int, what: str) -> bytes:
    if not isinstance(text, str) or "\0" in text or len(text) >= most:
        raise BadInput(f"{what} must be text of under {most:,} characters, with no NUL")
    return text.encode("latin-1", "replace")


def decoded(data: bytes) -> str:
    return data.partition(b"\0")[0].decode("latin-1")


def words(line: str) -> list[str]:
    """Quotes make one word, and comments none."""
    return [match[match.lastindex] for match in _WORD.finditer(line) if match.lastindex][:_MAX_WORDS]


def commands(text: str) -> list[str]:
    return [line.strip() for line in _COMMAND.findall(text) if line.strip()]


def as_value(value: object) -> str:
    """A cvar's or a userinfo key's."""
    if isinstance(value, bool):
        return str(int(value))
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def to_info(values: Mapping[str, object]) -> str:
    pairs = [(key, as_value(value)) for key, value in values.items()]
    for text in (text for pair in pairs for text in pair):
        if re.search(r'[\\;"]', text):
            raise BadInput(f"userinfo cannot hold a backslash, a semicolon or a double quote: {text!r}")
    return "".join(f"\\{key}\\{value}" for key, value in pairs if value)


def from_info(text: str) -> dict[str, str]:
    parts = text.removeprefix("\\").split("\\")
    return dict(zip(parts[::2], parts[1::2], strict=False))
