"""What a sweep has gathered so far."""

import math
from collections.abc import Iterator

import numpy as np

from pyrltab._typing import Array
from pyrltab.sweeps import tally
from pyrltab.sweeps.study import Block, Chunk, Harvest, Study, spans

Layout = dict[str, tuple[tuple[int, ...], type]]


def layout(study: Study) -> Layout:
    """The shape and type of each thing that is kept of a job."""
    kept: Layout = dict.fromkeys(("done", "diverged", "in_lanes"), ((), np.bool_))
    kept["steps"] = (), np.int64
    if study.course.needs_totals:
        kept["totals"] = (5,), np.float64
    if study.notes_tables:
        kept["environments"] = (), np.int64
    if study.keep_curves:
        kept |= dict.fromkeys(study.course.metrics, ((len(study.course.edges) - 1,), np.float64))
    if study.course.keep_tables:
        shapes = {scene.template._arrays["values"].shape for scene in study.scenes}
        if len(shapes) > 1:
            raise ValueError("keep_tables cannot mix state values with action values; sweep them apart")
        kept["tables"] = shapes.pop(), np.float64
    return kept


def job_bytes(study: Study) -> dict[str, int]:
    return {name: math.prod(shape) * np.dtype(kind).itemsize for name, (shape, kind) in layout(study).items()}


class Ledger:
    """`arrays` are shaped (settings, runs, ...). Where curves are not kept, `forest` has their statistics."""

    def __init__(self, study: Study, runs: int) -> None:
        self.arrays: dict[str, Array] = {
            name: np.zeros((len(study.scenes), runs, *shape), kind)
            for name, (shape, kind) in layout(study).items()
        }
        self.forest: tally.Forest = {}
        self.harvests = 0
        self.is_consistent = True  # false if Ctrl-C struck while a harvest was being entered

    def enter(self, chunk: Chunk, harvest: Harvest) -> None:
        self.is_consistent = False
        for setting, block, jobs in spans(chunk):
            for name, rows in harvest.rows.items():
                self.arrays[name][setting, block.start : block.stop] = rows[jobs]
            self.arrays["done"][setting, block.start : block.stop] = True
        tally.graft(self.forest, harvest.forest)
        self.harvests += 1
        self.is_consistent = True

    def pending(self, settings: range) -> Iterator[Block]:
        """The runs not yet done of settings that always run together."""
        done = self.arrays["done"][settings.start]
        if not done.any():
            yield Block(settings, 0, len(done))
            return
        for start, stop in np.flatnonzero(np.diff(done, prepend=True, append=True)).reshape(-1, 2).tolist():
            yield Block(settings, start, stop)
