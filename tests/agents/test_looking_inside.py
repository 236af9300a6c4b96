import inspect
import math
import pydoc
import tracemalloc

import numpy as np
import pytest
from catalogue import AGENTS, EVERY_AGENT, ON_WEIGHTS, TASKS, assert_same_bits, table

import pyrltab as rl
from pyrltab.schedules import Linear, Polynomial


@pytest.mark.parametrize("make", EVERY_AGENT.values(), ids=EVERY_AGENT)
def test_one_row_agrees_with_the_table_and_changes_nothing(make):
    env, agent, twin = TASKS["masked-noisy"](), make(seed=1), make(seed=1)
    for _ in range(3):
        agent.learn(env, steps=101)
        for state in range(9):
            assert agent.value(state) == agent.v[state]
            if hasattr(agent, "q"):
                assert_same_bits(agent.action_values(state), agent.q[state])
            if isinstance(agent, rl.ControlAgent):
                assert agent.action(state) == agent.act(state, greedy=True) == table(agent)[state].argmax()
                assert agent.policy.ndim == 2 or agent.policy[state] == agent.action(state)
            if not isinstance(agent, rl.Thompson):
                agent.action_probabilities(state)
    twin.learn(env, steps=303)
    assert_same_bits(table(agent), table(twin))


@pytest.mark.parametrize("name", sorted(EVERY_AGENT.keys() - {"thompson"}))
def test_action_probabilities_are_those_of_act(name):
    agent = EVERY_AGENT[name](seed=1)
    agent.learn(TASKS["masked-noisy"](), steps=303)
    chances = agent.action_probabilities(4)
    counts = np.bincount([agent.act(4) for _ in range(4000)], minlength=7)
    np.testing.assert_allclose(counts / 4000, chances, atol=0.035)
    assert chances.sum() == pytest.approx(1)


def test_it_costs_one_row():
    agent = rl.SarsaLambda(gamma=1, n_states=200_000, n_actions=4)
    tracemalloc.start()
    for look in agent.value, agent.action, agent.action_values, agent.action_probabilities:
        look(77)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000


def test_where_schedules_stand():
    by_visit = Polynomial(1, 1, by="visit")
    agent = rl.QLearning(gamma=1, alpha=by_visit, epsilon=Linear(1, 0, 10), n_states=2, n_actions=2)
    for _ in range(3):
        agent.update(0, 1, 0.0, 0, False)
    assert agent.current("epsilon") == pytest.approx(0.7)
    assert [agent.current("alpha", 0, action) for action in (0, 1)] == pytest.approx([1, 1 / 4])
    assert agent.action_probabilities(0) == pytest.approx([0.5, 0.5])
    assert rl.TD(gamma=1, alpha=0.3).current("alpha") == 0.3
    for call, words in [
        (lambda: agent.current("alpha", 0), "which state and action"),
        (lambda: agent.current("temperature"), "choose from 'alpha', 'epsilon'"),
        (lambda: rl.TD(gamma=1, n_states=1).act(0, greedy=True), "no greedy action"),
        (lambda: rl.TD(gamma=1, n_states=1).action_values(0), "action_values=True"),
    ]:
        with pytest.raises(ValueError, match=words):
            call()


@pytest.mark.parametrize("make", (AGENTS | ON_WEIGHTS).values(), ids=AGENTS | ON_WEIGHTS)
def test_the_last_error_of_a_one_step_episode_is_its_reward_less_the_value(make):
    agent = make(n_states=2, n_actions=2, initial=1.5, seed=0)
    assert math.isnan(agent.last_td_error)
    agent.update(0, 1, 4.0, 1, True)
    assert agent.last_td_error == (4 if hasattr(agent, "preferences") else 2.5)  # a critic starts at 0


@pytest.mark.parametrize("kind", sorted({type(make()) for make in EVERY_AGENT.values()}, key=str))
def test_help_shows_every_keyword_with_the_default_that_it_has(kind):
    parameters = inspect.signature(kind).parameters
    gamma = {"gamma": 0.5} if "gamma" in parameters else {}
    defaults = {name: each.default for name, each in parameters.items() if name != "gamma"}
    assert repr(kind(**gamma, **defaults)) == repr(kind(**gamma))
    assert {"seed", "n_states", "n_actions", "legal", "states"} <= defaults.keys()
    assert {"alpha", "initial"} <= defaults.keys() or kind in (rl.ModelBased, rl.Thompson)
    assert "max_states: int = 10000000" in pydoc.render_doc(kind, renderer=pydoc.plaintext)
