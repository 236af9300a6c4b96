from collections.abc import Callable
from typing import Any, TypeVar

from pyrltab._models import AliasTable
from pyrltab._typing import Array, Floats
from pyrltab.agents.spec import AgentSpec
from pyrltab.agents.state import AgentState
from pyrltab.schedules import ScheduleSpec

_Result = TypeVar("_Result")

FAULTS: dict[int, str]
FEATURE_KINDS: dict[str, int]
MOST_LANES: int
MOST_LANE_ACTIONS: int
SHARED_ARRAYS: frozenset[str]

def supported_tiers() -> list[str]: ...
def encode_points(arrays: dict[str, Array], points: Floats, out: Array) -> None: ...
def early_values(start: float, end: float, power: float, scale: float) -> Floats: ...

class Core:
    spec: AgentSpec
    index: dict[Any, int] | None
    masks_changed: bool
    @property
    def arrays(self) -> dict[str, Array]: ...
    @property
    def counters(self) -> dict[str, Any]: ...
    @property
    def shape(self) -> tuple[int, int]: ...
    @property
    def steps(self) -> int: ...
    @property
    def td_error(self) -> float: ...
    @property
    def in_world(self) -> bool: ...
    def configure(self, spec: AgentSpec, seed: int) -> None: ...
    def set_function(self, address: int) -> None: ...
    def install(
        self,
        arrays: dict[str, Array],
        n_states: int,
        capacity: int,
        n_actions: int,
        counters: dict[str, Any] | None,
        index: dict[Any, int] | None,
    ) -> None: ...
    def set_constant(self, is_alpha: bool, given: ScheduleSpec) -> None: ...
    def expect_short_episodes(self, value: bool) -> None: ...
    def probe(self, observation: Any) -> int: ...
    def row_of(self, state: Any) -> int: ...
    def exclusively(self, function: Callable[[], _Result], nested: bool = False) -> _Result: ...
    def cut_episode(self, strictly: bool) -> None: ...
    def check_table(self) -> None: ...
    def read(self, what: str, first: int = 0, stop: int | None = None) -> Array: ...
    def replay_rows(self, log: Any, first: int, stop: int) -> None: ...
    def capsule(self, owner: object) -> tuple[Any, int]: ...

class Stepwise:
    _core: AgentState
    def act(self, state: Any, legal: Any = None, *, greedy: bool = False) -> int: ...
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

class World: ...

class TableWorld(World):
    def __init__(self, table: AliasTable, time_limit: int) -> None: ...

class CompiledWorld(World):
    def __init__(
        self,
        reset: int,
        step: int,
        memory: Array,
        n_random: int,
        n_step_random: int,
        dims: int,
        time_limit: int,
    ) -> None: ...

class PythonWorld(World):
    def __init__(self, stepped: Any, core: Core, time_limit: int) -> None: ...

class LearnCall:
    returns: Floats
    lengths: Floats
    steps: int
    episodes: int
    def __init__(self, core: Core, world: World, capacity: int, stable_steps: int) -> None: ...
    def advance(self, steps: int, episodes: int, recording: Any = None) -> None: ...
    def is_stable(self) -> bool: ...
    def summary(self) -> tuple[int, int, dict[str, float], float]: ...

class RunTemplate:
    def __init__(
        self,
        core: Core,
        world: World,
        marks: Floats | None,
        scored: Array | None,
        exact: Floats | None,
        start: Floats | None,
        shares: Floats | None,
        measure: Callable[[Core], list[float]] | None,
    ) -> None: ...

class Batch:
    work_done: int
    def __init__(
        self,
        templates: list[RunTemplate],
        seeds: Array,
        edges: Array,
        by_episodes: bool,
        stable_steps: int,
        outputs: dict[str, Array],
    ) -> None: ...
    def begin(self, lanes: Any = None, width: int = 1, fewest: int = 1) -> None: ...
    def advance(self, steps: int) -> bool: ...

def zeros_on_line(array: Array) -> Array: ...
