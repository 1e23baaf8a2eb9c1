"""The text that waits for the server's console, and its division into lines, as in cmd.c."""

import re
from typing import NamedTuple

MAX_TEXT = 128 * 1024 - 1
MAX_LINE = 1023
_MARKS = re.compile(r'["\r\n;]|/(?=[/*])|\*(?=/)')


class CommandBuffer(NamedTuple):
    """`wait` counts the frames for which the text is held back."""

    text: str = ""
    wait: int = 0

    def after(self, length: int) -> "CommandBuffer":
        """Without a line of that length, and the character that ends it."""
        return CommandBuffer(self.text[length + 1 :], self.wait)


def end_of_line(text: str, comment: str) -> tuple[int, str]:
    """Where Cbuf_Execute ends the first line, and the comment that is then open: "//", "/*" or none.

    A semicolon ends a line outside quotes and comments. A line end does so even inside quotes, but not inside
    a /* comment */, whose own end is one too. A comment that is open at the end of the text goes on into
    whatever its line inserts, so pass it back as `comment`.
    """
    quoted = False
    for mark in _MARKS.finditer(text):
        if mark[0] == '"':
            quoted = not quoted
        elif mark[0] in "\r\n":
            if comment != "/*":
                return mark.start(), ""
        elif quoted:
            continue
        elif comment == "/*" and mark[0] == "*":
            return mark.end(), ""
        elif not comment and mark[0] == ";":
            return mark.start(), ""
        elif not comment and mark[0] == "/":
            comment = text[mark.start() : mark.end() + 1]
    return len(text), comment
