"""The long run: the best reward per step, by policy iteration for any chain structure (Howard, 1960)."""

from typing import Any

import numpy as np

from pyrltab._checks import flag, thread_count, whole
from pyrltab._typing import Floats, Ints
from pyrltab.errors import ConvergenceError
from pyrltab.models.adapt import as_mdp
from pyrltab.models.policy import pair_probabilities
from pyrltab.solvers.chains import ClosedClasses
from pyrltab.solvers.model import Model
from pyrltab.solvers.optimum import far_sighted
from pyrltab.solvers.results import AverageSolution, without_guesses
from pyrltab.solvers.search import DEFAULT_MAX_ITER, DEFAULT_TOL, USELESS
from pyrltab.solvers.threads import ThreadPool
from pyrltab.solvers.undiscounted import sure_to_end
from pyrltab.solvers.view import View

SAME_GAIN = 1e-10  # relative to the rewards; gains closer than this count as equal


def solve_average(
    mdp: Any, *, minimize: bool = False, max_iter: int | None = None, threads: int | None = None
) -> AverageSolution:
    """The best long-run reward per step, the bias of each state, and a policy that earns it.

    Periodic chains are fine. When an episode ends, the next begins at once from the start distribution.
    With `minimize`, rewards are costs.

    Raises:
        ValueError: if the best gain depends on where one starts. The message names two such states.
        ConvergenceError: after `max_iter` improvements, or if no useful bound can be proved. Its `last`
            is an `AverageSolution`.
    """
    mdp = as_mdp(mdp)
    max_iter = DEFAULT_MAX_ITER if max_iter is None else whole("max_iter", max_iter, 1)
    with ThreadPool(thread_count(threads)) as pool:
        view = View(mdp, pool, flag("minimize", minimize))
        model = _restarting(view)
        # A restart takes no time, so it is not charged the gain.
        duration = (np.arange(model.n_states) < mdp.n_states).astype(np.float64)
        # Slight discounting nearly always gives the answer, and more quickly.
        policy = far_sighted(model, view.rounding, 100 * max(model.n_states, 100))
        caution, seen = 1, set[int]()
        for iterations in range(1, max_iter + 1):
            classes = ClosedClasses(model.chain(policy))
            gain, bias = _gain_and_bias(classes, duration)
            scale = float(np.abs(classes.chain.reward[classes.members]).max())  # of the rewards that recur
            slack = 4 * caution * view.rounding.slack(scale + float(np.abs(bias).max()))
            # No state can gain more than this, so neither can the long run.
            slack = max(slack, DEFAULT_TOL * min(float(np.abs(gain[:-1]).min()), 1))
            last, policy = policy, _improved(model, policy, gain, bias, SAME_GAIN * scale, slack)
            if is_stable := np.array_equal(policy, last):
                break
            # Errors of evaluation can pass for gains, and tied actions would then swap for ever.
            caution *= 2 if (key := hash(policy.tobytes())) in seen or iterations % 50 == 0 else 1
            seen.add(key)
        solution = _report(view, last, bias[: mdp.n_states], iterations)
    if not is_stable:
        raise ConvergenceError(f"not converged within max_iter={max_iter}: {solution}", solution)
    best = int(gain[: mdp.n_states].argmax())
    is_behind = gain[: mdp.n_states] < gain[best] - 10 * SAME_GAIN * scale
    if is_behind.any():
        # A state that is sure to get to the best, however slowly, has that gain too.
        tops = classes.members[gain[classes.members] >= gain[best] - 10 * SAME_GAIN * scale]
        is_stuck = is_behind & (
            sure_to_end(model, tops, np.ones(model.n_choices, np.bool_))[1][: mdp.n_states] < 0
        )
        if not is_stuck.any():
            raise _too_slow(solution)
        worst = int(np.where(is_stuck, gain[: mdp.n_states], np.inf).argmin())
        gain = view.signed(gain)
        raise ValueError(
            f"the best gain depends on the state: {gain[best]:.9g} from {mdp.states[best]!r}, but "
            f"{gain[worst]:.9g} from {mdp.states[worst]!r}. Solve those parts separately, "
            "or use solve with gamma < 1"
        )
    largest = float(np.abs(model.reward[last]).max())
    if solution.error_bound > max(USELESS * (scale or largest), DEFAULT_TOL * max(largest, 1)):
        raise _too_slow(solution)
    return solution


def _too_slow(solution: AverageSolution) -> ConvergenceError:
    return ConvergenceError(
        "no useful bound on the gain could be proved, because some states take aeons to reach each "
        f"other. Use solve with gamma < 1. The best found is {solution}",
        solution,
    )


def stationary(mdp: Any, policy: Any = None) -> Floats:
    """(S,), the long-run share of the steps that a policy takes in each state, from the model's start.

    When an episode ends, the next begins at once, so a terminal state has no share. A periodic chain gives
    its average over time. If the policy can settle in several sets of states, each counts by its chance.

    Args:
        mdp: an `MDP`, or a Gymnasium environment or id with a table. Its time limit is ignored.
        policy: in any form that `evaluate` takes; by default uniform over the legal actions.
    """
    mdp = as_mdp(mdp)
    model, n_states = _restarting(View(mdp, ThreadPool())), mdp.n_states
    restarts = model.n_states - n_states
    classes = ClosedClasses(model.mixture(np.append(pair_probabilities(policy, mdp), np.ones(restarts))))
    shares = classes.shares(np.append(mdp.start, np.zeros(restarts)))
    steps = shares * (classes.members < n_states)  # a restart takes no time
    shares = steps * (classes.total(shares) / np.maximum(classes.total(steps), 1e-300))[classes.label]
    return np.bincount(classes.members, shares / shares.sum(), model.n_states)[:n_states].astype(np.float64)


def _restarting(view: View) -> Model:
    """The model with its end turned into one more state, which leads to the start."""
    model, start = view.model, view.mdp.start
    if not model.ends:
        return model
    starts = np.flatnonzero(start).astype(np.int32)
    return Model(
        np.append(model.first_choice, model.n_choices + 1),
        np.append(model.first_outcome, model.n_outcomes + len(starts)),
        np.append(model.target, starts),
        np.append(model.weight, start[starts]),
        np.append(model.reward, 0),
        model.pool,
    )


def _gain_and_bias(classes: ClosedClasses, duration: Floats) -> tuple[Floats, Floats]:
    """g = P g and h = r - g + P h, with h averaging 0 in the long run."""
    chain, time = classes.chain, classes.mean(duration)

    def long_run(by_state: Floats) -> Floats:
        means, paid = classes.mean(by_state) / time, np.zeros(chain.n_states)
        if classes.count == 1:
            return np.append(paid + means[0], 0)
        paid[classes.anchors] = means
        return classes.until_anchor.values(paid)

    gain = long_run(chain.reward)
    surplus = chain.reward - gain[:-1] * duration
    surplus[classes.anchors] = 0
    bias = classes.until_anchor.values(surplus)
    return gain, bias - long_run(bias[:-1] * duration)


def _improved(model: Model, policy: Ints, gain: Floats, bias: Floats, same_gain: float, slack: float) -> Ints:
    """Head for a higher gain if any state can; if none can, for a higher bias at the same gain."""
    best, greedy = model.zeros(), np.empty_like(policy)
    if np.ptp(gain[:-1]) > same_gain:
        unpaid = model.with_reward(np.zeros(model.n_choices))
        unpaid.improve(1, gain, best, greedy)
        if (rises := best[:-1] > gain[:-1] + same_gain).any():
            return np.where(rises, greedy, policy)
        # A rise may be too unlikely to show in the mean. If it risks no fall, it is still worth taking.
        steps = gain[model.target] - np.repeat(gain[model.owner], np.diff(model.first_outcome))
        least, most = (pick.reduceat(steps, model.first_outcome[:-1]) for pick in (np.minimum, np.maximum))
        is_safe_rise = (least >= -same_gain) & (most > 10 * same_gain)
        greedy = model.best(is_safe_rise.astype(np.float64))
        if (rises := is_safe_rise[greedy] & ~is_safe_rise[policy]).any():
            return np.where(rises, greedy, policy)
        falls = unpaid.choice_values(1, gain) < gain[model.owner] - same_gain
        model = model.with_reward(np.where(falls, -np.inf, model.reward))
    model.improve(1, bias, best, greedy)
    return np.where(best[:-1] > model.choice_values(1, bias)[policy] + slack, greedy, policy)


def _report(view: View, policy: Ints, bias: Floats, iterations: int) -> AverageSolution:
    """For any h, the policy's gain is at least the least of its r + P h - h, and none exceeds max(Th - h)."""
    mdp = view.mdp
    h = np.append(view.extended(bias, 0), view.start_value(bias))
    view.pass_junction(h)
    q = view.model.choice_values(1, h)
    own, best = (q[choices[: mdp.n_states]] - bias for choices in (policy, view.model.best(q)))
    low, high = float(own.min()), float(best.max())
    bound = (high - low) / 2 + 3 * view.rounding.slack(float(np.abs(bias).max()) + max(-low, high))
    advice = without_guesses(mdp, view.actions(policy)), bound, iterations, mdp.terminal | mdp._is_unknown
    return AverageSolution(
        mdp.states, mdp.actions, 0.0 + view.sign * (low + high) / 2, view.signed(bias), *advice, mdp._sources
    )
