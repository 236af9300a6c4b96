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
    source: Any, target: Any, reward_by_pair: bool, terminal: Bools, legal: Bools, tolerance: float
) -> tuple[Defect, int, int]: ...
def mark_evident_terminals(
    outcomes: Any, offsets: Ints, n_actions: int, starts: Bools | None, terminal: Bools
) -> None: ...
def order_by_pair(pair: Ints, cursor: Ints) -> Ints: ...
def expected_rewards(outcomes: Any) -> Floats: ...
def as_key(state: Any) -> Any: ...

class Search:
    def __init__(self, outcomes: Any, support: Bools, seen: Bools) -> None: ...
    def endless_state(self) -> int | None: ...

class AliasTable:
    address: int
    layout: tuple[bool, ...]
    is_bounded: bool
    def __init__(self, outcomes: Any, start: Floats, n_actions: int) -> None: ...
    def draw(self, pair: int, uniform: float) -> tuple[int, float, bool, float]: ...
    def draw_start(self, uniform: float) -> int: ...
