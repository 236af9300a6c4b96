"""PettingZoo's own tic-tac-toe and rock-paper-scissors."""

import numpy as np
import pytest
from pettingzoo.classic.rps import rps
from pettingzoo.classic.tictactoe import tictactoe

import pyrltab as rl


def board_of(planes, mover):
    marks = np.array(planes).reshape(9, 2)
    return "".join("XO"[mover] if own else "XO"[1 - mover] if other else "." for own, other in marks)


@pytest.mark.parametrize("kind", [rl.QLearning, rl.SarsaLambda, rl.NStepSarsa])
@pytest.mark.parametrize("shares", [False, True])
def test_its_tic_tac_toe_teaches_what_ours_does(kind, shares):
    def players(**options):
        first = kind(gamma=0.9, epsilon=0.3, seed=1, **options)
        return [first, first if shares else first.fresh(seed=2)]

    theirs, ours = players(states="any"), players()
    history = rl.play(theirs, tictactoe.env(), episodes=150, seed=0)
    np.testing.assert_array_equal(history.returns, rl.play(ours, rl.games.TicTacToe(), episodes=150).returns)
    for stepped, compiled in zip(theirs, ours, strict=True):
        assert stepped.n_states > 200
        for planes in stepped.states:
            expected = compiled.action_values(board_of(planes, np.sum(planes) % 2))
            np.testing.assert_allclose(stepped.action_values(planes), expected, atol=1e-9)


def test_listed_observations_and_a_random_opponent():
    agent = rl.QLearning(gamma=1, alpha=0.5)
    assert rl.play([agent, None], tictactoe.env(), episodes=1500, seed=0).returns[-300:, 0].mean() > 0.55
    assert agent.n_states == 2**18


@pytest.mark.parametrize("make", [rps.env, rps.parallel_env])
def test_rock_paper_scissors(make):
    agent = rl.QLearning(gamma=0.5, alpha=0.5, epsilon=0.2, seed=0)
    history = rl.play([agent, lambda observation: 0], make(max_cycles=10), episodes=100)
    assert agent.action(0) == 1
    assert agent.value(0) == pytest.approx(2, abs=1e-3)  # a time limit is not the end
    assert (agent.steps, agent.episodes) == (1000, 100)
    assert history.returns[-50:, 0].mean() > 7
    assert not history.returns.sum(axis=1).any()


def test_a_sweep_equals_play():
    players, request = [rl.Sarsa(gamma=0.9), rl.QLearning(gamma=0.9)], {"steps": 200, "max_steps": 7}
    result = rl.sweep(players, rps.parallel_env(), runs=2, seed=0, keep_tables=True, **request)
    history = rl.play(players, rps.parallel_env(), seed=int(result.seeds[1]), **request)
    assert set(history.lengths) == {7}
    np.testing.assert_array_equal(result.tables[0][1], players[0].q)


def test_a_cut_keeps_every_players_rewards():
    history = rl.play([lambda seen: 0, lambda seen: 1], rps.env(max_cycles=100), episodes=1, max_steps=10)
    assert history.returns.tolist() == [[-5, 5]]


def test_a_frozen_agent_plays_its_best_and_learns_nothing():
    agent = rl.QLearning(gamma=1, alpha=0.5, states="any")
    rl.play([agent, None], tictactoe.env(), episodes=1500, seed=0)
    steps = agent.steps
    assert rl.play([agent.action, None], tictactoe.env(), episodes=300, seed=0).returns[:, 0].mean() > 0.6
    assert agent.steps == steps
