"""An environment made of two C functions."""

from pyrltab._engine import CompiledWorld, World
from pyrltab._typing import Array, Bools
from pyrltab.models.labels import Labels


class CompiledEnv:
    """A simulator that the engine calls without the GIL. See include/pyrltab.h for its functions."""

    states: Labels
    actions: Labels
    legal: Bools | None
    max_steps: int | None
    n_random: int
    _addresses: tuple[int, int]
    _memory: Array

    @property
    def n_states(self) -> int:
        return len(self.states)

    def _world(self, time_limit: int) -> World:
        return CompiledWorld(*self._addresses, self._memory, self.n_random, time_limit)
