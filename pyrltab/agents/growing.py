"""The states that a table has met, where they were not known in advance."""

import itertools
import sys
from typing import Any

from pyrltab._models import as_key
from pyrltab._resources import require_memory
from pyrltab.agents.spec import AgentSpec
from pyrltab.models.labels import Labels

FIRST_CAPACITY = 64
DICT_ENTRY_BYTES = 100
ENDLESS = (
    "if its observations are continuous, bin them with rl.Discretize, "
    "and if they hold a clock or a counter, drop that part"
)


class StatesMet(Labels):
    """The states in an agent's index at one moment. They are listed only if someone reads them."""

    def __init__(self, index: dict[Any, int]) -> None:
        self.origin, self.index_by_key, self._count = "table", index, len(index)

    def __getattr__(self, name: str) -> Any:
        if name not in ("_items", "_positions"):
            raise AttributeError(name)
        super().__init__(tuple(itertools.islice(self.index_by_key, self._count)), origin=self.origin)
        return vars(self)[name]

    def __len__(self) -> int:
        return self._count

    def find(self, label: Any) -> int:
        try:
            row = self.index_by_key.get(as_key(label), -1)
        except (TypeError, ValueError):
            return -1
        return row if row < self._count else -1

    def __reduce__(self) -> tuple[Any, ...]:
        return _labels, (tuple(self),)


def _labels(items: Any) -> Labels:
    return Labels(items, origin="table")


def first_states(spec: AgentSpec) -> Labels:
    """Those that the agent's fixed policies speak of, which must have their rows before they are met."""
    named = (getattr(policy, "states", policy) or () for policy in (spec.policy, spec.behavior))
    return _labels(dict.fromkeys(itertools.chain(*named)))


def capacity_for(spec: AgentSpec, n_states: int) -> int:
    """Room to double, and always one blank row."""
    assert spec.max_states is not None
    if n_states > spec.max_states:
        raise ValueError(
            f"{spec.name} has met more than max_states={spec.max_states:,} different states. Raise that "
            f"limit; or, {ENDLESS}"
        )
    return min(max(2 * n_states, FIRST_CAPACITY), spec.max_states + 1)


def require_room_for_keys(spec: AgentSpec, capacity: int, key: Any, shared: dict[Any, Any]) -> None:
    """Large observations fill the memory long before they reach max_states."""

    def size(part: Any) -> int:
        if isinstance(part, tuple):
            return 0 if part in shared else sys.getsizeof(part) + sum(map(size, part))
        return 0 if type(part) is int and abs(part) < 256 else sys.getsizeof(part)

    needs = {"the states themselves": capacity * (size(key) + DICT_ENTRY_BYTES)}
    require_memory(f"{spec.name}, to grow to {capacity:,} states,", needs, ENDLESS)


def with_shared_parts(key: Any, shared: dict[Any, Any]) -> Any:
    """An equal key whose inner tuples are kept once. The rows of an image mostly repeat."""
    if type(key) is not tuple or tuple not in map(type, key):
        return key
    parts = (
        shared.get(part) or with_shared_parts(part, shared) if type(part) is tuple else part for part in key
    )
    return tuple(shared.setdefault(part, part) if type(part) is tuple else part for part in parts)
