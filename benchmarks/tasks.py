"""Tasks as both pyrltab and the Numba loops take them."""

from typing import Any, NamedTuple

import numpy as np
from timing import GYM_TASKS, TIME_LIMIT, gym_task

import pyrltab as rl


class Task(NamedTuple):
    name: str
    env: Any  # what pyrltab is given
    mdp: rl.MDP  # the same, without Taxi's mask, which the peers do not use
    tables: tuple[np.ndarray, ...]  # what the Numba loops are given


def padded_tables(mdp: rl.MDP) -> tuple[np.ndarray, ...]:
    """`numba_baseline.padded_tables`, quickly enough for a million states."""
    outcomes = mdp.outcomes
    widths = np.diff(outcomes.offsets)[:, None]
    column = np.arange(widths.max())
    at = outcomes.offsets[:-1, None] + np.minimum(column, widths - 1)
    cumulative = (outcomes.probability[at] * (column < widths)).cumsum(axis=1)
    tables = cumulative, outcomes.next_state[at], outcomes.reward[at], outcomes.terminated[at]
    return *(table.reshape(*mdp.legal.shape, -1) for table in tables), np.flatnonzero(mdp.start)


def task_of(name: str, mdp: rl.MDP) -> Task:
    return Task(name, mdp, mdp, padded_tables(mdp))


def gym_tasks() -> list[Task]:
    envs = {name: gym_task(name) for name in GYM_TASKS}
    return [
        task_of(name, rl.MDP.from_gymnasium(env, action_mask=False))._replace(env=env)
        for name, env in envs.items()
    ]


def random_task(states: int, actions: int, successors: int, termination: float = 0.02) -> Task:
    mdp = rl.envs.RandomMDP(states, actions, successors, termination=termination, max_steps=TIME_LIMIT)
    return task_of(f"random {states:,} x {actions:,} x {successors}", mdp)
