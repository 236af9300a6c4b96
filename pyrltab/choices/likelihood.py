"""How likely an agent is to make a log's choices, learning as it goes."""

from typing import Any

import numpy as np

from pyrltab._engine import Likelihood
from pyrltab._typing import Array, Floats
from pyrltab.agents.base import Agent
from pyrltab.agents.replaying import fitted_to
from pyrltab.agents.spec import AgentSpec
from pyrltab.logs.experience import Experience, require_experience


def log_likelihood(agent: Agent, experience: Experience) -> float:
    """The log-probability that a fresh copy of the agent takes the logged actions, learning from each row.

    Every action of the log counts as open in every state, unless the log or the agent was given `legal`. The
    result is -inf if the agent would never make one of the choices.
    """
    return float(replayer(agent, as_choices(agent, experience)).trials(False)[0].sum())


def as_choices(agent: Agent, experience: Any) -> Experience:
    """The log as the agent's own choices, so with no other policy's probabilities."""
    if not isinstance(agent, Agent):
        raise TypeError(
            f"expected an agent, such as rl.QLearning(gamma=0, explore=rl.Softmax(1)), not {agent!r}"
        )
    log, spec = require_experience(experience), agent._core.spec
    if not spec.is_control or spec.behavior is not None:
        raise ValueError(f"this {spec.name} follows a given policy, so nothing it learns changes its choices")
    if spec.explorer_name in ("planned", "sampling"):
        raise ValueError(
            f"the choices of {spec.name} have no probabilities to fit; use an agent with rl.Softmax"
        )
    if not log.has_actions:
        raise ValueError("this log has no actions; name their column with action=")
    log.require_unweighted("a likelihood")
    if spec.rule.whole_episodes:
        log.require_episodes(spec.name)
    changes: dict[str, Any] = {"behavior_probability": None}
    if not log.legal_given and spec.legal is None:
        changes["_given_legal"] = np.ones((log.n_states, log.n_actions), np.bool_)
    return log._with(changes)


def replayer(agent: Agent, log: Experience, **changes: Any) -> Likelihood:
    """It keeps the agent's seed, so that a rule with chance in it always gives the same number."""
    state = agent.fresh(**changes, seed=agent.seed)._core
    rows, fitted = fitted_to(state, log)
    state.adopt(fitted)
    return Likelihood(state, rows, max(int(2**20 / state.step_cost), 1))


def quick_key(spec: AgentSpec, name: str) -> str | int | None:
    """How `Likelihood` names a parameter that it can change without a new agent."""
    if name in spec.user_params:
        return list(spec.user_params).index(name)
    if name in getattr(spec.exploration, "__dict__", ()):
        return "explore"
    return name if name in ("alpha", "gamma", "lam", "beta") else None


def trial_columns(agent: Agent, log: Experience, **changes: Any) -> dict[str, Any]:
    """Each row of the log, with what the agent made of it."""
    spec, run = agent._core.spec, replayer(agent, log, **changes)
    follows_choices = spec.params.get("next_action") or (
        "sarsa" in spec.rule_name and "expected" not in spec.rule_name
    )
    chances, errors, values = run.trials(bool(follows_choices))
    chosen: Floats = values[np.arange(len(log)), run.log.action]
    actions = run.template.sized().actions
    columns: dict[str, Array] = {"log_probability": chances, "value": chosen, "prediction_error": errors}
    return columns | {f"value[{action}]": column for action, column in zip(actions, values.T, strict=True)}
