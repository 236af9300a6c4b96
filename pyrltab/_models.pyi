from enum import IntEnum
from typing import Any

from pyrltab._typing import Bools, Floats, Ints

class Defect(IntEnum):
    NO_DEFECT = 0
    BAD_PROBABILITY = 1
    BAD_NEXT_STATE = 2
    BAD_REWARD = 3
    BAD_NOISE = 4
    BAD_SUM = 5
    NO_ACTION = 6

def copy_checked(
    source: Any,
    source_pairs: Any,
    target: Any,
    target_pairs: Any,
    reward_by_pair: bool,
    terminal: Bools,
    legal: Bools | None,
    tolerance: float,
) -> tuple[Defect, int, int, int]: ...
def mark_evident_terminals(outcomes: Any, first: Ints, starts: Bools | None, terminal: Bools) -> None: ...
def order_by_pair(pair: Ints, cursor: Ints) -> Ints: ...
def expected_rewards(outcomes: Any) -> Floats: ...
def as_key(state: Any) -> Any: ...

class Reach:
    support: Bools | None
    seen: Bools
    found: Ints
    def __init__(self, outcomes: Any, first: Ints, support: Bools | None, seen: Bools) -> None: ...
    def surely_ends(self) -> bool: ...

class AliasTable:
    address: int
    layout: tuple[bool, ...]
    is_bounded: bool
    def __init__(
        self, outcomes: Any, start: Floats, n_actions: int, junction: Floats | None = None
    ) -> None: ...
    def draw(self, pair: int, uniform: float) -> tuple[int, float, bool, float]: ...
    def draw_start(self, uniform: float) -> int: ...
