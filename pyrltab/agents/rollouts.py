"""Judge a policy by running it."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from pyrltab._checks import time_limit, whole
from pyrltab._typing import Bools, Floats, Ints
from pyrltab.agents.base import Agent
from pyrltab.agents.binding import Environment, environment
from pyrltab.agents.fitting import Spaces, fit
from pyrltab.agents.history import MAX_POINTS
from pyrltab.agents.learning import Monitor, learn
from pyrltab.agents.spec import make_spec
from pyrltab.agents.state import AgentState
from pyrltab.exploration import Softmax
from pyrltab.features import Basis, Polynomial
from pyrltab.logs.experience import Experience
from pyrltab.models.adapt import Stepped
from pyrltab.models.labels import MAX_LABELS, Labels
from pyrltab.models.mdp import MDP
from pyrltab.models.policy import LabelledPolicy, own_copy, policy_matrix


@dataclass(frozen=True, eq=False, repr=False)
class Rollouts:
    """The result of `rl.rollout`, with one entry for each episode.

    Attributes:
        returns: the sums of rewards, discounted by `gamma`.
        lengths: the steps taken.
        truncated: whether the episode was cut short, so that its return is only that of its first steps.
        experience: the steps themselves, if `record=True`.
    """

    returns: Floats
    lengths: Ints
    truncated: Bools
    experience: Experience | None

    @property
    def mean(self) -> float:
        return float(self.returns.mean())

    @property
    def standard_error(self) -> float:
        """Of `mean`; NaN for one episode."""
        episodes = len(self.returns)
        return float(self.returns.std(ddof=1) / episodes**0.5) if episodes > 1 else float("nan")

    def __repr__(self) -> str:
        return (
            f"Rollouts({len(self.returns):,} episodes, mean return {self.mean:.6g} "
            f"+/- {self.standard_error:.2g}, {self.truncated.sum():,} truncated)"
        )


def _actions_by_step(env: Environment, solution: Any) -> Ints:
    """(horizon, S), a finite-horizon policy as the environment indexes it."""
    legal = env.legal if isinstance(env, MDP) else np.ones((env.n_states, env.n_actions), np.bool_)
    needed = env.reachable & ~env.terminal if isinstance(env, MDP) else None
    rows = np.empty((solution.horizon, env.n_states), np.int32)
    for step, row in enumerate(solution.policy):
        labelled = LabelledPolicy(solution.states, solution.actions, row)
        hint = getattr(env, "_mask_hint", "")
        rows[step] = policy_matrix(labelled, env.states, env.actions, legal, needed=needed, hint=hint).argmax(
            1
        )
    return rows


def _follower(
    env: Environment, policy: Any, options: dict[str, Any], constants: dict[str, Any]
) -> AgentState:
    """An agent that acts by the policy. That of a control agent becomes the table of a greedy one."""
    # Where the agent has never been, it has seen no mask, and its action may turn out to be illegal.
    is_greedy = isinstance(policy, Agent) and policy._is_control and isinstance(env, Stepped)
    is_greedy = is_greedy and not policy._core.spec.is_stochastic
    options = options | ({"epsilon": 0.0} if is_greedy else {"policy": policy})
    spec = make_spec("rollout", "rollout", options, {}, is_control=is_greedy)._replace(constants=constants)
    follower = AgentState(spec, options["seed"])
    if is_greedy:
        labelled = own_copy("policy", policy)
        spaces = Spaces(Labels(labelled.states) if spec.grows else env.states, env.actions, "stepped")
        fitted = fit(follower, spaces, None, None)
        if len(spaces.states):
            fitted.arrays["values"][:] = policy_matrix(labelled, *spaces[:2], np.ones(spaces.shape, np.bool_))
        follower.adopt(fitted)
    return follower


def _observing_follower(
    env: Environment, policy: Any, options: dict[str, Any], constants: dict[str, Any]
) -> AgentState:
    """One with the agent's weights, or for no policy one to which all actions are alike."""
    if policy is None:
        options = options | {"epsilon": 1.0, "features": Polynomial(0, low=0, high=1)}
    elif isinstance(policy, Agent) and policy._is_control and isinstance(policy.features, Basis):
        acting = {"explore": Softmax()} if policy._core.spec.is_stochastic else {"epsilon": 0.0}
        options = options | acting | {"features": policy.features, "initial": policy.weights}
        if policy.actions != env.actions:
            raise ValueError(
                f"the agent's actions are {policy.actions!r}, but the environment's are {env.actions!r}"
            )
    else:
        raise TypeError("on continuous observations, a policy must be None or a control agent with features")
    spec = make_spec("rollout", "rollout", options, {}, is_control=True)
    return AgentState(spec._replace(constants=constants), options["seed"])


def rollout(
    env: Any,
    policy: Any = None,
    *,
    episodes: int = 1,
    max_steps: float | None = None,
    gamma: float = 1.0,
    seed: int | None = None,
    states: Literal["any"] | None = None,
    record: bool = False,
    progress: bool | None = None,
) -> Rollouts:
    """Run a policy for up to 4,194,304 episodes, learning nothing.

    `policy` is an array, a dict, an agent or a solution; by default it is uniform over the legal actions.
    `max_steps` caps each episode, in place of the environment's time limit. On a table, a policy that can
    run for ever without a cap is an error. Where a mask rules out an agent's action, a legal one is drawn.
    A solution with a horizon acts by its row for each step, and its episodes stop at the horizon.
    `states="any"` takes the states as they come, as an agent that has it always does.
    """
    episodes = whole("episodes", episodes, 1, MAX_POINTS)
    options = {"gamma": gamma, "seed": seed, "states": states}
    if isinstance(policy, Agent) and policy._core.spec.grows:
        options.update(states="any", max_states=MAX_LABELS - 1)
    observes = policy._core.spec.observes if isinstance(policy, Agent) else None
    env = environment(env, "values" if options["states"] is not None else observes)
    returns, truncated = np.zeros(episodes), np.zeros(episodes, np.bool_)
    arrays: dict[str, Any] = {"discounted_returns": returns, "truncations": truncated}
    if (horizon := getattr(policy, "horizon", None)) is not None and hasattr(policy, "policy"):
        if states is not None:
            raise ValueError('a solution with a horizon lists its states, so it cannot go with states="any"')
        if max_steps is not None and (time_limit(max_steps) or math.inf) > horizon:
            raise ValueError(f"this policy covers {horizon:,} steps, so max_steps cannot be {max_steps}")
        max_steps = min(env.max_steps or horizon, horizon) if max_steps is None else max_steps
        arrays["actions_by_step"], policy = _actions_by_step(env, policy), None
    is_continuous = getattr(env, "box", None) is not None
    follower = (_observing_follower if is_continuous else _follower)(env, policy, options, arrays)
    history = learn(follower, env, episodes, None, max_steps, record, progress, Monitor())
    return Rollouts(returns, history.lengths, truncated, history.experience)
