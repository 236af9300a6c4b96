"""Divide a log or a table between the subjects who made it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pyrltab._typing import Ints
from pyrltab.logs.experience import Experience, read_experience
from pyrltab.models.labels import Labels


def logs_by_subject(source: Any, by: Any, columns: dict[str, Any]) -> tuple[Labels | None, list[Experience]]:
    """The subjects, if there are any, and a log for each. All have the same states and actions."""
    is_named = isinstance(source, Mapping) and all(isinstance(each, Experience) for each in source.values())
    if (is_named or isinstance(source, Experience)) and columns:
        raise TypeError(f"{min(columns)}= says how to read a table, and this has been read already")
    if is_named:
        if by is not None:
            raise ValueError("a dict of logs names its subjects, so it takes no by=")
        subject = np.arange(len(source)).repeat(list(map(len, source.values())))
        return _divided(Experience.concatenate(source.values()), Labels(source), subject)
    if not isinstance(source, Experience):
        log, found = read_experience(source, by, **columns)
        return (None, [log]) if found is None else _divided(log, *found)
    if by is None:
        return None, [source]
    if isinstance(by, str) or np.shape(by) != (len(source),):
        raise ValueError(
            f"an Experience keeps no other columns, so by= needs a subject for each of its {len(source):,} "
            "rows. To name a column, pass the table itself"
        )
    labels, subject = np.unique(by, return_inverse=True)
    return _divided(source, Labels(labels.tolist()), subject)


def _divided(log: Experience, subjects: Labels, subject: Ints) -> tuple[Labels, list[Experience]]:
    counts = np.bincount(subject, minlength=len(subjects))
    if not counts.all():
        raise ValueError(f"subject {subjects[int(counts.argmin())]!r} has no trials")
    parts = np.split(np.argsort(subject, kind="stable"), np.cumsum(counts)[:-1])
    return subjects, [log._with(log._columns(rows)) for rows in parts]
