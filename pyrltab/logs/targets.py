"""The targets that learning rules aim at, for every row of a log under one fixed table."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from pyrltab import _logs
from pyrltab._checks import number, whole
from pyrltab._typing import Floats
from pyrltab.models import inputs
from pyrltab.models.policy import policy_matrix

if TYPE_CHECKING:
    from pyrltab.logs.experience import Experience


def lambda_returns(log: Experience, values: Any, gamma: float, lam: float, policy: Any) -> Floats:
    gamma, lam = number("gamma", gamma, 0, 1), number("lam", lam, 0, 1)
    log.require_episodes("a return")
    if values is None and lam == 1:
        cuts = log._cuts
        if len(cuts):
            raise ValueError(
                f"the episode that stops at row {cuts[0]} did not terminate, so its return is unknown; pass "
                "values= to complete it (zeros give the plain sum)"
            )
        following = np.zeros(len(log))
    else:
        following = _following(log, _table(log, values), policy)
    return _logs.lambda_returns(log._offsets, log.reward, following, gamma, lam)


def n_step_returns(log: Experience, values: Any, gamma: float, n: int, policy: Any) -> Floats:
    gamma, n = number("gamma", gamma, 0, 1), whole("n", n, 1)
    longest = int(log.episodes.lengths.max(initial=1))
    discounts = np.power(gamma, np.arange(min(n, longest) + 1), dtype=np.float64)
    following = _following(log, _table(log, values), policy)
    return _logs.n_step_returns(log._offsets, log.reward, following, discounts)


def td_errors(log: Experience, values: Any, gamma: float, policy: Any) -> Floats:
    gamma, table = number("gamma", gamma, 0, 1), _table(log, values)
    current = table[log.state] if table.ndim == 1 else table[log.state, log.action]
    errors: Floats = log.reward + gamma * _following(log, table, policy) - _finite(current, "starts from")
    return errors


def _table(log: Experience, values: Any) -> Floats:
    shape = log.n_states, log.n_actions
    if values is None or np.shape(values) not in (shape, shape[:1]):
        raise ValueError(f"values must be an array of shape {shape[:1]} or {shape}, not {np.shape(values)}")
    return inputs.floats("values", values)


def _following(log: Experience, table: Floats, policy: Any) -> Floats:
    """The value of what each row leads to: 0 after termination, else V(s'), or Q(s', a') as in SARSA."""
    if table.ndim == 1:
        following = table[log.next_state]
    else:
        following = table[log.next_state, np.roll(log.action, -1)]
        if len(cuts := log._cuts):
            if policy is None:
                raise ValueError(
                    f"no action follows row {cuts[0]}, where an episode was cut; pass policy= to take the "
                    "expectation of the action values there"
                )
            needed = np.bincount(log.next_state[cuts], minlength=log.n_states) > 0
            weights = policy_matrix(policy, log.states, log.actions, table != -np.inf, needed=needed)
            expected = (weights * np.where(weights > 0, table, 0)).sum(axis=1)
            following[cuts] = np.where(weights.any(axis=1), expected, -np.inf)[log.next_state[cuts]]
    following[log.terminated] = 0
    return _finite(following, "leads to")


def _finite(per_row: Floats, relation: str) -> Floats:
    if not (is_finite := np.isfinite(per_row)).all():
        row = is_finite.argmin()
        raise ValueError(f"row {row} {relation} an entry of values that is {per_row[row]}")
    return per_row
