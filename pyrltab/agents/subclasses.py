"""Refuse what a user's subclass sets, where the compiled loops would ignore it."""

from typing import Any

import numpy as np

from pyrltab._checks import is_built_in
from pyrltab._engine import Stepwise


def refuse_overrides(agent: object, caller: str, *methods: str) -> None:
    from_subclass = not is_built_in(type(agent))
    for name in methods:
        is_patched = name in ("act", "update") and getattr(type(agent), name) is not getattr(Stepwise, name)
        if is_patched or (from_subclass and (name in vars(agent) or _is_redefined(agent, name))):
            raise TypeError(
                f"{type(agent).__name__} overrides {name}, which {caller} would never call, because it runs "
                "in compiled code. Call act and update in a loop of your own"
            )


def refuse_preset_options(agent: object, options: dict[str, Any]) -> None:
    """A hyperparameter counts only as a keyword, and not as an attribute made before the agent is."""
    for name, value in (options | getattr(options.get("explore"), "__dict__", {})).items():
        is_preset = name in vars(agent) or _is_redefined(agent, name)
        if is_preset and not np.array_equal(getattr(agent, name), value):
            raise TypeError(
                f"{type(agent).__name__} sets the attribute {name}, which would be ignored; pass it to "
                "super().__init__ as a keyword"
            )


def _is_redefined(agent: object, name: str) -> bool:
    first = next((kind for kind in type(agent).__mro__ if name in vars(kind)), None)
    return first is not None and not is_built_in(first)
