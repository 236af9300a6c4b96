"""Values, best responses and minimax, against dense equations and enumeration."""

import itertools
import pickle
from functools import cache, partial

import numpy as np
import pytest
from small_games import Rules, random_policies

import pyrltab as rl

TIC_TAC_TOE = cache(rl.games.TicTacToe)


def dense_value(rules, policies, player, gamma):
    """A move is discounted if it leads to a turn of the player, other than its first."""
    size = rules.n_states
    P, r = np.zeros((size, size)), np.zeros(size)
    for state in range(size):
        movers = range(rules.players) if rules.turns is None else [rules.turns[state]]
        for joint in itertools.product(*(rules.actions(state, seat) for seat in movers)):
            share = np.prod(
                [policies[seat][state, action] for seat, action in zip(movers, joint, strict=True)]
            )
            for chance, following, rewards, ends in rules.outcomes(state, joint):
                r[state] += share * chance * rewards[player]
                P[state, following] += share * chance * (not ends)
    is_own = np.ones(size, bool) if rules.turns is None else rules.turns == player
    v = np.linalg.solve(np.eye(size) - P * np.where(is_own, gamma, 1), r)
    return np.linalg.solve(np.eye(size) - P * ~is_own[:, None], np.where(is_own, v, r))


def sure_policies(rules, player):
    own = [state for state in range(rules.n_states) if rules.turns is None or rules.turns[state] == player]
    for choice in itertools.product(*(rules.actions(state, player) for state in own)):
        policy = np.full(rules.n_states, 2)
        policy[own] = choice
        yield np.eye(3)[policy]


@pytest.mark.parametrize("gamma", [0.8, 1])
@pytest.mark.parametrize("players", [1, 2, 3])
@pytest.mark.parametrize("in_turns", [True, False])
def test_values_and_best_responses(in_turns, players, gamma):
    rules = Rules(players, players, in_turns, n_states=5 if in_turns else 3)
    game = rules.game()
    policies = random_policies(game)
    expected = np.array([dense_value(rules, policies, seat, gamma) for seat in range(players)])
    found = rl.evaluate(game, policies, gamma)
    np.testing.assert_allclose(found.v, expected, atol=1e-12)
    np.testing.assert_allclose(found.start_value, expected.mean(axis=1), atol=1e-12)
    tried = ([own, *policies[1:]] for own in sure_policies(rules, 0))
    best = max(dense_value(rules, each, 0, gamma).mean() for each in tried)
    assert rl.exploitability(game, policies, gamma)[0] == pytest.approx(best - expected[0].mean())


@pytest.mark.parametrize("seed", range(3))
def test_minimax_with_chance_and_cycles(seed):
    rules = Rules(seed, zero_sum=True, n_states=5)
    pairs = [[(one, other) for other in sure_policies(rules, 1)] for one in sure_policies(rules, 0)]
    values = np.array([[dense_value(rules, pair, 0, 1) for pair in row] for row in pairs]).min(1).max(0)
    solution = rl.solve(rules.game(), 1)
    np.testing.assert_allclose(solution.v, np.where(rules.turns, -values, values), atol=1e-9)
    assert solution.start_value == pytest.approx(values.mean())


@pytest.mark.parametrize("seed", range(3))
def test_with_a_discount_neither_player_can_do_better_by_its_own_clock(seed):
    rules = Rules(seed, zero_sum=True, n_states=5)
    solution = rl.solve(rules.game(), 0.7)
    for seat in 0, 1:
        pairs = ([own, np.eye(3)[solution.policy]][:: 1 - 2 * seat] for own in sure_policies(rules, seat))
        best = np.max([dense_value(rules, pair, seat, 0.7) for pair in pairs], axis=0)
        np.testing.assert_allclose(solution.v[rules.turns == seat], best[rules.turns == seat], atol=1e-9)
    assert solution.start_value == pytest.approx(
        rl.evaluate(rules.game(), [solution] * 2, 0.7).start_value[0]
    )


def tree(moves, second):
    def outcomes(state, action):
        following, reward = moves[state][action]
        yield 1, following, (reward, -reward), following == "end"

    turn = lambda state: int(state in second)  # noqa: E731
    return rl.Game.from_function(
        outcomes, players=2, start="A", actions=lambda state: range(len(moves[state])), turn=turn
    )


def test_a_reward_before_ones_next_turn_is_not_discounted():
    game = tree({"A": [("B", 0)], "B": [("end", -1), ("C", 0)], "C": [("end", -1.05)]}, "B")
    assert rl.solve(game, 0.9).action_values("B") == pytest.approx({0: 1, 1: 1.05})


def test_a_player_may_be_left_out_for_good():
    game = tree({"A": [("end", 1), ("B", 2)], "B": [("C", 3)], "C": [("C", 0)]}, "BC")
    assert rl.evaluate(game, [lambda state: 0] * 2, 0.9).start_value.tolist() == [1, -1]
    assert rl.exploitability(game, [lambda state: 0] * 2, 0.9) == pytest.approx([4, 0])


def test_a_player_with_a_default_is_still_given():
    assert one_state(actions=lambda state, player=0: [player]).legal[1].tolist() == [[False, True]]


def test_a_winner_who_could_pass_for_ever_goes_on_to_win():
    def outcomes(state, action):
        left, player = state
        left -= action == "take"
        yield 1, (left, 1 - player), np.array([1, -1]) * (left == 0), left == 0

    actions = lambda state: ["pass", "take"][: 2 - state[1]]  # noqa: E731
    game = rl.Game.from_function(
        outcomes, players=2, start=(3, 0), actions=actions, turn=lambda state: state[1]
    )
    solution = rl.solve(game, 1)
    assert solution.start_value == 1
    assert game.path([solution] * 2).rewards.sum(axis=0).tolist() == [1, -1]


def test_tic_tac_toe():
    game = TIC_TAC_TOE()
    solution = rl.solve(game, 1)
    assert ((~game.terminal).sum(), solution.start_value) == (4520, 0)
    assert solution.best_actions("X........") == [4]
    assert solution.value("XO.......") == 1
    assert rl.solve(game.against([None, None], 0), 1).start_value == pytest.approx(191 / 192)
    assert rl.evaluate(game, [None, None], 1).start_value == pytest.approx([187 / 630, -187 / 630])


@pytest.mark.parametrize("memory", [0, 1, 2])
def test_a_repeated_game_equals_the_same_one_listed(memory):
    payoffs = np.random.default_rng(0).normal(size=(2, 3, 2))
    game = rl.Game.repeated(payoffs, memory=memory)
    listed = rl.Game.from_function(
        lambda state, joint: [(1, (*state, *joint)[2:], payoffs[joint], False)],
        players=2,
        start=dict.fromkeys(game.states, 1 / 6**memory),
        actions=[[0, 1], [0, 1, 2]],
    )
    assert listed.states == game.states
    policies = random_policies(game)
    np.testing.assert_allclose(*(rl.evaluate(each, policies, 0.9).v for each in (game, listed)))


def tit_for_tat(seat):
    return lambda state: state[1 - seat]


def test_the_dilemma():
    game, policies = rl.games.PrisonersDilemma(), [tit_for_tat(0), tit_for_tat(1)]
    assert rl.evaluate(game, policies, 0.9).value(("cooperate",) * 2) == pytest.approx([30, 30])
    assert rl.solve(game.against(policies, 0), 0.9).action(("cooperate",) * 2) == "cooperate"
    assert rl.solve(game.against(policies, 0), 0.1).action(("cooperate",) * 2) == "defect"
    echo = game.path(policies, ("cooperate",) * 2, force={0: "defect"}, steps=5)
    assert echo.actions.tolist() == [[1, 0], [0, 1], [1, 0], [0, 1], [1, 0]]
    assert (echo.cycle_start, echo.cycle_length, echo.cycle_rewards.tolist()) == (1, 2, [2.5, 2.5])
    assert echo.states.tolist() == [0, 2, 1, 2, 1, 2]


def test_pennies():
    game, biased = rl.games.MatchingPennies(), np.tile([0.75, 0.25], (4, 1))
    assert rl.exploitability(game, [None, None], 0.9).tolist() == [0, 0]
    assert rl.exploitability(game, [biased, None], 0.9) == pytest.approx([0, 5])


def test_the_market():
    game = rl.games.Pricing()
    assert (game.nash_price, game.cartel_price) == pytest.approx((1.472927, 1.924981), abs=1e-6)
    appeal = np.exp((2 - game.prices[[3, 9]]) / 0.25)
    assert game.payoffs[3, 9] == pytest.approx((game.prices[[3, 9]] - 1) * appeal / (appeal.sum() + 1))


@pytest.mark.parametrize(
    "make",
    [rl.games.PrisonersDilemma, Rules(0).game, lambda: Rules(1, 3, False).game(max_steps=9)],
    ids=["repeated", "in-turns", "at-once"],
)
def test_a_game_is_saved_whole(make, tmp_path):
    game = make()
    game.save(tmp_path / "game")
    for copy in rl.load(tmp_path / "game"), pickle.loads(pickle.dumps(game)):
        for name in "states", "actions", "max_steps", "fingerprint":
            assert getattr(copy, name) == getattr(game, name)


def one_state(rewards=(0, 0), **options):
    options = {"players": 2, "start": 0, "actions": [0]} | options
    return rl.Game.from_function(lambda state, action: [(1, 0, rewards, False)], **options)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: rl.Game.repeated(np.zeros((2, 2))), r"shape \(2, 2\)"),
        (lambda: rl.Game.repeated(np.full((2, 2, 2), np.nan)), "finite"),
        (lambda: rl.Game.repeated(np.zeros((2, 3, 2)), actions=["a", "b"]), r"\[2, 2\] labels"),
        (lambda: rl.games.Pricing(memory=5), "576,650,390,625 states"),
        (lambda: rl.games.Pricing(firms=10), "576,650,390,625 joint actions"),
        (lambda: one_state(actions=range(1000), players=3), "1,000,000,000 joint actions"),
        (lambda: one_state(1.0), "2 finite numbers"),
        (lambda: one_state(turn=lambda state: 2), "a player from 0 to 1"),
        (lambda: one_state({0: 5, 1: -5}), "in the players' order"),
        (lambda: one_state((1, 1), turn=lambda state: 1).against([None] * 2, 0), "keep the turn for ever"),
        (lambda: rl.evaluate(one_state(), [lambda state: None] * 2, 0.9), "returns None"),
        (lambda: rl.evaluate(one_state(), [partial(next, itertools.count())] * 2, 0.9), "both 0 and 1"),
        (lambda: rl.play([rl.QLearning, None], one_state(), steps=1), "not its class"),
        (lambda: rl.solve(rl.games.MatchingPennies(), 0.9), "take turns"),
        (lambda: rl.solve(Rules(0).game(), 0.9), "zero-sum"),
        (lambda: rl.solve(Rules(0, 3).game(), 0.9), "two players"),
        (lambda: rl.evaluate(Rules(0).game(), [None], 0.9), "has 2 players"),
        (lambda: rl.games.MatchingPennies().path([None] * 2, 0), "at random"),
        (lambda: Rules(0).game().path([np.full(7, 2)] * 2, 0), "chance decides"),
        (lambda: rl.QLearning(gamma=1).learn(Rules(0).game(), steps=1), "rl.play"),
    ],
)
def test_mistakes_are_named(call, words):
    with pytest.raises((ValueError, TypeError), match=words):
        call()
