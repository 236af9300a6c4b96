"""The order of a log's rows: by episode, and then by time."""

import re
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from pyrltab._models import order_by_pair
from pyrltab._typing import Array, Bools, Ints
from pyrltab.io.coded import Coded
from pyrltab.io.headings import simplified
from pyrltab.io.spelling import ANY_NUMBER
from pyrltab.models.tables.reading import Table

SORT_BLOCK = 16_384
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
CLOCK = re.compile(r"(?=.)(?:(-?\d+) days?,? ?\+?)?(?:(\d+):(\d\d)(?::(\d\d(?:\.\d+)?))?)?")
YEAR_FIRST = re.compile(r"(\d{4})[-/](\d\d?)(?:[-/](\d\d?))?(?=$|[T ])")

NO_TIME = "times must be all numbers, ISO 8601 dates or times of day; time=False keeps the rows' order"
OTHER_FORMAT = ". Give another format as in read_options={'timestamp_parsers': ['%d/%m/%Y']}"


class Arrangement(NamedTuple):
    """`order` sorts the rows. The flags describe the sorted rows.

    Attributes:
        last: the final row of each episode id.
        unsure: the rows of a folder that may or may not come just before the next one.
        overruled: the table's own order, if a time column that was found, and not named, changed it.
    """

    order: Ints | slice
    last: Bools
    unsure: Bools
    overruled: Ints | slice | None


def arrange(table: Table, is_time_named: bool, needs_exact_order: bool) -> Arrangement:
    last, unsure = np.zeros((2, len(table)), np.bool_)
    episode: Ints = np.zeros(len(table), np.int32)
    grouped: Ints | slice = slice(None)
    if roles := [role for role in ("by", "episode") if role in table]:
        for role in roles:  # each subject's episodes are its own, whatever their ids
            ids, (codes,) = table.labels([role])
            episode = (
                codes
                if role == roles[0]
                else np.unique(episode * np.int64(len(ids)) + codes, return_inverse=True)[1]
            )
        if np.count_nonzero(episode[1:] != episode[:-1]) > episode.max():
            grouped = _sorted_rows(episode, None)
    goes_on = np.diff(episode[grouped]) == 0
    order, is_moved, ties = grouped, False, goes_on
    # Without episode ids, a column that merely has a usual name may be a counter that starts over.
    if "time" in table and ("episode" in table or is_time_named):
        time = _times(table, table.column("time"))
        order, is_moved = _by_time(episode, time, grouped, goes_on)
        if time.dtype.kind == "f" and _ties(episode, time, order).any():
            time = _times(table, table.cells("time"))  # the digits that a float drops may tell them apart
            order, is_moved = _by_time(episode, time, grouped, goes_on)
        ties = _ties(episode, time, order)
        # Rows of one day may follow each other in the table's order, unless that order is shuffled.
        if ties.any() and needs_exact_order and (is_moved or (_is_step(table) and "next_state" not in table)):
            problem = "an earlier row of the episode has the same time; time=False keeps the rows' order"
            raise table.fault(np.arange(len(table))[order][ties.argmax() + 1], "time", problem)
        if not is_time_named and is_moved and time.dtype.kind == "m":
            raise ValueError(
                f"column {table.heading('time')} goes backwards, as durations may, or a clock at midnight; "
                "name it with time= to sort by it, or keep the rows' order with time=False"
            )
        if not is_time_named and (is_moved or ties.any()):
            _refuse_other_counters(table, episode, time, grouped, order)
    elif "time" in table and "next_state" not in table and "state" in table:
        _refuse_newest_first(table)
    if (runs := table.runs()) is not None:
        unsure[:-1] = ties & (np.diff(runs[order]) != 0)
    last[:-1], last[-1] = np.diff(episode[order]) != 0, bool(roles)
    return Arrangement(order, last, unsure, grouped if is_moved and not is_time_named else None)


def _refuse_newest_first(table: Table) -> None:
    column = table.column("time")
    keys = _sort_keys(column) if isinstance(column, Coded) else column
    links = (table.flags("terminated") != 1)[:-1] & (table.flags("truncated") != 1)[:-1]
    if keys is not None and (keys[1:] < keys[:-1])[links].any() and (keys[1:] <= keys[:-1]).all():
        raise ValueError(
            f"column {table.heading('time')} runs backwards, so the newest row may come first; name it with "
            "time= to sort by it, or keep the rows' order with time=False"
        )


def _is_step(table: Table) -> bool:
    heading = simplified(table.heading("time"))
    return heading == "'t'" or "step" in heading


def skipped_steps(table: Table, order: Ints | slice, links: Bools, gaps: str | None) -> Bools:
    """Which of the `links`, the sorted rows that lead to the next row, jump in step number."""
    steps = table.numbers("time")[order] if "time" in table else np.array([np.nan])
    if not (np.floor(steps) == steps).all():
        if gaps == "cut":
            raise ValueError('gaps="cut" needs a column of whole step numbers; name it with time=')
        return np.zeros_like(links)
    strides = np.diff(steps, append=steps[-1])
    # Other whole numbers, such as 20240131 or Unix seconds, are moments.
    counts_steps = steps.min() in (0, 1) and 2 * np.count_nonzero(strides[links] == 1) > links.sum()
    if gaps == "join" or not (gaps or counts_steps or _is_step(table)):
        return np.zeros_like(links)
    return np.asarray(
        links & ((strides < 0) | (strides > strides[links & (strides > 0)].min(initial=np.inf)))
    )


def _by_time(episode: Ints, time: Array, grouped: Ints | slice, goes_on: Bools) -> tuple[Ints | slice, bool]:
    """The order of the rows, and whether it differs from the table's within some episode."""
    in_turn = time[grouped]
    is_moved = bool(((in_turn[1:] < in_turn[:-1]) & goes_on).any())
    return _sorted_rows(episode, time) if is_moved else grouped, is_moved


def _sorted_rows(episode: Ints, time: Array | None) -> Ints:
    """A stable order. Times are sorted a few episodes at once, which stays in the cache and heeds Ctrl-C."""
    starts = np.concatenate([[0], np.cumsum(np.bincount(episode))]).astype(np.int64)
    order = order_by_pair(episode.astype(np.int64), starts.copy())
    if time is not None:
        edges = starts[np.searchsorted(starts, np.arange(0, len(order), SORT_BLOCK))]
        for rows in np.split(order, np.unique(edges)):
            rows[:] = rows[np.lexsort((time[rows], episode[rows]))]
    return order


def _ties(episode: Ints, time: Array, order: Ints | slice) -> Bools:
    episode, time = episode[order], time[order]
    ties: Bools = (time[1:] == time[:-1]) & (episode[1:] == episode[:-1])
    return ties


def _refuse_other_counters(
    table: Table, episode: Ints, time: Array, grouped: Ints | slice, order: Ints | slice
) -> None:
    """A column called `time` may be a duration. It is not trusted against another column that counts rows."""

    def rises(column: Array, rows: Ints | slice, by_one: bool = False) -> bool:
        own = column[rows]
        is_higher = own[1:] == own[:-1] + 1 if by_one else own[1:] > own[:-1]
        return bool((is_higher | (np.diff(episode[rows]) != 0)).all())

    if time.dtype.kind in "iu" and rises(time, order, by_one=True):
        return  # it is a counter itself
    for name, column in table.other_columns("counter"):
        keys = _sort_keys(column) if isinstance(column, Coded) else column
        if keys is None or keys.dtype.kind == "b" or rises(keys, order):
            continue
        is_whole = keys.dtype.kind in "iu"
        if rises(keys, grouped) or (is_whole and rises(keys, _sorted_rows(episode, keys), by_one=True)):
            raise ValueError(
                f"{table.source.title} has columns {table.heading('time')} and {name!r}, which put the rows "
                "in different orders; say which is meant with time=, or keep the rows' order with time=False"
            )


def _times(table: Table, column: Array | Coded) -> Array:
    """The time column as numbers or moments in the same order, with no digit lost."""
    problem = NO_TIME + OTHER_FORMAT * table.source.is_text
    if not isinstance(column, Coded):
        table.require(np.isfinite(column), "time", problem)
        return column
    keys = _sort_keys(column)
    if keys is None:
        kinds = column.spread((_moment(cell)[0] for cell in column.values), object)
        raise table.fault(np.argmax((kinds == "") | (kinds != kinds[0])), "time", problem)
    return keys


def _sort_keys(column: Coded) -> Array | None:
    """Integers as they are, and the ranks of other numbers or of dates. None unless all are of one kind."""
    held, moments = np.flatnonzero(np.bincount(column.codes)), {}
    kind = _moment(column.values[held[0]])[0]
    for code in held.tolist():
        own_kind, moments[code] = _moment(column.values[code])
        if not kind or own_kind != kind:
            return None
    is_whole = kind == "number" and all(abs(key) < 2**63 and key == int(key) for key in moments.values())
    ranks = {key: int(key) if is_whole else rank for rank, key in enumerate(sorted(set(moments.values())))}
    keys = np.zeros(len(column.values), np.int64)
    keys[held] = [ranks[key] for key in moments.values()]
    return keys[column.codes].view(np.int64 if is_whole else "m8[ns]" if kind == "clock" else "M8[ns]")


def _moment(cell: Any) -> tuple[str, Any]:
    """A cell's kind, which is "" if it is no time, and an exact key. The default zone is UTC."""
    text = str(getattr(cell, "ordinal", cell)).strip().removesuffix(" UTC")  # a pandas period has a number
    if ANY_NUMBER.fullmatch(text):
        return "number", Decimal(text)
    if clock := CLOCK.fullmatch(text):
        return "clock", tuple(map(Decimal, clock.groups("0")))
    text = YEAR_FIRST.sub(lambda date: f"{date[1]}-{date[2]:0>2}-{date[3] or 1:0>2}", text, count=1)
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return "", None
    finer = re.search(r"[.,]\d{6}(\d+)", text)  # Python keeps only microseconds
    return "date", (
        moment.replace(tzinfo=moment.tzinfo or UTC) - EPOCH,
        finer[1].rstrip("0") if finer else "",
    )
