"""A table as a Gymnasium environment."""

import copy
from functools import cached_property
from typing import Any

import gymnasium

from pyrltab.models.mdp import MDP, has_own_dynamics


class TableEnv(gymnasium.Env[Any, Any]):
    """An MDP behind Gymnasium's interface. Observations and actions are indices.

    Gymnasium lets a caller take any action in the space, so an illegal one acts as the state's first legal
    action. That offers nothing new to an agent that ignores `info["action_mask"]`.
    """

    def __init__(self, mdp: MDP) -> None:
        self.mdp = copy.deepcopy(mdp) if has_own_dynamics(mdp) else mdp.replace()
        self.observation_space = gymnasium.spaces.Discrete(mdp.n_states)
        self.action_space = gymnasium.spaces.Discrete(mdp.n_actions)
        self.initial_state_distrib = mdp.start
        self._state = 0

    @cached_property
    def P(self) -> dict[int, dict[int, list[tuple[float, int, float, bool]]]]:
        """A copy to read: `P[state][action]` lists `(probability, next_state, reward, terminated)`."""
        table, n_actions = self.mdp.outcomes, self.mdp.n_actions
        columns = table.probability, table.next_state, table.reward, table.terminated
        rows, offsets = (
            list(zip(*(column.tolist() for column in columns), strict=True)),
            table.offsets.tolist(),
        )

        def row(state: int, action: int) -> list[Any]:
            pair = state * n_actions + self._taken(state, action)
            return rows[offsets[pair] : offsets[pair + 1]]

        return {state: {a: row(state, a) for a in range(n_actions)} for state in range(self.mdp.n_states)}

    def _taken(self, state: int, action: int) -> int:
        legal = self.mdp.legal[state]
        return int(legal.argmax()) if 0 <= action < len(legal) and not legal[action] else action

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self._state, info = self.mdp.reset(seed=seed)
        return self._state, info

    def step(self, action: Any) -> tuple[int, float, bool, bool, dict[str, Any]]:
        result = self.mdp.step(self._taken(self._state, action))
        self._state = result[0]
        return result
