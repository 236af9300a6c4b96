"""`evaluate`: the exact values of a given policy."""

import itertools
from functools import partial
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from pyrltab._checks import number, thread_count
from pyrltab._typing import Floats
from pyrltab.models.adapt import as_mdp
from pyrltab.models.games.game import Game
from pyrltab.models.mdp import MDP
from pyrltab.models.policy import LabelledPolicy, pair_probabilities
from pyrltab.solvers.chains import ClosedClasses, chain_values, chain_visits, unknown_share
from pyrltab.solvers.horizon import checked_horizon, values_within, visits_within
from pyrltab.solvers.model import Model
from pyrltab.solvers.results import Evaluation, Solution
from pyrltab.solvers.threads import ThreadPool
from pyrltab.solvers.view import View

if TYPE_CHECKING:
    from pyrltab.solvers.games import GameValues


@overload
def evaluate(mdp: Game, policy: Any, gamma: float, *, threads: int | None = None) -> "GameValues": ...
@overload
def evaluate(
    mdp: MDP | Any, policy: Any, gamma: float, *, horizon: int | None = None, threads: int | None = None
) -> Evaluation: ...
def evaluate(
    mdp: Any, policy: Any, gamma: float, *, horizon: int | None = None, threads: int | None = None
) -> "Evaluation | GameValues":
    """The values of a policy, exact to rounding, and how often it visits each state.

    On a `Game`, give a list with a policy for each player. The result then has each player's values.

    Args:
        mdp: an `MDP`, or a Gymnasium environment or id with a table. Its time limit affects only the
            result's `value_within_limit`.
        policy: (S,) actions, (S, A) probabilities, a dict by label, an agent, a solution, or None for uniform
            over the legal actions. With a horizon, also (horizon, S) actions: a row for each step.
        gamma: the discount, from 0 to 1.
        horizon: count only this many steps.
        threads: by default one for each core. The result does not depend on it.

    Raises:
        ValueError: at gamma 1, if the policy can lead from the start to where rewards never stop. The message
            names such a state. Those that it never visits just read -inf, inf or NaN in `v`.
    """
    if isinstance(mdp, Game):
        from pyrltab.solvers.games import evaluate_game

        if horizon is not None:
            raise ValueError("a game takes no horizon; evaluate game.against(policies, player) with one")
        return evaluate_game(mdp, policy, gamma, threads)
    mdp, gamma, horizon = as_mdp(mdp), number("gamma", gamma, 0, 1), checked_horizon(horizon)
    steps = _rows_by_step(mdp, policy, horizon)
    with ThreadPool(thread_count(threads)) as pool:
        view = View(mdp, pool)
        if steps is not None:
            v, later = values_within(view, gamma, (_chain(view, row) for row in reversed(steps)))
        else:
            policy = pair_probabilities(policy, mdp)
            chain = view.chain(policy)
            if horizon is not None:
                v, later = values_within(view, gamma, itertools.repeat(chain, horizon))
            else:
                v = later = chain_values(*view.timeless(chain, gamma))
                if not np.isfinite(view.start_value(v)):
                    raise _endless(mdp, chain, v)
        q = view.model.choice_values(gamma, later)[: mdp._pairs.size]
        chains = (
            (_chain(view, row) for row in reversed(steps)) if steps else itertools.repeat(chain, horizon or 1)
        )
        unknown = unknown_share(view, gamma, chains, horizon is not None)
    limited = mdp if mdp.max_steps and horizon is None else None
    values = v[: mdp.n_states], q, view.start_value(v), gamma, horizon, unknown, mdp._pairs, limited, False
    visits = partial(_occupancy, mdp, gamma, horizon)
    return Evaluation(mdp.states, mdp.actions, *values, policy if steps is None else steps, visits)


def _chain(view: View, policy: Any) -> Model:
    return view.chain(pair_probabilities(policy, view.mdp))


def _rows_by_step(mdp: MDP, policy: Any, horizon: int | None) -> list[Any] | None:
    """A policy that changes with the step, as one policy for each; None for any other."""
    if getattr(policy, "horizon", None) is not None:
        if policy.horizon != horizon:
            kind = "solution" if isinstance(policy, Solution) else "agent"
            raise ValueError(f"this {kind} is for horizon={policy.horizon}; evaluate it with that horizon")
        return [LabelledPolicy(policy.states, policy.actions, row) for row in policy.policy]
    if horizon is None or not isinstance(policy, (np.ndarray, list)):
        return None
    rows = np.array(policy)
    if rows.shape != (horizon, mdp.n_states) or rows.dtype.kind not in "iu":
        return None
    is_one_hot = rows.shape == mdp._pairs.shape and (rows.sum(axis=1) == 1).all()
    return None if is_one_hot else list(rows)


def _endless(mdp: MDP, chain: Model, v: Floats) -> ValueError:
    trapped = ClosedClasses(chain).members
    is_reached = chain.reversed().steps_to(np.flatnonzero(mdp.start)) >= 0
    state = trapped[np.argmax(is_reached[trapped] & ~np.isfinite(v[trapped]))]
    return ValueError(
        f"under this policy the episode never ends from state {mdp.states[int(state)]!r}, and rewards never "
        "stop, so at gamma 1 it has no finite value. Use gamma < 1 or horizon="
    )


def _occupancy(mdp: MDP, gamma: float, horizon: int | None, policy: Floats | list[Any]) -> Floats:
    view = View(mdp, ThreadPool())
    if isinstance(policy, list):
        return visits_within(view, gamma, (_chain(view, row).reversed() for row in policy))
    chain = view.chain(policy)
    if horizon is not None:
        return visits_within(view, gamma, itertools.repeat(chain.reversed(), horizon))
    return chain_visits(*view.timeless(chain, gamma), view.extended(mdp.start, 0))[: mdp.n_states]
