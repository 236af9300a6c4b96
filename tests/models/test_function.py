import itertools

import pytest
from model_helpers import assert_same_table, row

import pyrltab as rl


def test_the_gambler_from_its_rules():
    def outcomes(capital, stake):
        for chance, after in (0.4, capital + stake), (0.6, capital - stake):
            yield chance, after, after == 10, after in (0, 10)

    mdp = rl.MDP.from_function(outcomes, start=5, actions=lambda s: range(1, min(s, 10 - s) + 1))
    assert (mdp.states, mdp.actions) == (range(11), range(1, 6))
    assert mdp.terminal.nonzero()[0].tolist() == [0, 10]
    assert row(mdp, 7, 3) == {(10, 1, True): 0.4, (4, 0, False): 0.6}
    assert rl.solve(mdp, 1).start_value == pytest.approx(0.4)


def test_labels_need_no_order_and_impossible_states_are_left_out():
    rules = {None: [(1, ("x", 1), 2, False), (0, "never", 0, False)], ("x", 1): [(1, "end", 3, True)]}
    mdp = rl.MDP.from_function(lambda s, a: rules[s], start={None: 1, "unused": 0}, actions=["z", "a"])
    expected = rl.MDP.from_outcomes(
        [0, 0, 1, 1], [0, 1, 0, 1], 1, [1, 1, 2, 2], [2, 2, 3, 3], [0, 0, 1, 1],
        states=[None, ("x", 1), "end"], actions=["z", "a"],
    )  # fmt: skip
    assert_same_table(mdp, expected)


def test_a_state_first_met_as_an_ending_is_expanded_when_play_reaches_it():
    mdp = rl.MDP.from_function(lambda s, a: [(1, "b", 1, a == "stop")], start="a", actions=["stop", "go"])
    assert row(mdp, "b", "go") == {("b", 1, False): 1}


@pytest.mark.parametrize(
    ("outcomes", "message"),
    [
        (lambda s, a: 1 / 0, "ZeroDivisionError"),
        (lambda s, a: None, "not iterable"),
        (lambda s, a: [], "no outcome"),
        (lambda s, a: [(1, "s", 0)], "probability, next_state, reward, terminated"),
        (lambda s, a: [(1, ["s"], 0, False)], "unhashable"),
        (lambda s, a: [("s", 1, 0, False)], "real number"),
        (lambda s, a: [(1, "s", 0, "no")], "terminated must be"),
        (lambda s, a: [(0.9, "s", 0, False)], "sum to 0.9"),
        (lambda s, a: [(-1, "s", 0, False), (2, "s", 0, False)], "negative"),
        (lambda s, a: itertools.repeat((0, "s", 0, False)), "more than 2,000,000 outcomes"),
    ],
)
def test_a_faulty_function_is_placed_by_label(outcomes, message):
    with pytest.raises(ValueError, match=f"state 's', action 'a': .*{message}"):
        rl.MDP.from_function(outcomes, start="s", actions=["a"])


def test_a_state_without_actions_is_refused():
    with pytest.raises(ValueError, match="state 1 has no legal action"):
        rl.MDP.from_function(lambda s, a: [(1, 1, 0, False)], start=0, actions=lambda s: [] if s else ["a"])


def test_an_infinite_model_is_refused():
    with pytest.raises(ValueError, match="max_states=1,000 states"):
        rl.MDP.from_function(lambda s, a: [(1, s + 1, 0, False)], start=0, actions=[0], max_states=1000)


def test_progress_shows_only_when_asked(capsys):
    for progress in (None, True):
        rl.MDP.from_function(lambda s, a: [(1, s, 1, True)], start=0, actions=[0], progress=progress)
        assert ("states" in capsys.readouterr().err) is bool(progress)
