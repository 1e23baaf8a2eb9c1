"""Results go to standard output; progress and notices go to standard error."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import msgspec


def printable(text: str) -> str:
    """Names come from files, and must not steer the terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def say(text: str) -> None:
    print(printable(text))


def notice(text: str) -> None:
    print(f"verimove: {printable(text)}", file=sys.stderr)


def say_json(result: object) -> None:
    print(msgspec.json.encode(result).decode())


def say_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    table = Table(
        *(Column(name, justify="right") for name in header), box=box.SIMPLE_HEAD, show_edge=False, padding=0
    )
    for row in rows:
        table.add_row(*(f" {printable(cell)}" for cell in row))
    Console(markup=False, emoji=False, highlight=False, width=200).print(table)


@contextmanager
def progress_bar(description: str, shown: bool = True) -> Iterator[Callable[[int, int], None]]:
    """Yields a function that takes how much is done, of how much."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(
        console=console, transient=sys.stderr.isatty(), redirect_stdout=False, disable=not shown
    ) as bar:
        task = bar.add_task(description, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
