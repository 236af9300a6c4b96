"""From a word on the command line to an environment."""

from pathlib import Path
from typing import Any

import pyrltab as rl
from pyrltab._optional import require

ENVIRONMENT_HELP = (
    "a built-in name such as cliff-walking, a Gymnasium id, a CSV or Parquet table, or a saved MDP"
)
TABLE_SUFFIXES = frozenset((".csv", ".tsv", ".txt", ".parquet", ".pq"))


def load_environment(name_or_path: str) -> Any:
    """An `rl.MDP`, or for a Gymnasium id that environment."""
    if name_or_path in rl.envs.REGISTRY:
        return rl.envs.make(name_or_path)
    path = Path(name_or_path).expanduser()
    if TABLE_SUFFIXES.intersection(suffix.lower() for suffix in path.suffixes):
        return rl.MDP.from_table(path)
    if path.is_file():
        saved = rl.load(path)
        if not isinstance(saved, rl.MDP):
            raise ValueError(f"{name_or_path!r} holds a {type(saved).__name__}, and not an MDP")
        return saved
    try:
        require("gymnasium", "gym")
        from pyrltab.models.gym_tables import make

        return make(name_or_path)
    except (ValueError, ImportError) as error:
        raise ValueError(
            f"{name_or_path!r} is neither a file nor a built-in environment ({', '.join(rl.envs.REGISTRY)}). "
            f"As a Gymnasium id: {error}"
        ) from error
