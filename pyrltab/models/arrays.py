"""Transition and reward matrices, dense or sparse, to and from a table of outcomes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from pyrltab._typing import Array, Bools, Floats, Ints
from pyrltab.models import inputs
from pyrltab.models.labels import Labels, as_labels
from pyrltab.models.outcomes import Checked, checked_model, grouped, pair_of_each
from pyrltab.models.pairs import Pairs

if TYPE_CHECKING:
    from pyrltab.models.mdp import MDP


def model_from_arrays(
    P: Any,
    R: Any,
    *,
    start: Any,
    terminal: Any,
    legal: Any,
    action_first: bool | None,
    states: Any,
    actions: Any,
) -> Checked:
    if action_first is None:
        _refuse_ambiguous("P", P)
        _refuse_ambiguous("R", R)
        action_first = False
    transitions = _by_pair("P", P, action_first)
    n_states = transitions.shape[1]
    if 0 in transitions.shape or transitions.shape[0] % n_states:
        raise ValueError(f"P must have a row for each state and action, (S*A, S), not {transitions.shape}")
    states = _labels("states", states, n_states)
    actions = _labels("actions", actions, transitions.shape[0] // n_states)
    terminal = inputs.terminal_mask(terminal, states)
    reward = _pair_rewards(R, states, len(actions), terminal)
    pairs = Pairs.every(n_states, len(actions))
    legal = None if legal is None else inputs.flags("legal", legal, pairs.shape).ravel()
    reward = _by_pair("R", R, action_first) if reward is None else reward
    return _model(transitions, reward, pairs, legal, states, actions, start, terminal)


def model_from_pairs(
    state: Any, action: Any, P: Any, R: Any, start: Any, terminal: Any, states: Any, actions: Any
) -> Checked:
    P, R = (
        given.tocsr() if _is_sparse(given) else inputs.numeric(name, given)
        for name, given in (("P", P), ("R", R))
    )
    if P.ndim != 2 or 0 in P.shape or P.shape[0] != np.size(state):
        raise ValueError(f"P must have a row for each of the {np.size(state):,} pairs, (L, S), not {P.shape}")
    if R.shape not in (P.shape[:1], P.shape):
        raise ValueError(f"R has shape {R.shape}; it must be {P.shape[:1]}, or {P.shape} as P is")
    states = _labels("states", states, P.shape[1])
    most = max(int(inputs.integers("action", action, P.shape[:1]).max()), 0)
    actions = as_labels("actions", most + 1 if actions is None else actions)
    pairs, offsets, order = grouped(state, action, len(states), len(actions))
    places = pairs.places()
    if (counts := np.diff(offsets)).max() > 1:
        at, taken = divmod(int(places[counts.argmax()]), len(actions))
        raise ValueError(f"state {states[at]!r}, action {actions[taken]!r} is listed {counts.max()} times")
    if not isinstance(order, slice):
        P, R = P[order], R[order]
    pairs = Pairs.at(places[counts > 0], len(states), len(actions))
    return _model(P, R, pairs, None, states, actions, start, terminal)


def _model(
    P: Any,
    R: Any,
    pairs: Pairs,
    legal: Bools | None,
    states: Labels,
    actions: Labels,
    start: Any,
    terminal: Any,
) -> Checked:
    """P has a row for each of `pairs`. R has a number for each, or the shape of P."""
    if _is_sparse(P):
        offsets, probability, next_state = P.indptr, P.data[: P.indptr[-1]], P.indices[: P.indptr[-1]]
    else:
        pair, next_state = np.nonzero(P)
        probability, offsets = P[pair, next_state], np.searchsorted(pair, np.arange(len(P) + 1))
    reward = R if R.ndim == 1 else _outcome_rewards(R, P.shape, offsets, next_state)
    if (is_barred := reward == -np.inf).any():
        if R.ndim > 1:  # the pair's mean reward is -inf too
            is_barred = np.bincount(pair_of_each(offsets), is_barred & (probability != 0), pairs.size) > 0
        legal = ~is_barred if legal is None else legal & ~is_barred
    columns = offsets, probability, next_state, reward, None
    return checked_model(
        columns,
        states,
        actions,
        start=start,
        terminal=terminal,
        pairs=pairs,
        legal=legal,
        reward_by_pair=R.ndim == 1,
    )


def _refuse_ambiguous(name: str, given: Any) -> None:
    is_list = isinstance(given, list | tuple) and len(given) > 1 and not _holds_matrices(given)
    if is_list and any(getattr(matrix, "shape", None) == (len(given),) * 2 for matrix in given):
        raise ValueError(
            f"{name} is a list of {len(given)} square matrices, which could be one for each action or one "
            "for each state; say which, with action_first=True or action_first=False"
        )


def _is_sparse(matrix: Any) -> bool:
    return hasattr(matrix, "tocsr")


def _holds_matrices(given: Any) -> bool:
    """Whether this is a collection of matrices that NumPy cannot stack by itself."""
    if isinstance(given, np.ndarray):
        return given.dtype == object and given.ndim == 1 and any(np.ndim(item) == 2 for item in given)
    return isinstance(given, (list, tuple)) and any(map(_is_sparse, given))


def _by_pair(name: str, given: Any, action_first: bool) -> Any:
    """Any layout of P as a matrix with a row for each pair: CSR if it came sparse, else dense."""
    if _is_sparse(given):
        if action_first or given.ndim != 2:
            raise ValueError(
                f"a sparse {name} is one (S*A, S) matrix, or with action_first=True a list of A matrices"
            )
        return given.tocsr()
    if _holds_matrices(given):
        import scipy.sparse

        if not action_first:
            raise ValueError(
                f"{name} is a list of matrices: pass action_first=True, with one for each action"
            )
        matrices = [scipy.sparse.csr_array(matrix) for matrix in given]
        n_states = matrices[0].shape[0]
        for action, matrix in enumerate(matrices):
            if matrix.shape != (n_states, n_states):
                raise ValueError(f"{name}[{action}] must have shape {(n_states,) * 2}, not {matrix.shape}")
        stacked: Any = scipy.sparse.vstack(matrices, format="csr")
        return stacked[np.arange(stacked.shape[0]).reshape(-1, n_states).T.ravel()]
    dense = inputs.numeric(name, given)
    if dense.ndim == 2 and not action_first:
        return dense
    if dense.ndim != 3 or dense.shape[1 if action_first else 0] != dense.shape[2]:
        layout = "(A, S, S)" if action_first else "(S, A, S), or (A, S, S) with action_first=True"
        raise ValueError(f"{name} has shape {dense.shape}; it must be {layout}")
    if action_first:
        dense = dense.swapaxes(0, 1)
    return dense.reshape(dense.shape[0] * dense.shape[1], dense.shape[2])


def _labels(name: str, given: Any, size: int) -> Labels:
    labels = as_labels(name, size if given is None else given)
    if len(labels) != size:
        raise ValueError(f"P has {size} {name}, but {name}= names {len(labels)}")
    return labels


def _pair_rewards(R: Any, states: Labels, n_actions: int, terminal: Bools) -> Array | None:
    """A reward for each pair, or None if R gives one for each transition."""
    shape = len(states), n_actions
    if _is_sparse(R) and R.shape == shape:
        R = R.toarray()
    if _is_sparse(R) or _holds_matrices(R):
        return None
    reward = inputs.numeric("R", R)
    if reward.shape == shape or (n_actions > 1 and reward.shape == (len(states) * n_actions,)):
        return reward.ravel()
    if reward.ndim == 3 or reward.shape == (len(states) * n_actions, len(states)):
        return None
    if reward.shape != shape[:1]:
        raise ValueError(f"R has shape {reward.shape}; it must be {shape[:1]}, {shape} or shaped as P")
    unpaid = np.flatnonzero(terminal & (reward != 0))
    if unpaid.size:
        raise ValueError(
            f"the reward {reward[unpaid[0]]} at terminal state {states[unpaid[0]]!r} is ambiguous: an (S,) "
            "reward is paid on leaving a state, and this one is never left. "
            "To pay it on arrival, shape R as P"
        )
    return np.repeat(reward, n_actions)


def _outcome_rewards(rewards: Any, shape: tuple[int, int], offsets: Ints, next_state: Ints) -> Array:
    if rewards.shape != shape:
        raise ValueError(f"R must be shaped as P: by pair and next state, {shape}, not {rewards.shape}")
    if (
        _is_sparse(rewards)
        and np.array_equal(rewards.indptr, offsets)
        and np.array_equal(rewards.indices, next_state)
    ):
        # Entry for entry, which also keeps apart two outcomes that share a next state.
        return np.asarray(rewards.data)
    if not len(next_state):
        return np.empty(0)
    # A next state out of range is reported later, with its state and action.
    return np.asarray(rewards[pair_of_each(offsets), next_state.clip(0, shape[1] - 1)]).ravel()


@dataclass(frozen=True, eq=False)
class Arrays:
    """A model as matrices. Unpacks as `P, R`.

    `P` is a SciPy CSR array (S*A, S) with empty rows for illegal pairs, `R` the (S, A) expected rewards,
    `start` the (S,) distribution and `terminal` the indices of the absorbing states where episodes end.
    """

    P: Any
    R: Floats
    start: Floats
    terminal: Ints

    def __iter__(self) -> Iterator[Any]:
        return iter((self.P, self.R))


def arrays_from_mdp(mdp: "MDP") -> Arrays:
    import scipy.sparse

    table, n_states, n_actions = mdp.outcomes, mdp.n_states, mdp.n_actions
    offsets, probability, next_state = table.offsets, table.probability, table.next_state
    reward, start, terminal = mdp.expected_reward, mdp.start, mdp.terminal
    ends_elsewhere = table.terminated & ~terminal[next_state]
    if ends_elsewhere.any():
        # Matrices have no flags, so these endings need an absorbing state of their own.
        offsets = np.append(offsets, offsets[-1] + np.arange(1, n_actions + 1))
        probability = np.append(probability, np.ones(n_actions))
        next_state = np.append(np.where(ends_elsewhere, n_states, next_state), [n_states] * n_actions)
        reward = np.vstack([reward, np.zeros(n_actions)])
        start, terminal = np.append(start, 0), np.append(terminal, True)
    columns: Any = probability, next_state, offsets
    matrix = scipy.sparse.csr_array(columns, shape=(reward.size, len(reward)), copy=True)
    matrix.sum_duplicates()
    return Arrays(matrix, reward.copy(), start.copy(), np.flatnonzero(terminal))
