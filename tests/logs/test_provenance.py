"""A policy is never certified on the rows that shaped it."""

import pickle

import numpy as np
import pandas as pd
import pytest

import pyrltab as rl

FITS = {
    "solution": lambda log: rl.solve(log.to_mdp(), 1),
    "its array": lambda log: rl.solve(log.to_mdp(), 1).policy,
    "a row of its array": lambda log: rl.solve(log.to_mdp(), 1, horizon=1).policy[0],
    "the array of a copy": lambda log: pickle.loads(pickle.dumps(rl.solve(log.to_mdp(), 1))).policy,
    "a changed model": lambda log: rl.solve(log.to_mdp().replace(max_steps=5), 1),
    "agent": lambda log: rl.QLearning(gamma=1, alpha=None).replay(log),
    "improvement": lambda log: rl.improve(log, 1),
}


def flips(seed, size=3000):
    """No policy earns other than 0.5."""
    random = np.random.default_rng(seed)
    state, action, reward = (random.integers(high, size=size) for high in (50, 6, 2))
    return rl.Experience.from_arrays(state, action, reward, np.full(size, 50), np.ones(size, bool))


def refused(log, policy):
    with pytest.warns(rl.SupportWarning, match="fitted to"):
        return rl.estimate(log, policy, 1).interval == (-np.inf, np.inf)


@pytest.mark.parametrize("fit", FITS.values(), ids=FITS)
def test_its_own_rows_are_refused_and_others_are_not(fit):
    log = flips(0)
    policy = fit(log)
    assert refused(log, policy)
    assert refused(log.episodes[100:900], policy)
    low, high = rl.estimate(flips(1), policy, 1).interval
    assert 0.35 < low < 0.5 < high < 0.65


@pytest.mark.parametrize("fit", FITS.values(), ids=FITS)
def test_a_log_that_holds_both_is_judged_on_the_rest(fit):
    log = flips(0)
    train, rest = log.split(0.4, seed=0)
    policy = fit(train)
    held_out = rl.estimate(rest, policy, 1)
    for both in (log, rest + train):
        result = rl.estimate(both, policy, 1)
        assert (result.episodes, result.value) == (1800, pytest.approx(held_out.value))


@pytest.mark.parametrize("name", ["solution", "agent", "improvement"])
def test_it_is_remembered_in_a_file_and_a_pickle(name, tmp_path):
    train, rest = flips(0).split(0.5, seed=0)
    FITS[name](train).save(tmp_path / "policy.rl")
    train.save(tmp_path / "log.rl")
    assert refused(rl.load(tmp_path / "log.rl"), rl.load(tmp_path / "policy.rl"))
    assert refused(train, pickle.loads(pickle.dumps(FITS[name](train))))
    assert rl.estimate(rest, rl.load(tmp_path / "policy.rl"), 1).supported


def test_a_saved_model_remembers_too(tmp_path):
    flips(0).to_mdp().save(tmp_path / "model.rl")
    assert refused(flips(0), rl.solve(rl.load(tmp_path / "model.rl"), 1))


def test_rows_that_were_shuffled_and_read_again_are_recognised():
    log = flips(0)
    shuffled = pd.DataFrame(log.to_columns()).sample(frac=0.9, random_state=0)
    assert refused(rl.Experience.from_table(shuffled), FITS["solution"](log))


def test_separate_logs_that_share_most_episodes_by_chance_are_not():
    assert all(
        rl.estimate(flips(seed), FITS["solution"](flips(-seed + 99)), 1).supported for seed in range(30)
    )


def test_an_agent_forgets_when_it_starts_afresh():
    log = flips(0)
    agent = FITS["agent"](log).fresh().replay(flips(1))
    assert rl.estimate(log, agent, 1).supported
    assert refused(log, agent.replay(log))


def test_a_subgroup_that_was_read_again_is_recognised():
    rows = pd.DataFrame(flips(0).to_columns())
    assert refused(rl.Experience.from_table(rows[rows.state < 10]), FITS["solution"](flips(0)))


def test_two_trials_with_the_same_quotas_are_separate():
    def trial(seed):
        state, action = np.mgrid[:50, :2].reshape(2, -1).repeat(20, axis=1)
        won = np.random.default_rng(seed).random(2000) < 0.05
        return rl.Experience.from_arrays(state, action, won, np.full(2000, 50), np.ones(2000, bool))

    assert rl.estimate(trial(0), FITS["solution"](trial(1)), 1).supported


@pytest.mark.parametrize("rows", [slice(8001), slice(9000), slice(10, 8010), slice(4000)])
def test_a_table_that_has_grown_or_shrunk_is_recognised(rows):
    table = pd.DataFrame(flips(0, 9000).to_columns())
    policy = FITS["solution"](rl.Experience.from_table(table[:8000]))
    assert refused(rl.Experience.from_table(table[rows]), policy)
