import numpy as np
import pytest
from logged import Task, log_of

import pyrltab as rl

METHODS = ["model-based", "doubly-robust", "weighted", "per-decision", "ordinary"]
SAMPLING = METHODS[1:]
TASK = Task(0)


def tiny(log, policy, gamma, **options):
    with pytest.warns(rl.SupportWarning):
        return rl.estimate(log, policy, gamma, **options)


def test_the_ratio_is_on_the_right_action():
    log = log_of((0, 0, 2, 0, 1), n_actions=2, behavior_probability=[0.5])
    values = {method: tiny(log, [0], 1, method=method).value for method in METHODS}
    assert values == {"ordinary": 4, "per-decision": 4, "weighted": 2, "doubly-robust": 2, "model-based": 2}


def test_two_episodes_by_hand():
    """The ratios are 1.5 and 1.5 in the first episode, and 0.5 in the second."""
    log = log_of((0, 0, 1, 1, 0), (1, 0, 4, 0, 1), (0, 1, 2, 0, 1))
    options = {"policy": [[0.75, 0.25]] * 2, "gamma": 0.5, "behavior": np.full((2, 2), 0.5)}
    assert tiny(log, method="ordinary", **options).value == (2.25 * 3 + 0.5 * 2) / 2
    assert tiny(log, method="per-decision", **options).value == (1.5 + 2.25 * 2 + 0.5 * 2) / 2
    weighted = tiny(log, method="weighted", **options)
    assert weighted.value == pytest.approx((2.25 * 3 + 0.5 * 2) / 2.75)
    assert weighted.effective_sample_size == pytest.approx(2.75**2 / (2.25**2 + 0.5**2))


def test_doubly_robust_against_its_recursion():
    log, gamma = TASK.log(200, seed=0, limit=4), 0.9
    model, totals = rl.evaluate(log.to_mdp(), TASK.target, gamma), []
    for episode in log.episodes:
        total = 0 if episode.terminated[-1] else model.v[episode.next_state[-1]]
        for s, a, r in list(zip(episode.state, episode.action, episode.reward, strict=True))[::-1]:
            total = model.v[s] + TASK.target[s, a] / TASK.behavior[s, a] * (r + gamma * total - model.q[s, a])
        totals.append(total)
    assert rl.estimate(log, TASK.target, gamma, method="doubly-robust").value == pytest.approx(
        np.mean(totals)
    )
    assert rl.estimate(log, TASK.target, gamma, method="model-based").value == pytest.approx(
        model.start_value
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("gamma", "limit"), [(1, None), (0.9, 3)])
def test_intervals_cover_about_as_often_as_they_claim(method, gamma, limit):
    """With 200 logs, a true 95% falls outside 89% to 99.5% less than once in 1,000 runs."""
    truth, covered = TASK.value(TASK.target, gamma), 0
    for seed in range(200):
        result = rl.estimate(TASK.log(300, seed, limit), TASK.target, gamma, method=method, resamples=200)
        covered += result.supported and result.interval[0] <= truth <= result.interval[1]
    assert 178 <= covered <= 199


def test_the_default_has_the_least_error():
    logs, truth = [TASK.log(300, seed) for seed in range(60)], TASK.value(TASK.target, 0.95)

    def error(**options):
        return sum(
            (rl.estimate(log, TASK.target, 0.95, resamples=40, **options).value - truth) ** 2 for log in logs
        )

    assert error() == min(error(method=method) for method in METHODS)


def test_the_loggers_own_value_is_the_mean_return():
    log = TASK.log(400, seed=0)
    returns = log.returns(0.9)[log.episodes.offsets[:-1]]
    result = rl.estimate(log, None, 0.9, method="weighted")
    assert (result.value, result.effective_sample_size) == pytest.approx((returns.mean(), 400))
    assert np.ptp(result.interval) == pytest.approx(2 * 1.96 * returns.std() / 20, rel=0.15)


def test_the_seed_fixes_the_interval():
    log = TASK.log(5000, seed=0)
    first, again, other = (rl.estimate(log, TASK.target, 0.9, seed=seed) for seed in (1, 1, 2))
    assert first == again
    assert first.interval != other.interval


def one_state_episodes(actions, chances, copies=1):
    size = len(actions)
    last = np.tile(np.arange(size) == size - 1, copies)
    zeros = np.zeros(size * copies)
    return rl.Experience.from_arrays(
        zeros,
        np.tile(actions, copies),
        last,
        zeros,
        last,
        n_actions=2,
        behavior_probability=np.tile(chances, copies),
    )


@pytest.mark.parametrize("method", ["ordinary", "weighted", "per-decision"])
@pytest.mark.parametrize("order", [1, -1])
def test_weights_may_leave_the_range_of_floats_and_come_back(method, order):
    """Ratios of 2 and 1/2, 3,000 of each."""
    log = one_state_episodes(np.zeros(6000), np.repeat([0.25, 1], 3000)[::order], copies=12)
    result = rl.estimate(log, [[0.5, 0.5]], 1, method=method)
    assert (result.value, result.effective_sample_size) == (1, 12)


def test_weights_past_the_range_of_floats():
    log = one_state_episodes(np.zeros(5000), np.full(5000, 0.5), copies=12)
    assert rl.estimate(log, [0], 1, method="weighted").value == 1
    with pytest.raises(ValueError, match="cannot support"):
        rl.estimate(log, [0], 1, method="ordinary")


@pytest.mark.parametrize("method", METHODS)
def test_it_says_when_the_policy_does_what_the_logger_never_did(method):
    log = one_state_episodes([0], [1], copies=500)
    with pytest.warns(rl.SupportWarning, match="40%"):
        result = rl.estimate(log, [[0.6, 0.4]], 1, method=method)
    assert not result.supported
    assert result.interval == (-np.inf, np.inf)


@pytest.mark.parametrize("method", METHODS)
def test_a_small_gap_in_the_log_widens_the_interval(method):
    """The untried action may be worth anything from 0 to 1."""
    low, high = rl.estimate(
        one_state_episodes([0], [1], copies=500), [[0.98, 0.02]], 1, method=method
    ).interval
    assert 0.9 < low <= 0.98 + 1e-12
    assert 1 - 1e-12 <= high < 1.1


def test_one_logged_step_that_stayed_put_does_not_trap_the_policy():
    log = log_of(*[(0, 0, -1, 0, 1)] * 99, (0, 0, -1, 1, 0), (1, 0, -1, 1, 0), (1, 1, -1, 0, 1))
    assert rl.estimate(log, [0, 0], 1).value == pytest.approx(-1.02)


@pytest.mark.parametrize("method", SAMPLING)
def test_ratios_need_the_loggers_probabilities(method):
    log = log_of((0, 0, 1, 0, 1), (0, 1, 1, 0, 1))
    with pytest.raises(ValueError, match="behavior="):
        rl.estimate(log, [0], 1, method=method)
    with pytest.raises(ValueError, match="row 1 takes action 1 in state 0"):
        rl.estimate(log, [0], 1, method=method, behavior=[0])


def test_a_policy_is_aligned_by_label():
    rows = [(0, 0, 1, 1, 1), (0, 1, 5, 1, 1)] * 20
    log = log_of(*rows, states=["in", "out"], actions=["low", "high"])
    reordered = rl.Experience.from_table(log.to_columns(), states=["out", "in"], actions=["high", "low"])
    assert tiny(log, rl.solve(reordered.to_mdp(), 1), 1).value == pytest.approx(5)
    assert rl.estimate(log, {"in": "low"}, 1).value == pytest.approx(1)
