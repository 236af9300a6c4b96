"""`play` against the other drivers, and against loops written by hand."""

import math
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest
from catalogue import EVERY_AGENT, assert_same_bits, rows_of, table
from small_games import Rules, random_policies, spread
from user_rules import MyQ

import pyrltab as rl
from pyrltab._tiers import VECTOR_WIDTH

AGENTS = {name: make for name, make in EVERY_AGENT.items() if name != "mc-exploring-starts"}
every_agent = pytest.mark.parametrize("make", AGENTS.values(), ids=AGENTS)
GAMES = {
    "alone": Rules(0, 1).game(max_steps=9),
    "in-turns": Rules(1, 3).game(),
    "at-once": Rules(2, 2, False).game(max_steps=9),
}


@every_agent
@pytest.mark.parametrize("game", GAMES.values(), ids=GAMES)
def test_each_seat_learns_as_from_its_own_log(make, game):
    agents, unwatched = ([make(seed=seat) for seat in range(game.n_players)] for _ in range(2))
    logs = rl.play(agents, game, steps=900, seed=0, record=True).experience
    rl.play(unwatched, game, steps=900, seed=0)
    for seat, log in enumerate(logs):
        assert len(log) > 50
        assert_same_bits(table(unwatched[seat]), table(agents[seat]))
        stepwise = make(seed=seat, legal=game.legal[seat])
        for row in rows_of(log):
            assert stepwise.act(row[0]) == row[1]
            stepwise.update(*row)
        assert_same_bits(table(stepwise), table(agents[seat]))
    if game.n_players == 1:
        assert_same_bits(table(make(seed=0).replay(logs[0])), table(agents[0]))


@every_agent
def test_a_run_of_a_sweep_equals_play(make):
    game = Rules(3, 3).game(max_steps=11)
    shared, other = make(), rl.Sarsa(gamma=0.9)
    result = rl.sweep([shared, other, shared], game, runs=3, episodes=40, seed=0, keep_tables=True, threads=1)
    history = rl.play([shared, other, shared], game, episodes=40, seed=int(result.seeds[2]))
    assert_same_bits(result.tables[2][2], table(shared))
    assert_same_bits(result.tables[1][2], other.q)
    assert_same_bits(result.curves["return"][:, 2], history.returns.T)
    assert (result.run_steps[2], result.final_states[2]) == (history.steps, history.state)


@pytest.mark.parametrize(
    "name", ["sarsa", "n-step-sarsa", "sarsa-lambda", "q-lambda", "mc-control", "actor-critic"]
)
def test_one_agent_keeps_an_episode_for_each_seat(name):
    """The two sides never meet in a state, so sharing a table must change nothing."""
    game, options = Rules(4).game(), {"alpha": 0.2}
    shared = AGENTS[name](seed=0, **options)
    for seat, log in enumerate(rl.play([shared, shared], game, episodes=300, seed=0, record=True).experience):
        alone, is_own = AGENTS[name](**options).replay(log), game.turn == seat
        np.testing.assert_allclose(table(shared)[is_own], table(alone)[is_own], atol=1e-9)


def test_a_step_collects_the_rewards_until_the_next_turn():
    game = rl.Game.from_function(
        lambda t, _: [(1, t + 1, (10**t, -(2**t)), t == 4)],
        players=2,
        start=0,
        actions=[0],
        turn=[0, 1, 1, 0, 1].__getitem__,
    )
    first, second = (history := rl.play([None, None], game, episodes=1, record=True)).experience
    assert (first.reward.tolist(), second.reward.tolist()) == ([111, 11000], [-2, -12, -16])
    assert history.returns.tolist() == [[11111, -31]]
    assert rl.evaluate(game, [None, None], 0.5).start_value.tolist() == [111 + 5500, -1 - 2 - 6 - 4]
    first, second = rl.play([None, None], game, episodes=1, max_steps=4, record=True).experience
    assert (first.truncated.tolist(), second.truncated.tolist()) == ([True], [False, True])


@pytest.mark.parametrize("game", [Rules(1, 3).game(), Rules(2, 2, False).game()], ids=["in-turns", "at-once"])
def test_play_agrees_with_the_exact_answers(game):
    policies = random_policies(game)
    returns = rl.play(policies, game, episodes=200_000, seed=0).returns
    np.testing.assert_allclose(returns.mean(axis=0), rl.evaluate(game, policies, 1).start_value, atol=0.03)
    agent = rl.QLearning(gamma=0.7, epsilon=1, alpha=rl.schedules.Polynomial(1, 0.8, by="visit"))
    rl.play([agent, *policies[1:]], game, steps=2_000_000, seed=0)
    faced = game.against(policies, 0)
    np.testing.assert_allclose(agent.q[~faced.terminal], rl.solve(faced, 0.7).q[~faced.terminal], atol=0.04)


@pytest.mark.parametrize("kind", [rl.QLearning, rl.SarsaLambda, MyQ])
def test_it_stops_exactly_when_the_policies_are_stable(kind):
    game = rl.games.PrisonersDilemma()
    agents, twins = (
        [kind(gamma=0.9, seed=seat, n_states=4, n_actions=2) for seat in (1, 2)] for _ in range(2)
    )
    history = rl.play(agents, game, stop_when_stable=300, seed=0, record=True)
    state, steps, stable = int(history.experience[0].state[0]), 0, 0
    while stable < 300:
        before, joint = [twin.policy for twin in twins], tuple(twin.act(state) for twin in twins)
        for twin, action, reward in zip(twins, joint, game.payoffs[joint], strict=True):
            twin.update(state, action, reward, 2 * joint[0] + joint[1], False)
        stable = stable + 1 if np.array_equal(before, [twin.policy for twin in twins]) else 0
        state, steps = 2 * joint[0] + joint[1], steps + 1
    assert (history.stopped, history.steps, history.state) == ("stable", steps, state)
    assert steps > 300


def test_players_with_one_seed_do_not_explore_in_lockstep():
    agents = [rl.QLearning(gamma=0.9, epsilon=1, seed=0) for _ in range(2)]
    assert abs(rl.play(agents, rl.games.MatchingPennies(), steps=10_000).mean_reward[0]) < 0.05


@pytest.mark.parametrize("shares", [False, True])
def test_self_play_cannot_be_beaten_at_tic_tac_toe(shares):
    game, first = rl.games.TicTacToe(), rl.QLearning(gamma=1, alpha=0.1, epsilon=0.3)
    agents = [first, first if shares else first.fresh(states="any")]
    rl.play(agents, game, episodes=1_000_000, seed=0)
    assert rl.exploitability(game, agents, 1).tolist() == [0, 0]


PAIR = [rl.QLearning(gamma=0.9), rl.SarsaLambda(gamma=0.9)]
REQUEST = {"runs": 5, "steps": 4000, "points": 4, "seed": 0, "stop_when_stable": 500, "keep_tables": True}
REQUEST |= {"grid": {"0.alpha": [0.1, 0.5], "memory": [1]}, "metrics": ["reward", "exploitability", spread]}


def test_a_grid_over_one_players_settings(tmp_path):
    result = rl.sweep(PAIR, rl.games.PrisonersDilemma, **REQUEST)
    assert result.curves["reward"].shape == (2, 2, 1, 5, 4)
    agents, game = [PAIR[0].fresh(alpha=0.5), PAIR[1].fresh()], rl.games.PrisonersDilemma()
    history = rl.play(agents, game, steps=4000, stop_when_stable=500, seed=int(result.seeds[3]))
    result.save(tmp_path / "result")
    for one in (
        each.select(**{"0.alpha": 0.5, "memory": 1}) for each in (result, rl.load(tmp_path / "result"))
    ):
        assert (one.run_steps[3], one.stopped[3]) == (history.steps, history.stopped == "stable")
        assert_same_bits(one.tables[1][3], agents[1].q)
        assert one.curves["exploitability"][:, 3, -1] == pytest.approx(rl.exploitability(game, agents, 0.9))
        assert one.curves["spread"][:, 3, -1].tolist() == [spread(agent.q) for agent in agents]
    assert set(result.to_columns("setting")["player"]) == {0, 1}
    assert "player" in repr(result)


def test_executors_checkpoints_and_statistics_agree(tmp_path):
    game, request = rl.games.PrisonersDilemma, REQUEST | {"checkpoint": tmp_path / "checkpoint"}
    expected = rl.sweep(PAIR, game, **REQUEST, threads=1)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        others = [rl.sweep(PAIR, game, **request, executor=pool), rl.sweep(PAIR, game, **request)]
    others += [rl.sweep(PAIR, lambda seed, memory: game(), **REQUEST, keep_curves=False)]
    for other in others:
        assert_same_bits(other.tables[0], expected.tables[0])
        for metric in expected.metrics:
            np.testing.assert_array_equal(other.summary(metric), expected.summary(metric))
    with pytest.raises(ValueError, match="agents or grid"):
        rl.sweep([PAIR[0], PAIR[1].fresh(lam=0.5)], game, **request)
    with pytest.raises(ValueError, match="environment"):
        rl.sweep(PAIR, lambda memory: game(sucker=-1), **request)


def test_a_run_that_diverges_is_left_out():
    game = rl.Game.repeated(np.full((1, 1, 2), 1e149))
    with pytest.warns(rl.DivergenceWarning):
        result = rl.sweep(PAIR, game, grid={"gamma": [1, 0.5]}, runs=2, steps=900, keep_tables=True)
    assert result.diverged.tolist() == [[True, True], [False, False]]
    assert np.isnan(result.tables[0][0]).all()
    with pytest.raises(rl.DivergenceError):
        rl.play([rl.QLearning(gamma=1), None], game, steps=900)


DILEMMA, Q = rl.games.PrisonersDilemma(), rl.QLearning(gamma=0.9)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: rl.play([Q], DILEMMA, steps=1), "has 2 players"),
        (lambda: rl.play(Q, DILEMMA, steps=1), "not one QLearning"),
        (lambda: rl.play([Q, None], DILEMMA), "how long"),
        (lambda: rl.play([Q, None], DILEMMA, episodes=1), "need never end"),
        (lambda: rl.play([rl.MonteCarloControl(gamma=1), None], DILEMMA, steps=1), "needs episodes"),
        (lambda: rl.play([None, None], DILEMMA, stop_when_stable=5), "no player here learns"),
        (lambda: rl.play([Q, Q], GAMES["at-once"], steps=1), "cannot share an agent"),
        (lambda: rl.play([Q, [0]], DILEMMA, steps=1), "the policy of player 1"),
        (lambda: rl.play([Q], rl.envs.CliffWalking(), steps=1), "expected an rl.Game"),
        (lambda: rl.sweep(Q, DILEMMA, runs=1, steps=1), "a list of agents"),
        (lambda: rl.sweep([Q, None], DILEMMA, grid={"1.alpha": [1]}, runs=1, steps=1), "no agent in seat 1"),
        (lambda: rl.sweep([Q, Q], DILEMMA, runs=1, steps=1, metrics="regret"), "no metric 'regret'"),
        (lambda: rl.sweep([Q, Q], DILEMMA, runs=1, steps=1, max_steps=math.pi), "max_steps"),
    ],
)
def test_mistakes_are_named(call, words):
    with pytest.raises((ValueError, TypeError), match=words):
        call()
    assert Q.states is None


@pytest.mark.parametrize(
    ("game", "options"),
    [
        (rl.games.Pricing(), {"epsilon": rl.schedules.Exponential(1, 0.999)}),
        (
            rl.games.Pricing(3, 3, max_steps=250),
            {"alpha": None, "epsilon": rl.schedules.Polynomial(1, by="visit")},
        ),
        (rl.games.PrisonersDilemma(memory=3), {"alpha": rl.schedules.Linear(1, 0.1, 5000), "epsilon": 0.01}),
    ],
    ids=["duopoly", "three", "memory"],
)
def test_lanes_leave_the_bits_of_play(game, options):
    players = [rl.QLearning(gamma=0.9 - 0.1 * seat, **options) for seat in range(game.n_players)]
    request = {"steps": 30_000, "stop_when_stable": 1500}
    result = rl.sweep(
        players, game, runs=11, seed=0, points=7, metrics="reward", keep_tables=True, threads=1, **request
    )
    assert result.in_lanes.all() == (VECTOR_WIDTH >= 4)
    assert len(set(result.run_steps)) > 1
    for run, seed in enumerate(result.seeds.tolist()):
        agents = [one.fresh() for one in players]
        history = rl.play(agents, game, seed=seed, **request)
        assert (result.run_steps[run], result.final_states[run]) == (history.steps, history.state)
        assert_same_bits([tables[run] for tables in result.tables], [agent.q for agent in agents])
        assert result.player(1)._totals().mean("reward", result.run_steps)[run] == pytest.approx(
            history.mean_reward[1]
        )


def test_monte_carlo_goes_on_after_a_call_that_stopped_within_an_episode():
    agent, game = rl.MonteCarlo(gamma=1), rl.games.TicTacToe()
    for _ in range(2):
        rl.play([agent, None], game, steps=3, seed=0)
    assert agent.steps == 2


def test_agents_of_one_seed_explore_apart_at_any_lag():
    pair, game = [rl.QLearning(gamma=0, epsilon=1, seed=0) for _ in range(2)], rl.games.MatchingPennies()
    rl.play([pair[0], None], game, steps=1, seed=0)
    ahead, behind = (log.action for log in rl.play(pair, game, steps=2000, seed=0, record=True).experience)
    assert 0.45 < np.mean(ahead[:-1] == behind[1:]) < 0.55
