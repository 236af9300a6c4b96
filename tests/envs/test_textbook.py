import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.toy_text.blackjack import is_natural
from model_helpers import row

import pyrltab as rl


@pytest.mark.parametrize(("n", "values"), [(5, np.arange(1, 6) / 6), (19, (np.arange(1, 20) - 10) / 10)])
def test_random_walks(n, values):
    result = rl.solve(rl.envs.RandomWalk(n), 1)
    assert result.v[1:-1] == pytest.approx(values, abs=1e-8)
    assert result.start_value == pytest.approx(values[n // 2], abs=1e-8)


def test_a_random_walk_takes_other_rewards():
    assert row(rl.envs.RandomWalk(1, left_reward=2, right_reward=3), 1, 0) == {
        (0, 2, True): 0.5,
        (2, 3, True): 0.5,
    }


def test_blackjack_has_the_books_value():
    env = rl.envs.Blackjack()
    values = rl.evaluate(env, env.policy_from(lambda total, dealer, ace: total < 20), 1).v
    assert values[env.states.index((13, 2, 1))] == pytest.approx(-0.27720419, abs=1e-8)
    assert env.surface(values, usable_ace=True)[1, 1] == pytest.approx(-0.27720419, abs=1e-8)
    assert env.start[[ace == 2 for _, _, ace in env.states]].sum() == pytest.approx(8 / 169)


@pytest.mark.parametrize(("sab", "natural"), [(True, True), (False, True), (False, False)])
def test_blackjack_pays_as_gymnasium_does(sab, natural):
    env, theirs = (
        rl.envs.Blackjack(sab=sab, natural=natural),
        gym.make("Blackjack-v1", sab=sab, natural=natural),
    )
    game = theirs.unwrapped
    game.reset(seed=0)
    for hand, shown in ([1, 10], 10), ([1, 5, 5], 10), ([10, 8], 1):
        rewards = []
        for hidden in [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 10, 10, 10] * 300:
            game.player, game.dealer = hand, [shown, hidden]
            (total, _, ace), reward, *_ = game.step(0)
            rewards.append(reward)
        exact = {
            paid: p for (_, paid, _), p in row(env, (total, shown, ace + is_natural(hand)), "stick").items()
        }
        assert exact == pytest.approx({paid: np.mean(np.equal(rewards, paid)) for paid in rewards}, abs=0.02)


def test_the_gambler():
    result = rl.solve(rl.envs.Gambler(), 1)
    assert result.v[[1, 25, 50, 75]] == pytest.approx([0.00206562, 0.16, 0.4, 0.64], abs=1e-8)
    assert np.flatnonzero(result.q[64] > result.v[64] - 1e-7).tolist() == [11, 14, 36]
    assert rl.envs.Gambler(allow_zero=True).legal[1].nonzero()[0].tolist() == [0, 1]


def test_car_rental():
    assert rl.solve(rl.envs.CarRental(), 0.9).v[[0, -1]] == pytest.approx([421.414, 636.990], abs=1e-3)


def test_access_control():
    env = rl.envs.AccessControl()
    assert env.actions == ["reject", "accept"]
    assert row(env, (0, 8), "accept") == {}
    assert rl.solve_average(env).gain == pytest.approx(2.74764, abs=1e-5)


def test_inventory():
    env = rl.envs.Inventory(1, demand=np.log(2), price=10, unit_cost=1, order_cost=2, holding_cost=0.5)
    assert row(env, 0, 1) == pytest.approx({(1, -3.5, False): 0.5, (0, 7, False): 0.5})
    assert env.legal.tolist() == [[True, True], [True, False]]


def test_maximization_bias():
    env = rl.envs.MaximizationBias()
    assert env.legal.sum(axis=1).tolist() == [2, 10, 10]
    assert rl.solve(env, 1).q[0, :2] == pytest.approx([-0.1, 0])
    assert env.outcomes.reward_std[:12].tolist() == [0, 0] + [1] * 10


def test_a_bandit_draws_its_means_from_the_seed():
    env = rl.envs.Bandit(seed=3)
    assert (env.means == np.random.default_rng(3).standard_normal(10)).all()
    assert not env.outcomes.terminated.any()
    assert row(rl.envs.Bandit(means=[1, 2], episodic=True), 0, 1) == {(0, 2, True): 1}


@pytest.mark.parametrize("termination", [0, 0.1, 1])
def test_a_random_model_is_valid_and_seeded(termination):
    first, same, other = (
        rl.envs.RandomMDP(9000, 3, 4, seed=seed, termination=termination) for seed in (1, 1, 2)
    )
    assert first.fingerprint == same.fingerprint != other.fingerprint
    assert rl.MDP(first.outcomes, 9000, 3).fingerprint == first.fingerprint
    assert first.outcomes.probability[first.outcomes.terminated].sum() == pytest.approx(27_000 * termination)


def test_driving_home():
    trip, predicted = rl.envs.driving_home(), np.array([30, 35, 15, 10, 3, 0])
    assert trip.reward[::-1].cumsum()[::-1].tolist() == [43, 38, 23, 13, 3]
    assert (trip.reward + predicted[trip.next_state] - predicted[trip.state]).tolist() == [10, -5, 5, 3, 0]


def test_the_ab_batch():
    assert rl.batch_td(rl.envs.ab_batch(), 1) == pytest.approx([0.75, 0.75])
    assert rl.batch_mc(rl.envs.ab_batch(), 1) == pytest.approx([0, 0.75])


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("maze", {}, "unknown environment 'maze'; choose from"),
        ("random-walk", {"n": 0}, "n must be"),
        ("bandit", {"means": [np.nan]}, "finite"),
        ("bandit", {"means": []}, "one or more"),
        ("bandit", {"means": [1], "arms": 2}, "shape"),
        ("gambler", {"heads": 1.5}, "heads"),
        ("random-mdp", {"n_states": 10**10}, "too large"),
        ("random-mdp", {"n_states": 10**6, "successors": 10**6}, "too large"),
        ("car-rental", {"requests": (1, -1)}, "requests"),
    ],
)
def test_bad_options_are_named(name, options, message):
    with pytest.raises(ValueError, match=message):
        rl.envs.make(name, **options)


def test_the_racetrack_by_hand():
    env = rl.envs.Racetrack(["..G", "..#", "S##"], noise=0.25)
    P, _ = env.to_arrays()

    def after(state, action):
        row = P[[env.states.index(state) * 9 + env.actions.index(action)]]
        labels = [*env.states, "finish"]
        return {labels[at]: chance for at, chance in zip(row.indices, row.data, strict=True)}

    assert after((2, 0, 0, 0), (1, 1)) == {(1, 1, 1, 1): 0.75, (2, 0, 0, 0): 0.25}
    assert after((1, 1, 1, 1), (0, -1)) == {(0, 1, 1, 0): 0.75, "finish": 0.25}
    assert after((1, 0, 1, 2), (-1, 0)) == {(2, 0, 0, 0): 0.75, "finish": 0.25}  # the first meets the wall
    assert after((0, 0, 0, 4), (0, 0)) == {"finish": 1}
    assert [env.actions[a] for a in np.flatnonzero(env.legal[env.states.index((2, 0, 0, 0))])] == [
        (0, 1),
        (1, 0),
        (1, 1),
    ]
    assert rl.solve(env, 1).start_value == pytest.approx(-1 / 0.75 - 1)
