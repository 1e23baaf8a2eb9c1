"""Results go to standard output or a file; progress and notices go to standard error."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec

from verimove.errors import BadInput
from verimove.io import replacing


def printable(text: str) -> str:
    """The text with control characters escaped: names come from files, and must not steer the terminal."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def say(text: str) -> None:
    """Print one line of a result."""
    print(printable(text))


def notice(text: str) -> None:
    """Print one line on standard error."""
    print(f"verimove: {printable(text)}", file=sys.stderr)


def say_json(result: object) -> None:
    """Print a result as one line of JSON."""
    print(msgspec.json.encode(result).decode())


def say_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print columns, aligned to the right. Rich's own tables take half a millisecond a row."""
    from rich.cells import cell_len

    lines = [header, *([f" {printable(cell)}" for cell in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    head, *body = (
        " ".join(" " * (width - cell_len(cell)) + cell for cell, width in zip(line, widths, strict=True))
        for line in lines
    )
    print("\n".join([head, "─" * cell_len(head), *body]))


def say_written(*paths: Path | None) -> None:
    """Name each file that was written."""
    for path in filter(None, paths):
        say(f"Wrote {path}.")


def write(out: Path, content: bytes, *inputs: Path | None) -> None:
    """Write a command's output atomically, unless it would replace one of its inputs."""
    if out.exists() and any(each and out.samefile(each) for each in inputs):
        raise BadInput(f"{out}: that would overwrite the input. Give --out another name")
    with replacing(out) as stream:
        stream.write(content)


@contextmanager
def progress_bar(description: str, shown: bool = True) -> Iterator[Callable[[int, int], None]]:
    """Show a bar on standard error. Yield a function that takes how much is done, of how much."""
    if not shown:
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=sys.stderr.isatty(), redirect_stdout=False) as bar:
        task = bar.add_task(description, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
