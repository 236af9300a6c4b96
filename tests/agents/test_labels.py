import pytest

import pyrltab as rl


def test_an_agent_answers_by_label_and_without_exploring():
    # The labels 2 and 1 have the indices 1 and 0.
    def countdown(left, action):
        yield 1.0, max(left - 1, 1), left * (action == "sell"), left == 1

    env = rl.MDP.from_function(countdown, start=2, actions=["hold", "sell"])
    agent = rl.QLearning(gamma=1, alpha=1, epsilon=1, seed=0)
    agent.learn(env, episodes=50)
    assert [(agent.action(left), agent.value(left)) for left in (1, 2)] == [("sell", 1), ("sell", 3)]
    with pytest.raises(ValueError, match="7"):
        agent.action(7)


def test_a_state_that_a_log_never_left_has_no_action():
    log = rl.Experience.from_arrays([0], [0], [1.0], [1], [False], [True])
    assert rl.QLearning(gamma=0.9).replay(log).action(1) is None
