"""What Dyna-Q's three models keep."""

import numpy as np
import pytest

import pyrltab as rl


def planned_value(model, rewards):
    """With alpha 1, the one planning step sets Q to the model's reward."""
    agent = rl.DynaQ(gamma=0, alpha=1, planning_steps=1, model=model, n_states=1, n_actions=1)
    for reward in rewards:
        agent.update(0, 0, reward, 0, True)
    return agent.q.item()


@pytest.mark.parametrize(
    ("rewards", "counts", "recent", "last"),
    [
        ([0] * 9 + [10], 1, 10, 10),  # a change
        ([0] * 6 + [10, 10, 5, 5], 3, 5, 5),  # two changes
        ([0, 4, 0, 4, 0], 1.6, 2, 0),  # chance, from the second surprise on
    ],
)
def test_the_reward_that_each_model_expects(rewards, counts, recent, last):
    found = [planned_value(model, rewards) for model in ("counts", "recent", "last")]
    assert found == pytest.approx([counts, recent, last])


def test_a_recent_model_follows_a_change_in_the_odds():
    assert planned_value("recent", [0, 2] * 5000 + [10, 12] * 500) == pytest.approx(11, abs=0.05)


def test_the_default_suits_the_bonus():
    plain = rl.DynaQ(gamma=0.9)
    assert (plain.model, plain.fresh(bonus=0.1).model) == ("counts", "recent")
    assert plain.fresh(model="last").fresh(bonus=0.1).model == "last"
    with pytest.raises(ValueError, match="unknown model 'new'"):
        plain.fresh(model="new")


def test_with_a_bonus_the_default_is_the_books_model_where_nothing_is_left_to_chance():
    def goals(seed, model):
        agent = rl.DynaQ(gamma=0.95, alpha=1, bonus=1e-4, model=model, seed=seed)
        agent.learn(mazes[0], steps=1000)
        return agent.learn(mazes[1], steps=2000).episodes

    mazes = [
        rl.envs.GridWorld(
            ["........G", *["." * 9] * 2, wall, "." * 9, "...S....."], step_reward=0, rewards={"G": 1}
        )
        for wall in ("########.", ".########")
    ]
    found = [goals(seed, None) for seed in range(200)]
    assert found[:20] == [goals(seed, "last") for seed in range(20)]
    # A plain loop of the book's algorithm gives 73.2 over 2,000 seeds.
    assert np.mean(found) == pytest.approx(73.2, abs=4 * np.std(found) / 200**0.5)


def test_with_a_bonus_the_default_still_copes_with_chance():
    cliff = rl.envs.CliffWalking(slip=0.1)
    agent = rl.DynaQ(gamma=0.95, bonus=1e-4)
    result = rl.sweep(agent, cliff, runs=10, steps=50_000, metrics="regret", points=1, seed=0)
    assert result.mean().item() < 2  # of an optimum near -16
