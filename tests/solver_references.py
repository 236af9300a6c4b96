"""Random models, and independent answers for them: dense algebra, a linear program and exact fractions."""

import itertools
from fractions import Fraction

import numpy as np
import scipy.sparse
from scipy.optimize import linprog

import pyrltab as rl


def table(*rows, start=None, **options):
    """An MDP from (state, action, probability, next_state, reward, terminated) rows of indices."""
    columns = [np.array(column) for column in zip(*rows, strict=True)]
    sizes = {"states": int(max(columns[0].max(), columns[3].max())) + 1, "actions": int(columns[1].max()) + 1}
    return rl.MDP.from_outcomes(*columns, start=start, **sizes | options)


def random_model(rng, n_states, n_actions, *, width=3, ending=0.0, rewards=None):
    """Ragged rows with repeated next states and some illegal pairs. Rewards are normal or from a list."""
    rows = []
    for state in range(n_states):
        for action in rng.permutation(n_actions)[: rng.integers(1, n_actions + 1)]:
            paid = None if rewards is None else rng.choice(rewards)
            for probability in rng.dirichlet(np.full(rng.integers(1, width + 1), 2.0)):
                reward = rng.normal() if paid is None else paid
                rows.append(
                    (state, action, probability, rng.integers(n_states), reward, rng.random() < ending)
                )
    return table(*rows, states=n_states, actions=n_actions, start=np.full(n_states, 1 / n_states))


def line(n, *, forward=1.0, order=None):
    """States in a row, at -1 a step. Action 0 moves back; action 1 on, or else back. The far end exits."""
    place, name = np.arange(n), np.arange(n) if order is None else order
    back, on, ones = name[np.maximum(place - 1, 0)], name[np.minimum(place + 1, n - 1)], np.ones(n)
    return rl.MDP.from_outcomes(
        np.tile(name, 3),
        np.repeat([0, 1, 1], n),
        np.concatenate([ones, forward * ones, (1 - forward) * ones]),
        np.concatenate([back, on, back]),
        -1.0,
        np.concatenate([place < 0, place == n - 1, place < 0]),
        states=n,
        actions=2,
        start=int(name[0]),
    )


def sparse(mdp):
    """P (S*A, S) without the terminated outcomes, and R (S*A,) with -inf for illegal pairs."""
    out = mdp.outcomes
    pair = np.repeat(np.arange(mdp.legal.size), np.diff(out.offsets))
    P = scipy.sparse.csr_array(
        (out.probability * ~out.terminated, (pair, out.next_state)), shape=(mdp.legal.size, mdp.n_states)
    )
    return P, np.where(
        mdp.legal.ravel(), np.bincount(pair, out.probability * out.reward, P.shape[0]), -np.inf
    )


def dense(mdp):
    P, R = sparse(mdp)
    return P.toarray().reshape(*mdp.legal.shape, -1), R.reshape(mdp.legal.shape)


def dense_chain(mdp, policy):
    P, R = dense(mdp)
    weights = np.eye(mdp.n_actions)[policy] if np.ndim(policy) == 1 else policy
    return np.einsum("sa,sat->st", weights, P), (weights * np.where(mdp.legal, R, 0)).sum(axis=1)


def dense_values(mdp, policy, gamma):
    P, r = dense_chain(mdp, policy)
    return np.linalg.solve(np.eye(len(r)) - gamma * P, r)


def linear_program(mdp, gamma, lowest=None):
    """The least v that no backup can raise."""
    (P, R), legal = dense(mdp), mdp.legal
    rows = (gamma * P - np.eye(mdp.n_states)[:, None])[legal]
    return linprog(np.ones(mdp.n_states), rows, -R[legal], bounds=(lowest, None)).x


def all_policies(mdp):
    return np.array(list(itertools.product(*map(np.flatnonzero, mdp.legal))))


def long_run(mdp, policy):
    """A policy's gain, bias and mean |reward| from each state, by the Cesaro limit of its matrix."""
    P, r = dense_chain(mdp, policy)
    limit = (P + np.eye(len(r))) / 2
    for _ in range(22):
        limit = limit @ limit
    return limit @ r, np.linalg.solve(np.eye(len(r)) - P + limit, r - limit @ r), limit @ np.abs(r)


def total_rewards(mdp, policy):
    """Undiscounted values: infinite or NaN where rewards never stop."""
    gain, bias, activity = long_run(mdp, policy)
    endless = np.where(np.abs(gain) > 1e-8, np.copysign(np.inf, gain), np.nan)
    return np.where(activity < 1e-12, bias, endless)


def exact_optimum(mdp, gamma, policy):
    """The optimal q of the stored table, in rational arithmetic, by policy iteration from `policy`."""
    out, gamma, policy, (n, n_actions) = mdp.outcomes, Fraction(gamma), list(policy), mdp.legal.shape
    P, R = np.full((n, n_actions, n), Fraction(0)), np.full((n, n_actions), Fraction(0))
    for (state, action), first, last in zip(
        np.ndindex(n, n_actions), out.offsets, out.offsets[1:], strict=False
    ):
        for at in range(first, last):
            probability = Fraction(out.probability[at])
            R[state, action] += probability * Fraction(out.reward[at])
            P[state, action, out.next_state[at]] += 0 if out.terminated[at] else gamma * probability
    while True:
        system = np.column_stack([np.eye(n, dtype=int) - P[range(n), policy], R[range(n), policy]])
        for row in range(n):
            pivot = system[row] / system[row, row]
            system -= np.outer(system[:, row], pivot)
            system[row] = pivot
        v = system[:, -1]
        q = np.where(mdp.legal, R + P @ v, -np.inf)
        if (q.max(axis=1) == v).all():
            return q
        policy = np.where(q.max(axis=1) > v, q.argmax(axis=1), policy)


def exact_error(found, exact):
    return max(abs(Fraction(a) - b) for a, b in zip(found.tolist(), exact, strict=True))
