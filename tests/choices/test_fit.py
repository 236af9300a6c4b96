"""Likelihoods against plain loops, and fits against SciPy on those loops."""

import math

import numpy as np
import pytest
from catalogue import EVERY_AGENT, TASKS, rows_of
from scipy import optimize, special

import pyrltab as rl

MODEL = rl.QLearning(gamma=0, alpha=0.5, explore=rl.Softmax(1))
BOTH = ["alpha", "temperature"]
CHOOSERS = {
    name: make
    for name, make in EVERY_AGENT.items()
    if isinstance(make(), rl.ControlAgent) and name not in ("model-based", "thompson")
}


def subject(seed, alpha=0.3, temperature=0.3, trials=200):
    agent = MODEL.fresh(alpha=alpha, temperature=temperature, seed=seed)
    return agent.learn(rl.envs.Bandit(means=[0, 0.3, 0.4], std=0.5), steps=trials, record=True).experience


def by_hand(log, alpha, temperature, initial=0.0):
    q, total = np.full(3, initial), 0
    for action, reward in zip(log.action, log.reward, strict=True):
        total += q[action] / temperature - math.log(np.exp(q / temperature).sum())
        q[action] += alpha * (reward - q[action])
    return total


def test_two_trials_by_hand():
    log = rl.Experience.from_arrays([0, 0], [0, 0], [1, 0], [0, 0], [True, True], n_actions=2)
    assert rl.log_likelihood(MODEL, log) == pytest.approx(math.log(0.5) + math.log(special.expit(0.5)))


def test_a_choice_too_unlikely_for_a_float_still_has_a_logarithm():
    log = rl.Experience.from_arrays([0, 0], [0, 1], [1, 0], [0, 0], [True, True])
    assert rl.log_likelihood(MODEL.fresh(temperature=1e-4), log) == pytest.approx(math.log(0.5) - 5000)
    assert rl.log_likelihood(rl.QLearning(gamma=0, epsilon=0), log) == -math.inf


@pytest.mark.parametrize("make", CHOOSERS.values(), ids=CHOOSERS)
def test_an_agents_own_log_has_the_probabilities_that_it_recorded(make):
    agent = make(seed=3)
    log = agent.learn(TASKS["masked-noisy"](), steps=400, record=True).experience
    assert rl.log_likelihood(agent, log) == pytest.approx(np.log(log.behavior_probability).sum())


@pytest.mark.parametrize(
    "params", [dict.fromkeys(BOTH), {"alpha": (0, 1), "temperature": (0, 5), "initial": (-2, 2)}]
)
def test_estimates_and_errors_match_an_independent_fit(params):
    log = subject(1)
    found = rl.fit(MODEL, log, params)
    start = [0.3, 0.3, 0][: len(params)]
    best = optimize.minimize(lambda point: -by_hand(log, *point), start, method="Nelder-Mead", tol=1e-7)
    assert list(found.params.values()) == pytest.approx(best.x, abs=1e-3)
    assert found.log_likelihood == pytest.approx(-best.fun, abs=1e-6)
    steps = 1e-4 * np.eye(len(params))
    corners = [(1, 1), (1, -1), (-1, 1), (-1, -1)]
    hessian = [
        [
            sum(-i * j * by_hand(log, *best.x + i * one + j * other) for i, j in corners) / 4e-8
            for one in steps
        ]
        for other in steps
    ]
    assert list(found.standard_errors.values()) == pytest.approx(
        np.diag(np.linalg.inv(hessian)) ** 0.5, rel=0.01
    )
    assert (found.aic, found.bic) == pytest.approx(2 * best.fun + len(params) * np.array([2, math.log(200)]))


@pytest.mark.parametrize("compiles", [False, True])
def test_a_users_rule_recovers_its_two_learning_rates(compiles):
    if compiles:
        pytest.importorskip("numba")

    @rl.rule(params={"after_loss": 0.1}, compile=compiles)
    def TwoRates(agent, step):
        error = step.reward - agent.q[step.state, step.action]
        agent.q[step.state, step.action] += (agent.alpha if error > 0 else agent.after_loss) * error

    agent = TwoRates(gamma=0, alpha=0.5, after_loss=0.15, explore=rl.Softmax(0.5), seed=0)
    log = agent.learn(rl.envs.Bandit(means=[0, 0.2]), steps=3000 if compiles else 300, record=True).experience
    found = rl.fit(agent, log, {"alpha": None, "after_loss": (0, 1)}, starts=1)
    for name, truth in ("alpha", 0.5), ("after_loss", 0.15):
        assert abs(found.params[name] - truth) < 3 * found.standard_errors[name] < truth * 2
    assert found.log_likelihood >= rl.log_likelihood(agent, log)


def test_gamma_and_lambda_in_a_task_of_several_steps():
    agent = rl.SarsaLambda(gamma=0.7, lam=0.5, alpha=0.3, explore=rl.Softmax(0.5), seed=0)
    log = agent.learn(TASKS["random"](), steps=3000, record=True).experience
    found = rl.fit(agent, log, ["gamma", "lam"])
    assert found.params == pytest.approx({"gamma": 0.7, "lam": 0.5}, abs=0.12)
    trials, twin = found.trials(), found.agent().fresh(n_states=7, n_actions=3)
    for at, (row, following) in enumerate(zip(rows_of(log)[:50], log.action[1:], strict=False)):
        q, (state, action, reward, next_state, terminated, truncated) = twin.q, row
        ahead = 0 if terminated else q[next_state].max() if truncated else q[next_state, following]
        assert [trials[f"value[{each}]"][at] for each in range(3)] == pytest.approx(q[state])
        assert trials["prediction_error"][at] == pytest.approx(reward + twin.gamma * ahead - q[state, action])
        twin.update(*row)


def test_epsilon_is_twice_the_share_of_choices_against_the_values():
    log = rl.Experience.from_arrays([0] * 11, [0] * 9 + [1] * 2, [1] * 9 + [0] * 2, [0] * 11, [True] * 11)
    assert rl.fit(rl.QLearning(gamma=0), log, ["epsilon"]).params["epsilon"] == pytest.approx(0.4, abs=1e-3)


def test_subjects_from_a_dict_a_list_or_a_shuffled_table():
    logs = {"ann": subject(1), "bo": subject(2, 0.6), "cy": subject(3, trials=150)}
    alone = [rl.fit(MODEL, log, BOTH).params["alpha"] for log in logs.values()]
    joined, who = rl.Experience.concatenate(logs.values()), np.repeat(list(logs), [200, 200, 150])
    trial = np.concatenate([np.arange(len(log)) for log in logs.values()])
    columns = {"who": who, "trial": trial, "key": joined.action + 1, "reward": joined.reward}
    order = np.random.default_rng(0).permutation(len(who))
    table = {name: column[order] for name, column in columns.items()}
    for found in (
        rl.fit(MODEL, logs, BOTH),
        rl.fit(MODEL, joined, BOTH, by=who),
        rl.fit(MODEL, table, BOTH, by="who", state=False, action="key", time="trial"),
    ):
        assert (list(found.subjects), found.n_trials.tolist()) == (list(logs), [200, 200, 150])
        assert found.params["alpha"] == pytest.approx(alone)
    assert found.trials()["who"].tolist() == who.tolist()
    assert found.trials()["log_probability"].sum() == pytest.approx(
        found.to_columns()["log_likelihood"].sum()
    )
    assert found.agent("bo").alpha == pytest.approx(alone[1])


def test_subjects_may_share_episode_ids():
    table = {"id": [1, 2, 1, 2] * 2, "episode": [0] * 4 + [1] * 4, "state": [0, 0, 1, 1] * 2}
    table |= {"action": [0, 1, 1, 0, 0, 0, 1, 1], "reward": [0, 0, 1, 2] * 2}
    with pytest.warns(rl.FitWarning):
        found = rl.fit(MODEL.fresh(gamma=1), table, "alpha", by="id", ends="terminated")
    assert found.trials()["state"].tolist() == [0, 1] * 4
    assert found.trials()["action"].tolist() == [0, 1, 0, 1, 1, 0, 0, 1]


def test_doubtful_fits_are_reported():
    with pytest.warns(rl.FitWarning, match="alpha ended on a bound"):
        found = rl.fit(MODEL, subject(1), {"alpha": (0.8, 1), "temperature": None})
    assert (found.on_bound["alpha"], math.isnan(found.standard_errors["alpha"])) == (True, True)
    with pytest.warns(rl.FitWarning, match="did not converge"):
        assert not rl.fit(MODEL, subject(1), BOTH, max_iter=1).converged
    unpaid = rl.Experience.from_arrays([0] * 4, [0, 1] * 2, [0] * 4, [0] * 4, [True] * 4)
    with pytest.warns(rl.FitWarning, match="do not determine"):
        rl.fit(MODEL, unpaid, BOTH)


@pytest.mark.parametrize(
    ("agent", "params", "options", "words"),
    [
        (MODEL, ["beta"], {}, "no parameter 'beta'"),
        (rl.QLearning(gamma=0), BOTH, {}, "give it explore=rl.Softmax"),
        (MODEL, ["initial"], {}, "give the bounds"),
        (MODEL, {"alpha": (0, 2)}, {}, "alpha must"),
        (MODEL, {"alpha": (1, 0)}, {}, "upper end"),
        (MODEL, BOTH, {"by": "subject"}, "pass the table itself"),
        (rl.TD(gamma=0), ["alpha"], {}, "follows a given policy"),
        (rl.Thompson(), ["alpha"], {}, "no probabilities"),
        (rl.QLearning(gamma=0, epsilon=0), ["alpha"], {}, "would never make"),
    ],
)
def test_mistakes_are_named(agent, params, options, words):
    with pytest.raises(ValueError, match=words):
        rl.fit(agent, subject(0), params, **options)
