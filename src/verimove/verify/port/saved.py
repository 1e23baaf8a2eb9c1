"""Saving a case as a recording."""

import hashlib
from pathlib import Path

import numpy as np

from verimove.arguments import Array
from verimove.recordings import VERSION, fields, world_arrays
from verimove.recordings import formats as recordings
from verimove.verify.port import words
from verimove.verify.port.findings import NOUNS, Finding
from verimove.verify.port.reference import Reference
from verimove.verify.port.words import HELD, HIT, POINT, TRACE


def save(folder: Path, reference: Reference, kind: str, case: Array, finding: Finding) -> Path:
    """The name depends on the case, so that a folder gathers the cases of many runs."""
    digest = hashlib.sha256(case.tobytes() + reference.world.sha256.encode()).hexdigest()[:8]
    file = folder / f"{NOUNS[kind]}-{digest}.csv"
    rows = case[None].copy()
    folder.mkdir(parents=True, exist_ok=True)
    answer = {"port_answer": " ".join(f"{each.field}={each.got!r}" for each in finding.differences)}
    if kind == "move":
        states, commands, settings = words.frame_arguments(reference.words, rows)
        arrays = recordings.played(reference.model, reference.world, states, commands[:, None], settings)
        recordings.write(file, arrays | answer)
        return file
    traces, points = (
        rows if kind == name else np.zeros((0, len(each)), np.int32)
        for name, each in (("trace", TRACE), ("contents", POINT))
    )
    arrays = fields(TRACE.view(traces)) | fields(HIT.view(reference.answer("trace", traces)))
    arrays |= fields(POINT.view(points)) | fields(HELD.view(reference.answer("contents", points)))
    recordings.write(file, {"format_version": VERSION, **world_arrays(reference.world), **arrays, **answer})
    return file
