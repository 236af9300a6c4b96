"""Values within a time limit, by backward induction."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from pyrltab._checks import whole
from pyrltab._progress import Progress
from pyrltab._typing import Floats
from pyrltab.solvers.components import Values
from pyrltab.solvers.model import Model, require_finite
from pyrltab.solvers.view import View

MOST_ACTIONS = 2**30  # entries of 4 bytes in a policy with a row for each step


def checked_horizon(horizon: Any) -> int | None:
    return None if horizon is None or horizon == np.inf else whole("horizon", horizon, 1)


def best_within(view: View, gamma: float, horizon: int, progress: Progress) -> Values:
    """The policy has the action for each step and state."""
    model = view.model
    if horizon * model.n_states > MOST_ACTIONS:
        raise ValueError(
            f"a policy for {horizon:,} steps of {model.n_states:,} states is too large; "
            f"the limit is {MOST_ACTIONS:,} entries"
        )
    policy = np.empty((horizon, view.mdp.n_states), np.int32)
    v, later, greedy = model.zeros(), model.zeros(), np.empty(model.n_states, np.int64)
    error = 0.0
    for step in reversed(range(horizon)):
        v, later = later, v
        change = model.improve(gamma, later, v, greedy)
        view.pass_junction(v)
        error = gamma * error + view.rounding.slack(change.magnitude + change.largest)
        policy[step] = view.actions(greedy)
        progress.advance(1)
    require_finite(error)
    return Values(later, policy, error)


def values_within(view: View, gamma: float, last_step_first: Iterable[Model]) -> tuple[Floats, Floats]:
    """The values of following one chain at each step: at the first step, and after it."""
    v, later = view.model.zeros(), view.model.zeros()
    for chain in last_step_first:
        v, later = later, v
        require_finite(chain.follow(gamma, later, v).magnitude)
        view.pass_junction(v)
    return v, later


def visits_within(view: View, gamma: float, reversed_chains: Iterator[Model]) -> Floats:
    """The expected discounted visits to each state, following one chain at each step."""
    now, then, visits = view.model.zeros(), view.model.zeros(), np.zeros(view.mdp.n_states)
    now[: len(visits)] = view.mdp.start
    for chain in reversed_chains:
        visits += now[: len(visits)]
        chain.follow(gamma, now, then)
        view.leave_junction(then)
        now, then = then, now
    return visits
