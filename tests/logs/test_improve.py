import numpy as np
import pandas as pd
import pytest
from logged import Task, log_of

import pyrltab as rl

TASK = Task(0)


def arms(*rewards, **options):
    """One state and one step, with the rewards that each action earned."""
    return log_of(*((0, arm, paid, 1, 1) for arm, own in enumerate(rewards) for paid in own), **options)


def test_only_a_clearly_worse_action_gives_up_its_share():
    result = rl.improve(arms([0, 2] * 100, [0, 2] * 50, [-3, -1] * 50), 1)
    assert result.policy[0].tolist() == [0.75, 0.25, 0]
    first, terminal = pd.DataFrame(result.to_columns()).to_dict("records")
    assert (first["action"], first["instead_of"], first["rows"], first["state_rows"]) == (0, "2", 200, 400)
    assert (first["old_share"], first["new_share"]) == (0.5, 0.75)
    assert pd.isna(terminal["action"])
    assert result.gain.interval[0] < 0.75 < result.gain.interval[1]


def test_there_is_no_advice_without_evidence():
    result = rl.improve(arms([0, 2] * 50, [100, 100]), 1)
    assert (result.action(0), result.action(1), result.action("unheard of")) == (None, None, None)
    assert result.policy[0] == pytest.approx([100 / 102, 2 / 102])


def test_the_gain_is_that_of_the_policy():
    result = rl.improve(TASK.log(3000, seed=0), 0.9)
    true = TASK.value(result.policy, 0.9) - TASK.value(TASK.behavior, 0.9)
    assert 0 < result.gain.interval[0] < true < result.gain.interval[1]


def test_the_seed_moves_only_the_gain():
    first, again, other = (rl.improve(TASK.log(200, seed=0), 0.9, seed=seed) for seed in (1, 1, 2))
    assert first.gain == again.gain != other.gain
    assert np.array_equal(first.policy, other.policy)


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_the_unit_of_reward_does_not_matter(scale):
    log = TASK.log(200, seed=0)
    scaled = rl.Experience.from_arrays(
        log.state, log.action, scale * log.reward, log.next_state, log.terminated
    )
    ours, theirs = rl.improve(log, 0.9), rl.improve(scaled, 0.9)
    assert np.array_equal(ours.policy, theirs.policy)
    assert theirs.gain.interval == pytest.approx(scale * np.array(ours.gain.interval), rel=1e-4)


def test_logged_probabilities_undo_a_hidden_cause():
    """The ill are treated more, so treatment looks harmful. It helps both kinds by 0.1."""
    groups = [(0, 0.9, 1800, 0.9), (1, 0.1, 200, 1), (0, 0.1, 200, 0.3), (1, 0.9, 1800, 0.4)]
    rows = [
        (0, treated, case < rate * size, 1, 1) for treated, _, size, rate in groups for case in range(size)
    ]
    chances = [chance for _, chance, size, _ in groups for _ in range(size)]
    log = log_of(*rows, behavior_probability=chances)
    assert rl.improve(log, 1).action(0) == 1
    result = rl.estimate(log, [1, 1], 1)
    assert (result.method, result.value) == ("doubly-robust", pytest.approx(0.7))
    with pytest.warns(rl.SupportWarning, match="leave out something"):
        assert not rl.estimate(log, [1, 1], 1, method="model-based").supported


def test_a_fixed_programme_is_judged_by_step():
    """Four weeks. The state counts the earlier 1s, up to one, and is the reward."""
    actions = np.random.default_rng(0).integers(2, size=(2000, 4))
    after = np.maximum.accumulate(actions, axis=1)
    before = np.column_stack([np.zeros(2000, int), after[:, :-1]])
    columns = (
        part.ravel() for part in (before, actions, before, after, np.tile(np.arange(4) == 3, (2000, 1)))
    )
    result = rl.estimate(rl.Experience.from_arrays(*columns), [1, 1], 1)
    assert (result.by_step, result.value) == (True, pytest.approx(3))
    assert "by step" in repr(result)


def test_an_unseen_state_is_left_to_the_logger():
    old = log_of(*[(0, 0, 0, 1, 1), (0, 1, 1, 1, 1)] * 50, states=["old", "end"])
    rows = [(0, 0, 0.5, 2, 1), (0, 1, 2, 2, 1), (1, 0, 4, 2, 1), (1, 0, 4, 2, 1), (1, 1, 1, 2, 1)]
    new = log_of(*rows * 50, states=["old", "new", "end"])
    for policy in (rl.improve(old, 1), rl.solve(old.to_mdp(), 1), {"old": 1}):
        result = rl.estimate(new, policy, 1)
        assert (result.value, result.deferred_share) == pytest.approx((0.4 * 2 + 0.6 * 3, 0.6))


def test_it_is_saved_whole_and_serves_as_a_policy(tmp_path):
    env = rl.envs.GridWorld4x4()
    result = rl.improve(rl.rollout(env, None, episodes=300, seed=0, record=True).experience, 1)
    result.save(tmp_path / "result.rl")
    loaded = rl.load(tmp_path / "result.rl")
    assert loaded.gain == result.gain
    assert pd.DataFrame(loaded.to_columns()).equals(pd.DataFrame(result.to_columns()))
    value = rl.evaluate(env, loaded, 1).start_value
    assert value > rl.evaluate(env, None, 1).start_value + 10
    assert rl.rollout(env, loaded, episodes=2000, seed=0).returns.mean() == pytest.approx(value, abs=0.2)


def test_logs_that_cannot_be_improved_are_refused():
    with pytest.raises(ValueError, match="no actions"):
        rl.improve(rl.Experience.from_arrays([0], None, [1], [1], [True]), 1)
    with pytest.raises(ValueError, match="no episode in the log terminates"):
        rl.improve(log_of((0, 0, 1, 0, 0)), 1)
    assert not rl.improve(arms([1]), 1).gain.supported


def hidden_kinds(rewards, chances):
    """1,000 cases of each of two kinds, which the logger sees and the log does not."""
    cases = [
        (kind, arm) for kind in (0, 1) for arm in (0, 1) for _ in range(round(1000 * chances[kind][arm]))
    ]
    rows = [(0, arm, rewards[kind][arm], 1, 1) for kind, arm in cases]
    return log_of(*rows, behavior_probability=[chances[kind][arm] for kind, arm in cases])


def test_a_logger_that_knows_better_is_left_alone():
    log = hidden_kinds([[1.5, 0], [0, 1]], [[0.9, 0.1], [0.1, 0.9]])
    result = rl.improve(log, 1)
    assert (result.action(0), result.gain.value) == (None, 0)
    later = hidden_kinds([[2, 0], [0, 2]], [[0.9, 0.1], [0.1, 0.9]])
    assert rl.estimate(later, result, 1).value == pytest.approx(1.8)


def test_a_logger_that_never_varies_supports_no_advice():
    assert rl.improve(hidden_kinds([[0.9, 1], [0.2, 0.3]], [[1, 0], [0, 1]]), 1).action(0) is None


def test_a_loss_that_the_log_has_not_shown_can_be_declared():
    log = arms([0] * 50, [1] * 50)
    assert (
        rl.improve(log, 1, return_range=(-60, 1)).gain.interval[0] < 0 < rl.improve(log, 1).gain.interval[0]
    )


def test_a_horizon_shows_even_if_few_episodes_reach_it():
    lengths = [1, 2, 3] * 100 + [5] * 4
    rows = [(0, 0, 1, 0, step == 4, step + 1 == length < 5) for length in lengths for step in range(length)]
    result = rl.estimate(log_of(*rows), None, 1)
    assert (result.by_step, result.value) == (True, pytest.approx(5))


@pytest.mark.parametrize("steps", [10, 300])
def test_a_programme_too_large_to_model_by_step_is_sampled(steps):
    random = np.random.default_rng(0)
    states, size = random.integers(400, size=(400, steps + 1)), 400 * steps
    columns = states[:, :-1].ravel(), random.integers(20, size=size), np.ones(size), states[:, 1:].ravel()
    log = rl.Experience.from_arrays(
        *columns, np.arange(size) % steps == steps - 1, behavior_probability=np.full(size, 0.05)
    )
    result = rl.estimate(log, np.full((400, 20), 0.05), 1)
    assert (result.method, result.supported, result.value) == ("per-decision", True, pytest.approx(steps))


def test_a_table_that_does_not_hold_the_whole_policy_is_not_read_as_one():
    log = arms([0, 2] * 100, [0, 2] * 50, [-3, -1] * 50)
    with pytest.raises(ValueError, match="pass the improvement itself"):
        rl.estimate(log, rl.improve(log, 1).to_columns(), 1)


def test_a_logger_that_only_changed_over_time_does_not_rule_out_the_model():
    """The episodes are far too long for importance weights."""
    env = rl.envs.RandomMDP(10, 3, seed=0, termination=0.01)
    best = rl.solve(env, 0.99)
    loggers = [noise / 3 + (1 - noise) * np.eye(3)[best.policy] for noise in (1, 0.8)]
    first, second = (
        rl.rollout(env, own, episodes=300, seed=at, record=True).experience for at, own in enumerate(loggers)
    )
    result = rl.estimate(first + second, best, 0.99)
    assert result.method == "model-based"
    assert 0.8 * best.start_value < result.interval[0] < best.start_value < result.interval[1]
    assert rl.improve(first + second, 0.99).gain.interval[0] > 0


def test_advice_that_the_episodes_refute_is_withdrawn():
    """Action 1 pays 1 now, and action 0 pays 10 later, from a state that looks the same after either."""
    episodes = [[(0, first, first, 1, 0), (1, 0, 10 * (1 - first), 2, 1)] for first in (0, 1)]
    result = rl.improve(log_of(*(episodes[0] + episodes[1]) * 500), 1)
    assert (result.action(0), result.gain.value) == (None, 0)
