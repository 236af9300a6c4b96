"""One rule, four drivers: on the same experience they leave the same bits. Every agent must pass."""

import copy
import pickle

import numpy as np
import pytest
from catalogue import EVERY_AGENT, TASKS, assert_same_bits, rows_of, table

import pyrltab as rl

STEPS = 1500
pytestmark = pytest.mark.parametrize("make", EVERY_AGENT.values(), ids=EVERY_AGENT)


@pytest.fixture(scope="module", params=TASKS)
def env(request):
    """Labelled by index, which is all that `act` and `update` are shown."""
    task = TASKS[request.param]()
    return task if task.states.is_default else rl.MDP.from_gymnasium("CliffWalking-v1").replace(max_steps=60)


def test_replay_and_update_match_learn(make, env):
    learner = make(seed=5)
    log = learner.learn(env, steps=STEPS, record=True).experience
    assert len(log) == STEPS
    assert (table(learner) != (make().initial or 0)).any()
    assert_same_bits(table(make(seed=5).replay(log)), table(learner))

    stepwise = make(seed=5, legal=env.legal)
    for row in rows_of(log):
        assert stepwise.act(row[0]) == row[1]
        stepwise.update(*row)
    assert_same_bits(table(stepwise), table(learner))


@pytest.mark.parametrize("budget", [{"steps": STEPS}, {"episodes": 40}], ids=str)
def test_a_sweep_run_equals_a_single_agent(make, env, budget):
    result = rl.sweep(make(), env, runs=37, seed=1, keep_tables=True, threads=1, **budget)
    for run in (0, 17, 31, 36):
        single = make(seed=int(result.seeds[run]))
        history = single.learn(env, **budget)
        assert_same_bits(result.tables[run], table(single))
        if "episodes" in budget:
            assert_same_bits(result.curves["return"][run], history.returns)


def test_calls_add_up_whatever_is_read_or_copied_between_them(make, env):
    whole, parts = make(seed=2), make(seed=2)
    returns = whole.learn(env, steps=STEPS).returns
    pieces = []
    for steps, duplicate in (
        (1, copy.deepcopy),
        (499, lambda agent: pickle.loads(pickle.dumps(agent))),
        (1000, id),
    ):
        pieces.append(parts.learn(env, steps=steps).returns)
        _ = table(parts), parts.v, parts.policy
        parts = parts if duplicate is id else duplicate(parts)
    assert_same_bits(table(parts), table(whole))
    assert_same_bits(np.concatenate(pieces), returns)


def test_a_gap_and_end_episode_both_mean_truncation(make):
    rows = [(0, 0, 1.0, 1, False), (1, 1, 2.0, 2, False), (3, 0, 4.0, 0, False), (0, 1, 8.0, 1, True)]
    start = {"initial": 1.0} if make().initial is not None else {}
    flagged, gapped, ended = (make(seed=0, n_states=4, n_actions=2, **start) for _ in range(3))
    for at, row in enumerate(rows):
        flagged.update(*row, at == 1)
        gapped.update(*row)
        ended.update(*row)
        if at == 1:
            ended.end_episode()
    assert_same_bits(table(gapped), table(flagged))
    assert_same_bits(table(ended), table(flagged))
    assert flagged.episodes == gapped.episodes == ended.episodes == 2


def test_bad_input_leaves_the_agent_as_it_was(make):
    env = TASKS["masked-noisy"]()
    agent, twin = make(seed=3), make(seed=3)
    for one in (agent, twin):
        one.learn(env, steps=205)
    state, illegal = np.argwhere(~env.legal)[0]
    action = int(env.legal[state].argmax())
    for call, cause in [
        (lambda: agent.act(9), "state 9 is out of range"),
        (lambda: agent.act(-1), "state -1 is out of range"),
        (lambda: agent.act(2**70), "out of range"),
        (lambda: agent.act(0, legal=[False] * 7), "no legal action in state 0"),
        (lambda: agent.act(0, legal=np.ones(6, bool)), "shape"),
        (lambda: agent.update(state, 7, 0.0, 0, False), "action 7 is out of range"),
        (
            lambda: agent.update(state, illegal, 0.0, 0, False),
            f"action {illegal} is illegal in state {state}",
        ),
        (lambda: agent.update(state, action, 0.0, 9, False), "next_state 9"),
        (lambda: agent.update(state, action, np.nan, 0, False), "reward .* is nan"),
        (lambda: agent.update(state, action, 0.0, 0, False, next_legal=[0] * 7), "no legal action"),
        (lambda: agent.update(state, action, 0.0, 0, False, behavior_probability=0), "behavior_probability"),
        (lambda: agent.learn(TASKS["cliff"](), steps=5), "9 states, but the environment has 48"),
        (lambda: agent.learn(env), "episodes= or steps="),
        (lambda: agent.learn(env, steps=-1), "steps"),
    ]:
        with pytest.raises(ValueError, match=cause):
            call()
    with pytest.raises(TypeError, match="state"):
        agent.act(1.5)
    for one in (agent, twin):
        one.learn(env, steps=300)
    assert_same_bits(table(agent), table(twin))


def test_points_of_a_step_budget_match_a_single_agent(make):
    env = TASKS["random"]()
    result = rl.sweep(
        make(), env, runs=16, steps=60, points=20, metrics=("return", "reward"), seed=0, threads=1
    )
    single = make(seed=int(result.seeds[-1]))
    pieces = [single.learn(env, steps=3) for _ in range(20)]
    returns = [piece.returns.mean() if piece.episodes else np.nan for piece in pieces]
    np.testing.assert_allclose(result.curves["return"][-1], returns, atol=1e-12)
    np.testing.assert_allclose(
        result.curves["reward"][-1], [piece.mean_reward for piece in pieces], atol=1e-12
    )
