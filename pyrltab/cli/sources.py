"""From words on the command line to an environment, or to the keywords that read a table."""

import argparse
import ast
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import pyrltab as rl
from pyrltab._optional import require_gymnasium
from pyrltab.io.formats import FORMATS
from pyrltab.io.spelling import literals

Result = TypeVar("Result")

ENVIRONMENT_HELP = (
    "a built-in name such as cliff-walking, a Gymnasium id, a saved MDP, or a table: CSV, JSON Lines, "
    "Parquet or Feather"
)


def _column(word: str) -> Any:
    return False if word == "False" else word


def _columns(meaning: str, several: bool = False) -> dict[str, Any]:
    tuples = {"nargs": "+", "help": f"the column of {meaning}, or several that make tuples"}
    return {"metavar": "COLUMN", "type": _column} | (
        tuples if several else {"help": f"the column of {meaning}"}
    )


def _labels(meaning: str, count: str = "+") -> dict[str, Any]:
    return {"metavar": "LABEL", "nargs": count, "action": "extend", "help": meaning}


def _read_option(word: str) -> tuple[str, Any]:
    name, equals, text = word.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, such as encoding=cp1252, not {word!r}")
    if name in ("timestamp_parsers", "true_values", "false_values"):
        return name, [text]
    return name, ast.literal_eval(text) if re.fullmatch(r"True|False|[1-9]\d*|0", text) else text


# Each keyword of `MDP.from_table` and `Experience.from_table`, as argparse is told of it.
TABLE_OPTIONS: dict[str, dict[str, Any]] = {
    "state": _columns("states", several=True),
    "action": _columns("actions", several=True),
    "next_state": _columns("next states", several=True),
    "reward": _columns("rewards"),
    "terminated": _columns("flags that end an episode"),
    "terminal": _labels("the states where episodes end, or never-left for those that no row leaves", "*"),
    "states": _labels("all the states, taken literally and in this order"),
    "actions": _labels("all the actions, taken literally and in this order"),
    "read_options": {
        "metavar": "NAME=VALUE",
        "type": _read_option,
        "action": "append",
        "help": "for the CSV reader, such as encoding=cp1252, decimal_point=, or skip_rows=2; repeatable",
    },
    "probability": _columns("probabilities"),
    "normalize": {
        "action": "store_const",
        "const": True,
        "help": "rescale counts or percentages to sum to 1",
    },
    "start": {
        "metavar": "LABEL",
        "help": "the state where episodes start (default: any that is not terminal)",
    },
    "truncated": _columns("flags that cut an episode short"),
    "episode": _columns("episode ids", several=True),
    "time": _columns("times or step numbers"),
    "behavior_probability": _columns("the logger's probabilities"),
    "weight": _columns("how many times each row happened"),
    "ends": {
        "choices": ("terminated", "truncated"),
        "help": "how episodes end, where the table does not say",
    },
    "gaps": {"choices": ("cut", "join"), "help": "what to do where step numbers skip"},
}
_SHARED = (
    "state",
    "action",
    "next_state",
    "reward",
    "terminated",
    "terminal",
    "states",
    "actions",
    "read_options",
)
MODEL_KEYWORDS = (*_SHARED, "probability", "normalize", "start")
LOG_KEYWORDS = (*_SHARED, "truncated", "episode", "time", "behavior_probability", "weight", "ends", "gaps")


def add_table_options(parser: argparse.ArgumentParser, keywords: Iterable[str] = MODEL_KEYWORDS) -> None:
    """Add the options that read a model's table, or with `LOG_KEYWORDS` a log's."""
    group = parser.add_argument_group(
        "reading a table", "Columns with usual names are found. False ignores one."
    )
    for keyword in keywords:
        group.add_argument(_option(keyword), dest=f"table_{keyword}", **TABLE_OPTIONS[keyword])


def _option(keyword: str) -> str:
    return f"--{keyword.replace('_', '-')}"


def _given_keywords(options: argparse.Namespace | None) -> dict[str, Any]:
    given: dict[str, Any] = {}
    for keyword in TABLE_OPTIONS:
        value = getattr(options, f"table_{keyword}", None)
        if keyword == "read_options" and value:
            given[keyword] = dict(value)
        elif keyword in ("states", "actions") and value:
            given[keyword] = literals(value)
        elif value is not None:
            given[keyword] = value[0] if value in ([False], ["never-left"]) else value
    return given


def read_table(reader: Callable[..., Result], path: Path, options: argparse.Namespace | None) -> Result:
    """Call a `from_table` with the options given. Its errors then name options in place of keywords."""
    try:
        return reader(path, **_given_keywords(options))
    except ValueError as error:
        message = re.sub(r"read_options=\{'(\w+)': \[?'?(.*?)'?\]?\}", r"read_options=\1=\2", str(error))
        keyword = rf"(?<=[ (])({'|'.join(TABLE_OPTIONS)})=(True|\[\])?(?=(\w|\")?)"
        message = re.sub(keyword, lambda found: _option(found[1]) + " " * bool(found[3]), message)
        raise ValueError(message) from error


def load_environment(name_or_path: str, options: argparse.Namespace | None = None) -> Any:
    """An `rl.MDP`, or for a Gymnasium id that environment. `options` are those of `add_table_options`."""
    path, is_built_in = Path(name_or_path).expanduser(), name_or_path in rl.envs.REGISTRY
    is_table = any(FORMATS.get(suffix.lower(), "archive") != "archive" for suffix in path.suffixes)
    if not is_built_in and (is_table or (path.is_dir() and any(path.rglob("*.parquet")))):
        return read_table(rl.MDP.from_table, path, options)
    if given := _given_keywords(options):
        raise ValueError(
            f"{_option(next(iter(given)))} applies only to a table, and {name_or_path!r} is not one"
        )
    if is_built_in:
        return rl.envs.make(name_or_path)
    if path.is_file():
        saved = rl.load(path)
        if not isinstance(saved, rl.MDP):
            raise ValueError(f"{name_or_path!r} holds a {type(saved).__name__}, and not an MDP")
        return saved
    try:
        require_gymnasium()
        from pyrltab.models.gym_tables import make

        return make(name_or_path)
    except (ValueError, ImportError) as error:
        raise ValueError(
            f"{name_or_path!r} is neither a file nor a built-in environment ({', '.join(rl.envs.REGISTRY)}). "
            f"As a Gymnasium id: {error}"
        ) from error
