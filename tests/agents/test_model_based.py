"""ModelBased reports its counted model's solution, and explores well enough to make that the right one."""

import gymnasium
import numpy as np
import pytest
from catalogue import random_task

import pyrltab as rl


def share_of_the_gap(env, gamma, steps, runs=5):
    low, high = rl.evaluate(env, None, gamma).start_value, rl.solve(env, gamma).start_value
    request = {"runs": runs, "steps": steps, "points": 1, "seed": 0, "metrics": "policy_value"}
    values = rl.sweep(rl.ModelBased(gamma=gamma), env, **request).curves["policy_value"]
    return (np.median(values) - low) / (high - low)


@pytest.mark.parametrize(
    ("make", "gamma"),
    [
        (lambda: rl.MDP.from_gymnasium("FrozenLake8x8-v1"), 0.99),
        (lambda: rl.MDP.from_gymnasium("FrozenLake-v1").replace(max_steps=None), 1),
        (lambda: rl.envs.CliffWalking(slip=0.1), 0.99),
        (rl.envs.Inventory, 0.95),
        (lambda: rl.envs.DeepSea(20), 1),
        (lambda: rl.envs.RiverSwim(10, max_steps=None), 0.99),
        (lambda: rl.envs.Bandit(seed=3), 0),
    ],
)
def test_it_closes_the_gap_with_only_gamma_given(make, gamma):
    assert share_of_the_gap(make(), gamma, 100_000) >= 0.99


@pytest.mark.parametrize("gamma", [0.9, 1])
def test_q_solves_the_counted_model(gamma):
    agent = rl.ModelBased(gamma=gamma, seed=0)
    log = agent.learn(random_task(0, masked=True), steps=3000, record=True).experience
    tried = log.counts > 0
    assert (tried == log.legal).all()
    residuals = (
        log.reward + gamma * ~log.terminated * agent.v[log.next_state] - agent.q[log.state, log.action]
    )
    assert np.abs(log._sums(residuals)[tried] / log.counts[tried]).max() < 1e-9


@pytest.mark.parametrize("scale", [2.0**-40, 2.0**40])
def test_the_size_of_the_rewards_changes_no_choice(scale):
    env = random_task(4)
    rows = env.outcomes
    pairs = np.divmod(np.repeat(np.arange(21), np.diff(rows.offsets)), 3)

    def actions(scale):
        columns = *pairs, rows.probability, rows.next_state, scale * rows.reward, rows.terminated
        scaled = rl.MDP.from_outcomes(*columns, states=7, actions=3, start=env.start)
        return rl.ModelBased(gamma=0.9, seed=0).learn(scaled, steps=2000, record=True).experience.action

    np.testing.assert_array_equal(actions(scale), actions(1))


def test_a_growing_table_in_a_stepped_environment_with_masks():
    env, agent = gymnasium.Wrapper(gymnasium.make("Taxi-v4")), rl.ModelBased(gamma=0.99, states="any", seed=0)
    agent.learn(env, steps=20_000)
    best = rl.solve("Taxi-v4", 0.99).start_value
    assert rl.evaluate("Taxi-v4", agent, 0.99).start_value == pytest.approx(best)


def test_it_advises_only_what_it_has_tried():
    agent = rl.ModelBased(gamma=1, n_states=3, n_actions=3)
    agent.update(0, 2, -5.0, 0, True)
    assert agent.action(0) == 2
    agent.update(0, 1, -1.0, 1, False, True)  # state 1 is never left, so it is no way out
    agent.update(2, 0, -9.0, 2, True)
    assert (agent.action(0), agent.value(0)) == (2, -5)


def test_at_gamma_1_a_loop_that_pays_nothing_is_not_chosen():
    agent = rl.ModelBased(gamma=1, n_states=1, n_actions=2)
    agent.update(0, 0, 0.0, 0, False)
    agent.update(0, 1, 1.0, 0, True)
    assert agent.action(0) == 1


def test_a_state_that_the_time_limit_never_lets_it_leave_does_not_hold_it():
    rows = [0, 0, 1, 1], [0, 1, 0, 1], 1, [1, 0, 1, 1], [0, 1, 0, 0], [False, True, False, False]
    env = rl.MDP.from_outcomes(*rows, states=2, actions=2, start=0, max_steps=1)
    assert rl.ModelBased(gamma=0.9, seed=0).learn(env, episodes=2000).returns[1000:].mean() > 0.9
