from collections.abc import Callable
from typing import Any, TypeVar

from pyrltab._models import AliasTable
from pyrltab._typing import Array, Floats
from pyrltab.schedules import Plan

_Result = TypeVar("_Result")

RULES: dict[str, int]
ACTING: dict[str, int]
TRACES: dict[str, int]
MODELS: dict[str, int]
FAULTS: dict[int, str]
LANE_RULES: frozenset[str]
MOST_LANES: int
MOST_LANE_ACTIONS: int
SHARED_ARRAYS: frozenset[str]

def supported_tiers() -> list[str]: ...
def early_values(start: float, end: float, power: float, scale: float) -> Floats: ...

class Core:
    _has_declared_legal: bool
    _masks_changed: bool
    def act(self, state: Any, legal: Any = None) -> int: ...
    def update(
        self,
        state: Any,
        action: Any,
        reward: Any,
        next_state: Any,
        terminated: Any,
        truncated: Any = False,
        *,
        next_legal: Any = None,
        behavior_probability: float | None = None,
    ) -> None: ...
    @property
    def _arrays(self) -> dict[str, Array]: ...
    @property
    def _progress(self) -> dict[str, Any]: ...
    @property
    def _in_world(self) -> bool: ...
    @property
    def _policy_changes(self) -> int: ...
    def _exclusively(self, function: Callable[[], _Result], nested: bool = False) -> _Result: ...
    def _install(
        self,
        settings: dict[str, Any],
        alpha: Plan,
        explore: Plan,
        arrays: dict[str, Array],
        progress: dict[str, Any] | None = None,
    ) -> None: ...
    def _set_dial(self, is_alpha: bool, plan: Plan) -> None: ...
    def _expect_short_episodes(self, value: bool) -> None: ...
    def _restart(self, seed: int, alpha: Plan, explore: Plan) -> None: ...
    def _cut_episode(self, keep: bool) -> None: ...
    def _read(self, what: str, out: Array) -> Array: ...
    def _replay(self, log: Any, first: int, stop: int) -> None: ...
    def _capsule(self) -> tuple[Any, int]: ...

class World: ...

class TableWorld(World):
    def __init__(self, table: AliasTable, time_limit: int) -> None: ...

class CompiledWorld(World):
    def __init__(self, reset: int, step: int, memory: Array, n_random: int, time_limit: int) -> None: ...

class PythonWorld(World):
    def __init__(self, stepped: Any, core: Core, time_limit: int) -> None: ...

class Lesson:
    returns: Floats
    lengths: Floats
    steps: int
    episodes: int
    def __init__(self, core: Core, world: World, capacity: int) -> None: ...
    def advance(self, steps: int, episodes: int, recording: Any = None) -> None: ...
    def summary(self) -> tuple[int, int, dict[str, float], float]: ...

class Scenario:
    def __init__(
        self,
        template: Core,
        world: World,
        marks: Floats | None,
        scored: Array | None,
        exact: Floats | None,
        start: Floats | None,
    ) -> None: ...

class Batch:
    work_done: int
    def __init__(
        self,
        scenarios: list[Scenario],
        seeds: Array,
        edges: Array,
        by_episodes: bool,
        outputs: dict[str, Array],
    ) -> None: ...
    def begin(self, lanes: Any = None, width: int = 1, fewest: int = 1) -> None: ...
    def advance(self, steps: int) -> bool: ...
