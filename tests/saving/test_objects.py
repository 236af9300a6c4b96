import copy
import pickle

import numpy as np
import pytest
from catalogue import EVERY_AGENT, TASKS, assert_same_bits, rows_of, table

import pyrltab as rl


@pytest.fixture
def reloaded(tmp_path):
    def reload(saved):
        saved.save(tmp_path / "saved")
        return rl.load(tmp_path / "saved")

    return reload


@pytest.mark.parametrize("name", EVERY_AGENT)
def test_an_agent_goes_on_bit_for_bit_from_any_step(name, reloaded):
    env = TASKS["masked-noisy"]()
    unbroken, agent = EVERY_AGENT[name](seed=3), EVERY_AGENT[name](seed=3)
    unbroken.learn(env, steps=6 * 53)
    for duplicate in [reloaded, lambda agent: pickle.loads(pickle.dumps(agent)), copy.deepcopy] * 2:
        agent, env = duplicate(agent), reloaded(env)
        agent.learn(env, steps=53)
    assert_same_bits(table(agent), table(unbroken))
    assert (repr(agent), agent.steps, agent.episodes) == (repr(unbroken), 6 * 53, unbroken.episodes)


@pytest.mark.parametrize("name", EVERY_AGENT)
def test_an_agent_saved_between_updates_goes_on_bit_for_bit(name, reloaded):
    rows = rows_of(rl.Sarsa(gamma=1, seed=0).learn(TASKS["random"](), steps=60, record=True).experience)
    unbroken, agent = (EVERY_AGENT[name](seed=1, n_states=7, n_actions=3) for _ in range(2))
    for at, row in enumerate(rows):
        agent = reloaded(agent) if at % 13 == 5 else agent
        assert agent.act(row[0]) == unbroken.act(row[0])
        agent.update(*row)
        unbroken.update(*row)
    assert_same_bits(table(agent), table(unbroken))


def test_a_drawn_seed_and_a_changed_alpha_are_kept(reloaded):
    agent = rl.QLearning(gamma=0.9)
    agent.alpha, agent.epsilon = 0.7, 0.3
    loaded = reloaded(agent)
    assert (loaded.seed, loaded.alpha, loaded.epsilon) == (agent.seed, 0.7, 0.3)
    for each in agent, loaded:
        each.learn(TASKS["cliff"](), steps=300)
    assert_same_bits(loaded.q, agent.q)


def test_every_form_of_policy_is_kept(reloaded):
    env = rl.envs.CliffWalking(max_steps=30)
    solution = rl.solve(env, 0.9)
    by_label = {state: {"up": 0.5, "right": 0.5} for state in env.states}
    for policy in solution, solution.policy, by_label, np.full((48, 4), 0.25):
        agent = rl.TD(
            gamma=0.9, policy=policy, behavior=np.full((48, 4), 0.25), initial=np.arange(48), seed=0
        )
        agent.learn(env, steps=50)
        loaded = reloaded(agent)
        for each in agent, loaded:
            each.learn(env, steps=200)
        assert_same_bits(loaded.v, agent.v)
        assert loaded.states == env.states


def test_an_agent_keeps_what_a_log_told_it(reloaded):
    log = rl.Experience.from_arrays([0], [1], [-1.0], [1], [False], states=["a", "b"], actions=["x", "y"])
    agent = rl.QLearning(gamma=0.5, alpha=1).replay(log)
    loaded = reloaded(agent)
    assert loaded.policy.tolist() == [1, -1]
    assert_same_bits(loaded.replay(log).q, agent.replay(log).q)


@pytest.mark.parametrize("make", [*TASKS.values(), rl.envs.Blackjack, rl.envs.Gambler, rl.envs.Bandit])
def test_a_model_comes_back_the_same(make, reloaded):
    mdp = make()
    loaded = reloaded(mdp)
    for name in "fingerprint", "states", "actions", "max_steps":
        assert getattr(loaded, name) == getattr(mdp, name)
    assert np.array_equal(loaded.terminal, mdp.terminal)


def test_a_log_comes_back_the_same(reloaded):
    recorded = rl.Sarsa(gamma=1, seed=0).learn(TASKS["cliff"](), steps=90, record=True).experience
    no_actions = rl.Experience.from_arrays([0, 1], None, [0.5, 1], [1, 2], [False, True], states=list("abc"))
    for log in recorded, no_actions, rl.Experience.from_arrays([], [], [], [], [], n_states=2, n_actions=3):
        np.testing.assert_equal(reloaded(log)._fields(), log._fields())


def test_what_a_file_cannot_hold_is_refused(tmp_path):
    class Mine(rl.QLearning):
        pass

    class Windy(rl.envs.CliffWalking):
        def step(self, action):
            return super().step(0)

    for unsaveable in Mine(gamma=1), Windy():
        with pytest.raises(TypeError, match="use pickle"):
            unsaveable.save(tmp_path / "file")
    assert not list(tmp_path.iterdir())
