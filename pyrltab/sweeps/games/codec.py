"""The result of a game's sweep in a file."""

from typing import Any

from pyrltab.models import inputs
from pyrltab.models.json_values import Arrays
from pyrltab.sweeps import codec
from pyrltab.sweeps.games.result import PLAYER_AXIS, GameSweepResult


def pack(result: GameSweepResult) -> tuple[dict[str, Any], Arrays]:
    meta, arrays = codec.pack(result._all)
    tables = {f"tables{seat}": table for seat, table in enumerate(result.tables or ())}
    return meta, arrays | tables | {"final_states": result.final_states}


def unpack(meta: dict[str, Any], arrays: Arrays) -> GameSweepResult:
    result = codec.unpack(meta, arrays)
    players, *runs = result.diverged.shape
    tables = tuple(
        inputs.floats("tables", arrays[f"tables{seat}"]) for seat in range(players) if "tables0" in arrays
    )
    if next(iter(result.axes), None) != PLAYER_AXIS or any(
        list(table.shape[: len(runs)]) != runs for table in tables
    ):
        raise ValueError("its axes do not fit its tables")
    return GameSweepResult(
        result, tables or None, inputs.integers("final_states", arrays["final_states"], tuple(runs))
    )
