"""Timing the reader of demos."""

import contextlib
import io
from collections import deque
from pathlib import Path

from verimove import demos
from verimove.bench.movement import cpu_seconds


def time_demo(file: Path, repeats: int) -> dict[str, float]:
    """Time reading a demo from memory: alone, and with all of its entities. Each figure is the best run's."""
    demos.load(file)  # so that a fault is reported with the file's name
    data = file.read_bytes()
    jobs = {"bytes_per_second": demos.load, "bytes_per_second_with_entities": _read_entities}
    with contextlib.redirect_stderr(io.StringIO()):  # any notice has been given once
        return {
            key: len(data) / min(cpu_seconds(job, data) for _ in range(repeats + 1))
            for key, job in jobs.items()
        }


def _read_entities(data: bytes) -> None:
    deque(demos.load(data).entity_batches(), maxlen=0)
